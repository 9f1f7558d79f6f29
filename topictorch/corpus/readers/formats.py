"""What kind of file this is, and reading one file of any kind."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import polars as pl

from topictorch.corpus.columns import folded
from topictorch.corpus.inputs import fits_in_memory, require_memory
from topictorch.corpus.readers import count_files, excel, files, headers, newspapers, statistical
from topictorch.corpus.readers.delimited import layout_of, read_delimited
from topictorch.corpus.readers.files import File, Request, damaged_file, opened_zip
from topictorch.corpus.readers.headers import filled
from topictorch.corpus.readers.json_records import read_json
from topictorch.corpus.readers.word_pdf import OFFICE_CONTAINER, WORD_BODY
from topictorch.errors import InputError
from topictorch.settings import require_choice

_BY_SUFFIX = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv"], "csv"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".mtx", ".mm"], "mm"),
    ".ldac": "ldac",
    ".dta": "stata",
    **dict.fromkeys([".sav", ".zsav", ".por"], "spss"),
    **dict.fromkeys([".sas7bdat", ".xpt"], "sas"),
    ".parquet": "parquet",
}
_DOCUMENT_SUFFIXES = {".docx": "word", ".docm": "word", ".pdf": "pdf"}
DOCUMENTS = ("word", "pdf")
_ALIASES = {
    **{"tsv": "csv", "jsonl": "json", "excel": "xlsx", "dta": "stata", "sav": "spss", "mtx": "mm"},
    **dict.fromkeys(["txt", "docx", *DOCUMENTS], "text"),
}
_BY_MAGIC = {
    b"%PDF-": "pdf",
    b"PAR1\x15": "parquet",
    **dict.fromkeys([b"$FL2", b"$FL3"], "spss"),
    b"<stata_dta>": "stata",
    b"\x1c\0\0\0\0\0\0\0ENCRYPTE": "an SPSS file with a password",
    **dict.fromkeys([b"RDX2", b"RDX3", b"X\n\0\0"], "an R data file"),
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"Rar!": "a RAR archive",
    b"SQLite format": "an SQLite database",
    **dict.fromkeys([b"\x80\x04\x95", b"\x80\x05\x95"], "a pickle"),
}
_UNREADABLE_SUFFIXES = {".doc": "an old Word file", ".tar": "a tar archive", ".tgz": "a tar archive"}


def read_lines(file: File, request: Request) -> Iterator[pl.DataFrame]:
    """A blank line keeps its row, so that a row's id is its line's number. Those at the end have none."""
    n_blank, is_empty = 0, True
    for lines in file.lines():
        if not len(written := (lines != "").arg_true()):
            n_blank += len(lines)
            continue
        if is_empty:
            request.log.note(f"Each line of {file.name} was read as one document.")
            _warn_if_wrapped(lines.gather(written[:2000]), file, request)
        blank = pl.repeat("", n_blank, eager=True)
        yield pl.concat([blank, lines[: written[-1] + 1]]).to_frame(request.main_text_name)
        n_blank, is_empty = len(lines) - written[-1] - 1, False
    if is_empty:
        raise InputError(f"{file.name} is empty; check data.path.")


def _warn_if_wrapped(sample: pl.Series, file: File, request: Request) -> None:
    lengths = sample.str.len_chars().to_numpy()
    is_wrapped = (
        len(sample) > 20 and 50 < lengths.max() <= 100 and (lengths > 0.8 * lengths.max()).mean() > 0.6
    )
    if is_wrapped and sample.str.contains(r"[.,] ").any() and not request.options.format:
        request.log.warn(
            f"The lines of {file.name} look like one wrapped text, not like documents; "
            "if so, set data.format=text and data.passage=240."
        )


@contextmanager
def _scanned(file: File) -> Iterator[tuple[pl.LazyFrame, float]]:
    """A Parquet file, and the bytes that each of its first rows takes."""
    with file.on_disk() as file:
        try:
            table = pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
            head = table.head(1000).collect()
            yield table, head.estimated_size() / max(head.height, 1)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise damaged_file(file, error) from None


def read_parquet(file: File, request: Request) -> Iterator[pl.DataFrame]:
    with _scanned(file) as (table, row_bytes):
        yield table.clear().collect()
        yield from table.collect_batches(chunk_size=max(200, int(files.BATCH_BYTES / (row_bytes + 100))))


def _parquet_size(file: File) -> float:
    with _scanned(file) as (table, row_bytes):
        n_rows = table.select(pl.len()).collect().item()
        if fits_in_memory(row_bytes * n_rows):
            return row_bytes * n_rows
        # The first rows may be the longest, so measure all through the file before refusing.
        step = max(1000, n_rows // 30)
        parts = (table.slice(at, 1000).collect() for at in range(0, n_rows, step))
        sizes, heights = zip(*((part.estimated_size(), part.height) for part in parts), strict=True)
        return n_rows * sum(sizes) / sum(heights)


_BATCH_READERS: dict[str, Callable[[File, Request], Iterator[pl.DataFrame]]] = {
    "csv": read_delimited,
    "json": read_json,
    "parquet": read_parquet,
    "lines": read_lines,
}
_WHOLE_READERS: dict[str, Callable[[File, Request], pl.DataFrame]] = {
    "xlsx": excel.read_workbook,
    "stata": statistical.read_stata,
    "spss": statistical.read_spss,
    "sas": statistical.read_sas,
    **newspapers.READERS,
}
TABLES = (*_BATCH_READERS, *_WHOLE_READERS)
FORMATS = (*TABLES, "text", *count_files.FORMATS)


def read_table(file: File, kind: str, request: Request) -> Iterator[pl.DataFrame]:
    """In batches, at least one. Their columns and types may differ."""
    if kind in _BATCH_READERS:
        return headers.answers_only(_BATCH_READERS[kind](file, request), file.name, request.log)
    require_room(file)
    with file.on_disk() as file:
        return headers.answers_only([_WHOLE_READERS[kind](file, request)], file.name, request.log)


def require_room(file: File) -> None:
    """A file that is parsed whole is held thrice."""
    require_memory(3 * file.size, f"Reading {file.name}")


def holds_many(file: File) -> bool:
    """Whether its name is that of a table or an archive, whose loss one row could not stand for."""
    return file.suffix in (*_BY_SUFFIX, ".xlsx", ".xls", ".ods", ".zip")


def memory_needed(file: File, kind: str) -> float:
    """To hold all its rows."""
    return _parquet_size(file) if kind == "parquet" else 1.1 * file.size


def named_format(request: Request) -> str | None:
    name = request.options.format
    if name is not None:
        name = _ALIASES.get(name.lower(), name.lower())
        require_choice("data.format", name, FORMATS)
    return name


def format_by_magic(file: File) -> str | None:
    if file.magic.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        with file.on_disk() as unpacked, opened_zip(unpacked) as archive:
            names = set(archive.namelist())
        if any(map(WORD_BODY.fullmatch, names)):
            return "word"
        if names & {"xl/workbook.xml", "xl/workbook.bin"} or file.suffix == ".ods":
            return "xlsx"
        return "an office file of another kind" if names & {"mimetype", "[Content_Types].xml"} else "zip"
    if file.magic.startswith(OFFICE_CONTAINER) and file.suffix != ".doc":
        other = "an office file of another kind" if file.suffix in (".ppt", ".msg") else "xlsx"
        return _DOCUMENT_SUFFIXES.get(file.suffix, other)
    return next((kind for magic, kind in _BY_MAGIC.items() if file.magic.startswith(magic)), None)


def format_of(file: File, request: Request, is_mixed: bool = False) -> str:
    """One of FORMATS or DOCUMENTS, or else the name of a kind that cannot be read. Plain text is "text".

    `is_mixed` says that the file lies among others of another suffix.
    """
    named = named_format(request)
    if file.is_converted:
        return named or newspapers.kind_of_document(file.text()) or "text"
    magic = format_by_magic(file) or _DOCUMENT_SUFFIXES.get(file.suffix)
    if magic in DOCUMENTS:
        return magic
    if named == "text" and (magic or (is_mixed and file.suffix in _BY_SUFFIX)):
        named = None  # a table among the documents is still what it is
    if known := named or magic or _UNREADABLE_SUFFIXES.get(file.suffix) or _BY_SUFFIX.get(file.suffix):
        return known
    head = file.head()
    if known := newspapers.kind_of_export(head) or count_files.format_of_counts(head):
        return known
    if head.lstrip().startswith(('{"', '[{"')):
        return "json"
    return "csv" if _has_header(file, head, request) else "text"


def _has_header(file: File, head: str, request: Request) -> bool:
    """Prose may have ", text," in a line; a header has only short cells, and stands near the top."""
    top = folded("".join(head[:5000].split("\n")[:10]))
    if not any(folded(names[0]) in top for names in request.text_names):
        return False
    layout = layout_of(file, request)
    if layout is None or layout.n_above > 3:
        return False
    return filled(layout.header) > 1 and all(len(cell.split()) <= 4 for cell in layout.header)
