"""Folders, archives' exports, count files, and the cleaning loop."""

import shutil
import zipfile

import numpy as np
import pytest

from topictorch.cli.app import main
from topictorch.corpus import read
from topictorch.corpus.readers.folders import input_files
from topictorch.errors import InputError, TopictorchWarning


def test_text_files_join_their_metadata_in_a_folder_zip_or_glob(folder, tmp_path):
    texts = {"s10.txt": "farm\nrain", "s2.txt": "tax law", "s3.txt": "", ".hidden": "x"}
    data = folder({**texts, "meta.csv": "party,name\nRed,S10\nBlue,s2.txt\nRed,s3\n"})
    packed = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "data")
    for corpus in (read(data), read(packed), read(data / "*.txt", metadata=data / "meta.csv")):
        assert corpus.rows.select("id", "party").rows() == [
            ("s2.txt", "Blue"),
            ("s3.txt", "Red"),
            ("s10.txt", "Red"),
        ]
        assert corpus.texts.to_list() == ["tax law", "", "farm\nrain"]
    with pytest.warns(TopictorchWarning, match="no row for 1 file, such as s4.txt"):
        read(folder({"s4.txt": "vote"}))


def test_a_zips_paths_are_only_names(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../up.txt", "tax")
        archive.writestr("/top.txt", "law")
    assert read(tmp_path / "a.zip").rows["id"].to_list() == ["../up.txt", "top.txt"]


def test_a_line_is_a_document(folder):
    corpus = read(folder({"lines.txt": "tax, law\n\nfarm\n\n"}) / "lines.txt")
    assert corpus.rows.rows() == [("1", "ok"), ("2", "no text"), ("3", "ok")]


BODY = "LONDON: The tax rose.\n\nFarms suffered."
NEXIS = """
        {n} of 2 DOCUMENTS

            The Post

     January 1{n}, 2010 Monday
          Late Edition

Tax news

BYLINE: Jo Writer

LENGTH: 6 words

LONDON: The tax
rose.

Farms suffered.

GRAPHIC: A photo

LOAD-DATE: May 1, 2010

     Copyright 2010 The Post
"""
UNI = f"""Tax news
The Post
January 1{{n}}, 2010 Monday
Copyright 2010 The Post
Length: 6 words
Byline: Jo Writer
Body
{BODY}
Load-Date: May 1, 2010
End of Document
"""
PROQUEST = f"""{"_" * 60}

Tax news

Author: Jo Writer

Abstract: A summary

Full text:\xa0{BODY}

Title: Tax news

Publication title: The Post

Publication date: Jan 1{{n}}, 2010

Copyright: The Post
"""
FIELDS = {
    "HD": "<b>Tax news</b>",
    "BY": "Jo Writer",
    "PD": "1{n} janvier 2010",
    "SN": "The Post",
    "CY": "(c)",
}
FIELDS |= {"LP": "<p>LONDON: The tax rose.</p>", "TD": "<p>Farms suffered.</p>"}
FACTIVA = "".join(
    f'<tr><td class="index"><b>{code}</b></td><td>{text}</td></tr>' for code, text in FIELDS.items()
)
NUMBERED_PROQUEST = PROQUEST.replace("\n", "\n\nDocument {n} of 2\n", 1).replace("Full text", "Full Text")


@pytest.mark.parametrize(
    "record", [NEXIS, UNI, PROQUEST, NUMBERED_PROQUEST, f"<table>{FACTIVA}</table>"], ids=range(5)
)
@pytest.mark.parametrize("end", ["\n", " \t\r\n"], ids=["plain", "padded"])
def test_an_export_gives_text_title_date_and_outlet(folder, record, end):
    export = "".join(record.format(n=n) for n in (1, 2)).replace("\n", end)
    corpus = read(folder({"export.txt": export}) / "export.txt")
    assert corpus.texts.to_list() == [BODY, BODY]
    assert (
        corpus.rows.select("title", "outlet", "byline").rows() == [("Tax news", "The Post", "Jo Writer")] * 2
    )
    assert corpus.dates.cast(str).to_list() == ["2010-01-11", "2010-01-12"]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Tax news\n2010 WLNR 12345\nThe tax rose.", "Westlaw"),
        (
            "Tax news\nThe tax rose.\nDocument POST000020100111e61b0001r\n",
            "Factiva export without field codes",
        ),
        ("{\\rtf1 The tax rose.}", "RTF"),
        ("<!DOCTYPE html><p>The tax rose.", "HTML page"),
        (f"{'=' * 30}\nHeadline: Tax\nSource: Post\nThe tax rose.\n" * 2, "export of an unknown kind"),
    ],
)
def test_another_export_is_refused_by_name(folder, text, name):
    with pytest.raises(InputError, match=name):
        read(folder({"export.txt": text}))


BANNER = "%%MatrixMarket matrix coordinate real general\n"
COUNT_FILES = {
    "a.dat": "2 0:2 2:1\n0\n1 1:5\n1 0:1\n",
    "docword.a.txt": "4\n3\n4\n1 1 2\n1 3 1\n3 2 5\n4 1 1\n",
    "rows.mtx": BANNER + "4 3 4\n1 1 2\n1 3 1\n3 2 5\n4 1 1\n",
    "columns.mtx": BANNER + "3 4 4\n1 1 2.0\n3 1 1\n2 3 5\n1 4 1",
}


@pytest.mark.parametrize("name", COUNT_FILES)
def test_count_files(folder, name):
    corpus = read(folder({name: COUNT_FILES[name], "vocab.txt": "tax\nthe\ncafé\n"}) / name)
    assert corpus.vocabulary == ["tax", "the", "café"]
    assert corpus.counts.toarray().tolist() == [[2, 0, 1], [0, 0, 0], [0, 5, 0], [1, 0, 0]]
    assert corpus.tokens is None and "whole documents" in corpus.notes[-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 0:1\n3 0:1 1:1\n", "Line 2 of .* is not LDA-C"),
        ("1 7:1\n", "counts 8 words, but vocab.txt lists 2"),
        ("3\n2\n5\n1 1 2\n", "cut short"),
        (BANNER + "2 2 1\n1 1 1\n", "data.documents_in"),
        (BANNER + "3 2 1\n1 1 0.5\n", "whole numbers"),
        (BANNER + "999999999999 2 1\n1 1 1\n", "past the limit"),
    ],
)
def test_a_faulty_count_file_names_the_cause(folder, text, message):
    with pytest.raises(InputError, match=message):
        read(folder({"counts.dat": text, "vocab.txt": "tax\nlaw\n"}))


@pytest.mark.parametrize(
    ("name", "n_rows", "term"),
    [
        ("formats/archives/nexis.txt", 10, "wikipedia"),
        ("formats/archives/nexis_uni.docx", 10, "ipsum"),
        ("formats/archives/factiva.html", 2, "française"),
        ("formats/ldac/ap.dat", 2246, "soviet"),
        ("formats/uci/docword.kos.txt.gz", 3430, "kerry"),
        ("formats/mm/bbc.mtx.gz", 2225, "govern"),
        ("de_10kgnad.parquet", 1028, "flüchtlinge"),
        ("zh_thucnews_titles.parquet", 20_000, "基金"),
    ],
)
def test_real_files(real_data, name, n_rows, term):
    corpus = read(real_data / name, cache=False)
    commonest = {corpus.vocabulary[i] for i in np.argsort(-corpus.counts.sum(0).A1)[:40]}
    assert len(corpus) == n_rows and term in commonest
    assert not {"byline", "load-date", "und", "的"} & set(corpus.vocabulary)


@pytest.mark.parametrize(
    "notice", [". Subscribe today, for unlimited access!", " subscribe for unlimited access"]
)
def test_the_cleaning_loop(folder, tmp_path, themed_texts, capsys, notice):
    texts = [text + notice * (i % 3 == 0) for i, text in enumerate(themed_texts())]
    file = folder({"lines.txt": "\n".join([*texts, texts[1]])}) / "lines.txt"
    assert "is in 33% of the texts" in read(file).notes[-1]

    assert (
        main(["task=prepare", f"data.path={file}", f"out={tmp_path / 'one'}", "data.stop_words=[boata]"]) == 0
    )
    assert "Duplicates: 1." in capsys.readouterr().out
    assert (tmp_path / "one" / "duplicates.csv").read_text().splitlines()[1:] == ["301,301,duplicate,2,2"]
    cleaned = read(file, stop_words=tmp_path / "one" / "stop_words.txt")
    assert set(cleaned.vocabulary) == set(" ".join(themed_texts()).split()) - {"boata"}
    assert cleaned.summary["boilerplate"] == []


def test_a_paths_input_files_are_those_that_are_read(folder):
    data = folder(
        {"10.txt": "tax", "2.txt": "law", ".hidden": "", "~$2.docx": "", "old/.git/a": "", "old/b.md": "x"}
    )
    assert input_files(str(data)) == [data / "2.txt", data / "10.txt", data / "old" / "b.md"]
    assert input_files(f"{data}/1*") == input_files(f"{data}/10.txt") == [data / "10.txt"]
    assert input_files(f"{data}/none.txt") == []
