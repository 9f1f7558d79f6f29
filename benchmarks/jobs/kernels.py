"""Each kernel alone, against this device's measured copy bandwidth and float32 matmul rate.

Bytes count each input and output once; "with gathers" counts a dense row each time that an entry or token
reads it, which caches may serve. Operations are those of the plain formula. The bound is the longer of the
times that the bytes and the operations would take at the measured rates. A kernel whose data stay in cache
can pass 100% of it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.bench import OURS, Bench, Row
from topictorch import metrics
from topictorch.kernels import Csr, adam, fold_in, spmm, tree
from topictorch.kernels.cooccurrence import cooccurrence
from topictorch.kernels.nnls import nnls
from topictorch.kernels.tfidf import tfidf
from topictorch.kernels.transpose import Transpose
from topictorch.methods.docnade import huffman_tree
from topictorch.metrics.reference import Reference

PEERS = ()
COPIED_FLOATS = 2**26  # far more than a cache holds
MATMUL_SIDE = {"cpu": 1024, "cuda": 8192}
TREE_TOKENS = {"cpu": 2**15, "cuda": 2**18}  # one batch
NNLS_SWEEPS = 3


@dataclass(frozen=True)
class Work:
    call: Callable[[], Any]
    numbers: float  # of four bytes, read or written
    gathered: float
    operations: float
    reset: Callable[[], Any] = lambda: None


def rows(bench: Bench) -> Iterator[Row]:
    def seconds_of(work: Work) -> float:
        work.call()
        return bench.time(lambda _: work.call(), work.reset)[0]

    source, side = _random(bench, COPIED_FLOATS), MATMUL_SIDE[bench.device.type]
    square = _random(bench, side, side)
    copy = Work(partial(torch.empty_like(source).copy_, source), 2 * len(source), 0, 0)
    matmul = Work(partial(torch.mm, square, square), 3 * side**2, 0, 2 * side**3)
    copying, multiplying = seconds_of(copy), seconds_of(matmul)

    def row(case: str, work: Work, seconds: float) -> Row:
        bound = max(copying * work.numbers / copy.numbers, multiplying * work.operations / matmul.operations)
        rates = {
            "GB/s": 4 * work.numbers,
            "GB/s with gathers": 4 * (work.numbers + work.gathered),
            "Gflop/s": work.operations,
        }
        quality = {name: amount / seconds / 1e9 for name, amount in rates.items()}
        return Row(case, OURS, seconds, quality | {"% of bound": 100 * bound / seconds})

    yield from (row("copy", copy, copying), row("matmul", matmul, multiplying))
    for k in bench.k:
        for kernels in (_sparse, _dense, _tree, _cooccurrence):
            for name, work in kernels(bench, k):
                if bench.wants(case := f"K={k}, {name}"):
                    yield row(case, work, seconds_of(work))


def _random(bench: Bench, *shape: int) -> Tensor:
    return torch.rand(shape, generator=torch.Generator().manual_seed(bench.seed)).to(bench.device)


def _sparse(bench: Bench, k: int) -> Iterator[tuple[str, Work]]:
    docs = Csr.from_scipy(bench.tokens.counts, bench.device)
    transpose, n, v, cells = Transpose(docs), len(docs), docs.n_columns, docs.nnz * k
    numbers = 2 * docs.nnz + (n + v) * k
    yield "spmm", Work(partial(spmm, docs, _random(bench, v, k)), numbers, cells, 2 * cells)
    yield "spmm, by word", Work(partial(transpose.times, _random(bench, n, k)), numbers, cells, 2 * cells)

    yield "moments", Work(transpose.moments, 2 * docs.nnz + 4 * v, 0, 3 * docs.nnz)
    yield "tfidf", Work(partial(tfidf, docs, _random(bench, v)), 3 * docs.nnz + v, docs.nnz, 4 * docs.nnz)

    width = fold_in.padded_width(k, bench.device)
    state = _random(bench, n, width) + 1, _random(bench, v, width), _random(bench, width), "leave_out"
    # A cell takes 2 operations for q, 4 more for p, and 2 to be added up.
    by_document = partial(fold_in.fold_in, docs, *state, out=torch.empty_like(state[0]))
    yield "fold_in", Work(by_document, numbers + n * k, cells, 8 * cells)
    by_word = partial(fold_in.count_words, docs.transposed(), *state, add_to=torch.zeros_like(state[1]))
    yield "fold_in, by word", Work(by_word, numbers + 2 * v * k, cells, 8 * cells)


def _dense(bench: Bench, k: int) -> Iterator[tuple[str, Work]]:
    n, v = len(bench.tokens), len(bench.tokens.words)
    topics, weights = _random(bench, v, k) ** 8, torch.ones(n, k, device=bench.device)
    gram = topics.T @ topics
    solve = partial(nnls, weights, _random(bench, n, k) @ gram, gram, NNLS_SWEEPS)
    yield "nnls", Work(solve, 3 * n * k, 0, NNLS_SWEEPS * 2 * n * k * k, partial(weights.fill_, 1))

    every_row = torch.arange(v, device=bench.device)
    step = partial(adam.adam_step, adam.Trained.of(topics), every_row, _random(bench, v, k), 1e-3)
    yield "adam", Work(step, 7 * v * k, 0, 12 * v * k)


def _tree(bench: Bench, k: int) -> Iterator[tuple[str, Work]]:
    tokens, v = bench.tokens, len(bench.tokens.words)
    batch = tokens.documents(0, int(np.searchsorted(tokens.offsets, TREE_TOKENS[bench.device.type])))
    shape = huffman_tree(np.bincount(tokens.ids, minlength=v) + 1.0)
    ids = torch.from_numpy(batch.ids)
    touched = torch.cat([ids, shape.paths[ids].flatten(), torch.tensor([2 * v - 1])]).unique()
    table = torch.zeros(2 * v, tree.table_width(k), device=bench.device)
    table[:, :k] = (_random(bench, 2 * v, k) - 0.5) / 100
    call = partial(
        tree.tree_gradient,
        table,
        k,
        tree.Tree(*(tensor.to(bench.device) for tensor in (shape.paths, shape.turns, shape.odds))),
        tree.Sequences(torch.from_numpy(batch.offsets).to(bench.device), ids.to(bench.device)),
        touched.to(bench.device),
    )
    # A node on a token's path takes a dot product and two scaled additions.
    cells = int(shape.turns[ids].count_nonzero()) * k
    yield "tree", Work(call, len(ids) + 2 * len(touched) * k, 3 * (cells + len(ids) * k), 6 * cells)


def _cooccurrence(bench: Bench, k: int) -> Iterator[tuple[str, Work]]:
    text = Reference(bench.tokens.corpus(), bench.device).text
    # Topics' top words are frequent ones, so they are drawn by frequency.
    words = np.random.default_rng(0).choice(bench.tokens.ids, (k, metrics.COHERENCE_WORDS))
    count = partial(cooccurrence, text, torch.from_numpy(words).long().to(bench.device), 10)
    yield "cooccurrence", Work(count, text.nnz, 0, 0)
