"""The rows that Qualtrics and SurveyMonkey put between the names of the columns and the answers."""

import re
from collections.abc import Sequence

import polars as pl

from topictorch.corpus.notes import Remarks, counted, excerpt
from topictorch.corpus.readers.columns import UNREAD, folded, unique_names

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


def answers_only(table: pl.DataFrame, name: str, remarks: Remarks) -> pl.DataFrame:
    """`table` without a survey's further header rows."""
    is_header, head = _header_rows(table), _head(table)
    if not is_header.any():
        words = set(_words_above_numbers(head).values())
        if len(words) > 1 or any("?" in cell for cell in words):
            remarks.warn(
                f"The first row of {name} has words where the others have numbers, such as "
                f"{excerpt(min(words))}, and was kept as an answer; if it holds the questions, delete it."
            )
        return table
    answers = table.filter(~is_header)
    remarks.note(f"Skipped {counted(table.height - answers.height, 'row')} of the survey's header in {name}.")
    if _lists_choices(head):
        answers.columns = named_by_choice(table.columns, table.row(0))
    return answers


def with_headers_blank(table: pl.DataFrame) -> pl.DataFrame:
    """For a frame, whose rows must all stay so that results line up with it."""
    is_header = _header_rows(table)
    if not is_header.any():
        return table
    status = pl.when(is_header).then(pl.lit("survey header")).alias(UNREAD)
    return table.select(pl.when(~is_header).then(pl.all()), status)


def _head(table: pl.DataFrame) -> pl.DataFrame:
    return table.head(_SAMPLE).select(pl.col(pl.String))


def _header_rows(table: pl.DataFrame) -> pl.Series:
    """They recur where exports were pasted together."""
    head, n_headers = _head(table), 0
    if head.width and head.height:
        at = head.head(3).select(pl.any_horizontal(pl.all().str.contains(_IMPORT_ID))).to_series().arg_true()
        n_headers = at[0] + 1 if len(at) else int(_lists_choices(head) or _lists_questions(head))
    if not n_headers:
        return pl.repeat(False, table.height, eager=True)
    is_header = pl.any_horizontal(
        pl.all_horizontal(pl.col(column).eq_missing(pl.lit(cell, pl.String)) for column, cell in row.items())
        for row in head.head(n_headers).iter_rows(named=True)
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


def named_by_choice(header: Sequence[str], choices: Sequence[str | None]) -> list[str]:
    """SurveyMonkey names a question of several columns above the first alone."""
    names, question = [], ""
    for name, choice in zip(header, choices, strict=False):
        is_unnamed = _UNNAMED.fullmatch(name.strip())
        question = question if is_unnamed else name
        names.append(f"{question} - {choice}" if is_unnamed and choice else name)
    return unique_names(names)
