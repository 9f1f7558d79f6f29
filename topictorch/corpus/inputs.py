"""Documents and tables handed over from Python, checked and brought to one form."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from topictorch import memory
from topictorch.blocks import BLOCK
from topictorch.corpus.columns import unique_names
from topictorch.errors import InputError

SMALL_BYTES = 64 * 2**20  # not worth a check
# A sample must leave room for the other steps, and for its rows' scores in a fit of 100 topics.
_SAMPLE_FACTOR, _FIT_BYTES_A_ROW = 8, 2000
_LESS = "give less at a time, or save the texts as CSV, JSON Lines or Parquet and add data.sample"


@dataclass(frozen=True)
class CountMatrix:
    counts: sparse.csr_matrix
    vocabulary: list[str]

    def __len__(self) -> int:
        return self.counts.shape[0]


def listed(documents: Any) -> list[Any]:
    if isinstance(documents, str | bytes):
        raise InputError('Documents come as a list; for a single one, write ["the text"].')
    if hasattr(documents, "columns"):
        raise InputError("A table is not a list of documents; pass its text column, or use tt.read(table).")
    if isinstance(documents, Mapping | set | frozenset) or not isinstance(documents, Iterable):
        raise InputError(f"Documents come as a list of texts or of tokens, not a {type(documents).__name__}.")
    return documents.to_list() if isinstance(documents, pl.Series) else list(documents)


def pandas_index(*given: Any) -> Any:
    """That of the first of these to be a pandas frame or column, if any is. The others must agree with it."""
    indexes = [each.index for each in given if hasattr(each, "iloc")]
    for other in indexes[1:]:
        require_aligned(indexes[0], other)
    return indexes[0] if indexes else None


def require_aligned(index: Any, other: Any) -> None:
    """Rows are paired by position, so pandas' labels must not pair them otherwise.

    The labels 0, 1, 2 and so on say nothing, unless the other index has them all in another order.
    """
    if len(index) != len(other) or index.equals(other) or index.nlevels != other.nlevels:
        return
    shared = index.isin(other)
    is_reset = any(each.tolist() == list(range(len(each))) for each in (index, other))
    if shared.all() or (shared.any() and not is_reset):
        raise InputError(
            "Two of your pandas objects have their rows in different orders, by their indexes; "
            "align them with b.loc[a.index], or use b.to_numpy() or b.to_dict('list') to go by position."
        )


def positions_in(selection: Any, size: int) -> np.ndarray:
    """The row numbers that indices, a mask or a slice choose."""
    chosen = selection if isinstance(selection, slice) else np.asarray(selection)
    try:
        rows = np.arange(size)[chosen if isinstance(chosen, slice) or chosen.size else []]
    except IndexError:
        rows = None
    if rows is None or rows.ndim != 1:
        raise InputError(f"Choose rows by a list of numbers below {size:,}, or by a mask of {size:,} values.")
    return rows


def is_missing(value: Any) -> bool:
    is_nan = isinstance(value, float | np.floating) and bool(np.isnan(value))
    return is_nan or value is None or type(value).__name__ in ("NAType", "NaTType")


def text_list(documents: list[Any]) -> list[str | None]:
    if set(map(type, documents)) <= {str, type(None)}:
        return documents
    texts = [None if is_missing(text) else text for text in documents]
    for number, text in enumerate(texts, 1):
        if text is not None and not isinstance(text, str):
            raise InputError(
                f"Document {number} is a {type(text).__name__}, not text; "
                "for lists of words use Corpus.from_tokens."
            )
    return texts


def as_texts(documents: Any) -> pl.Series:
    if isinstance(documents, pl.Series) and documents.dtype == pl.String:
        return documents
    return string_column(text_list(listed(documents)))


def string_column(texts: list[str | None]) -> pl.Series:
    try:
        return pl.Series(texts, dtype=pl.String)
    except UnicodeEncodeError:  # half an emoji, as cut-off tweets have
        return pl.Series([text and text.encode(errors="replace").decode() for text in texts], dtype=pl.String)


def as_token_lists(documents: Any) -> list[list[str]]:
    lists = []
    for number, tokens in enumerate(listed(documents), 1):
        if not isinstance(tokens, list):
            tokens = _token_list(tokens, number)
        try:
            "".join(tokens)  # by far the quickest way to learn that all are strings
        except TypeError:
            tokens = [token for token in tokens if not is_missing(token)]
            if not all(isinstance(token, str) for token in tokens):
                raise InputError(
                    f"The tokens of document {number} are not all strings; convert them with str()."
                ) from None
        lists.append(tokens)
    return lists


def _token_list(tokens: Any, number: int) -> list[Any]:
    if is_missing(tokens):
        return []
    if isinstance(tokens, Mapping):
        raise InputError(
            f"Document {number} is a dict, not a list of words; for counts use Corpus.from_counts."
        )
    if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable):
        raise InputError(f"Document {number} is not a list of words; for raw text use Corpus.from_texts.")
    # A set's own order differs from process to process.
    return sorted(tokens, key=str) if isinstance(tokens, set | frozenset) else list(tokens)


def as_counts(matrix: Any, width: int) -> sparse.csr_matrix:
    """A copy of `matrix` in canonical form. Its integers are wide enough to hold the grand total."""
    try:
        if sparse.issparse(matrix) and matrix.format in ("csr", "csc") and matrix.ndim == 2:
            entries = copy(matrix)  # shallow: the caller's arrays are only read
            entries.check_format()
        else:
            entries = sparse.coo_matrix(matrix)
        totals = [_total(entries, at) for at in range(0, len(entries.data), BLOCK)]
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError("Counts come as a matrix of numbers, with a row for each document.") from None
    if entries.shape[1] != width:
        hint = "transpose it" if entries.shape[0] == width else "it needs a column for each word"
        raise InputError(f"The matrix has {entries.shape[1]:,} columns for {width:,} words; {hint}.")
    require_memory(8 * entries.nnz, f"A matrix of {entries.nnz:,} entries")
    entries.data = entries.data.astype(np.int32 if sum(totals) < 2**31 else np.int64)
    if entries.format == "csr":
        entries.indices, entries.indptr = entries.indices.copy(), entries.indptr.copy()
    rows = entries.tocsr()
    counts = sparse.csr_matrix((rows.data, rows.indices, rows.indptr), rows.shape)
    counts.sum_duplicates()
    counts.eliminate_zeros()
    return counts


def _total(entries: Any, start: int) -> float:
    """Of a block of a sparse matrix's entries, which must be counts."""
    values = entries.data[start : start + BLOCK].astype(np.float64)
    wrong = np.flatnonzero(~((values >= 0) & (values < 2**53) & (values == np.floor(values))))
    if len(wrong):
        row = entries.tocoo().row[start + wrong[0]]
        raise InputError(
            f"Counts are whole numbers from 0 up, but document {row + 1} has {values[wrong[0]]:g}; "
            "pass raw counts, not weights such as tf-idf."
        )
    return values.sum()


def sum_columns(counts: sparse.csr_matrix, new_ids: np.ndarray, width: int) -> sparse.csr_matrix:
    """Move each column to its entry in `new_ids`, dropping those whose entry is negative."""
    if np.array_equal(new_ids, np.arange(width)):
        return counts
    old = np.flatnonzero(new_ids >= 0)
    moves = sparse.csr_matrix((np.ones(len(old), counts.dtype), (old, new_ids[old])), (len(new_ids), width))
    summed = counts @ moves
    summed.sort_indices()
    return summed


def as_vocabulary(vocabulary: Any) -> list[str]:
    """The words in the order of their columns. A dict may give each word's column, or each column's word."""
    if isinstance(vocabulary, Mapping):
        pairs = [(word, at) if isinstance(word, str) else (at, word) for word, at in vocabulary.items()]
        vocabulary = [word for word, _ in sorted(pairs, key=lambda pair: pair[1])]
    words = [str(word) for word in listed(vocabulary)]
    repeated = [word for word, n in Counter(words).items() if n > 1]
    if repeated:
        raise InputError(
            f"The vocabulary lists {repeated[0]!r} more than once; give each column its own word."
        )
    return words


def fits_in_memory(needed: float) -> bool:
    return needed <= SMALL_BYTES or needed <= memory.available()


def require_memory(
    needed: float, task: str, n_rows: float | None = None, free: float | None = None, remedy: str = _LESS
) -> None:
    """Refuse what the machine cannot hold, before the system kills the process for it.

    `n_rows` are the rows that need it, if a sample of them would need less. `free` is what was free before.
    """
    if needed <= SMALL_BYTES:
        return
    free = memory.available() if free is None else free
    if needed <= free:
        return
    if n_rows is not None:
        n = max(1, int(free / (_SAMPLE_FACTOR * needed / n_rows + _FIT_BYTES_A_ROW)))
        n -= n % 10 ** (len(str(n)) - 1)
        remedy = sample_advice(n)
    raise InputError(
        f"{task} needs about {memory.in_words(needed)} of memory, and {memory.in_words(free)} is free; "
        f"{remedy}. {memory.override_hint()}"
    )


def sample_advice(n_rows: int) -> str:
    return f"data.sample={n_rows} fits a random sample, and the command then scores every row in parts"


def is_frame(value: Any) -> bool:
    return isinstance(value, pl.DataFrame | pl.LazyFrame | Mapping) or hasattr(value, "columns")


def table_of(frame: Any) -> pl.DataFrame:
    """A polars or pandas frame, or a dict of columns. polars' own conversion from pandas needs pyarrow."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    if not is_frame(frame):
        raise InputError(
            f"A table is a pandas or polars frame, or a dict of columns, not a {type(frame).__name__}."
        )
    if not isinstance(frame, Mapping) and any(frame.index.names):  # a named index is a column, often the id
        frame = frame.reset_index(allow_duplicates=True)
    names, columns = zip(*frame.items(), strict=True) if len(frame.keys()) else ((), ())
    series = list(map(column_of, unique_names(list(map(str, names))), columns))
    if len({len(column) for column in series}) > 1:
        raise InputError("The columns of the table differ in length; each needs a value for every document.")
    return pl.DataFrame(series)


def column_of(name: str, column: Any) -> pl.Series:
    """Values of one type keep it. Mixed ones become text, so that none is lost or rounded."""
    given = column.tolist() if hasattr(column, "tolist") else column
    values: list[Any] = [None if is_missing(value) else value for value in given]
    kinds = {type(value) for value in values if value is not None}
    if any(kind.__name__ == "Timestamp" for kind in kinds):
        values = [
            v.to_pydatetime(warn=False).replace(tzinfo=None) if hasattr(v, "to_pydatetime") else v
            for v in values
        ]
    fits_floats = kinds == {int, float} and all(abs(v) <= 2**53 for v in values if isinstance(v, int))
    if str not in kinds and (len(kinds) == 1 or fits_floats):
        with suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
            series = pl.Series(name, values, pl.Float64 if float in kinds else None)
            if series.dtype != pl.Object:
                return series
    return as_texts([None if value is None else str(value) for value in values]).alias(name)
