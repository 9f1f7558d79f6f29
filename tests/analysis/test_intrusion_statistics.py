from itertools import combinations, permutations, product

import numpy as np
import pytest
from scipy import stats

from topictorch.analysis import intrusion_statistics as statistics

# The worked example of Krippendorff's "Computing Krippendorff's alpha-reliability": 4 coders, 12 units.
WORKED = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]


def votes_of(choices, options):
    return np.array([np.bincount(np.array(task, int), minlength=options) for task in choices])


def naive_alpha(units):
    units = [unit for unit in units if len(unit) > 1]
    values = [value for unit in units for value in unit]
    within = sum(sum(a != b for a, b in permutations(unit, 2)) / (len(unit) - 1) for unit in units)
    between = sum(a != b for a, b in permutations(values, 2)) / (len(values) - 1)
    return 1 - within / between


def test_alpha_gives_the_worked_value():
    units = [[int(value) for value in unit if value != "."] for unit in zip(*WORKED, strict=True)]
    assert statistics.alpha(votes_of(units, 6)) == pytest.approx(0.743, abs=5e-4)


@pytest.mark.parametrize("seed", range(5))
def test_alpha_is_its_definition_with_missing_answers(seed):
    random = np.random.default_rng(seed)
    units = [random.choice(4, random.integers(1, 6), p=[0.6, 0.2, 0.1, 0.1]).tolist() for _ in range(15)]
    assert statistics.alpha(votes_of(units, 4)) == pytest.approx(naive_alpha(units))


def test_alpha_has_no_value_without_pairs_or_without_variety():
    assert statistics.alpha(votes_of([[0], [1]], 2)) is None
    assert statistics.alpha(votes_of([[0, 0], [0, 0]], 2)) is None


def test_one_coder_gets_the_binomial_test_and_unanimous_ones_add_nothing_to_it():
    votes = votes_of([[task % 6] for task in range(20)], 6)
    expected = stats.binomtest(7, 20, 1 / 6, alternative="greater").pvalue
    assert statistics.against_chance(votes, 7) == pytest.approx(expected)
    assert statistics.against_chance(5 * votes, 35) == pytest.approx(expected)


def test_the_test_against_chance_counts_every_placing_of_the_intruders():
    votes = votes_of([[0, 0, 1], [2], [3, 3, 3], [0, 1, 2], [1, 1]], 4)
    found = np.array([votes[range(5), places].sum() for places in product(range(4), repeat=5)])
    for least in range(11):
        assert statistics.against_chance(votes, least) == pytest.approx((found >= least).mean())


@pytest.mark.parametrize("found", [0, 3, 10])
def test_intervals_are_wilsons_for_one_coder_and_for_unanimous_ones(found):
    expected = stats.binomtest(found, 10).proportion_ci(method="wilson")
    hits, ones = np.arange(10) < found, np.ones(10, int)
    assert statistics.precision(hits * 1, ones) == pytest.approx((found / 10, *expected))
    assert statistics.precision(hits * 4, 4 * ones) == pytest.approx((found / 10, *expected))


@pytest.mark.parametrize("evenness", [0.3, 3, 300])
def test_intervals_cover_however_much_tasks_differ(evenness):
    random = np.random.default_rng(0)
    covered = []
    for _ in range(1000):
        answers = random.integers(2, 7, 20)
        found = random.binomial(answers, random.beta(0.7 * evenness, 0.3 * evenness, 20))
        _, low, high = statistics.precision(found, answers)
        covered.append(low <= 0.7 <= high)
    assert 0.93 <= np.mean(covered) <= 0.985


def test_a_difference_has_newcombes_interval():
    first, second = (np.stack([np.arange(n) < found, np.ones(n, int)]) for found, n in ((56, 70), (48, 80)))
    assert statistics.difference(first, second)[:3] == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


def test_a_difference_is_tested_by_dealing_out_whole_tasks():
    found = np.array([3, 3, 2, 3, 1, 0, 2, 1, 0, 1])
    gaps = [abs(2 * found[list(dealt)].sum() - found.sum()) for dealt in combinations(range(10), 5)]
    first, second = np.split(np.stack([found, np.full(10, 3)]), 2, axis=1)
    assert statistics.difference(first, second)[3] == pytest.approx(np.mean(np.array(gaps) >= 8), abs=0.01)
