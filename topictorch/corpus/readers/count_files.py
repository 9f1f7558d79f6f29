"""The field's count formats: LDA-C, UCI bag of words and Matrix Market."""

import io
import re
from pathlib import PurePath

import numpy as np
import polars as pl
from scipy import sparse

from topictorch.corpus.inputs import CountMatrix, as_counts, sum_columns
from topictorch.corpus.notes import excerpt
from topictorch.corpus.readers.files import File, Request, damaged_file, decompress, existing_file
from topictorch.corpus.tokens import GrowableArray, offsets_of
from topictorch.errors import InputError

MAX_SIDE = 50_000_000  # documents or words that a header may announce

_LDAC_LINE = r"\d+(?:[ \t]+\d+:\d+(?:\.0*)?)*"
_SIGNATURES = {
    "mm": re.compile(r"\s*%%MatrixMarket", re.IGNORECASE),
    "uci": re.compile(r"\s*(?:\d+\s*\n){3}\s*\d+[ \t]+\d+[ \t]+\d+\s*(?:\n|$)"),
    "ldac": re.compile(
        r"\s*(?:0\s*\n)*\d+[ \t]+\d+:\d+(?:\.0*)?(?:[ \t]+\d+:\d+(?:\.0*)?)*(?:[ \t]*\n|[\d \t:]*$)"
    ),
}
FORMATS = tuple(_SIGNATURES)


def format_of_counts(head: str) -> str | None:
    return next((name for name, pattern in _SIGNATURES.items() if pattern.match(head)), None)


def read_counts(
    file: File, kind: str, neighbours: list[File], request: Request
) -> tuple[pl.DataFrame, CountMatrix]:
    """`neighbours` are the files beside it, among which its word list and its documents' names may be."""
    stem = PurePath(file.bare_name).stem
    if request.options.vocabulary:
        listing: File | None = existing_file(request.options.vocabulary, "vocabulary")
    else:
        names = [file.bare_name.replace("docword", "vocab"), f"{file.bare_name}.vocab"]
        names += [f"{stem}.{end}" for end in ("vocab", "terms", "vocab.txt")]
        names += ["vocab.txt", "vocabulary.txt", "vocab"]
        listing = _among(neighbours, [name for name in names if name != file.bare_name])
    words = _lines(listing, request) if listing else None
    matrix = _ldac(file) if kind == "ldac" else _matrix_market(file, kind)
    if kind == "mm" and _documents_in(file, matrix.shape, words, request) == "columns":
        matrix = matrix.T
    if words is None or listing is None:
        request.log.warn(
            f"No word list was found for {file.name}, so words are numbered; set data.vocabulary."
        )
        words = [f"word_{i + (kind != 'ldac')}" for i in range(matrix.shape[1])]
    elif len(words) < matrix.shape[1] or (len(words) > matrix.shape[1] and kind != "ldac"):
        raise InputError(
            f"{file.name} counts {matrix.shape[1]:,} words, but {listing.name} lists {len(words):,}; "
            "set data.vocabulary to its own word list."
        )
    elif not request.options.vocabulary:
        request.log.note(f"The words are those of {listing.name}.")
    matrix.resize(matrix.shape[0], len(words))  # LDA-C does not state its width
    numbers = {word: i for i, word in enumerate(dict.fromkeys(words))}
    new_ids = np.array([numbers[word] for word in words])
    counts = sum_columns(as_counts(matrix, len(words)), new_ids, len(numbers))
    names_file = _among(neighbours, [f"{stem}.docs"])
    ids = _lines(names_file, request) if names_file else []
    table = pl.DataFrame({"id": ids} if len(ids) == counts.shape[0] else {})
    return table, CountMatrix(counts, list(numbers))


def _among(files: list[File], names: list[str]) -> File | None:
    return next((file for name in names for file in files if file.bare_name.lower() == name.lower()), None)


def _lines(file: File, request: Request) -> list[str]:
    lines = [line.strip() for line in decompress(file, request.scratch).text().strip().split("\n")]
    return [line for line in lines if line] if not any(lines[1::2]) else lines  # doubled line ends


def _documents_in(file: File, shape: tuple[int, int], words: list[str] | None, request: Request) -> str:
    if request.options.documents_in:
        return request.options.documents_in
    if words is None:
        request.log.warn(
            f"The rows of {file.name} were taken as documents; if not, set data.documents_in=columns."
        )
    elif shape[0] == shape[1]:
        raise InputError(
            f"{file.name} is square, so documents can't be told from words; "
            "set data.documents_in=rows or columns."
        )
    return "columns" if words is not None and len(words) == shape[0] else "rows"


def _check_shape(file: File, shape: tuple[int, ...]) -> None:
    if max(shape) > MAX_SIDE:
        raise InputError(
            f"{file.name} has {max(shape):,} documents or words, past the limit of {MAX_SIDE:,}."
        )


def _ldac(file: File) -> sparse.csr_matrix:
    """A line is the number of distinct words, then word:count for each, with words numbered from 0."""
    lengths, words, counts = GrowableArray(np.int64), GrowableArray(np.int32), GrowableArray(np.int64)
    n_lines = 0
    for lines in file.lines():
        numbers = _ldac_numbers(lines, n_lines, file)
        pairs = numbers.list.slice(1).explode(empty_as_null=False).fill_null(2**62).to_numpy()
        _check_shape(file, (int(pairs[::2].max(initial=0)) + 1,))
        lengths.extend(numbers.list.first().to_numpy())
        words.extend(pairs[::2])
        counts.extend(pairs[1::2])
        n_lines += len(lines)
    shape = len(lengths.values), int(words.values.max(initial=0)) + 1
    _check_shape(file, shape)
    return sparse.csr_matrix((counts.values, words.values, offsets_of(lengths.values)), shape)


def _ldac_numbers(lines: pl.Series, n_before: int, file: File) -> pl.Series:
    numbers = lines.str.replace_all(r"\.0*", "").str.extract_all(r"\d+").cast(pl.List(pl.Int64), strict=False)
    is_right = lines.str.contains(f"^{_LDAC_LINE}$") & (numbers.list.len() == 2 * numbers.list.first() + 1)
    wrong = (~is_right.fill_null(False) & (lines != "")).arg_true()
    if len(wrong):
        raise InputError(
            f"Line {n_before + wrong[0] + 1:,} of {file.name}, {excerpt(lines[wrong[0]], 30)}, is not LDA-C: "
            "it should give the number of its word:count pairs, and then the pairs."
        )
    return numbers.filter(lines != "")


def _matrix_market(file: File, kind: str) -> sparse.coo_matrix:
    from scipy.io import mminfo, mmread

    data = file.text().lstrip().encode() + b"\n"
    if kind == "uci":  # which lacks the banner, and has each of the three sizes on its own line
        *sizes, data = data.split(maxsplit=3)
        data = b"%%%%MatrixMarket matrix coordinate real general\n%b\n%b" % (b" ".join(sizes), data)
    try:
        n_rows, n_columns, n_entries, *_ = mminfo(io.BytesIO(data))
        _check_shape(file, (n_rows, n_columns))
        if n_entries > len(data):
            raise ValueError(f"it announces {n_entries:,} entries")
        return sparse.coo_matrix(mmread(io.BytesIO(data)))
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        raise damaged_file(file, error) from None
