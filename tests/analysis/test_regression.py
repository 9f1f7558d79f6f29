"""The regression, against statsmodels and against leaving each cluster out in turn."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.multitest import multipletests

from topictorch.analysis.regression import Regression, corrected

seeds = st.integers(0, 10_000)


def drawn(seed, jackknife, n=80):
    """With columns of very different scales, and clusters of unequal size."""
    random = np.random.default_rng(seed)
    design = np.c_[np.ones(n), random.integers(2, size=n), 2000 + 10 * random.normal(size=n)]
    clusters = np.unique(random.integers(random.integers(6, 40), size=n), return_inverse=True)[1]
    return Regression(design, clusters, np.eye(3), jackknife), random.normal(size=(n, 2))


@given(seeds)
def test_estimates_errors_and_p_values_equal_statsmodels(seed):
    regression, scores = drawn(seed, jackknife=False)
    estimate = regression.estimate(scores)
    error = np.sqrt(regression.variance(scores, np.ones(len(scores))))
    for topic, score in enumerate(scores.T):
        theirs = sm.OLS(score, regression.design).fit(
            cov_type="cluster", cov_kwds={"groups": regression.clusters}, use_t=True
        )
        np.testing.assert_allclose(estimate[:, topic], theirs.params, rtol=1e-6)
        np.testing.assert_allclose(error[:, topic], theirs.bse, rtol=1e-5)
        np.testing.assert_allclose(regression.p_values(estimate, error)[:, topic], theirs.pvalues, rtol=1e-4)
        np.testing.assert_allclose(2 * regression.margin(error)[:, topic], np.ptp(theirs.conf_int(), 1), 1e-5)


@given(seeds)
def test_the_jackknife_equals_leaving_each_cluster_out(seed):
    regression, scores = drawn(seed, jackknife=True)
    design, g = regression.design, regression.n_clusters
    kept = [regression.clusters != cluster for cluster in range(g)]
    without = np.array([np.linalg.lstsq(design[rows], scores[rows])[0] for rows in kept])
    expected = (g - 1) / g * ((without - np.linalg.lstsq(design, scores)[0]) ** 2).sum(0)
    np.testing.assert_allclose(regression.variance(scores, np.ones(len(scores))), expected, rtol=1e-5)


@pytest.mark.parametrize("jackknife", [False, True])
def test_half_the_reliability_doubles_the_error(jackknife):
    regression, scores = drawn(0, jackknife)
    whole, half = (regression.variance(scores, np.full(len(scores), r)) for r in (1, 0.5))
    np.testing.assert_allclose(half, 4 * whole, rtol=1e-6)


@pytest.mark.parametrize("jackknife", [False, True])
def test_a_level_in_a_single_cluster_has_no_variance(jackknife):
    regression, scores = drawn(0, jackknife)
    design = np.c_[regression.design, regression.clusters == 0]
    variance = Regression(design, regression.clusters, np.eye(4), jackknife).variance(scores, np.ones(80))
    assert np.isnan(variance).all(1).tolist() == [False, False, False, True]


@pytest.mark.parametrize(("treated", "n"), [(2, 300), (5, 300), (2, 6), (150, 300)])
def test_a_rare_level_is_seldom_significant_by_chance(treated, n):
    noise = np.random.default_rng(0).normal(size=(n, 2000))
    regression = Regression(np.c_[np.ones(n), np.arange(n) < treated], np.arange(n), np.eye(2))
    p = regression.p_values(regression.estimate(noise), np.sqrt(regression.variance(noise, np.ones(n))))
    assert 0.01 < (p[1] < 0.05).mean() < 0.065


@settings(max_examples=8)  # statsmodels collects garbage on each call
@given(st.lists(st.floats(0, 1), min_size=2, max_size=12))
def test_corrections_equal_statsmodels(p):
    for ours, theirs in (("holm", "holm"), ("bh", "fdr_bh")):
        np.testing.assert_allclose(
            corrected(np.array(p), ours), multipletests(p, method=theirs)[1], atol=1e-12
        )
