"""Agreement with codes, against the formulas and scikit-learn."""

import math
from collections import Counter
from itertools import combinations, permutations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import topictorch as tt
from topictorch.analysis.codes import agreement, codes_in, cross_table
from topictorch.selection.matching import UNSCORED, leading

ROWS = st.lists(st.tuples(st.integers(UNSCORED, 3), st.sampled_from(["a", "b", "c", None])), max_size=40)


def information(pairs):
    n, (topics, codes) = len(pairs), map(Counter, zip(*pairs, strict=True))
    return sum(c / n * math.log(c * n / topics[t] / codes[code]) for (t, code), c in Counter(pairs).items())


def test_the_figures_of_a_small_table_follow_from_counting():
    topics, codes = [0, 0, 0, 1, 1, 2], list("aabbbb")
    found = agreement(np.array(topics), pl.Series(codes))
    pairs = list(zip(topics, codes, strict=True))

    def agreeing(rows):
        return sum((a[0] == b[0]) == (a[1] == b[1]) for a, b in combinations(rows, 2))

    shuffled = [list(zip(topics, order, strict=True)) for order in permutations(codes)]
    by_chance = np.mean(list(map(agreeing, shuffled)))
    assert found.adjusted_rand == pytest.approx((agreeing(pairs) - by_chance) / (15 - by_chance))
    entropy = np.mean([information(list(zip(each, each, strict=True))) for each in (topics, codes)])
    expected = np.mean(list(map(information, shuffled)))
    assert found.mutual_information == pytest.approx(information(pairs))
    assert found.normalised_mutual_information == pytest.approx(information(pairs) / entropy)
    assert found.adjusted_mutual_information == pytest.approx(
        (information(pairs) - expected) / (entropy - expected)
    )
    assert found.purity == pytest.approx(5 / 6)


@given(ROWS)
def test_rows_without_a_code_or_a_topic_are_left_out(rows):
    rows = [(0, "a"), (1, "b"), *rows]
    topics, codes = np.array([topic for topic, _ in rows]), pl.Series([code for _, code in rows])
    kept = [(code, topic) for topic, code in rows if topic != UNSCORED and code]
    found, columns = agreement(topics, codes), list(zip(*kept, strict=True))
    assert found.documents == len(kept)
    assert found.adjusted_rand == pytest.approx(metrics.adjusted_rand_score(*columns))
    assert found.adjusted_mutual_information == pytest.approx(metrics.adjusted_mutual_info_score(*columns))
    counts, names = cross_table(topics, codes, 4)
    assert counts.tolist() == [[kept.count((name, topic)) for name in names] for topic in range(4)]


def test_a_signed_topic_leads_at_either_end():
    scores = np.array([[0.1, -0.9], [0.8, 0.3], [np.nan, np.nan], [-0.5, 0.4]])
    assert leading(scores, True).tolist() == [3, 0, UNSCORED, 1]
    assert leading(scores, False).tolist() == [0, 0, UNSCORED, 1]


def test_spellings_of_a_code_are_one_and_marks_of_missing_are_none():
    column = pl.DataFrame({"Area": ["Health", "health ", "Health", "NA", "", None, "2.0", "2", "None"]})
    assert codes_in(column, "area").to_list() == ["Health"] * 3 + [None] * 3 + ["2", "2", "None"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"my secret {n}" for n in range(50)], "like free text"),
        ([f"secret {n % 1001}" for n in range(5000)], "up to 1,000"),
        (["secret"] * 5, "only one code"),
        (["", "NA"], "no code"),
    ],
)
def test_a_column_that_holds_no_codes_is_refused_and_not_quoted(values, message):
    with pytest.raises(tt.InputError, match=message) as refusal:
        codes_in(pl.DataFrame({"area": values}), "area")
    assert "secret" not in str(refusal.value)
