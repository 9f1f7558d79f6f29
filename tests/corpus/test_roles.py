import polars as pl
import pytest

import topictorch as tt
from topictorch.corpus.roles import cluster_numbers, labels_of

COLUMNS = [
    (
        ["Lab", "Lab ", " ", "NA", None, "n/a", "Con", "."],
        ["Lab", "Lab", None, None, None, None, "Con", None],
    ),
    (["1", "1.0", "2.00", "1.5", "10", "nan"], ["1", "1", "2", "1.5", "10", None]),
    ([1.0, float("nan"), 2.5], ["1", None, "2.5"]),
    (["labour", "Labour", "LABOUR", "Labour ", "Green"], ["Labour"] * 4 + ["Green"]),
    (["Caf\u00e9", "Cafe\u0301", "CAFÉ", "Cafe"], ["Café", "Café", "Café", "Cafe"]),
    (["New\u00a0York", "New  York", "Wave 1", "wave 1"], ["New York", "New York", "Wave 1", "Wave 1"]),
    (["ZA", "NA", "BW", "UK"], ["ZA", "NA", "BW", "UK"]),
    (["EU", "NA", "AS", "OC"], ["EU", "NA", "AS", "OC"]),
    (["CA", "NA", "NY", "TX"], ["CA", None, "NY", "TX"]),
    (["aB3x", "Ab3X", "qRst", "qrst", "NA"], ["aB3x", "Ab3X", "qRst", "qrst", None]),
    (["Wave1", "wave1", "Wave2", "wave2"], ["Wave1", "Wave1", "Wave2", "Wave2"]),
    (["McCain", "MCCAIN", "DeSantis", "desantis"], ["McCain", "McCain", "DeSantis", "DeSantis"]),
    (["AfD", "afd", "iPhone", "IPHONE"], ["AfD", "AfD", "iPhone", "iPhone"]),
    (["dQwxyzabc", "dqwxyzabc"], ["dQwxyzabc", "dqwxyzabc"]),
    (["aB", "Ab", "ab", "AB"], ["aB", "Ab", "ab", "AB"]),
    (["PS", "PL", "PT", "NA"], ["PS", "PL", "PT", None]),
    (["CA", "GA", "PA", "NA"], ["CA", "GA", "PA", None]),
    (["US", "DE", "NA", "N/a"], ["US", "DE", "NA", None]),
    (["za", "na", "bw"], ["za", "na", "bw"]),
    (["Nat", "N/a", "na", "n.a.", "Null", "Nan"], ["Nat", None, None, None, None, "Nan"]),
    (["007", "7"], ["007", "7"]),
    (["NA", None], [None, None]),
]


@pytest.mark.parametrize(("cells", "expected"), COLUMNS)
def test_one_value_is_one_label_in_every_role(cells, expected):
    frame = {"text": ["tax vote"] * len(cells), "key": cells}
    corpus = tt.read(frame, group="key", cluster="key", pool="key", language="none")
    assert corpus.groups.to_list() == corpus.clusters.to_list() == expected
    assert corpus.counts.shape[0] == len(set(expected) - {None}) + expected.count(None)


@pytest.mark.parametrize(
    "ids", [["dQwxyz", "dqwxyz", "Kxyz", "kxyz"], ["a1", "A1"], ["dQw", "dqw", "abc", "xyz", "klm"]]
)
def test_ids_that_differ_in_case_are_different_clusters(ids):
    assert labels_of(pl.Series(ids), "cluster").to_list() == ids


def test_short_codes_of_groups_are_no_ids():
    assert labels_of(pl.Series(["Q1", "q1", "1st", "1ST"]), "group").n_unique() == 2


def test_a_columns_name_settles_codes_that_may_be_countries():
    assert labels_of(pl.Series("country", ["PL", "PT", "NA"]), "group")[2] == "NA"
    assert labels_of(pl.Series("party", ["PS", "US", "NA"]), "group")[2] is None


def test_none_can_be_a_group_but_ties_no_rows():
    column = pl.Series(["None", "Catholic", "None"])
    assert labels_of(column, "group").to_list() == column.to_list()
    assert labels_of(column, "cluster").to_list() == [None, "Catholic", None]


def partition(numbers):
    return sorted(
        rows.tolist() for rows in (pl.Series(numbers == n).arg_true().to_numpy() for n in set(numbers))
    )


def test_clusters_that_share_a_copy_are_one_unless_that_would_join_most_rows():
    labels, copies = (
        pl.Series(["a", "a", "b", "b", None, None, "c", "d"]),
        pl.Series([0, 1, 1, 2, 3, 4, 5, 5]),
    )
    assert partition(cluster_numbers(labels, copies)) == [[0, 1, 2, 3], [4], [5], [6, 7]]
    chain, copies = pl.Series(list("aabbccdd")), pl.Series([0, 1, 1, 2, 2, 3, 3, 4])
    assert partition(cluster_numbers(chain, copies)) == [[0, 1, 2], [3, 4], [5, 6], [7]]


PLACEHOLDERS = [
    "[deleted]",
    " [removed]\n",
    "[No abstract available]",
    "No abstract available.",
    "[ Removed by Reddit ]",
]
PLACEHOLDERS += ["<Media omitted>", "This message was deleted", "(blank)", "NA "]
ANSWERS = [
    "deleted",
    "no comment",
    "[Missing teeth in adults]",
    "My post was deleted by moderators",
    "[removed] tax",
]


@pytest.mark.parametrize("columns", [["text"], ["text", "title"]])
def test_a_placeholder_is_no_text(columns):
    texts = pl.Series([*PLACEHOLDERS, *ANSWERS])
    corpus = tt.read(
        pl.DataFrame({"text": texts, "title": "[deleted]"}), text=columns, language="none", min_df=1
    )
    assert corpus.rows["status"].to_list() == ["no text"] * len(PLACEHOLDERS) + ["ok"] * len(ANSWERS)
    assert texts.null_count() == 0
    for given in (texts, texts.to_list()):
        assert (corpus.encoder.counts_of(given) != corpus.row_counts).nnz == 0
