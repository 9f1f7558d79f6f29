import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import topictorch as tt
from topictorch.selection.agreement import themes
from topictorch.selection.recommend import (
    NO_RESULT,
    NO_STRUCTURE,
    Recommendation,
    recommend,
    recommend_by_weights,
    recommend_overall,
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


def curves(gain, npmi, diversity=1.0, grid=GRID):
    values = {"gain": gain, "c_npmi": npmi, "diversity_10": diversity}
    return {name: Curve(grid, np.broadcast_to(row, (3, len(grid)))) for name, row in values.items()}


def test_a_fit_that_stops_improving_decides_even_if_fewer_topics_are_more_coherent():
    found = recommend(curves([0.1, 0.2, 0.35, 0.5, 0.6, 0.61, 0.6, 0.58, 0.55], np.linspace(0.3, 0.1, 9)))
    assert (found.k, found.basis, found.edge) == (20, "knee", None)


def test_quality_decides_where_fit_keeps_improving():
    quality = [0.3, 0.1, 0.15, 0.17, 0.2, 0.195, 0.198, 0.14, 0.12]
    found = recommend(curves(RISING, quality))
    assert (found.k, found.entry, found.basis) == (30, "20-50", "quality")
    assert found.floor > 3  # so its coherent topics, which explain little, do not win


def test_a_wider_grid_leaves_the_recommendation_alone():
    quality = np.linspace(0.3, 0.1, 9)
    narrow, wide = (recommend(curves(RISING[:n], quality[:n], grid=GRID[:n])) for n in (7, 9))
    assert narrow.k == wide.k == 15


def test_a_gain_that_grows_as_a_power_does_not_force_the_largest_k():
    quality = [0.1, 0.12, 0.15, 0.17, 0.19, 0.22, 0.19, 0.15, 0.12]
    assert recommend(curves(0.1 * np.array(GRID) ** 0.33, quality)).k == 30


def test_repeated_words_count_against_negative_coherence_too():
    diversity = [1, 1, 1, 1, 1, 0.5, 0.3, 0.2, 0.1]
    assert recommend(curves(RISING, -0.1, diversity)).high <= 20


def test_a_best_at_the_edge_is_marked():
    assert recommend(curves(RISING, np.linspace(0.1, 0.3, 9))).edge == "largest"
    assert recommend(curves([0.3, 0.35, 0.4], [0.3, 0.2, 0.1], grid=[10, 20, 50])).edge == "smallest"


def test_no_gain_is_no_structure_however_coherent():
    assert recommend(curves(np.full(9, 0.005), 0.3)).entry == NO_STRUCTURE
    assert recommend_by_weights([np.ones(4)], 0.005, {}).entry == NO_STRUCTURE
    assert recommend({}).entry == NO_RESULT


def test_hdp_counts_its_topics_of_some_size():
    fits = [np.r_[np.full(n, 1 / n), np.full(30, 1e-4)] for n in (7, 9, 8)]
    found = recommend_by_weights(fits, 0.3, {})
    assert (found.k, found.entry) == (8, "7-9")


def test_overall_is_the_median_of_the_methods_with_good_topics():
    votes = {"a": (10, 0.2), "b": (20, 0.15), "c": (50, 0.11), "d": (3, 0.04), "e": (3, -0.09)}
    by_method = {name: Recommendation("quality", k, k, k, quality=q) for name, (k, q) in votes.items()}
    overall = recommend_overall(by_method, GRID)
    assert (overall.k, overall.voters) == (20, ("a", "b", "c"))
    assert recommend_overall({"a": Recommendation(NO_STRUCTURE)}, GRID).entry == NO_STRUCTURE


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
