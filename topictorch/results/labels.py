"""labels.csv: the file in which users name their topics."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from contextlib import suppress
from pathlib import Path

import chardet
import polars as pl

from topictorch.corpus.readers.delimited import read_columns
from topictorch.corpus.readers.files import File
from topictorch.errors import InputError, warn
from topictorch.results.exports import write_csv
from topictorch.results.run import RunData

NAME = "labels.csv"
# Those in which Excel saves a plain CSV file.
_CODE_PAGES = (*(f"cp{page}" for page in (*range(1250, 1258), 874, 932, 949)), "gb18030", "big5", "mac-roman")
_TELLING_CELLS = 5


def write(run: RunData, path: Path) -> None:
    table = run.topic_table.select("topic", "label", pl.col("^.*words$"))
    # Without the mark, Excel opens the file in the system's code page, and saves it in that too.
    write_csv(table, path, include_bom=True)


def read(path: Path, k: int) -> dict[int, str]:
    """The labels, however a spreadsheet saved them. Rows may be sorted, removed or left blank."""
    labels: dict[int, str] = {}
    for topic, label in _rows(path) if path.exists() else []:
        if not label:
            continue
        if not (topic.removesuffix(".0").isdecimal() and int(float(topic)) < k):
            raise InputError(f"{path} gives {label!r} to topic {topic!r}; topics run from 0 to {k - 1}.")
        if labels.setdefault(int(float(topic)), label) != label:
            raise InputError(f"{path} gives topic {topic} two labels; keep one.")
        if label == "#NAME?":
            warn(f"Excel took the label of topic {topic} for a formula; type an apostrophe before it.")
    # The apostrophe that keeps a label from being a formula is no part of it.
    return {
        topic: label[1:] if label[:2] in ("'=", "'+", "'-", "'@") else label
        for topic, label in labels.items()
    }


def _rows(path: Path) -> list[tuple[str, str]]:
    """Each row's topic and label."""
    file = File(path, str(path), _code_page(path))
    try:
        table = read_columns(file, ["topic", "label"])
    except InputError as error:
        fault = str(error).partition("; ")[0]  # the readers' advice is about data.* options
        raise InputError(f"{fault}; put a label with a comma in quotes, and save as CSV UTF-8.") from None
    if table is None:
        raise InputError(f"{path} must be a CSV file whose first line names the columns topic and label.")
    return table.select(pl.all().fill_null("").str.strip_chars()).rows()


def _code_page(path: Path) -> str:
    """From the labels alone. Judging by the whole file, as for a corpus, garbled 10 of 28 such files."""
    raw = path.read_bytes()
    with suppress(UnicodeError):
        raw.decode(encoding := "utf-16" if raw.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig")
        return encoding
    # A few accented letters are too little to tell code pages apart, and most likely Excel's Western one.
    cells = [cell for cell in re.split(rb'[,;"\t\r\n]', raw) if not cell.isascii()]
    is_telling = len(cells) >= _TELLING_CELLS or re.search(rb"[\x80-\xff]{3}", raw)
    found = (
        chardet.detect(b" ".join(cells), include_encodings=_CODE_PAGES)["encoding"] if is_telling else None
    )
    encoding = found or "cp1252"
    warn(
        f"{path} is not in UTF-8, so it was read as {encoding}, as in "
        f"{cells[0].decode(encoding, 'replace')[:40]!r}; if that is garbled, save it as CSV UTF-8."
    )
    return encoding
