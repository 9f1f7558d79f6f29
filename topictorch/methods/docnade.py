"""DocNADE (Larochelle and Lauly 2012): predict each word from those before it, in a random order."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from topictorch.errors import InputError
from topictorch.kernels import Csr, spmm
from topictorch.kernels.transfer import draw_seed, normal, send
from topictorch.kernels.tree import Sequences, Tree, table_width, token_log_probabilities, tree_gradient
from topictorch.kernels.tree.order import random_order
from topictorch.methods.core.data import Documents
from topictorch.methods.core.memory import Size
from topictorch.methods.neural.batches import cut_batches, lengths_of
from topictorch.methods.neural.huffman import huffman_tree
from topictorch.methods.neural.model import ADAM, NeuralModel, NeuralOptions, by_document, mix_in_uniform
from topictorch.settings import require, require_choice

_START_SCALE = 0.2  # of the words' positions, so that a document's sum does not saturate the sigmoid
# Training holds a few floats for each topic and each token of a batch, and never splits a document.
_BATCH_CELLS, _DOCUMENT_CELLS = 2**25, 2**29
_TREE_BYTES = 300  # for each word, at a usual depth


@dataclass(frozen=True)
class DocNADEOptions(NeuralOptions):
    tree: str
    longest: float | None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("tree", self.tree, ("huffman", "balanced"))
        require(self.longest is None or 1 <= self.longest < math.inf, "longest", self.longest, "at least 1")


@dataclass(frozen=True)
class Batch:
    counts: Any  # scipy
    rows: Tensor  # of the table: all that these documents touch

    @classmethod
    def of(cls, counts: Any, paths: np.ndarray) -> Self:
        touched = np.zeros(2 * len(paths), bool)
        touched[counts.indices] = True
        touched[paths[np.flatnonzero(touched)]] = touched[-1] = True
        return cls(counts, torch.from_numpy(np.flatnonzero(touched)))

    def to(self, device: torch.device) -> Self:
        return replace(self, rows=send(self.rows, device))


class DocNADE(NeuralModel[DocNADEOptions]):
    """A document's K scores are its hidden units after its last word, along the topics' directions."""

    name = "docnade"
    Options = DocNADEOptions
    trained = ("table",)
    learned = (*trained, "paths", "turns", "odds", "loadings", "centre", "projection")
    references = (
        "Larochelle, H., & Lauly, S. (2012). A neural autoregressive topic model. "
        "Advances in Neural Information Processing Systems 25.",
        ADAM,
    )
    bytes_an_entry = 8
    table: Tensor  # W, U and c, as kernels/tree.py lays them out
    paths: Tensor
    turns: Tensor
    odds: Tensor

    @property
    def tree(self) -> Tree:
        return Tree(self.paths, self.turns, self.odds)

    @property
    def word_vectors(self) -> Tensor:
        return self.table[: len(self.paths), : self.k]

    @property
    def batch_tokens(self) -> int:
        return _BATCH_CELLS // max(table_width(self.k), 32)

    def training_bytes(self, size: Size) -> float:
        table = 4 * 2 * size.words * table_width(size.topics)
        return 5 * table + _TREE_BYTES * size.words  # with Adam's two moments, the best so far and a gradient

    def require_lengths(self, lengths: np.ndarray) -> None:
        longest = int(lengths.max())
        limit = self.batch_tokens * _DOCUMENT_CELLS // _BATCH_CELLS
        if longest > limit:
            raise InputError(
                f"docnade reads a document token by token, and takes up to {limit:,} at k={self.k}, but one "
                f"has {longest:,}. Split long documents into passages, or choose another method."
            )

    @property
    def tokens_read(self) -> int:
        """Of any one document in a pass, at most."""
        return int(min((self.options.longest or math.inf) * self.summary["median_length"], _DOCUMENT_CELLS))

    def document_weights(self, lengths: np.ndarray) -> np.ndarray:
        return np.minimum(1, self.tokens_read / lengths)

    def start_weights(self, sample: Documents, mass: np.ndarray, random: torch.Generator) -> None:
        n_words, shape = len(mass), None
        if self.options.tree == "balanced":  # nearly equal weights, in a random order
            shape = 1 + torch.rand(n_words, generator=random, dtype=torch.float64).numpy() / (2 * n_words)
        tree = sample.shared("tree", partial(huffman_tree, mass, shape))  # a sample has the one seed and mass
        self.paths, self.turns, self.odds = (t.to(self.device) for t in (tree.paths, tree.turns, tree.odds))
        self.table = torch.zeros(2 * n_words, table_width(self.k), device=self.device)
        self.table[:-1, : self.k] = normal((2 * n_words - 1, self.k), random, self.device).mul_(0.01)
        if self.options.start == "svd":
            self.word_vectors.add_(self.word_positions(sample, random), alpha=_START_SCALE)

    def batch_maker(self) -> Callable[[Any], Batch]:
        return partial(Batch.of, paths=self.paths.cpu().numpy())

    def step(self, batch: Batch) -> None:
        text = random_order(batch.counts, draw_seed(self.work.random), self.device, self.tokens_read)
        rows = send(batch.rows, self.device)
        gradient = self.work.scratch.matrix(len(rows), self.table.shape[1])
        tree_gradient(self.table, self.k, self.tree, text, rows, out=gradient)
        self.work.descend("table", rows, gradient, self.options.prior)

    def _sums(self, counts: Csr) -> Tensor:
        return spmm(counts, self.table[: len(self.paths)]).add_(self.table[-1])

    def represent(self, counts: Csr) -> Tensor:
        return self._sums(counts)[:, : self.k].double().sigmoid_()

    def document_log_likelihood(self, counts: Any, seed: int, samples: int) -> Tensor:
        lengths, totals = lengths_of(counts), []
        self.require_lengths(lengths)
        for rows in cut_batches(np.arange(len(lengths)), lengths, len(lengths), self.batch_tokens):
            part = counts[rows]
            texts = (random_order(part, seed + (sample << 32), self.device) for sample in range(samples))
            draws = [by_document(self._log_probabilities(text), text.offsets) for text in texts]
            totals.append(torch.stack(draws).mean(0))
        return torch.cat(totals)

    def _log_probabilities(self, text: Sequences, given: Tensor | None = None) -> Tensor:
        return token_log_probabilities(self.table, self.k, self.tree, text, given).double()

    def log_likelihood(self, seen: Csr, rest: Csr) -> Tensor:
        sums = self._sums(seen)
        totals = sums.new_zeros(len(rest), dtype=torch.float64)
        entries = min(rest.block_entries or self.batch_tokens, self.batch_tokens)
        for rows, block in replace(rest, block_entries=entries).blocks():
            words = Sequences(block.indptr, block.indices)
            mixed = mix_in_uniform(self._log_probabilities(words, sums[rows]), rest.n_columns)
            totals[rows] = by_document(mixed * block.values, block.indptr)
        return totals

    def describe(self) -> str:
        tree = {
            "huffman": "a Huffman tree of the word counts, where the original has a random balanced tree",
            "balanced": "a random balanced tree",
        }[self.options.tree]
        training = self.describe_training()
        cut = f" Unlike in the original, a pass read at most {self.tokens_read:,} tokens of any document."
        cut = cut if self.options.longest else ""
        return (
            f"We fitted DocNADE (Larochelle & Lauly, 2012) with {self.k} sigmoid hidden units to word "
            f"counts, reading each document in a new random order in every pass.{cut} "
            f"Its hierarchical softmax used {tree}. A document's vector is its hidden units after its last "
            f"word. {training}"
        )
