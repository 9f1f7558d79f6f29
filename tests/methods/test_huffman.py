import heapq

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import logsigmoid

from topictorch.methods.docnade import huffman_tree

masses = st.lists(st.integers(1, 3_000_000_000), min_size=1, max_size=40).map(lambda m: np.array(m, float))


@given(masses)
def test_the_odds_alone_give_each_word_its_share(mass):
    for shape in (None, np.ones(len(mass))):
        tree = huffman_tree(mass, shape)
        found = (logsigmoid(tree.turns * tree.odds) * tree.turns.abs()).sum(1).exp()
        assert found.tolist() == pytest.approx(mass / mass.sum(), rel=1e-4)


@given(masses)
def test_paths_are_as_short_as_with_a_heap(mass):
    heap, cost = sorted(mass), 0
    while len(heap) > 1:
        joined = heapq.heappop(heap) + heapq.heappop(heap)
        heapq.heappush(heap, joined)
        cost += joined
    assert huffman_tree(mass).turns.abs().sum(1).numpy() @ mass == cost
