"""Tables as people save them read like their clean twin, or name the cause."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
from datetime import date

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from topictorch.corpus import read
from topictorch.corpus.readers import files
from topictorch.corpus.readers.delimited import read_columns
from topictorch.errors import InputError, TopictorchWarning

HEADER = ["id", "date", "text"]
ROWS = [
    ["007", "2020-01-15", 'L\'élève a dit "déjà", près de la forêt;\nle café coûte très cher'],
    ["7", "2020-02-03", "Les députés ont voté à côté"],
    ["NA", "2021-03-25", "Une fête"],
    ["1e5", "2021-12-01", "Un château"],
    ["1234567890123456789", "2022-01-01", "Le théâtre"],
    ["", "2022-01-02", "La bière"],
]
COLUMNS = dict(zip(HEADER, map(list, zip(*ROWS, strict=True)), strict=True))
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def delimited(rows=(HEADER, *ROWS), separator=",", end="\n", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue().replace("\n", end)


def written_by(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def workbook(buffer):
    with xlsxwriter.Workbook(buffer) as book:
        book.add_worksheet("Notes").write(0, 0, "About this file")
        sheet = book.add_worksheet()
        for number, row in enumerate([["A title"], [], HEADER, *ROWS]):
            sheet.write_row(number, 1, row)
        sheet.write_datetime(3, 2, date(2020, 1, 15), book.add_format({"num_format": "dd/mm/yy"}))


def batches(buffer):
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("export/part10.jsonl", "\n".join(map(json.dumps, RECORDS[2:])))
        archive.writestr("export/part2.csv", delimited([["ID", "Date", "Text"], *ROWS[:2]]))
        archive.writestr("__MACOSX/export/._part2.csv", b"\0\5")


TWINS = {
    "plain [1].csv": delimited().encode(),
    "bom.csv": delimited(end="\r\n").encode("utf-8-sig"),
    "excel.CSV": ("sep=;\r\n" + delimited(separator=";", end="\r\n")).encode("cp1252"),
    "unicode.txt": delimited(separator="\t").encode("utf-16"),
    "mac.csv": delimited(end="\r").encode(),
    "titled.csv": delimited([["Export", "", ""], [], ["ID", " Date", "TEXT "], *ROWS, [""] * 3]).encode(),
    "joined.csv": delimited([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]).encode(),
    "fenced.csv": f"```csv\n{delimited()}```\n".encode(),
    "escaped.csv": delimited(doublequote=False, escapechar="\\").encode(),
    "packed.csv.gz": gzip.compress(delimited().encode()),
    "quick.csv.bz2": bz2.compress(delimited().encode(), 1),
    "packed.csv.xz": lzma.compress(delimited().encode()),
    "book.xlsx": written_by(workbook),
    "table.parquet": written_by(pl.DataFrame(COLUMNS).write_parquet),
    "stata.dta": written_by(lambda out: pd.DataFrame(COLUMNS).to_stata(out, write_index=False, version=118)),
    "list.json": json.dumps(RECORDS, indent=1).encode(),
    "wrapped.json": json.dumps({"total": 6, "response": {"docs": RECORDS}}).encode(),
    "pandas.json": pd.DataFrame(COLUMNS).to_json().encode(),
    "numbers.jsonl": "\n".join(map(json.dumps, RECORDS)).replace('"1e5"', "1e5").encode(),
    "batches.zip": written_by(batches),
}


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", TWINS)
def test_a_saved_table_reads_like_its_clean_twin(saved, name):
    corpus = read(saved(name, TWINS[name]), language="fr")
    assert corpus.rows["id"].to_list() == COLUMNS["id"]
    assert corpus.dates.cast(str).to_list() == COLUMNS["date"]
    assert corpus.texts.to_list() == COLUMNS["text"]


@given(st.lists(st.text(' ,;\t"\nab|', max_size=12), min_size=1, max_size=5), st.sampled_from(",;|"))
def test_any_cells_come_back_unchanged(tmp_path_factory, cells, separator):
    file = tmp_path_factory.mktemp("cells") / "table.csv"
    file.write_text(delimited([["id", "text"], *([cell, "tax"] for cell in cells)], separator))
    assert read(file).rows["id"].to_list() == cells


def test_long_fields_stray_quotes_and_single_columns(saved):
    assert read(saved("long.csv", f"id,text\n1,{'tax ' * 50_000}\n")).n_tokens == 50_000
    assert read(saved("disk.csv", 'id,text\n1,a 5" disk\n')).texts.to_list() == ['a 5" disk']
    assert read(saved("bare.tsv", 'id\ttext\n1\t"Tax" law\n')).texts.to_list() == ['"Tax" law']
    assert read(saved("one.csv", "text\ntax, law\ncafé łódź\n")).vocabulary == ["café", "law", "tax", "łódź"]
    literal = saved("literal.tsv", 'id\ttext\n1\t"tax\n2\tlaw"\n')
    assert read(literal).texts.to_list() == ['"tax', 'law"']


def test_text_columns_are_joined_and_may_be_numbers(saved):
    corpus = read(saved("a.csv", "Title,2020\nTax,farm and rain\n,law\n"), text=["title", 2020])
    assert corpus.texts.to_list() == ["Tax\nfarm and rain", "law"]
    assert corpus.rows.columns == ["id", "Title", "status"]


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("id,text\n1,navy ships sail\nHowever, ocean fleet admiral\n2,farm wheat corn\n", 3),
        ("id,text\n1,navy\nHowever,ocean\n2,farm\n", 3),
        ("id,text\nb7,navy\nnew loans rose to 83,000 ships\nb2,farm\n", 3),
        ("id,text\n1,tax\nand law\n", 3),
        ("id,text\n1,ships cost\n5,000 dollars each\n2,farm\n", 3),
        ("id,text\n1,ships cost\n$12,500 each\n2,farm\n", 3),
        ("id,text\n1,tax\n2020\n5,law\n", 3),
        ("Title\n\nid;text\nd7;navy\n\nIn 2019; the fleet\nd3;farm\n", 6),
        ('id,text\n9,"navy,\nships"\n4,farm\nÉtant donné, le blé\n', 5),
        ("id, text\n7, navy\nHowever, ocean\n3, farm\n", 3),
        ("id,text\na,navy\nhowever, ocean\nb,farm\n", 3),
        ("speaker,text\nObama,navy\nHowever, ocean\nBush,farm\n", 3),
        ("date,text\n2020-01-15,navy\nToday, ocean\n2020-01-16,farm\n", 3),
        ("id,text,party\n1,navy\nocean fleet,Red\n2,farm,Blue\n", 3),
        ("id,text,party\n1,tax,Red\n5,navy\nHowever, ocean,Red\n2,farm,Blue\n", 4),
        ("id,party,text\n1,Red,navy\nYes, ships, ocean\n7,Blue,farm\n", 3),
        ("text,id\nnavy ships\nocean,1\nfarm,2\n", 2),
        ("id\ttext\n1\t海军\n舰队，海洋\n2\t农场\n", 3),
    ],
)
def test_a_text_with_a_bare_line_break_is_refused_by_its_line(saved, content, line):
    with pytest.raises(InputError, match=rf"Line {line} of .*a\.csv.*put quotation marks"):
        read(saved("a.csv", content))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("id,text,party\n1,tax\n2,law\n3,farm,Red\n", ["tax", "law", "farm"]),
        ("id,text\n1,tax\n2, law\nNA, farm\n3,rain\npilot,vote\n", ["tax", " law", " farm", "rain", "vote"]),
        (
            'id,text\n1,tax\n"pilot", law\ntest," farm, rain"\n2,vote\n',
            ["tax", " law", " farm, rain", "vote"],
        ),
        ("id,text\n1,tax\n2,100 laws\n3,250 farms\n4,rain\n", ["tax", "100 laws", "250 farms", "rain"]),
        ("stars,text\n2,tax\n5,100 laws\n3,farm\n2,rain\n", ["tax", "100 laws", "farm", "rain"]),
        ("speaker,text\nObama, tax\nGeorge Bush, law\n", [" tax", " law"]),
        ('speaker,text\nObama,"tax, law"\nBush, farm\n', ["tax, law", " farm"]),
    ],
)
def test_whole_rows_are_not_taken_for_pieces_of_text(saved, content, texts):
    assert read(saved("a.csv", content)).texts.to_list() == texts


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("open.csv", 'id,text\n1,tax\n2,"law\n3,farm\n', r"row 2 of .*open.csv \(line 3\) is never closed"),
        ("commas.csv", "id,text\n1,tax, law\n", "3 cells in row 1 of .*commas.csv"),
        ("image.csv", b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4, "image.csv is not a text file"),
        (
            "type.csv",
            "type,body\ntext,the tax law\ntext,farm rain\n",
            "no column 'text', only 'type', 'body'",
        ),
        ("empty.csv", "", "is empty"),
        ("header.csv", "id,text\n", "no documents"),
        ("bad.jsonl", '{"text": "a"}\n{"text": \n', "Line 3 of .*bad.jsonl is not valid JSON"),
        ("deep.json", "[" * 100_000, "nested too deeply"),
        ("cut.csv.gz", TWINS["packed.csv.gz"][:-20], "cut short"),
        ("cut.xlsx", TWINS["book.xlsx"][:-99], "cut short"),
        ("cut.parquet", TWINS["table.parquet"][:-9], "cut short"),
        ("cut.dta", TWINS["stata.dta"][:99], "cut short"),
        ("paper.pdf", "%PDF-1.7", "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_a_faulty_file_names_the_cause(saved, name, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(name, content))


def test_a_missing_file_suggests_its_neighbour(saved):
    with pytest.raises(InputError, match=r"did you mean .*articles\.csv"):
        read(saved("articles.csv", "").with_name("artcles.csv"))


def test_files_that_unpack_to_too_much_are_refused(saved, monkeypatch):
    monkeypatch.setattr(files, "ALLOWANCE", 100_000)

    def zipped(buffer):
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.txt", b"a" * 1_000_000)

    for file in (saved("a.zip", written_by(zipped)), saved("a.txt.gz", gzip.compress(b"a" * 1_000_000))):
        with pytest.raises(InputError, match="more than the limit of 200 times"):
            read(file)


def dates_of(values, **options):
    dates = read({"text": ["tax"] * len(values), "when": values}, date="when", **options).dates
    return dates.cast(str).to_list()


def test_dates_in_their_usual_spellings():
    spellings = """2019-03-25|2019/3/25|20190325|2019-03-25T23:30:00-05:00|25.03.2019|25/03/19 14:05
    |43549|43549.5|25mar2019|25-Mar-19
    |March 25, 2019 Monday 9:20 AM GMT|25th Mar. 2019|25. März 2019|25 de marzo de 2019
    |Mon Mar 25 20:19:24 +0000 2019|Mon, 25 Mar 2019 20:19:24 GMT|2019年3月25日|1553515200|1553515200000"""
    assert set(dates_of(spellings.split("|"))) == {"2019-03-25"}
    periods = ["1790", "2020.0", "2020-04", "April 2020", "2020Q2", "NA"]
    assert dates_of(periods) == ["1790-01-01", "2020-01-01", *["2020-04-01"] * 3, None]
    assert dates_of([1999, None]) == ["1999-01-01", None]
    assert dates_of(pd.to_datetime(["2019-03-25 23:30-05:00", None])) == ["2019-03-25", None]


def test_day_and_month_are_never_guessed():
    assert dates_of(["01/02/2024", "01/13/2024"]) == ["2024-01-02", "2024-01-13"]
    assert dates_of(["01/02/2024"], date_order="dmy") == ["2024-02-01"]
    with pytest.raises(InputError, match=r"can't be told apart.*data\.date_order=dmy"):
        dates_of(["01/02/2024"])
    with pytest.raises(InputError, match="mixes day-first and month-first"):
        dates_of(["13/01/2024", "01/13/2024"])
    with pytest.warns(TopictorchWarning, match="no trends.*date_order"):
        assert read({"text": ["tax"], "date": ["01/02/2024"]}).dates is None
    with pytest.warns(TopictorchWarning, match="'2024-02-30' in row 2"):
        assert dates_of(["2024-02-01", "2024-02-30"]) == ["2024-02-01", None]


@pytest.mark.parametrize(
    "saved",
    [
        "text,party\nnavy ships,Lab\nfarm wheat, Con\n",
        "name,party,text\nAnn,Lab,navy ships\nBob, ,farm wheat\n",
    ],
)
def test_a_cell_that_is_padded_or_only_a_space_breaks_no_row(saved, tmp_path):
    (tmp_path / "a.csv").write_text(saved)
    assert read(tmp_path / "a.csv").texts.to_list() == ["navy ships", "farm wheat"]


def test_some_columns_of_a_csv_file_are_found_as_a_corpuss_are(saved):
    file = files.File(saved("labels.csv", "Mine\nLabel;note;Topic\nÉté;;1\n"), "labels.csv")
    assert read_columns(file, ["topic", "label"]).rows() == [("1", "Été")]
    assert read_columns(file, ["topic", "name"]) is None
