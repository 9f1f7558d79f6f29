"""The files that `export=[tex,docx]` writes."""

from pathlib import Path

from topictorch.citations import references
from topictorch.errors import warn
from topictorch.report import latex
from topictorch.report.run.submission.formats import as_latex, write_word
from topictorch.report.run.submission.table import FREX, topic_table
from topictorch.report.run.text import RunText
from topictorch.results.run import RunData
from topictorch.storage.files import write_text, writing


def write_topic_table(run: RunData, file: Path) -> None:
    """In the format that the file's ending names."""
    table = topic_table(run)
    if file.suffix.lower() == ".docx":
        with writing(file):
            return write_word(table, file)
    write_text(file, source := as_latex(table))
    if beyond := latex.beyond_pdflatex(source):
        warn(
            f"{file.name} has text that pdflatex prints as [?], such as {beyond[0]}; compile it with XeLaTeX "
            "and a font that has it, as the file's first lines show, or use export=docx."
        )


def methods_text(run: RunData) -> str:
    text = RunText(run.with_options(map_documents=0))  # the map is slow to make, and no part of the paper
    appendix = ["For an appendix", *text.technical, *text.technical_references]
    return "\n\n".join([*text.paragraphs, *references(FREX, text.references), *appendix]) + "\n"
