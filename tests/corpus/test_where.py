from datetime import datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from topictorch.corpus import Corpus, read
from topictorch.corpus.readers import batches, files
from topictorch.errors import InputError

ENCODER = Corpus.from_texts(["tax law"]).encoder
CSV = """year,party,Pub Place,date,sent,user.id,repost,class,text
999,Labour,New York,01/02/2020,2020-02-01,1234567890123456789,TRUE,a,tax law
2000,labour ,O'Hare,02/02/2020,2020-01-31 23:59,1234567890123456788,FALSE,b,TAXES
2001.0,Green,"a, b",13/03/2020,2021-01-01,3,,7,law
NA,NA,,,,,false,8,war
 2010,Tory,Zürich,31/12/2021,NA,5,1,9,peace
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "a.csv").write_text(CSV, encoding="utf-8")
    return tmp_path / "a.csv"


def kept(source, where, **options):
    return "".join(read(source, ENCODER, where=where, **options).rows["id"])


@pytest.mark.parametrize("batch_bytes", [10, 10**6])
@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("year >= 2000", "235"),
        ("2000<Year<=2010", "35"),
        ("year = 2001", "3"),
        ("year > '1000'", "235"),
        ("year != 2001", "1245"),
        ("year in (999, 2010) OR NOT party IN ['Labour', \"Tory\"]", "1345"),
        ("party in ('Green')", "3"),
        ("party not in ('green', 'tory') & !(year <> 999)", "1"),
        ("party == 'Labour'", "12"),
        ("party == “Green”", "3"),
        ("party == 'NA'", "4"),
        ("party is missing", "4"),
        ("year is not null and sent != None", "123"),
        ("`Pub Place` = 'a, b' or pub place = 'O''Hare' or pub_place == 'zürich'", "235"),
        ("\"Pub Place\" = 'New York'", "1"),
        ("date >= '2020-02-02'", "235"),
        ("date < 2020-02-02", "1"),
        ("date == '2020-02'", "12"),
        ("date <= 2020", "123"),
        ("date > '2020'", "5"),
        ("sent < '2020-02-01'", "2"),
        ("sent >= '2020-02' and date < 2021", "13"),
        ("user.id == 1234567890123456789", "1"),
        ("user.id < year", "35"),
        ("repost", "15"),
        ("repost == false", "24"),
        ("not repost", "234"),
        ("'tax' in text", "12"),
        ("class not in ('a', 'b') and class > 7", "45"),
    ],
)
def test_conditions_as_people_write_them(file, monkeypatch, where, rows, batch_bytes):
    monkeypatch.setattr(files, "BATCH_BYTES", batch_bytes)
    monkeypatch.setattr(batches, "KEPT_BYTES", batch_bytes)
    assert kept(file, where) == rows


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("yaer > 2000", "names yaer.*did you mean year"),
        ("party == Labour", "write it in quotes, as 'Labour'"),
        ("class > 7", "column class for numbers, but row 1 has 'a'"),
        ("year", "put the whole condition in quotation marks"),
        ("party", "true or false, but row 1 has 'Labour'"),
        ("party in text", "put it in quotes, as in 'tax' in text"),
        ("party == 'Labor'", "no row has 'Labor' in party"),
        ("sent >= 2020", "if these are dates, compare them with a whole date"),
        ("not party", "true or false, but row 1 has 'Labour'"),
        ("year > 3000", "None of the 5 rows"),
        ("date > '01/02/2020'", "dates written as '2024-01-31'"),
        ("date == '01.02.2020'", "dates written as '2024-01-31'"),
        ("date > '2020-02-30'", "dates written as '2024-01-31'"),
        ("party > '2020-01-01'", "not dates"),
        *[(text, "cannot be read") for text in ("year >", "year + 1 > 2", "1 == 1", "len(text) > 3", "'a")],
        ("year in ()", "cannot be read"),
        ("(" * 500 + "year" + ")" * 500, "cannot be read"),
    ],
)
def test_a_condition_that_cannot_be_met_says_why(file, where, message):
    with pytest.raises(InputError, match=message):
        kept(file, where)


def test_frames_lists_metadata_and_file_names_are_filtered_too(file, folder):
    frame = {
        "text": ["tax"] * 3,
        "x": pl.Series([0.1, 0.2, None], dtype=pl.Float32),
        "ok": [True, False, None],
    }
    frame = pl.DataFrame(frame | {"at": [datetime(2020, 1, day, 12) for day in (1, 2, 3)]})
    assert [kept(frame, where) for where in ("x == 0.1", "not ok", "at <= '2020-01-02'")] == ["1", "23", "12"]
    corpus = Corpus.from_texts(["tax", "law"], metadata={"year": [1, 2]}, where="year > 1")
    assert corpus.texts.to_list() == ["law"] and "Kept the 1 of 2 rows where year > 1." in corpus.notes
    data = folder(
        {"a.csv": "who,text\nann,tax\n", "b.csv": "who,text\nbob,law\n", "m": "who,age\nbob,50\nann,9"}
    )
    assert (
        kept(f"{data}/*.csv", "file == 'b.csv'")
        == kept(f"{data}/*.csv", "age > 10", metadata=data / "m")
        == "2"
    )


@pytest.mark.parametrize("batch_bytes", [10, 10**6])
@pytest.mark.parametrize(
    ("name", "values", "where", "rows"),
    [
        ("country", ["NA", "ZA", "", "BW", "N/A"], "country is not missing", "124"),
        ("party", ["NA", "Green", "na", "Tory"], "party is missing", "13"),
        ("religion", ["None", "NA", "Hindu"], "religion is not missing", "13"),
        ("age", ["None", "n.a.", "30"], "age is missing", "12"),
        ("age", ["None", "n.a.", "30"], "age > 20", "3"),
        ("date", ["2020-01-01", "-", "?", "3 May 2020"], "date is not missing", "14"),
        ("place", ["O’Hare", "Hare", "o'hare"], 'place == "O\'Hare"', "13"),
        ("place", ["New\nYork's", "Newyork's", "new\xa0york’s"], '"new york\'s" in place', "13"),
        ("place", ["Zu\u0308rich", "Zurich", "ZÜRICH (CH)"], "'zürich' in place", "13"),
    ],
)
def test_values_as_people_save_them(tmp_path, monkeypatch, name, values, where, rows, batch_bytes):
    monkeypatch.setattr(files, "BATCH_BYTES", batch_bytes)
    pl.DataFrame({name: values, "text": "tax"}).write_csv(tmp_path / "a.csv")
    assert kept(tmp_path / "a.csv", where) == rows


@pytest.mark.parametrize("number", ["3,5", "1 200", "1,500", "12%"])
def test_nobody_is_told_to_leave_out_a_number(number):
    with pytest.raises(InputError, match=r"save the numbers like 1234\.5"):
        kept({"text": ["tax"] * 2, "x": ["2", number]}, "x > 1")


@pytest.mark.parametrize("batch_bytes", [10, 10**6])
def test_a_point_that_could_mark_thousands_is_not_guessed(tmp_path, monkeypatch, batch_bytes):
    def of(likes, where="likes > 200"):
        pl.DataFrame({"likes": likes, "least": "2", "text": "tax"}).write_csv(tmp_path / "a.csv")
        return kept(tmp_path / "a.csv", where)

    monkeypatch.setattr(files, "BATCH_BYTES", batch_bytes)
    for where in ("likes > 200", "likes > '200'", "likes in (950, 1036)", "least < likes"):
        with pytest.raises(InputError, match=r"likes, 1\.036 could be 1036 or a decimal"):
            of(["1.036", "NA", "950"], where)
    assert [of(["1.036", "950", telling]) for telling in ("0.125", "2.5", "1.0360")] == ["2"] * 3
    assert of(["1.036", "950", "1200"]) == "23" and of(["1.036", "950.000"]) == "2"
    assert kept({"text": ["tax"] * 2, "likes": [1.036, 950.0]}, "likes > 200") == "2"


def test_a_word_that_no_row_has_is_pointed_out(file, monkeypatch):
    monkeypatch.setattr(files, "BATCH_BYTES", 10)
    with pytest.warns(UserWarning, match="No row has 'Gren' in party; check"):
        assert kept(file, "party not in ('labour', 'Gren', 'Tory')") == "34"


def test_dates_that_could_be_read_two_ways_are_not_compared():
    table = {"text": ["tax", "law"], "date": ["01/02/2020", "02/01/2020"]}
    with pytest.raises(InputError, match="date_order"):
        kept(table, "date >= '2020-02-01'")
    assert kept(table, "date >= '2020-02-01'", date_order="mdy") == "2"


OPERATORS = ["<", "<=", "==", "!=", ">", ">="]
COMPARISONS = st.builds(
    "{} {} {}".format, st.sampled_from("ab"), st.sampled_from(OPERATORS), st.integers(-2, 11)
)
CONDITIONS = st.recursive(
    COMPARISONS,
    lambda each: (
        st.builds("not ({})".format, each)
        | st.builds("{} {} {}".format, each, st.sampled_from(["and", "or"]), each)
    ),
    max_leaves=5,
)


@given(CONDITIONS)
@settings(max_examples=50)
def test_python_agrees_with_missing_values_as_nan(where):
    rows = [{"a": a, "b": b} for a in (-1, 2, 10, float("nan")) for b in (0, 9.5, float("nan"))]
    table = {"text": ["tax"] * len(rows)} | {name: [str(row[name]) for row in rows] for name in "ab"}
    if expected := [str(i) for i, row in enumerate(rows, 1) if eval(where, {}, row)]:
        assert read(table, ENCODER, where=where).rows["id"].to_list() == expected
    else:
        with pytest.raises(InputError, match="None of"):
            read(table, ENCODER, where=where)
