import shutil
import subprocess
from dataclasses import replace

import docx
import numpy as np
import polars as pl
import pypdfium2
import pytest

import topictorch as tt
from topictorch.errors import TopictorchWarning
from topictorch.report import latex
from topictorch.report.run.submission.files import write_topic_table
from topictorch.report.run.submission.table import frex_words, topic_table
from topictorch.results.build import candidate_words
from topictorch.results.run_info import Validated

SIGNS = r"[a] *b & 5% $x #1 y_z {} ~ ^ \input{x} <|> --"
LABELS = {0: SIGNS, 1: 'Pêche "łódź" „ą“ `', 2: "Ωμέγα налог 政府 😀\x00\x1b\u202e\ufffe\r\nend"}
needs_pdflatex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex on the PATH")


def pages_of(file):
    return [" ".join(page.get_textpage().get_text_range().split()) for page in pypdfium2.PdfDocument(file)]


def compiled(file):
    for _ in range(2):
        log = subprocess.check_output(["pdflatex", "-halt-on-error", file.name], cwd=file.parent, input=b"")
    assert b"Overfull" not in log
    return pages_of(file.with_suffix(".pdf"))


def cells(run, title):
    return next((column.cells for column in topic_table(run).columns if column.title == title), None)


@pytest.mark.parametrize(("words", "kept"), [(40, 40), (500, 200)])
def test_frex_is_the_harmonic_mean_of_two_empirical_distributions(themed_run, words, kept):
    """With equal sizes and the whole vocabulary kept, this is the formula of stm's calcfrex."""
    topics = np.random.default_rng(0).dirichlet(np.full(words, 0.5), 3)
    heaviest = np.argsort(-topics)[:, :kept]
    candidates = candidate_words(topics, {"positive": heaviest}, list(map(str, range(words))), np.ones(3) / 3)
    found = frex_words(replace(themed_run, candidates=candidates), 10)
    for topic, own in enumerate(heaviest):
        weight, exclusivity = topics[topic], topics[topic] / topics.sum(0)

        def frex(word, weight=weight, exclusivity=exclusivity, own=own):
            below = [
                np.mean([values[other] <= values[word] for other in own]) for values in (weight, exclusivity)
            ]
            return 1 / (0.5 / below[0] + 0.5 / below[1])

        assert found[topic] == [str(word) for word in sorted(own, key=frex, reverse=True)[:10]]
        assert found[topic] != list(map(str, own[:10]))


def test_the_table_follows_merges_and_marks_fragile_topics(themed_run):
    assert cells(themed_run, "Label") is None
    run = replace(themed_run, validated=Validated([1, 0.1, 1], "", [])).with_topics({"Fruit": [0, 2]})
    assert (cells(run, "No."), cells(run, "Label")) == (["0", "1†"], ["Fruit", ""])
    assert list(map(float, cells(run, "Size (%)"))) == pytest.approx([73.3, 26.7], abs=2)
    assert "first number: 0 and 2." in topic_table(run).note
    hidden = themed_run.with_topics(hide=[0])
    assert cells(hidden, "No.") == ["1", "2"]
    for title in ("Frequent words", "Distinctive words", "Typical document"):
        assert all(
            theme in cell for theme, cell in zip(("cello", "apple"), cells(hidden, title), strict=True)
        )


def test_a_signed_topic_has_a_row_for_each_end(themed_corpus):
    run = tt.Run.of(tt.PCA(k=2).fit(themed_corpus), themed_corpus)
    assert cells(run, "No.") == ["0+", "0−", "1+", "1−"]
    assert cells(run, "Frequent words")[1] == ", ".join(run.top_words(7, "negative")[0])
    assert {word[:4] for word in cells(run, "Distinctive words")[0].split(", ")} == {"boat"}
    run = tt.Run.of(tt.LSA(k=1).fit(themed_corpus), themed_corpus)
    assert cells(replace(run, candidates=run.candidates.filter(pole="positive")), "No.") == ["0+"]


def test_a_private_run_quotes_nothing(themed_run):
    assert cells(themed_run.with_options(excerpts=False), "Typical document") is None


def test_a_long_excerpt_is_cut_to_where_the_topics_words_are(themed_run):
    pieces = pl.Series([["far " * 70, "tax", " and ", "law", " near" * 25]] * len(themed_run.typical))
    (cell, *_) = cells(
        replace(themed_run, typical=themed_run.typical.with_columns(pieces=pieces)), "Typical document"
    )
    assert cell.startswith("“… far ")
    assert "tax and law" in cell
    assert len(cell) < 230


@needs_pdflatex
def test_the_latex_compiles_alone_and_in_a_paper_and_keeps_text_as_text(themed_run, tmp_path):
    with pytest.warns(TopictorchWarning, match="such as Ωμέγα; compile it with XeLaTeX"):
        write_topic_table(themed_run.with_labels(LABELS), tmp_path / "topics.tex")
    (alone,) = compiled(tmp_path / "topics.tex")
    assert "[a] *b & 5% $x #1" in alone
    assert r"\input{x}" in alone
    assert "[?] [?] [?] [?] end" in alone
    paper = r"\documentclass{article}\usepackage{longtable}\begin{document}\input{topics}After\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    assert "After" in compiled(tmp_path / "paper.tex")[-1]


@needs_pdflatex
def test_no_character_stops_pdflatex(tmp_path):
    every = "".join(map(chr, [*range(0x530), *range(0x1E00, 0x2200), 0xD800, 0xFFFF, 0x1F600]))
    body = "\n\n".join(latex.escaped(" ".join(every[at : at + 20])) for at in range(0, len(every), 20))
    source = f"\\documentclass{{article}}\\begin{{document}}\n{latex.fallbacks(body)}{body}\\end{{document}}"
    (tmp_path / "all.tex").write_text(source, encoding="utf-8")
    assert "A B C" in compiled(tmp_path / "all.tex")[0]


@needs_pdflatex
def test_a_hundred_topics_run_over_pages_that_each_have_the_header(hundred_topics, tmp_path):
    write_topic_table(hundred_topics, tmp_path / "topics.tex")
    pages = compiled(tmp_path / "topics.tex")
    assert len(pages) > 3
    assert all("Distinctive words" in page for page in pages)
    assert all(words[0] in " ".join(pages) for words in hundred_topics.top_words(1))


def test_the_word_file_holds_the_same_cells_and_names_no_author(themed_run, tmp_path):
    write_topic_table(run := themed_run.with_labels(LABELS), tmp_path / "topics.docx")
    document = docx.Document(tmp_path / "topics.docx")
    _, *rows = [[cell.text for cell in row.cells] for row in document.tables[0].rows]
    assert [row[1] for row in rows] == [SIGNS, LABELS[1], "Ωμέγα налог 政府 😀 end"]
    assert [row[3] for row in rows] == [", ".join(words) for words in run.top_words(7)]
    assert document.core_properties.author == ""


@pytest.mark.skipif(not shutil.which("soffice"), reason="there is no LibreOffice on the PATH")
def test_a_word_processor_opens_the_file_and_repeats_the_header(hundred_topics, tmp_path):
    write_topic_table(hundred_topics.with_labels(LABELS), tmp_path / "topics.docx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    subprocess.check_output(
        ["soffice", profile, "--headless", "--convert-to", "pdf", "topics.docx"], cwd=tmp_path
    )
    pages = pages_of(tmp_path / "topics.pdf")
    assert len(pages) > 3
    assert all("Distinctive words" in page for page in pages[:-1])
    assert "налог" in pages[0]
