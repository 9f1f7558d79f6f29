"""Finding a table's header: below any title, and with the rows that Qualtrics and SurveyMonkey add to it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from topictorch.corpus.columns import UNREAD, folded, no_column, unique_names
from topictorch.corpus.notes import Log, counted, excerpt
from topictorch.corpus.readers.files import Request
from topictorch.errors import InputError

HEAD_ROWS = 100  # the header is among these

Cells = Sequence[str]

_IMPORT_ID = r"""^\s*\{\s*\\?["']?ImportId\b"""
# The platforms' own columns, and the labels that Qualtrics writes below their names.
_OWN = {
    *("startdate", "enddate", "recordeddate", "progress", "duration(inseconds)", "finished", "ipaddress"),
    *("responseid", "responseset", "responsetype", "respondentid", "collectorid", "userlanguage"),
}
_QUESTION = re.compile(r"(q|qid|v)\d+([._#].*)?", re.IGNORECASE)
_UNNAMED = re.compile(r"|column_\d+|Unnamed: \d+")
_NUMBER = r"^[\d\s.,:/-]+([AP]M)?$"
_BLANKS = ("nan", "none", "null", "missing", "refused", "unknown", "don't know")
_SAMPLE = 200


def filled(cells: Cells) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def find_header(rows: Sequence[Cells], request: Request) -> int | None:
    """The first row that names the text column, which a title may precede."""
    if not request.text_names:
        return _first_full(rows)
    naming = [i for i, cells in enumerate(rows) if request.text_columns(cells)]
    for i in naming:
        # In a table without that column, "text" may be a value, as of a column named "type".
        is_value = sum(filled(cells) >= filled(rows[i]) > 1 for cells in rows[:i]) > 0 and (
            any(rows[j] != rows[i] for j in naming)
            or filled(rows[0]) == filled(rows[i - 1]) == filled(rows[i]) > 2
        )
        is_title = filled(rows[i]) == 1 and any(filled(rows[j]) > 1 for j in naming[:2])
        if not is_value and not is_title:
            return i
    top = [i for i, cells in enumerate(rows) if filled(cells)][:2]
    is_survey = len(top) == 2 and request.text_columns(_named_by_choice(rows[top[0]], rows[top[1]]))
    return top[0] if is_survey and not naming else None


def _first_full(rows: Sequence[Cells]) -> int | None:
    # R and pandas leave the first column, of row numbers, without a name.
    widths = [filled(cells) and 1 + filled(cells[1:]) for cells in rows]
    usual = sorted(filter(None, widths))
    return next((i for i, n in enumerate(widths) if n and n >= 0.75 * usual[len(usual) // 2]), None)


def no_header(name: str, rows: Sequence[Cells], request: Request) -> InputError:
    at = _first_full(rows)
    if at is None:
        return InputError(f"{name} is empty; check data.path.")
    cells = [cell.strip() for cell in rows[at]]
    if max(map(len, cells)) > 60:
        return InputError(
            f"{name} has no header row with a column {request.text_names[0][0]!r}: it begins "
            f"{excerpt(', '.join(cells))}; add one, or set data.format=lines if each line is a document."
        )
    sizes = [sum(len(row[i]) for row in rows[at + 1 :] if i < len(row)) for i in range(len(cells))]
    likely = cells[sizes.index(max(sizes))] if max(sizes) > 12 * (len(rows) - at - 2) else None
    return no_column(cells, request.text_names[0], "text", likely, name)


def to_table(
    body: Iterable[pl.DataFrame], header: Cells, n_above: int, name: str, request: Request
) -> Iterator[pl.DataFrame]:
    """Name the columns of these batches. Drop blank rows, repeats of the header and unnamed blank columns."""
    if n_above:
        request.log.note(f"Skipped {counted(n_above, 'line')} above the header of {name}.")
    skipped: Counter[str] = Counter()
    for batch in body:
        cells = dict(zip(batch.columns, header, strict=True))
        is_blank = [~pl.col(column).str.contains(r"\S").fill_null(False) for column in cells]
        is_header = [
            pl.col(column).str.head(len(cell) + 2).str.strip_chars_start("\ufeff").fill_null("") == cell
            for column, cell in cells.items()
        ]
        for what, tests in [("empty row", is_blank), ("repeated header row", is_header)][
            : 1 + (filled(header) > 1)
        ]:
            # One column nearly always shows that there is none.
            if batch.select(tests[0].any()).item():
                kept = batch.filter(~pl.all_horizontal(tests))
                skipped[what] += batch.height - kept.height
                batch = kept
        names = dict(zip(batch.columns, unique_names(header), strict=True))
        used = [column for column, cell in cells.items() if cell.strip() or batch[column].count()]
        yield pl.DataFrame([batch[column].alias(names[column]) for column in used])
    for what, n in sorted((+skipped).items()):
        request.log.note(f"Skipped {counted(n, what)} in {name}.")


def answers_only(batches: Iterable[pl.DataFrame], name: str, log: Log) -> Iterator[pl.DataFrame]:
    """A table's batches without a survey's further header rows."""
    head, n_skipped = None, 0
    for batch in batches:
        if head is None and batch.height:
            head, header_rows, names = _head(batch), _header_rows(batch), {}
            if not header_rows:
                _warn_of_words(head, name, log)
            elif _lists_choices(head):
                names = dict(zip(batch.columns, _named_by_choice(batch.columns, batch.row(0)), strict=True))
        if head is not None and header_rows:
            is_header = _is_among(batch, header_rows)
            n_skipped += int(is_header.sum())
            batch = batch.filter(~is_header).rename(names, strict=False)
        yield batch
    if n_skipped:
        log.note(f"Skipped {counted(n_skipped, 'row')} of the survey's header in {name}.")


def _warn_of_words(head: pl.DataFrame, name: str, log: Log) -> None:
    words = set(_words_above_numbers(head).values())
    if len(words) > 1 or any("?" in cell for cell in words):
        log.warn(
            f"The first row of {name} has words where the others have numbers, such as "
            f"{excerpt(min(words))}, and was kept as an answer; if it holds the questions, delete it."
        )


def with_headers_blank(table: pl.DataFrame) -> pl.DataFrame:
    """For a frame, whose rows must all stay so that results line up with it."""
    if not (header_rows := _header_rows(table)):
        return table
    is_header = _is_among(table, header_rows)
    status = pl.when(is_header).then(pl.lit("survey header")).alias(UNREAD)
    return table.select(pl.when(~is_header).then(pl.all()), status)


def _head(table: pl.DataFrame) -> pl.DataFrame:
    return table.head(_SAMPLE).select(pl.col(pl.String))


def _header_rows(table: pl.DataFrame) -> list[dict[str, str | None]]:
    head, n_headers = _head(table), 0
    if head.width and head.height:
        at = head.head(3).select(pl.any_horizontal(pl.all().str.contains(_IMPORT_ID))).to_series().arg_true()
        n_headers = at[0] + 1 if len(at) else int(_lists_choices(head) or _lists_questions(head))
    return head.head(n_headers).rows(named=True)


def _is_among(table: pl.DataFrame, header_rows: list[dict[str, str | None]]) -> pl.Series:
    """They recur where exports were pasted together."""
    lacking = [column for column in header_rows[0] if column not in table]
    table = table.with_columns(pl.lit(None, pl.String).alias(column) for column in lacking)
    is_header = pl.any_horizontal(
        pl.all_horizontal(pl.col(column).eq_missing(pl.lit(cell, pl.String)) for column, cell in row.items())
        for row in header_rows
    )
    return table.select(is_header).to_series()


def _lists_questions(head: pl.DataFrame) -> bool:
    """Qualtrics' second row, known only by what no respondent writes: anyone may put words for a number."""
    first = {column.name: column[0] or "" for column in head}
    if not _is_named_as_a_survey(head):
        return False
    labels = {folded(name): folded(cell) for name, cell in first.items() if folded(cell) in _OWN}
    if any(name == cell != "finished" for name, cell in labels.items()):
        return True
    if len(labels) > 1 and set(labels.values()) - {"progress", "finished"}:
        return True
    words = _words_above_numbers(head)
    translated = {cell for name, cell in words.items() if folded(name) in _OWN}
    is_export = any(_QUESTION.fullmatch(name) or folded(name) == "responseid" for name in first)
    # An answer may ask back, as in "forty?" or "Why do you ask?"; a header asks several things.
    questions = {cell for cell in first.values() if re.search("[?？؟]", cell)}
    asks_for_number = any(cell in questions and len(cell.split()) > 2 for cell in words.values())
    return (is_export and len(translated) > 1) or (asks_for_number and len(questions) > 1)


def _is_named_as_a_survey(head: pl.DataFrame) -> bool:
    return any(folded(name) in _OWN or _QUESTION.fullmatch(name) for name in head.columns)


def _words_above_numbers(head: pl.DataFrame) -> dict[str, str]:
    """The first row's cells in the columns of numbers and dates, if the row is full and all are words."""
    if head.is_empty() or not _is_named_as_a_survey(head):
        return {}
    first = {column.name: column[0] or "" for column in head}
    below = [column[1:].drop_nulls() for column in head]
    cells = {each.name: first[each.name] for each in below if len(each) and each.str.contains(_NUMBER).all()}
    are_words = all(re.search(r"[^\W\d]{3}", cell) and cell.lower() not in _BLANKS for cell in cells.values())
    is_full = all(first[name] for name in first if not _UNNAMED.fullmatch(name))
    return cells if are_words and is_full else {}


def _lists_choices(head: pl.DataFrame) -> bool:
    """SurveyMonkey's second row. It has no respondent, and says what kind of answer each column holds."""
    first = head.row(0, named=True)
    ids = [cell for name, cell in first.items() if folded(name) in ("respondentid", "collectorid")]
    if "Open-Ended Response" in first.values():
        return not any(ids) and all(
            column.eq("Open-Ended Response").sum() <= len(head) / 2 for column in head
        )
    names_a_choice = len(ids) == 2 and any(cell and _UNNAMED.fullmatch(name) for name, cell in first.items())
    return bool(ids) and not any(ids) and (names_a_choice or "Response" in first.values())


def _named_by_choice(header: Sequence[str], choices: Sequence[str | None]) -> list[str]:
    """SurveyMonkey names a question of several columns above the first alone."""
    names, question = [], ""
    for name, choice in zip(header, choices, strict=False):
        is_unnamed = _UNNAMED.fullmatch(name.strip())
        question = question if is_unnamed else name
        names.append(f"{question} - {choice}" if is_unnamed and choice else name)
    return unique_names(names)
