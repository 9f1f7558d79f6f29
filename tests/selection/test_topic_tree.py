import copy
import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import topictorch as tt
from topictorch.selection.tree import Layer, Tree, origins_of

LENGTHS = np.random.default_rng(0).integers(20, 200, 600)
FINE = np.random.default_rng(1).dirichlet([0.2] * 6, 600)
COARSE = np.c_[FINE[:, [0, 2, 4]].sum(1), FINE[:, [1, 3]].sum(1), FINE[:, 5]]
NOISE = np.random.default_rng(2).dirichlet([0.2] * 6, 600)


def layer(scores, in_folds=None, labels=None):
    k = scores.shape[1]
    folds = [scores[:, ::-1]] * 3 if in_folds is None else in_folds
    return Layer(k, [[f"w{k}.{topic}", "tax"] for topic in range(k)], labels or {}, scores, folds)


def without(*topics):
    """The fine scores, as a fit would give them that found something else in place of these topics."""
    return np.where(np.isin(range(6), topics), NOISE, FINE)


@pytest.mark.parametrize("seed", range(5))
def test_the_origins_are_those_that_made_the_coarse_topics(seed):
    random = np.random.default_rng(seed)
    fine, regrouping = random.dirichlet([0.1] * 12, 1000), random.dirichlet([0.3] * 5, 12)
    weights = random.dirichlet([5] * 1000)
    assert origins_of(fine, fine @ regrouping, weights) == pytest.approx(regrouping, abs=0.01)


def test_topics_that_only_meet_in_documents_are_not_linked():
    tree = Tree.of([layer(FINE), layer(COARSE)], LENGTHS, "shares")
    assert tree.ks == [3, 6]
    assert [topic.sources for topic in tree.tiers[1].topics] == [{at: 1.0} for at in (0, 1, 0, 1, 0, 2)]
    assert tree.parts(0) == [[0, 2, 4], [1, 3], [5]]
    sizes = [topic.size for topic in tree.tiers[1].topics]
    assert sizes == pytest.approx(np.average(FINE, 0, LENGTHS), abs=1e-5)


@pytest.mark.parametrize(
    ("coarse_folds", "fine_folds", "expected"),
    [
        (None, None, [True, True, None]),
        (None, [FINE, FINE, without(0, 1)], [True, False, None]),  # two of the three parts are enough
        (None, [FINE, FINE, FINE, without(0, 1, 2)], [True, True, None]),  # and three folds of four
        ([NOISE[:, :3]] * 3, None, [False, False, None]),
        ([], [], [None] * 3),
    ],
)
def test_a_split_is_stable_if_the_topic_and_two_parts_are_found_again(coarse_folds, fine_folds, expected):
    tree = Tree.of([layer(COARSE, coarse_folds), layer(FINE, fine_folds)], LENGTHS, "shares")
    assert (tree.stable_splits(0), tree.stable_splits(1)) == (expected, [None] * 6)


def test_signed_topics_are_followed_through_a_change_of_sign():
    scores = np.random.default_rng(0).normal(size=(600, 4))
    tree = Tree.of([layer(scores[:, :3]), layer(-scores, [scores])], LENGTHS, "signed")
    assert [topic.parent for topic in tree.tiers[1].topics[:3]] == [0, 1, 2]
    assert tree.tiers[1].found_again == [True] * 4


def test_weights_count_as_shares_of_their_document():
    scale = np.random.default_rng(0).uniform(1e-3, 50, (600, 1))
    weights = Tree.of([layer(COARSE * scale), layer(FINE * scale)], LENGTHS, "weights")
    assert weights.tiers == Tree.of([layer(COARSE), layer(FINE)], LENGTHS, "shares").tiers


def test_documents_without_scores_and_topics_without_tokens_do_no_harm():
    fine = np.c_[FINE, np.zeros(600)]
    fine[0], fine[1] = np.nan, 0
    tree = Tree.of([layer(COARSE), layer(fine)], LENGTHS, "weights")
    assert Tree.from_json(json.loads(json.dumps(tree.to_json(), allow_nan=False))) == tree
    assert (tree.documents, tree.tiers[1].topics[6].size, tree.tiers[1].topics[6].found) == (599, 0, 0)
    assert [topic.parent for topic in tree.tiers[1].topics[:6]] == [0, 1, 0, 1, 0, 2]


def test_the_table_has_a_row_for_each_k_and_topic():
    tree = Tree.of([layer(COARSE, labels={1: "Tax"}), layer(FINE, [FINE, without(1)])], LENGTHS, "shares")
    table = tree.table().drop("size")
    assert table.select("k", "topic").rows() == [(k, topic) for k in (3, 6) for topic in range(k)]
    assert table.row(1) == (3, 1, "Tax", "w3.1, tax", 3, 3, None, None, None, 2, False)
    assert table.row(4) == (6, 1, None, "w6.1, tax", 1, 2, 3, 1, 1.0, None, None)
    assert replace(tree, tiers=tree.tiers[:1]).table().schema == tree.table().schema


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["kind"], "other"),
        (["documents"], "many"),
        (["tiers"], []),
        (["tiers"], None),
        (["tiers", 1, "topics"], []),
        (["tiers", 1, "folds"], 2.5),
        (["tiers", 0, "topics", 0, "sources"], {"0": 1}),
        *((["tiers", 1, "topics", 0, "sources"], bad) for bad in ({}, [], {"3": 1}, {"-1": 1}, {"0": "1"})),
        *((["tiers", 1, "topics", 0, "size"], bad) for bad in (float("nan"), -1, 1e9, "1", None)),
        (["tiers", 1, "topics", 0, "found"], 4),
        (["tiers", 1, "topics", 0, "words"], {"a": 1}),
        (["tiers", 1, "topics", 0], {}),
    ],
)
def test_a_damaged_tree_is_refused(path, value):
    part = stored = copy.deepcopy(Tree.of([layer(COARSE), layer(FINE)], LENGTHS, "shares").to_json())
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    with pytest.raises(ValueError, match="damaged"):
        Tree.from_json(stored)


def test_planted_themes_split_stably_into_their_sub_themes():
    random = np.random.default_rng(0)

    def document(theme, part):
        shared, own = random.integers(0, 15, (2, 25))
        return [f"{theme}_{word}" for word in shared] + [f"{theme}{part}_{word}" for word in own]

    corpus = tt.Corpus.from_tokens([document(t, p) for t in "abc" for p in "xyz" for _ in range(60)])
    folds = [corpus.subset(np.arange(len(corpus)) % 3 != fold) for fold in range(3)]
    layers = []
    for k in (3, 9):
        whole, *others = (tt.NMF(k=k).fit(each) for each in (corpus, *folds))
        scores, *in_folds = (model.transform(corpus).cpu().numpy() for model in (whole, *others))
        layers.append(Layer(k, whole.top_words(10), {}, scores, in_folds))
    table = Tree.of(layers, np.full(len(corpus), 50), "weights").table()
    table = table.with_columns(theme=pl.col("words").str.head(1))
    themes, parts = table.partition_by("k")
    assert themes.select("parts", "stable_split").rows() == [(3, True)] * 3
    assert themes["theme"].gather(parts["parent"]).to_list() == parts["theme"].to_list()
