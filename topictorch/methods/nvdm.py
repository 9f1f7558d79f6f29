"""NVDM (Miao, Yu and Blunsom 2016): a variational autoencoder of word counts."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from topictorch.blocks import row_lengths
from topictorch.kernels import Csr, spmm
from topictorch.kernels.csr import segment_sums
from topictorch.kernels.devices import Scratch, has_mixed_precision, normal
from topictorch.kernels.graphs import Bundle, Replayed, steady_size
from topictorch.methods.core import descriptions
from topictorch.methods.core.data import Documents
from topictorch.methods.core.memory import Size
from topictorch.methods.neural.batches import slices
from topictorch.methods.neural.model import NeuralModel, NeuralOptions, mix_in_uniform

NEVER = -1e30  # the bias of the words that pad the softmax
_HIDDEN = 128
_HEAD_UNITS = 32  # the heads' steps are slowed to move their outputs as if they had this many inputs
_HALF_TRUSTED = 40  # tokens; a shorter document's input is drawn more than halfway to zero
_INPUT_SCALE = 20
_START_DECODER, _START_HIDDEN_SD = 0.5, 0.3
_GRAPHS = 10  # at most, as a rule; on a GPU each keeps its own gradients
_START_COMPONENTS = 40  # later ones are mostly noise, and fade towards the prior


@dataclass(frozen=True, kw_only=True)
class NVDMOptions(NeuralOptions):
    hidden: int | None
    inputs: str
    encoder_prior: float
    head_pace: float | None
    kl_weight: float
    kl_warmup: float
    length_power: float
    softmax_sample: int | None
    alternate: int
    mixed_precision: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_between(1, 16_384, "hidden")
        self.require_one_of("inputs", "scaled", "counts")
        self.require_at_least(0, "encoder_prior", "kl_weight", "kl_warmup", "alternate")
        self.require(lambda pace: 0 < pace <= 1, "above 0 and at most 1", "head_pace")
        self.require_between(0, 1, "length_power")
        self.require_at_least(1, "softmax_sample")


def softmax_width(n_words: int) -> int:
    """Rows of whole cache lines multiply up to twice as fast, and suit tensor cores."""
    return -(-n_words // 16) * 16


@dataclass(frozen=True)
class Batch:
    """A batch, numbered by the words that it holds, with a sample of the others for the softmax.

    `documents` holds, with zeros where a GPU's sizes are padded:

    inputs_*     what the encoder reads, as the three tensors of a Csr (documents, V)
    by_word_*    its transpose (words, documents)
    lengths      (documents, 1)
    features     (documents, 2): what the encoder's intercepts multiply
    weights      (documents, 1), in the loss
    shares       each entry's count over its document's length
    cells        each entry's place in a flat documents x `width` matrix
    """

    documents: Bundle
    n_documents: int
    words: np.ndarray  # rising: those that the documents hold
    absent_before: np.ndarray  # for each of those, how many earlier words they lack
    n_others: int  # how many words from outside the batch the softmax takes
    width: int  # of the softmax

    @classmethod
    def of(
        cls,
        counts: Csr,
        inputs: Csr,
        features: Tensor,
        weights: Tensor,
        others: int | None,
        device: torch.device,
    ) -> Self:
        """From tensors on the host, for steps on `device`. `others` of None takes every word."""
        present = np.zeros(counts.n_columns, bool)
        present[counts.indices.numpy()] = True
        words = np.flatnonzero(present)
        columns = torch.from_numpy((present.cumsum(dtype=np.int32) - 1)[counts.indices.numpy()])
        by_word = replace(inputs, indices=columns, n_columns=steady_size(len(words), device)).transposed()
        n_others = min(len(present) - len(words), others or len(present))
        width = softmax_width(steady_size(len(words) + n_others, device))
        rows, lengths = counts.entry_rows(), counts.row_sums().float()[:, None]

        by_entry = {"shares": counts.values / lengths[rows, 0], "cells": rows * width + columns}
        tensors = {"lengths": lengths, "features": features, "weights": weights}
        for name, matrix in (("inputs", inputs), ("by_word", by_word)):
            tensors[f"{name}_indptr"] = matrix.indptr
            by_entry |= {f"{name}_indices": matrix.indices, f"{name}_values": matrix.values}
        if spare := steady_size(counts.nnz, device) - counts.nnz:
            by_entry = {name: pad(tensor, (0, spare)) for name, tensor in by_entry.items()}
            by_entry["cells"][-spare:] = torch.arange(spare)  # in one cell, their zeros would queue
        documents = Bundle.of(**tensors, **by_entry)
        return cls(documents, len(counts), words, words - np.arange(len(words)), n_others, width)

    def to(self, device: torch.device) -> Self:
        return replace(self, documents=self.documents.to(device))

    @property
    def n_softmax_words(self) -> int:
        return len(self.words) + self.n_others

    def softmax_words(self, n_words: int, random: torch.Generator) -> tuple[Tensor, Tensor]:
        """The batch's words, an even sample of the rest, and padding; and the log of what each stands for."""
        words, log_weights = np.zeros(self.width, np.int64), np.full(self.width, NEVER, np.float32)
        own, others = slice(len(self.words)), slice(len(self.words), self.n_softmax_words)
        words[own], log_weights[own] = self.words, 0
        if n_absent := n_words - len(self.words):
            first = int(torch.randint(n_absent, (), generator=random))
            ranks = (first + np.arange(self.n_others) * n_absent) // self.n_others
            words[others] = ranks + self.absent_before.searchsorted(ranks, "right")
            log_weights[others] = math.log(n_absent / self.n_others)
        return torch.from_numpy(words), torch.from_numpy(log_weights)


def matrix_in(documents: Bundle, name: str, n_columns: int) -> Csr:
    """A batch's "inputs" or "by_word"."""
    indptr, indices, values = (documents[f"{name}_{part}"] for part in ("indptr", "indices", "values"))
    return Csr(indptr, indices, values, n_columns, values.device)


class NVDM(NeuralModel[NVDMOptions]):
    """A document's K scores are the mean of its latent vector, along the topics' directions."""

    name = "nvdm"
    description = descriptions.nvdm
    Options = NVDMOptions
    trained = ("embedding", "intercepts", "heads", "decoder")
    learned = (*trained, "log_frequency", "loadings", "centre", "projection")
    is_bound = decodes = True
    bytes_an_entry = 28
    embedding: Tensor  # (V, H)
    intercepts: Tensor  # (2, H + 2K): for the hidden units and the heads, a bias and a slope on log length
    heads: Tensor  # (H, 2K): the mean, then the log of the standard deviation
    decoder: Tensor  # (V, K + 1, padded to a multiple of 8): W, then the bias less `log_frequency`
    log_frequency: Tensor

    @property
    def word_vectors(self) -> Tensor:
        return self.decoder[:, : self.k]

    def document_weights(self, lengths: np.ndarray) -> np.ndarray:
        return (lengths / self.summary["median_length"]) ** (self.options.length_power - 1)

    def _hidden(self, k: int) -> int:
        return self.options.hidden or max(_HIDDEN, k)

    def training_bytes(self, size: Size) -> float:
        hidden, documents = self._hidden(size.topics), self.batch_size(size.documents)
        weights = 4 * hidden * (size.words + 2 * size.topics) + size.by_word
        own = documents * size.entries / size.documents
        words = min(size.words, own + (self.options.softmax_sample or size.words))
        gradients = 4 * words * (hidden + size.topics) * _GRAPHS * (size.device.type == "cuda")
        return 4 * weights + 4 * documents * words + gradients  # with Adam's two moments and the best so far

    def start(self, docs: Documents, random: torch.Generator) -> None:
        super().start(docs, random)
        work = self.work
        work.noise = torch.empty(self.summary["batch_size"], self.k, device=self.device)
        work.gradients = Replayed(
            partial(self.gradients, noise=work.noise, scratch=work.scratch), self.device
        )

    def drop_work(self) -> None:
        if self.work is not None and self.work.gradients is not None:
            self.work.gradients.close()
        super().drop_work()

    def start_weights(self, sample: Documents, mass: np.ndarray, random: torch.Generator) -> None:
        k, n_words, hidden = self.k, len(mass), self._hidden(self.k)

        def noise(rows: int, columns: int, sd: float) -> Tensor:
            return normal((rows, columns), random, self.device).mul_(sd)

        self.summary["mixed_precision"] = self.options.mixed_precision and has_mixed_precision(self.device)
        self.log_frequency = torch.from_numpy(np.log(mass / mass.sum())).float().to(self.device)
        self.embedding = noise(n_words, hidden, 0.01)
        self.intercepts = torch.zeros(2, hidden + 2 * k, device=self.device)
        self.heads = pad(noise(hidden, k, hidden**-0.5), (0, k))
        self.decoder = pad(noise(n_words, k, 0.01), (0, 8 - k % 8))
        if self.options.start == "svd":
            # The hidden units begin as a random mixture of the components, and the heads undo the mixing.
            words = self.word_positions(sample, random)
            trust = (1 + (torch.arange(k, device=self.device) / _START_COMPONENTS) ** 2) ** -0.5
            self.word_vectors.add_(words * trust, alpha=_START_DECODER)
            mixing = torch.nn.init.orthogonal_(torch.empty(k, hidden), generator=random).to(self.device)
            inputs = self._inputs(sample.counts)
            spread = spmm(inputs, words).std(0, correction=0).clamp(min=1e-3)
            scale = _START_HIDDEN_SD * (hidden / k) ** 0.5
            self.embedding += (words / spread) @ mixing * scale
            self.heads[:, :k] = mixing.T * trust / scale
            self.intercepts[0, hidden + k :] = -trust.square()

    def _inputs(self, counts: Csr) -> Csr:
        """Like a posterior mean, scaled inputs grow with a short document's length and then level off."""
        if self.options.inputs == "counts":
            return counts
        damped = counts.values.log1p()
        scales = (
            _INPUT_SCALE / (segment_sums(damped.double(), counts.indptr) / math.log(2) + _HALF_TRUSTED)
        ).float()
        return counts.with_values(damped.mul_(scales[counts.entry_rows()]))

    def _features(self, lengths: Tensor) -> Tensor:
        """A 1, and the log of each length (N, 1), which scaling hides. It is centred near 100 tokens."""
        return pad((lengths / 100 + 0.1).log() * (self.options.inputs == "scaled"), (1, 0), value=1.0)

    def _encode(self, summed: Tensor, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From inputs @ embedding: the hidden units, the mean and the log sd."""
        offsets = features @ self.intercepts.to(summed.dtype)
        hidden = (summed + offsets[:, : len(self.heads)]).tanh_()
        mean, log_sd = offsets[:, len(self.heads) :].addmm(hidden, self.heads.to(summed.dtype)).chunk(2, 1)
        return hidden, mean, log_sd

    def _output_layer(self, words: Tensor, log_weights: Tensor) -> Tensor:
        """These words' rows of the decoder, with their whole bias."""
        decoder = self.decoder.index_select(0, words)
        decoder[:, self.k].add_(self.log_frequency.index_select(0, words)).add_(log_weights)
        return decoder

    def _decoder_inputs(self, latent: Tensor) -> Tensor:
        """With a 1 for the bias to multiply."""
        inputs = pad(latent.float(), (0, self.decoder.shape[1] - self.k))
        inputs[:, self.k] = 1
        return inputs

    def batch_maker(self) -> Callable[[Any], Batch]:
        def make(part: Any) -> Batch:
            rows, lengths = Csr.from_scipy(part), row_lengths(part)[:, None]
            features = self._features(torch.from_numpy(lengths).float())
            weights = torch.from_numpy(self.document_weights(lengths)).float()
            return Batch.of(
                rows, self._inputs(rows), features, weights, self.options.softmax_sample, self.device
            )

        return make

    @property
    def is_settling(self) -> bool:
        # The loss cannot fall far until the encoder has had its turn after the decoder's.
        wait = max(self.options.kl_warmup, 2 * self.options.alternate)
        return super().is_settling or self.work.passes < wait

    @property
    def head_pace(self) -> float:
        return self.options.head_pace or min(1, _HEAD_UNITS / len(self.heads))

    def step(self, batch: Batch) -> None:
        work, options = self.work, self.options
        normal((batch.n_documents, self.k), work.random, self.device, out=work.noise[: batch.n_documents])
        words, log_weights = batch.softmax_words(len(self.decoder), work.random)
        kl_weight = options.kl_weight * min(1, work.passes / options.kl_warmup if options.kl_warmup else 1)
        loss = Bundle.of(words=words, log_weights=log_weights, kl_weight=torch.tensor(float(kl_weight)))
        words, gradients = work.gradients(batch.documents, loss)
        turn = (work.steps - 1) // (len(work.batches) * options.alternate) % 2 if options.alternate else None
        if turn != 1:
            real = slice(batch.n_softmax_words)
            work.descend("decoder", words[real], gradients["decoder"][real], options.prior)
        if turn != 0:
            own = slice(len(batch.words))
            work.descend("embedding", words[own], gradients["embedding"][own], options.encoder_prior)
            for name in ("intercepts", "heads"):
                work.descend(name, None, gradients[name], 0, self.head_pace)

    def gradients(
        self, documents: Bundle, loss: Bundle, noise: Tensor, scratch: Scratch
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Of the weighted sum of -counts @ log softmax(W z + b) + kl_weight * KL.

        The rows of the embedding's and the decoder's follow the softmax's words, which come first.
        """
        lengths, features, weights = documents["lengths"], documents["features"], documents["weights"]
        k, noise, kl_weight = self.k, noise[: len(lengths)], loss["kl_weight"]
        summed = spmm(matrix_in(documents, "inputs", len(self.embedding)), self.embedding)
        hidden, mean, log_sd = self._encode(summed, features)
        sd = log_sd.exp()
        latent = self._decoder_inputs(mean.addcmul(sd, noise))

        dtype = torch.bfloat16 if self.summary["mixed_precision"] else torch.float32
        decoder = self._output_layer(loss["words"], loss["log_weights"]).to(dtype)
        error = scratch.matrix(len(latent), len(decoder), dtype)  # predicted less observed shares
        torch.softmax(torch.mm(latent.to(dtype), decoder.T, out=error), 1, out=error)
        error.view(-1).index_add_(0, documents["cells"], documents["shares"].to(dtype), alpha=-1)
        by_decoder = error.T @ (latent * (lengths * weights)).to(dtype)
        by_latent = (error @ decoder)[:, :k] * lengths

        by_mean = by_latent.addcmul(mean, kl_weight)
        by_log_sd = (by_latent * noise * sd).addcmul_(sd.square() - 1, kl_weight)
        by_heads = torch.cat([by_mean, by_log_sd], 1).mul_(weights)
        by_summed = (by_heads @ self.heads.T).mul_(1 - hidden.square())
        return loss["words"], {
            "embedding": spmm(matrix_in(documents, "by_word", len(lengths)), by_summed),
            "intercepts": features.T @ torch.cat([by_summed, by_heads], 1),
            "heads": hidden.T @ by_heads,
            "decoder": by_decoder.float(),
        }

    def posterior(self, counts: Csr) -> tuple[Tensor, Tensor]:
        """Each document's mean and log sd, in float64, so that rounding does not depend on its company."""
        mean, log_sd = torch.empty(2, len(counts), self.k, dtype=torch.float64, device=self.device)
        for rows, block in slices(counts, 4 * len(self.heads)):
            summed = spmm(self._inputs(block), self.embedding).double()
            features = self._features(segment_sums(block.values.double(), block.indptr)[:, None])
            mean[rows], log_sd[rows] = self._encode(summed, features)[1:]
        return mean, log_sd

    def represent(self, counts: Csr) -> Tensor:
        return self.posterior(counts)[0]

    def _decode(self, latent: Tensor, counts: Csr, mixed: bool = False) -> Tensor:
        """Each row's log-probability at its `latent` vector, under the exact softmax."""
        totals = latent.new_zeros(len(counts))
        words = torch.arange(softmax_width(counts.n_columns), device=self.device)
        decoder = self._output_layer(words % counts.n_columns, (words >= counts.n_columns) * NEVER)
        inputs, scratch = self._decoder_inputs(latent), Scratch(self.device)
        for rows, block in slices(counts, len(decoder)):
            every = torch.mm(inputs[rows], decoder.T, out=scratch.matrix(len(block), len(decoder)))
            torch.log_softmax(every, 1, out=every)
            values = every[block.entry_rows(), block.indices].double()
            values = mix_in_uniform(values, counts.n_columns) if mixed else values
            totals[rows] = segment_sums(values * block.values, block.indptr)
        return totals

    def document_log_likelihood(self, counts: Any, seed: int, samples: int) -> Tensor:
        counts, random = Csr.from_scipy(counts, self.device), torch.Generator().manual_seed(seed)
        mean, log_sd = self.posterior(counts)
        noises = (torch.randn(mean.shape, generator=random).to(self.device) for _ in range(samples))
        fit = sum(self._decode(mean + log_sd.exp() * noise, counts) for noise in noises) / samples
        return fit - kl_from_prior(mean, log_sd)

    def log_likelihood(self, seen: Csr, rest: Csr) -> Tensor:
        return self._decode(self.represent(seen), rest, mixed=True)


def kl_from_prior(mean: Tensor, log_sd: Tensor) -> Tensor:
    return (mean.square() + (2 * log_sd).exp() - 1 - 2 * log_sd).sum(1) / 2
