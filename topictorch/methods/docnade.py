"""DocNADE (Larochelle and Lauly 2012): predict each word from those before it, in a random order."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from topictorch.blocks import row_lengths
from topictorch.errors import InputError
from topictorch.kernels import Csr, spmm
from topictorch.kernels.csr import segment_sums
from topictorch.kernels.devices import draw_seed, normal, send
from topictorch.kernels.tree import (
    PATH_PADDING,
    Sequences,
    Tree,
    random_order,
    table_width,
    token_log_probabilities,
    tree_gradient,
)
from topictorch.methods.core import descriptions
from topictorch.methods.core.data import Documents
from topictorch.methods.core.memory import Size
from topictorch.methods.neural.batches import cut_batches
from topictorch.methods.neural.model import NeuralModel, NeuralOptions, mix_in_uniform

_START_SCALE = 0.2  # of the words' positions, so that a document's sum does not saturate the sigmoid
# Training holds a few floats for each topic and each token of a batch, and never splits a document.
_BATCH_CELLS, _DOCUMENT_CELLS = 2**25, 2**29
_TREE_BYTES = 300  # for each word, at a usual depth


@dataclass(frozen=True, kw_only=True)
class DocNADEOptions(NeuralOptions):
    tree: str
    longest: float | None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_one_of("tree", "huffman", "balanced")
        self.require_at_least(1, "longest")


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
    description = descriptions.docnade
    Options = DocNADEOptions
    trained = ("table",)
    learned = (*trained, "paths", "turns", "odds", "loadings", "centre", "projection")
    bytes_an_entry = 8
    table: Tensor  # W, U and c, as kernels/tree/ lays them out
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
        lengths, totals = row_lengths(counts), []
        self.require_lengths(lengths)
        for rows in cut_batches(np.arange(len(lengths)), lengths, len(lengths), self.batch_tokens):
            part = counts[rows]
            texts = (random_order(part, seed + (sample << 32), self.device) for sample in range(samples))
            draws = [segment_sums(self._log_probabilities(text), text.offsets) for text in texts]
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
            totals[rows] = segment_sums(mixed * block.values, block.indptr)
        return totals


def huffman_tree(mass: np.ndarray, shape: np.ndarray | None = None) -> Tree:
    """Huffman's tree on the weights `shape` (by default `mass`), with odds that give each word its `mass`."""
    n_words = len(mass)
    parent, turn, masses = _merge(mass, mass if shape is None else shape)
    root = 2 * n_words - 2
    odds = np.zeros(root + 1)
    np.add.at(odds, parent[:root], turn[:root] * np.log(masses[:root]))

    depth = np.zeros(root + 1, np.int64)
    for node in range(root - 1, -1, -1):  # parents come after their children
        depth[node] = depth[parent[node]] + 1
    size = n_words, max(1, -(-depth.max() // PATH_PADDING)) * PATH_PADDING
    paths, turns, path_odds = np.full(size, root + 1, np.int32), np.zeros(size, "f4"), np.zeros(size, "f4")
    words = nodes = np.arange(n_words if root else 0)
    while len(words):
        cells = words, depth[nodes] - 1
        paths[cells], turns[cells], path_odds[cells] = parent[nodes], turn[nodes], odds[parent[nodes]]
        climbing = parent[nodes] != root
        words, nodes = words[climbing], parent[nodes][climbing]
    return Tree(*map(torch.from_numpy, (paths, turns, path_odds)))


def _merge(mass: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Join the two lightest until one is left. Nodes are numbered after the words, as they are made."""
    n_words = len(mass)
    leaves, weights, masses = np.argsort(shape, kind="stable").tolist(), shape.tolist(), mass.tolist()
    parent, turn = [0] * (2 * n_words - 1), [0] * (2 * n_words - 1)
    next_leaf, next_node = 0, n_words  # nodes are made in order of weight, so two queues replace a heap
    for node in range(n_words, 2 * n_words - 1):
        weight = total = 0.0
        for side in (1, -1):
            if next_leaf < n_words and (
                next_node == node or weights[leaves[next_leaf]] <= weights[next_node]
            ):
                child, next_leaf = leaves[next_leaf], next_leaf + 1
            else:
                child, next_node = next_node, next_node + 1
            parent[child], turn[child] = node, side
            weight, total = weight + weights[child], total + masses[child]
        weights.append(weight)
        masses.append(total)
    return np.array(parent), np.array(turn), np.array(masses)
