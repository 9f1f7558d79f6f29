import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_matrix

from topictorch import kernels
from topictorch.kernels.tree import (
    Sequences,
    Tree,
    random_order,
    table_width,
    token_log_probabilities,
    tree_gradient,
)
from topictorch.methods.docnade import huffman_tree

CPU = torch.device("cpu")


def example(k, n_words, lengths, device=CPU, sd=0.5):
    random = torch.Generator().manual_seed(k)
    tree = huffman_tree(1.6 ** np.arange(n_words))  # deep and lopsided
    table = torch.randn(2 * n_words, table_width(k), generator=random) * sd
    tokens = torch.randint(n_words, (sum(lengths),), generator=random, dtype=torch.int32)
    text = Sequences(torch.tensor([0, *lengths]).cumsum(0).to(device), tokens.to(device))
    return table.to(device), Tree(*(t.to(device) for t in (tree.paths, tree.turns, tree.odds))), text


def plain_loop(table, k, tree, text):
    found = []
    for start, stop in pairwise(text.offsets.tolist()):
        total = table[-1, :k]
        for word in text.tokens[start:stop].tolist():
            on_path = tree.turns[word] != 0
            nodes = table[tree.paths[word][on_path]]
            logits = tree.odds[word][on_path] + nodes[:, k] + nodes[:, :k] @ (total.sigmoid() - 0.5)
            found.append(torch.nn.functional.logsigmoid(tree.turns[word][on_path] * logits).sum())
            total = total + table[word, :k]
    return torch.stack(found)


@pytest.mark.parametrize(("k", "n_words"), [(1, 1), (1, 2), (8, 13), (63, 7), (500, 5)])
def test_probabilities_and_gradient_match_a_plain_loop(device, k, n_words):
    table, tree, text = example(k, n_words, [3, 0, 35 if k < 63 else 4, 1], device)
    exact = table.double().requires_grad_()
    expected = plain_loop(exact, k, tree, text)
    (-expected.sum()).backward()
    rows = torch.arange(len(table), device=device).flip(0)
    close = {"atol": 1e-4, "rtol": 1e-4, "check_dtype": False}
    torch.testing.assert_close(token_log_probabilities(table, k, tree, text), expected, **close)
    torch.testing.assert_close(tree_gradient(table, k, tree, text, rows), exact.grad[rows], **close)


@pytest.mark.filterwarnings("ignore:overflow encountered in exp")
@pytest.mark.parametrize("sd", [0.5, 30])
def test_the_words_probabilities_sum_to_one_at_any_sum(device, sd):
    table, tree, _ = example(5, 11, [1], device, sd)
    every_word_twice = Sequences(
        torch.tensor([0, 11, 22], device=device), torch.arange(11, dtype=torch.int32, device=device).repeat(2)
    )
    found = token_log_probabilities(table, 5, tree, every_word_twice, given=table[:2])
    assert found.view(2, 11).exp().sum(1).tolist() == pytest.approx([1, 1], abs=1e-5)


@pytest.mark.filterwarnings("ignore:overflow encountered in exp")
def test_very_unlikely_words_keep_their_true_cost(device):
    table, tree, text = example(4, 6, [12], device, sd=300)
    expected = plain_loop(table.double(), 4, tree, text)
    assert expected.min() < -200
    assert token_log_probabilities(table, 4, tree, text).tolist() == pytest.approx(
        expected.tolist(), 1e-4, 1e-3
    )


def test_a_document_after_a_long_one_is_scored_as_if_alone():
    table, tree, text = example(3, 9, [100_000, 20])
    alone = Sequences(torch.tensor([0, 20]), text.tokens[-20:])
    for backend in ("numba", "torch"):
        with kernels.use(backend):
            after = token_log_probabilities(table, 3, tree, text)[-20:]
            torch.testing.assert_close(after, token_log_probabilities(table, 3, tree, alone))


def test_the_gradient_has_the_same_bytes_however_the_work_is_divided(monkeypatch):
    table, tree, text = example(20, 30, [50] * 40)
    found = []
    for parts in (1, 3, 64):
        monkeypatch.setattr("topictorch.kernels.tree.cpu._CELLS", 4000)
        monkeypatch.setattr("numba.get_num_threads", lambda parts=parts: parts)
        found.append(tree_gradient(table, 20, tree, text, torch.arange(60)))
    assert torch.equal(found[0], found[1]) and torch.equal(found[0], found[2])


@given(st.lists(st.lists(st.integers(0, 4), min_size=5, max_size=5), min_size=1), st.integers(0, 2**64))
def test_a_random_order_holds_each_rows_tokens_whatever_its_company(rows, seed):
    text = random_order(csr_matrix(rows), seed, CPU)
    documents = text.tokens.split(text.offsets.diff().tolist())
    assert [document.bincount(minlength=5).tolist() for document in documents] == rows
    assert torch.equal(documents[-1], random_order(csr_matrix(rows[-1:]), seed, CPU).tokens)


def test_a_long_document_is_cut_to_a_fair_sample():
    text = random_order(csr_matrix([[3000, 1000, 0], [0, 0, 2]]), 0, CPU, longest=400)
    assert text.offsets.tolist() == [0, 400, 402]
    assert text.tokens.bincount().tolist() == pytest.approx([300, 100, 2], rel=0.25)


def test_every_order_is_equally_likely():
    row = csr_matrix([[1, 1, 1]])
    seen = Counter(tuple(random_order(row, seed, CPU).tokens.tolist()) for seed in range(3000))
    assert len(seen) == 6
    assert all(abs(count - 500) < 4 * math.sqrt(500) for count in seen.values())
