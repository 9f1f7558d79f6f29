from itertools import pairwise

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import topictorch as tt
from topictorch.selection.agreement import themes
from topictorch.selection.matching import canonical_correlations, halves_z, matched
from topictorch.selection.recommend import (
    NO_RESULT,
    NO_STRUCTURE,
    Recommendation,
    answer_from,
    has_structure,
    recommend,
)
from topictorch.selection.scores import Curve, choose

GRID = [3, 5, 10, 15, 20, 30, 50, 75, 100]
RISING = 0.1 + 0.1 * np.log(GRID)  # a gain that never stops growing


def test_elbow_of_known_values():
    assert tt.elbow([10, 9, 8, 3, 2, 1, 1]) == 3
    assert [tt.elbow(np.arange(1, n + 1) ** -0.5) for n in (10, 100, 1000)] == [2, 7, 23]
    assert tt.elbow(torch.tensor([1.0, 9, 2, 10, 1, 8, 3])) == 3
    assert tt.elbow([5]) == tt.elbow([2, 2, 2]) == 1


@given(st.lists(st.integers(0, 10_000), min_size=3, max_size=40, unique=True))
def test_elbow_has_the_greatest_profile_likelihood(values):
    ordered = np.sort(values)[::-1].astype(float)

    def likelihood(q):
        residuals = np.r_[ordered[:q] - ordered[:q].mean(), ordered[q:] - ordered[q:].mean()]
        return norm.logpdf(residuals, scale=np.sqrt((residuals**2).sum() / (len(values) - 2))).sum()

    assert likelihood(tt.elbow(values)) == pytest.approx(max(map(likelihood, range(1, len(values)))))


@pytest.mark.parametrize("values", [[], [1, float("nan")], [[1, 2], [3, 4]], "abc", None])
def test_elbow_refuses_what_is_not_a_spectrum(values):
    with pytest.raises(tt.InputError, match="finite numbers"):
        tt.elbow(values)


@pytest.mark.parametrize(
    ("mean", "entry", "k"),
    [
        ((5, 4, 3, 2, 1), "small", 10),
        ((1, 2, 3, 4, 5), "large", 200),
        ((1, 2, 5, 2, 1), "50", 50),
        ((1, 4.95, 5, 2, 1), "20-50", 20),
        ((1, 5, 2, 5.05, 1), "20*", 20),
        ((1, 4.95, 5, 4.95, 1), "20-100*", 20),
        ((1, 2, 3, 4.95, 5), "large", 100),
    ],
)
def test_a_curve_becomes_an_entry(mean, entry, k):
    choice = choose([10, 20, 50, 100, 200], np.array(mean, float), np.full(5, 0.1))
    assert (choice.entry, choice.k) == (entry, k)


def test_errors_ignore_a_hard_fold_and_curves_drop_a_k_that_failed():
    rows = [(k, fold, 0, 100.0 * fold + k + (k == 5) * fold) for fold in range(3) for k in (2, 5, 9)]
    curve = Curve.of(pl.DataFrame(rows[:-1], ["k", "fold", "seed", "value"], orient="row"), 3)
    assert curve.k == [2, 5]
    assert curve.mean.tolist() == [102, 106]
    assert curve.error == pytest.approx([0.5 / 3**0.5] * 2)


def curves(gain, stability, grid=GRID, **others):
    values = {"gain": gain, "stability": stability, **others}
    return {name: Curve(grid, np.broadcast_to(row, (3, len(grid)))) for name, row in values.items()}


def test_a_fit_that_stops_improving_decides_if_its_topics_are_stable():
    gain = [0.3, 0.4, 0.42, 0.45, 0.5, 0.501, 0.48, 0.46, 0.44]
    stability = [0.5, 1, 0.7, 0.7, 0.8, 0.7, 0.5, 0.5, 0.5]
    assert recommend(curves(gain, stability)) == Recommendation("fit", 20, [5, 20])
    stability[4] = 0.6
    assert recommend(curves(gain, stability)) == Recommendation("score", 5, [5, 15])


def test_where_fit_keeps_improving_the_clearest_level_decides():
    stability = [0.6, 0.98, 0.75, 0.85, 0.6, 0.7, 0.5, 0.5, 0.4]
    assert recommend(curves(RISING, stability)) == Recommendation("score", 5, [5, 15, 30])


def test_a_wider_grid_leaves_the_recommendation_alone():
    stability = np.array([0.9, 0.9, 0.9, 0.8, 0.7, 0.6, 0.5, 0.45, 0.4])
    narrow, wide = (recommend(curves(RISING[:n], stability[:n], GRID[:n])) for n in (6, 9))
    assert narrow == wide == Recommendation("score", 10, [5, 10, 20])


def test_of_several_good_k_the_middle_one_is_taken_whichever_is_best():
    for best in (1, 2, 3):
        stability = [0.5, 0.8, 0.8, 0.8, *[0.4] * 5]
        stability[best] = 0.81
        assert recommend(curves(np.linspace(0.3, 0.31, 9), stability)).k == 10


def test_without_a_gain_stability_decides():
    assert recommend(curves(np.linspace(-0.15, -0.03, 9), [0.4, 0.6, *[0.3] * 7])).levels == [5]


def test_codes_decide_and_the_other_levels_follow():
    codes = [0.1, 0.2, 0.3, 0.4, 0.5, 0.4, 0.3, 0.2, 0.1]
    found = recommend(curves(RISING, [0.6, 1, *[0.6] * 7], codes=codes))
    assert (found.basis, found.k, found.levels[:2]) == ("codes", 20, [5, 20])


def test_a_best_at_the_edge_is_marked():
    assert recommend(curves(RISING, 0.9)).edge == "largest"
    assert recommend(curves([0.3, 0.35, 0.4], [0.9, 0.6, 0.5], [10, 20, 50])).edge == "smallest"
    assert recommend(curves([0.3, 0.35, 0.4], [0.9, 0.6, 0.5], [10, 20, 50]), least_k=10).edge is None
    assert recommend({}).entry == NO_RESULT


@given(*[st.lists(st.floats(low, 1), min_size=9, max_size=9) for low in (-0.2, 0)])
def test_levels_are_few_and_far_apart_and_hold_the_answer(gain, stability):
    found = recommend(curves(gain, stability))
    assert found.k in found.levels
    assert 1 <= len(found.levels) <= 3
    assert all(finer >= 2 * broader for broader, finer in pairwise(found.levels))


@pytest.mark.parametrize(
    ("stability", "coherence", "method"), [(0.75, 0.3, "lda"), (0.9, 0.05, "lda"), (0.9, 0.1, "nmf")]
)
def test_another_method_must_be_clearly_more_stable_and_as_coherent(stability, coherence, method):
    both = {"lda": curves(RISING, 0.7, c_npmi=0.1), "nmf": curves(RISING, stability, c_npmi=coherence)}
    by_method = {"lda": Recommendation("score", 10, [5, 10]), "nmf": Recommendation("score", 20, [20])}
    answer = answer_from(by_method, both, ["lda", "nmf"], ["lda", "nmf"])
    assert (answer.method, answer.overall) == (method, by_method[method])
    assert answer_from(by_method, both, ["lda", "nmf"], ["lda"]).method == "lda"


def test_the_answer_falls_to_a_method_that_found_structure():
    by_method = {"lda": Recommendation(NO_STRUCTURE), "nmf": Recommendation("score", 20, [20])}
    assert answer_from(by_method, {}, ["lda", "nmf"], []).method == "nmf"
    assert answer_from(by_method, {}, ["lda"], []).overall.entry == NO_STRUCTURE


def test_the_test_of_halves_keeps_its_size_when_length_moves_the_scores():
    random = np.random.default_rng(0)

    def z(shared):
        common = np.linspace(0, 5, 200)[:, None] + shared * random.normal(size=(200, 3))
        return halves_z(*(common + random.normal(size=(2, 200, 3))))

    by_chance = np.array([z(0) for _ in range(600)])
    assert (by_chance.mean(), by_chance.std()) == pytest.approx((0, 1), abs=0.12)
    assert sum(has_structure(each, 3) for each in by_chance.reshape(-1, 3)) <= 1
    assert has_structure(np.array([z(0.5) for _ in range(3)]), 3)


@given(st.integers(0, 1000))
def test_fits_match_whatever_their_order_or_rotation(seed):
    random = np.random.default_rng(seed)
    scores, order = random.normal(size=(60, 4)), random.permutation(4)
    partners, correlation = matched(scores[:, order], -scores, signed=True)
    assert (partners.tolist(), correlation) == (order.tolist(), pytest.approx([-1] * 4))
    assert canonical_correlations(scores, scores @ random.normal(size=(4, 4))) == pytest.approx([1] * 4)


def test_themes_join_like_topics_but_never_two_of_one_method():
    tax, war, farm = ([f"{stem}{n}" for n in range(10)] for stem in ("tax", "war", "farm"))
    found = themes({"a": [tax, war, tax[::-1]], "b": [war[:7] + farm[:3], tax], "c": [farm, tax]})
    assert [theme.topics for theme in found] == [
        {"a": 0, "b": 1, "c": 1},
        {"a": 1, "b": 0},
        {"a": 2},
        {"c": 0},
    ]
    assert found[0].words == tax[:8]
    assert [found[0].similarity, found[-1].similarity] == [1, None]
    assert themes({}) == []
