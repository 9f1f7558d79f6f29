"""The encoding of a small table that a spreadsheet saved, such as a run's labels or a list of keywords."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from contextlib import suppress
from pathlib import Path

import chardet

from topictorch.errors import warn

# Those in which Excel saves a plain CSV file.
_CODE_PAGES = (*(f"cp{page}" for page in (*range(1250, 1258), 874, 932, 949)), "gb18030", "big5", "mac-roman")
_TELLING_CELLS = 5


def code_page(path: Path) -> str:
    """Of a small table. Judging by the whole file, as for a corpus, garbled 10 of 28 files of labels."""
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
