"""The exports of survey platforms, and the files of statistics programs."""

import csv
import json
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter

from topictorch.corpus import read
from topictorch.corpus.readers import files
from topictorch.errors import InputError, TopictorchWarning

ANSWERS = [
    ["2020-01-15 10:00:00", "100", "R_1", "tax law", "Red"],
    ["2020-02-03 11:00:00", "80", "R_2", "farm", "Tan"],
]
NAMES = ["StartDate", "Progress", "ResponseId", "Q1", "Q2"]
QUESTIONS = ["Start Date", "Progress", "Response ID", 'Tell us,\n"frankly"', "Your party"]
IMPORT_IDS = [json.dumps({"ImportId": name, "timeZone": "Z"}, separators=",:") for name in NAMES]
HEADERS = {
    "qualtrics": [NAMES, QUESTIONS, IMPORT_IDS],
    "two rows": [NAMES, QUESTIONS],
    "no questions": [NAMES, IMPORT_IDS],
    "german": [NAMES, ["Startdatum", "Fortschritt", "Antwort-ID", "Erzählen Sie", "Partei"]],
    "legacy": [["V8", "V10", "V1", "Q1", "Q2"], ["StartDate", "Finished", "ResponseID", "Tell us", "Party"]],
    "trimmed": [["when", "age", "who", "Q1", "Q2"], ["When was it?", "Your age", "Who", "Why?", "Party"]],
    "surveymonkey": [
        ["Start Date", "Collector ID", "Respondent ID", "Q1", "Q2"],
        ["", "", "", "Open-Ended Response", "Response"],
    ],
    "cleaned": [NAMES],
}


def save(file, rows):
    if file.suffix == ".xlsx":
        with xlsxwriter.Workbook(file) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    elif file.suffix == ".parquet":
        pl.DataFrame(
            [[cell or None for cell in row] for row in rows[1:]], rows[0], orient="row"
        ).write_parquet(file)
    else:
        is_tsv = file.suffix == ".tsv"
        with file.open("w", encoding="utf-16" if is_tsv else "utf-8-sig", newline="") as stream:
            csv.writer(stream, delimiter="\t" if is_tsv else ",").writerows(rows)
    return file


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
@pytest.mark.parametrize("platform", HEADERS)
def test_only_the_answers_are_rows(tmp_path, platform, suffix):
    headers = HEADERS[platform]
    corpus = read(
        save(tmp_path / f"a.{suffix}", headers + ANSWERS), text="Q1", group="Q2", date=headers[0][0]
    )
    assert (corpus.texts.to_list(), corpus.groups.to_list()) == (["tax law", "farm"], ["Red", "Tan"])
    assert corpus.dates.to_list() == [date(2020, 1, 15), date(2020, 2, 3)]


def test_a_frame_keeps_a_surveys_header_rows_but_fits_only_the_answers(tmp_path):
    corpus = read(
        pd.read_csv(save(tmp_path / "a.csv", HEADERS["qualtrics"] + ANSWERS)), text="Q1", group="Q2"
    )
    assert corpus.rows["status"].to_list() == ["survey header", "survey header", "ok", "ok"]
    assert corpus.groups.to_list() == [None, None, "Red", "Tan"] and corpus.vocabulary == [
        "farm",
        "law",
        "tax",
    ]


def test_exports_pasted_together_and_as_metadata(tmp_path):
    headers = HEADERS["qualtrics"]
    export = save(tmp_path / "a.csv", [*headers, ANSWERS[0], *headers, ANSWERS[1]])
    assert read(export, text="Q1").texts.to_list() == ["tax law", "farm"]
    texts = save(tmp_path / "b.csv", [["id", "text"], ["R_2", "rain"], ["R_1", "vote"]])
    assert read(texts, metadata=export).rows["Q2"].to_list() == ["Tan", "Red"]


@pytest.mark.parametrize(
    "first", [["twenty", "Why not?"], ["", "Response"], ["30", "progress"], ["None", "tax"]]
)
def test_an_odd_first_answer_is_kept(tmp_path, first):
    rows = [["Q1", "Q2"], first, ["31", "tax"], ["32", "law"]]
    assert len(read(save(tmp_path / "a.csv", rows), text="Q2")) == 3


@pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning")
@pytest.mark.parametrize(
    ("names", "first"),
    [
        ("Q2,Q3", "Prefer not to say,Not applicable"),
        ("age,kids", "forty,two"),
        ("Q2,Q3", "forty?,two?"),
        ("Q2,Q3", "Why do you ask?,none of them"),
        ("Q2,Q3", "progress,finished"),
        ("StartDate,Q3", "not recorded,two"),
        ("Respondent ID,Collector ID", ","),
    ],
)
def test_a_first_respondent_who_gives_no_numbers_is_kept(tmp_path, names, first):
    (tmp_path / "a.csv").write_text(f"Q1,{names}\nnavy ships,{first}\n" + "tax law,2020,1\n" * 4)
    for source in (tmp_path / "a.csv", pd.read_csv(tmp_path / "a.csv")):
        assert read(source, text="Q1").texts.to_list() == ["navy ships"] + ["tax law"] * 4


def test_a_first_row_that_may_be_the_questions_is_kept_and_named(tmp_path):
    rows = [["Q1", "Q2", "Q3"], ["Your view", "Age", "Children"], ["tax", "40", "1"]]
    with pytest.warns(TopictorchWarning, match=r"first row of .*a.csv.*Age.*kept as an answer"):
        assert len(read(save(tmp_path / "a.csv", rows), text="Q1")) == 2


def test_surveymonkeys_unnamed_columns_are_named_by_their_choice(tmp_path):
    rows = [
        ["Respondent ID", "Collector ID", "Your worries", "", "Age"],
        ["", "", "Crime", "Other (please specify)", "Response"],
        ["11", "5", "Crime", "tax", "30"],
    ]
    corpus = read(save(tmp_path / "a.csv", rows), text="Your worries - Other (please specify)")
    assert corpus.texts.to_list() == ["tax"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "options"), [("a.sav", {}), ("a.zsav", {"compress": True}), ("a", {"row_compress": True})]
)
def test_spss_as_spss_shows_it(tmp_path, name, options):
    texts = ["łódź café " * 60 + "tax", "-99", "law", ""]
    day = (date(2020, 1, 1) - date(1582, 10, 14)).days * 86_400
    columns = {"id": [1, 2, 3, 4], "text": texts, "party": [1, 2, 9, 5], "age": [30.5, 99, 98, 40]}
    columns |= {
        "date": [date(2020, 1, 15)] * 3 + [None],
        "month": [day] * 4,
        "at": [datetime(2020, 1, 15, 9)] * 4,
    }
    pyreadstat.write_sav(
        pd.DataFrame(columns | {"sex": ["f", "m", "x", "f"]}),
        tmp_path / name,
        variable_value_labels={
            "party": {1: "Röd", 2: "Blue", 9: "Refused"},
            "age": {99: "?"},
            "sex": {"f": "Woman"},
        },
        missing_ranges={"party": [9], "age": [{"lo": 97, "hi": 99}], "sex": ["x"], "text": ["-99"]},
        variable_format={"month": "MOYR8"},
        **options,
    )
    corpus = read(tmp_path / name, group="party")
    assert corpus.texts.to_list() == [texts[0], None, "law", None]
    assert corpus.groups.to_list() == ["Röd", "Blue", None, "5"]
    assert corpus.dates.to_list() == columns["date"]
    assert corpus.rows.select("id", "age", "sex").rows() == [
        ("1", 30.5, "Woman"),
        ("2", None, "m"),
        ("3", None, None),
        ("4", 40, "Woman"),
    ]
    assert corpus.rows.select("month", "at").row(0) == (date(2020, 1, 1), datetime(2020, 1, 15, 9))


@pytest.mark.parametrize("suffix", ["sav", "por", "xport"])
def test_spss_and_sas_whole_and_cut_short(tmp_path, suffix):
    file = tmp_path / f"a.{suffix.replace('xport', 'xpt')}"
    getattr(pyreadstat, f"write_{suffix}")(
        pd.DataFrame({"text": ["tax law"], "date": [date(2020, 1, 15)]}), file
    )
    corpus = read(file)
    assert (corpus.texts.to_list(), corpus.dates.to_list()) == (["tax law"], [date(2020, 1, 15)])
    file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(InputError, match="cut short"):
        read(file)


def test_damage_that_crashes_the_library_is_named(tmp_path):
    file = tmp_path / "a.sav"
    frame = pd.DataFrame({"text": ["tax law café", "farm"], "p": [1, 2], "date": [date(2020, 1, 1)] * 2})
    pyreadstat.write_sav(frame, file, variable_value_labels={"p": {1: "a"}})
    file.write_bytes(file.read_bytes().replace(b"\2\0\0\0\xff\xff\xff\xff", b"\2\0\0\0\xff\xff\0\0", 1))
    with pytest.raises(InputError, match="damaged"):
        read(file)


def test_a_packed_spss_file_is_held_to_the_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "ALLOWANCE", 100_000)
    monkeypatch.setattr(files, "MAX_RATIO", 20)
    pyreadstat.write_sav(pd.DataFrame({"text": ["a" * 200] * 20_000}), tmp_path / "a.zsav", compress=True)
    with pytest.raises(InputError, match="more than the limit of 20 times"):
        read(tmp_path / "a.zsav")


@pytest.mark.parametrize("version", [10, 13, 14])
@pytest.mark.parametrize(
    ("display", "number", "expected"),
    [
        *[(each, 21929, "2020-01-15") for each in ("%td", "%-td", "%tdDD/NN/CCYY", "%d", "%-dD_m_Y")],
        *[(each, 21929.5 * 86_400_000, "2020-01-15") for each in ("%tc", "%-tC", "%tcCCYY-NN-DD_HH:MM")],
        *[("%tw", 3122, "2020-01-15"), ("%-tm", 723, "2020-04-01"), ("%tq", 241, "2020-04-01")],
        *[("%th", 121, "2020-07-01"), ("%ty", 2020, "2020-01-01"), ("%tm", -1, "1959-12-01")],
    ],
)
def test_statas_dates_go_by_their_format(tmp_path, version, display, number, expected):
    frame = pd.DataFrame({"text": ["tax", "law"], "date": [float(number), None]})
    pyreadstat.write_dta(frame, tmp_path / "a.dta", version=version, variable_format={"date": display})
    assert read(tmp_path / "a.dta").dates.cast(str).to_list() == [expected, None]


@pytest.mark.parametrize("version", [114, 117, 118])
def test_statas_labels_and_floats_in_every_version(tmp_path, version):
    frame = pd.DataFrame({"text": ["café", "law"], "town": [1, 7], "share": np.float32([0.1, np.nan])})
    frame.to_stata(
        tmp_path / "a.dta", version=version, value_labels={"town": {1: "Zürich"}}, write_index=False
    )
    corpus = read(tmp_path / "a.dta")
    assert corpus.texts[0] == "café"
    assert corpus.rows.select("town", pl.col("share").cast(str)).rows() == [("Zürich", "0.1"), ("7", None)]
