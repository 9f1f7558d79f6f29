"""The user's keywords for each named topic, from a CSV file or a dict."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from topictorch.corpus.readers.code_pages import code_page
from topictorch.corpus.readers.delimited import read_columns
from topictorch.corpus.readers.files import File
from topictorch.errors import InputError

Keywords = dict[str, list[str]]  # by the topic's name, in the topics' order

MOST_KEYWORDS = 20_000
_COLUMNS = (["topic", "keyword"], ["topic", "keywords"])
_BETWEEN = re.compile("[,;\t\n，；、]")  # several keywords in one cell


def read_keywords(given: Any) -> Keywords | None:
    """From a file with the columns topic and keyword, or from a dict of lists."""
    if given is None:
        return None
    if isinstance(given, str | os.PathLike):
        where, pairs = os.fspath(given), _rows(os.fspath(given))
    elif isinstance(given, Mapping):
        where, pairs = "keywords", [(str(name), _cell(name, words)) for name, words in given.items()]
    else:
        raise InputError(
            'keywords takes a CSV file, or a dict that names each topic, such as {"tax": ["tax*", "vat"]}.'
        )
    keywords: Keywords = {}
    for name, cell in pairs:
        words = (" ".join(word.split()) for word in _BETWEEN.split(cell))
        keywords.setdefault(" ".join(name.split()), []).extend(filter(None, words))
    if not keywords:
        raise InputError(f"{where} names no topic; give at least one, with its keywords.")
    if (total := sum(map(len, keywords.values()))) > MOST_KEYWORDS:
        raise InputError(f"{where} has {total:,} keywords; keep at most {MOST_KEYWORDS:,}.")
    for name, listed in keywords.items():
        if not name or not listed:
            fault = f"no keyword for {name!r}" if name else "keywords without a topic"
            raise InputError(f"{where} has {fault}; each topic needs a name and at least one keyword.")
        if empty := [word for word in listed if not any(map(str.isalnum, word))]:
            raise InputError(f"In {where}, the keyword {empty[0]!r} of {name!r} has no letters; take it out.")
    return {name: list(dict.fromkeys(listed)) for name, listed in keywords.items()}


def entries_of(*keywords: Keywords | None) -> tuple[str, ...]:
    """All the keywords, whatever their topics."""
    return tuple(sorted({word for each in keywords for words in (each or {}).values() for word in words}))


def _cell(name: Any, words: Any) -> str:
    if isinstance(words, Iterable) and not isinstance(words, str | bytes | Mapping):
        words = sorted(words, key=str) if isinstance(words, set | frozenset) else list(words)
        if all(isinstance(word, str) for word in words):
            return "\n".join(words)
    if not isinstance(words, str):
        raise InputError(f'The keywords of {name!r} must be a list of words, such as ["tax*", "vat"].')
    return words


def _rows(given: str) -> list[tuple[str, str]]:
    path = Path(given).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {given}; keywords come as a CSV file of topic and keyword.")
    if path.suffix.lower() in (".xlsx", ".xls"):
        raise InputError(f"{given} is a workbook; save it as CSV UTF-8, with the columns topic and keyword.")
    file = File(path, given, code_page(path))
    try:
        table = next((each for names in _COLUMNS if (each := read_columns(file, names)) is not None), None)
    except InputError as error:
        fault = str(error).partition("; ")[0]  # the readers' advice is about data.* options
        raise InputError(f"{fault}; give each keyword a row of its own, and save as CSV UTF-8.") from None
    if table is None:
        raise InputError(f"{given} must be a CSV file whose first line names the columns topic and keyword.")
    rows, name = [], ""
    for topic, cell in table.fill_null("").rows():
        if topic.strip() or cell.strip():
            rows.append((name := topic.strip() or name, cell))  # a blank topic is that of the row above
    return rows
