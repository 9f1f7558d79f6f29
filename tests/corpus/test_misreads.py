"""Input that a reader could take for something else without a word."""

import gzip
import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import xlsxwriter

from topictorch.cli.app import main
from topictorch.corpus import Corpus, Encoder, read
from topictorch.corpus.readers import files
from topictorch.errors import InputError, TopictorchWarning

SPEECHES = {"1.txt": "tax", "2.txt": "law", "3.txt": "farm"}


def json_lines(*values):
    return "\n".join(map(json.dumps, values))


def test_a_missing_title_or_body_is_no_word():
    corpus = read({"title": ["NA", "nan", "Vote"], "body": ["tax", None, "NULL"]}, text=["title", "body"])
    assert corpus.vocabulary == ["tax", "vote"]
    assert corpus.rows["status"].to_list() == ["ok", "no text", "ok"]


def test_numeric_ids_are_not_rounded_or_given_decimals():
    ids = read({"id": [1234567890123456789, 1.5], "text": ["tax", "law"]}).rows["id"]
    assert ids.to_list() == ["1234567890123456789", "1.5"]
    assert Corpus.from_texts(["tax", "law"], ids=pd.Series([7, None])).rows["id"].to_list() == ["7", ""]


def test_tokens_in_other_containers():
    corpus = Corpus.from_tokens([{"tax", "law", "farm"}, ("tax", None, float("nan")), None, iter(["law"])])
    assert corpus.vocabulary == ["farm", "law", "tax"]
    assert (corpus.tokens.tolist(), corpus.offsets.tolist()) == ([0, 1, 2, 2, 1], [0, 3, 4, 4, 5])
    for documents, message in [
        ([{"tax": 3}], "from_counts"),
        ([["tax"], [1]], "document 2"),
        ({()}, "a set"),
    ]:
        with pytest.raises(InputError, match=message):
            Corpus.from_tokens(documents)


def test_backslashes_survive_beside_escaped_quotation_marks(folder):
    corpus = read(folder({"r.tsv": '"id"\t"text"\n"a\\b"\t"say \\"tax\\" C:\\farm"\n'}))
    assert (corpus.rows["id"][0], corpus.texts[0]) == ("a\\b", 'say "tax" C:\\farm')


def test_an_unclosed_quote_in_a_quoted_tsv_is_named(folder):
    with pytest.raises(InputError, match=r"row 1 of r\.tsv"):
        read(folder({"r.tsv": '"id"\t"text"\n"007"\t"tax\n"8"\t"law"\n'}))


@pytest.mark.filterwarnings("error")
def test_a_header_may_span_lines_but_is_never_inside_a_cell(folder):
    corpus = read(folder({"a.csv": 'Export, "draft\nid,text,"Q1\nwhy"\n1,tax,so\n'}))
    assert corpus.rows.rows(named=True) == [{"id": "1", "Q1\nwhy": "so", "status": "ok"}]
    with pytest.raises(InputError, match="no column 'text', only 'id', 'body'"):
        read(folder({"a.csv": 'id,body\n1,"Title\nText\ntax law"\n2,farm\n'}))


def test_xls_and_ods(tmp_path):
    def row(*cells):
        typed = {
            "2020-01-15": 'date" office:date-value="2020-01-15',
            "2020-02-03": 'date" office:date-value="2020-02-03',
            "7": 'float" office:value="7',
        }
        cell = '<table:table-cell office:value-type="{}"><text:p>{}</text:p></table:table-cell>'
        written = "".join(cell.format(typed.get(value, "string"), value) for value in cells)
        return f"<table:table-row>{written}</table:table-row>"

    rows = (
        row("id", "date", "text") + row("007", "2020-01-15", "café łódź") + row("7", "2020-02-03", "tax law")
    )
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="Data">{rows}</table:table>')
    for file in (tmp_path / "a.ods", Path(__file__).with_name("old_excel.xls")):
        corpus = read(file)
        assert corpus.rows["id"].to_list() == ["007", "7"]
        assert corpus.dates.cast(str).to_list() == ["2020-01-15", "2020-02-03"]
        assert corpus.texts.to_list() == ["café łódź", "tax law"]


def test_statas_value_labels(tmp_path):
    frame, file = pd.DataFrame({"text": ["tax", "law"], "party": [1, 2]}), tmp_path / "a.dta"
    frame.to_stata(file, value_labels={"party": {1: "Red", 2: "Blue"}})
    assert read(file, group="party").groups.to_list() == ["Red", "Blue"]
    frame.to_stata(file, value_labels={"party": {1: "Other", 2: "Other"}})
    assert read(file, group="party").groups.to_list() == ["Other (1)", "Other (2)"]


@pytest.mark.parametrize("version", [117, 118])
def test_statas_long_strings_keep_their_accents(tmp_path, version):
    columns = {"text": ["łódź’s café " * 300, "tax"], "town": ["Zürich", "Genève"]}
    pd.DataFrame(columns).to_stata(tmp_path / "a.dta", version=version, convert_strl=["text"])
    corpus = read(tmp_path / "a.dta")
    assert (corpus.texts.to_list(), corpus.rows["town"].to_list()) == tuple(columns.values())


def test_a_workbooks_numbers_keep_their_digits(tmp_path):
    cells = [1e-12, -2.5e-10, 0.1234567890123, 0.1 + 0.2, 0, 7, "007", "0.10", True]
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(2, 1, ["text", *["tax"] * len(cells)])
        sheet.write_column(2, 2, ["p", *cells])
    shown = ["1e-12", "-2.5e-10", "0.1234567890123", "0.3", "0", "7", "007", "0.10", "true"]
    assert read(tmp_path / "a.xlsx").rows["p"].to_list() == shown


def test_only_a_wrappers_records_become_rows(folder):
    page = {"data": [{"id": 1, "text": "tax"}], "includes": {"tweets": [{"id": 9, "text": "quoted"}]}}
    assert read(folder({"a.jsonl": json_lines(page, page)})).texts.to_list() == ["tax", "tax"]
    chat = {"id": 5, "messages": [{"text": "tax"}, {"text": "law"}]}
    assert read(folder({"a.jsonl": json_lines(chat)})).texts.to_list() == ["tax", "law"]
    posts = json_lines({"key": 1, "text": "tax"}, {"key": 2, "replies": [{"text": "a"}, {"text": "b"}]})
    assert read(folder({"a.jsonl": posts})).rows.select("key", "status").rows() == [
        ("1", "ok"),
        ("2", "no text"),
    ]
    tweet = {"id": 1, "full_text": "tax", "entities": {"hashtags": [{"text": "law"}]}}
    for lines in (json_lines(tweet), json_lines(tweet, tweet)):
        with pytest.raises(InputError, match=r"no column 'text'.*full_text"):
            read(folder({"a.jsonl": lines}))


@pytest.mark.parametrize("wrap", [list, lambda words: {"text": words, "tags": words}])
def test_a_json_line_of_tokens_is_one_document(folder, wrap):
    corpus = read(folder({"a.jsonl": json_lines(wrap(["tax", "law"]), wrap(["law"]))}))
    assert corpus.counts.toarray().tolist() == [[1, 1], [1, 0]]


def test_a_json_object_keyed_by_data_stays_one_column(folder):
    records = [{"text": "tax", "user": {"name": "Jo"}, "index": {f"word{i}": i}} for i in range(300)]
    rows = read(folder({"a.jsonl": json_lines(*records)})).rows
    assert rows.row(1, named=True) == {"id": "2", "user.name": "Jo", "index": '{"word1": 1}', "status": "ok"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{}, {"format": "text"}])
@pytest.mark.parametrize("ending", [".txt", ""])
def test_row_numbers_are_not_taken_for_file_names(folder, options, ending):
    table = f'"","file","topic"\n"1","3{ending}","farm"\n"2","1{ending}","tax"\n"3","2{ending}","law"\n'
    corpus = read(folder({**SPEECHES, "meta.csv": table}), **options)
    assert corpus.rows["topic"].to_list() == corpus.texts.to_list() == ["tax", "law", "farm"]


def test_two_columns_that_could_name_the_files_are_not_guessed_between(folder):
    with pytest.raises(InputError, match="both rank and speech"):
        read(folder({**SPEECHES, "meta.csv": "rank,speech\n2,3\n3,1\n1,2\n"}))


def test_a_tables_metadata_joins_on_ids(folder):
    data = folder(
        {"a.csv": "id,text\na,tax\nb,law\nc,farm\n", "meta.csv": "ID,party\nb,Blue\na,Red\nd,Tan\n"}
    )
    with pytest.warns(TopictorchWarning, match="no row for 1 document, such as the id 'c'"):
        rows = read(data / "a.csv", metadata=data / "meta.csv").rows
    assert rows.drop("status").rows() == [("a", "Red"), ("b", "Blue"), ("c", None)]


def test_linked_folders_are_read_once_and_a_broken_link_is_named(folder):
    data = folder({"in/a.txt": "tax", "out/b.txt": "law"})
    (data / "in" / "linked").symlink_to(data / "out")
    (data / "in" / "loop").symlink_to(data / "in")
    assert read(data / "in").rows["id"].to_list() == ["a.txt", "linked/b.txt"]
    (data / "in" / "c.txt").symlink_to(data / "gone.txt")
    with pytest.warns(TopictorchWarning, match=r"c\.txt cannot be read"):
        assert read(data / "in").rows.row(1) == ("c.txt", ".", "unreadable: cannot be opened")


def test_the_unpacking_limit_holds_for_all_files_together(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "ALLOWANCE", 1_000_000)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(5):
            archive.writestr(f"{number}.txt.gz", gzip.compress(b"a" * 900_000))
    with pytest.raises(InputError, match="more than the limit of 200 times"):
        read(tmp_path / "a.zip")


@pytest.mark.parametrize("stop_words", [None, ["sign up"]])
def test_the_users_phrases_may_hold_punctuation(stop_words):
    text = "Sign up: women's rights in St. Louis, and St Louis women"
    corpus = Corpus.from_texts([text], phrase_list=["Women's rights", "St. Louis"], stop_words=stop_words)
    counts = dict(zip(corpus.vocabulary, corpus.counts.toarray()[0], strict=True))
    assert counts == {"st louis": 2, "women": 1, "women rights": 1} | ({} if stop_words else {"sign": 1})
    saved = Encoder.from_json(json.loads(json.dumps(corpus.encoder.to_json())))
    assert (saved.counts_of([text]) != corpus.counts).nnz == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            {"phrase_list": ["Article 50", "9/11"]},
            {"article 50": 1, "9 11": 1, "article": 1, "tax": 1, "page": 1},
        ),
        ({"keep_words": ["5G"]}, {"5g": 1, "article": 2, "tax": 1, "page": 1}),
        ({"stop_words": ["Article 50"]}, {"article": 1, "tax": 1, "page": 1}),
        ({"stop_words": ["Tax 1 page"], "phrase_list": ["article 50"]}, {"article 50": 1, "article": 1}),
    ],
)
def test_the_users_lists_may_hold_numbers(options, expected):
    text = "Article 50, article 7 and 9/11. Tax 50 page 11 5G"
    corpus = Corpus.from_texts([text], **options)
    assert dict(zip(corpus.vocabulary, corpus.counts.toarray()[0], strict=True)) == expected
    saved = Encoder.from_json(json.loads(json.dumps(corpus.encoder.to_json())))
    assert (saved.counts_of([text]) != corpus.counts).nnz == 0


def test_commas_in_a_stop_list_and_in_boilerplate(folder, tmp_path, themed_texts):
    data = folder({"stop.txt": "said, told, new york"})
    assert Corpus.from_texts(["told tax said new york"], stop_words=data / "stop.txt").vocabulary == ["tax"]
    texts = [f"{text}. Reuters, applea, London" if i % 3 else text for i, text in enumerate(themed_texts())]
    file = folder({"lines.txt": "\n".join(texts)}) / "lines.txt"
    assert main(["task=prepare", f"data.path={file}", f"out={tmp_path / 'look'}"]) == 0
    suggested = (tmp_path / "look" / "stop_words.txt").read_text().partition("across documents")[2]
    cleaned = read(file, stop_words=folder({"stop.txt": suggested}) / "stop.txt")
    assert set(cleaned.vocabulary) == set(" ".join(themed_texts()).split())


def test_numbers_taken_as_excel_dates_are_noted():
    corpus = read({"text": ["tax"], "date": [43549]})
    assert "Numbers in date were read as Excel dates: 43549 is 2019-03-25." in corpus.notes
