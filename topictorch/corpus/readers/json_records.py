"""JSON and JSON Lines. Numbers stay as they are written, so that no id is rounded."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from types import NoneType
from typing import IO, Any

import polars as pl

from topictorch.corpus.inputs import require_memory, string_column
from topictorch.corpus.notes import excerpt
from topictorch.corpus.readers import files
from topictorch.corpus.readers.files import File, Request
from topictorch.errors import InputError

_BATCH, _STEP = 5000, 50  # records. One in each step is measured.
_MAX_KEYS = 200  # nested objects with more keys than this among them are data, not columns
_GAP = re.compile(r"[\s\x1e\ufeff,]*")


class _Number(str):
    __slots__ = ()


_DECODER = json.JSONDecoder(
    parse_int=_Number, parse_float=_Number, parse_constant=lambda _: None, strict=False
)


def read_json(file: File, request: Request) -> Iterator[pl.DataFrame]:
    is_empty = True
    try:
        records = _records(file, request)
        while (batch := _next_batch(records, request)) is not None:
            is_empty = False
            yield batch
    except RecursionError:
        raise InputError(f"{file.name} is nested too deeply; save it as a list of flat records.") from None
    if is_empty:
        raise InputError(f"{file.name} has no records; check data.path.")


@files.collector_paused()
def _next_batch(records: Iterator[dict[str, Any]], request: Request) -> pl.DataFrame | None:
    batch: list[dict[str, Any]] = []
    size = 0
    while len(batch) < _BATCH and size < 4 * files.BATCH_BYTES and (step := list(islice(records, _STEP))):
        batch += step
        size += _STEP * len(str(step[0]))
    return _frame(batch, request) if batch else None


def _values(file: File) -> Iterator[Any]:
    """Each value of the file: line by line while the lines are whole values, then from the rest at once."""
    if file.magic.startswith(b"["):
        with file.open() as stream:
            if not stream.readline(files.BATCH_BYTES).endswith("\n"):  # all on one line
                require_memory(3 * file.size, f"Reading {file.name}")
    with file.open() as stream:
        for number, line in enumerate(stream, 1):
            try:
                values = _decoded(line)
            except json.JSONDecodeError:
                try:
                    yield from _decoded(_rest(line, stream, file))
                except json.JSONDecodeError as error:
                    raise InputError(
                        f"Line {number + error.lineno - 1:,} of {file.name} is not valid JSON ({error.msg}, "
                        f"column {error.colno}); mend it, or export the file again."
                    ) from None
                return
            yield from values


def _rest(line: str, stream: IO[str], file: File) -> str:
    """The file from this line on. The next lines tell a broken line from the start of a long value."""
    text = line + "".join(stream.readlines(1 << 20))
    try:
        _decoded(text)
    except json.JSONDecodeError as error:
        if text[error.pos :].strip() and not error.msg.startswith("Unterminated string"):
            raise
    if following := stream.readline():
        require_memory(3 * file.size, f"Reading {file.name}")
    return text + following + stream.read()


def _decoded(text: str) -> list[Any]:
    values, end = [], 0
    if text.startswith("{"):  # nearly always all that there is on a line
        value, end = _DECODER.raw_decode(text)
        if end == len(text) - 1 and text[end] == "\n":
            return [value]
        values.append(value)
    while (gap := _GAP.match(text, end)) and gap.end() < len(text):
        value, end = _DECODER.raw_decode(text, gap.end())
        values.append(value)
    return values


def _records(file: File, request: Request) -> Iterator[dict[str, Any]]:
    """The records of a file that is one value, or else a record or a page of records for each value."""
    values = _values(file)
    first = list(islice(values, 2))
    is_alone = len(first) == 1
    may_be_wrapped = not any(isinstance(value, dict) and _has_text(value, request) for value in first)
    for value in chain(first, values):
        if isinstance(value, dict) and not (is_alone or may_be_wrapped):
            yield value
        elif isinstance(value, list) and (is_alone or any(isinstance(item, dict) for item in value)):
            yield from (item if isinstance(item, dict) else {request.main_text_name: item} for item in value)
        elif not isinstance(value, dict):
            yield {request.main_text_name: value}
        elif is_alone and (table := _as_table(value, request)) is not None:
            yield from table
        else:
            yield from (may_be_wrapped and _unwrapped(value, is_alone, request)) or [value]


def _has_text(record: dict[str, Any], request: Request) -> bool:
    return bool(request.text_columns(list(record)) or request.text_columns(list(_dotted_names(record))))


def _dotted_names(record: dict[str, Any]) -> Iterator[str]:
    for key, value in record.items():
        yield from (f"{key}.{inner}" for inner in _dotted_names(value)) if isinstance(value, dict) else [key]


def _as_table(value: dict[str, Any], request: Request) -> list[dict[str, Any]] | None:
    """The rows of an object that is a whole table, in one of pandas' layouts."""
    parts = list(value.values())
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return [dict(zip(value["columns"], row, strict=False)) for row in value["data"]]
    if request.text_columns(list(value)):
        if all(isinstance(part, dict) for part in parts):
            return [{name: column.get(key) for name, column in value.items()} for key in parts[0]]
        if len(parts) > 1 and all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
            return [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)]
    elif len(parts) > 1 and all(
        isinstance(part, dict) and request.text_columns(list(part)) for part in parts
    ):
        return [{"id": key, **record} for key, record in value.items()]
    return None


def _unwrapped(value: dict[str, Any], is_alone: bool, request: Request) -> list[dict[str, Any]]:
    """The records in a wrapper, as {"data": [...]}. Deeper lists, as of quoted tweets, are extras."""
    lists = dict(_lists_of_records(value))
    if "id" in value:  # a record itself, whose hashtags are no documents; or one exported chat
        lists = {path: found for path, found in lists.items() if is_alone and len(path) == 1}
    paths = [path for path, found in lists.items() if any(_has_text(each, request) for each in found[:100])]
    if not paths and is_alone and len(lists) == 1 and len(value) < 4:
        paths = list(lists)
    depth = min(map(len, paths), default=0)
    paths = [path for path in paths if len(path) == depth]
    if paths:
        request.log.note(f"The rows are the JSON records under {excerpt(', '.join(map('.'.join, paths)))}.")
    return [record for path in paths for record in lists[path]]


def _lists_of_records(value: dict[str, Any]) -> Iterator[tuple[tuple[str, ...], list[dict[str, Any]]]]:
    for key, part in value.items():
        if isinstance(part, dict):
            yield from (((key, *path), found) for path, found in _lists_of_records(part))
        elif isinstance(part, list) and part and all(isinstance(item, dict) for item in part):
            yield (key,), part


def _columns(records: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """Nested objects become columns such as user.name."""
    columns: dict[str, list[Any]] = {}
    for name in dict.fromkeys(chain.from_iterable(records)):
        values = [record.get(name) for record in records]
        is_nested = dict in set(map(type, values))
        nested = [value if isinstance(value, dict) else {} for value in values] if is_nested else []
        if 0 < len(set().union(*nested)) <= _MAX_KEYS:
            columns |= {f"{name}.{inner}": column for inner, column in _columns(nested).items()}
            values = [None if isinstance(value, dict) else value for value in values]
            if all(value is None for value in values):
                continue
        columns[name] = values
    return columns


def _frame(records: list[dict[str, Any]], request: Request) -> pl.DataFrame:
    found = _columns(records)
    text_names, columns = request.text_columns(list(found)) or [], []
    for name, values in found.items():
        is_text, kinds = name in text_names, set(map(type, values))
        if is_text and all(value in (None, []) for value in values):  # other batches tell texts from lists
            columns.append(pl.Series(name, [None] * len(values), pl.Null))
        elif kinds <= {str, _Number, NoneType}:
            columns.append(string_column(values).alias(name))
        elif is_text and all(_is_word_list(value) for value in values if value is not None):
            columns.append(pl.Series(name, values, pl.List(pl.String)))
        else:
            columns.append(string_column([_cell(value, is_text) for value in values]).alias(name))
    return pl.DataFrame(columns)


def _is_word_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _cell(value: Any, is_text: bool) -> str | None:
    if is_text and _is_word_list(value):
        return "\n".join(value)
    return value if value is None or isinstance(value, str) else _written(value)


def _written(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_written, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_written(key)}: {_written(item)}" for key, item in value.items()) + "}"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)
