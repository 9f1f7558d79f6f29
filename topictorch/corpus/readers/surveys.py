"""The rows that Qualtrics and SurveyMonkey put between the names of the columns and the answers."""

import re
from collections.abc import Sequence

import polars as pl

from topictorch.corpus.readers.columns import folded, unique_names
from topictorch.corpus.remarks import Remarks, counted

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
    """`table` without a survey's further header rows, which recur where exports were pasted together."""
    head = table.head(_SAMPLE).select(pl.col(pl.String))
    if not head.width or not head.height:
        return table
    has_ids = head.head(3).select(pl.any_horizontal(pl.all().str.contains(_IMPORT_ID))).to_series().arg_true()
    has_choices = not len(has_ids) and _lists_choices(head)
    n_headers = has_ids[0] + 1 if len(has_ids) else int(has_choices or _lists_questions(head))
    if not n_headers:
        return table
    is_header = pl.any_horizontal(
        pl.all_horizontal(pl.col(column).eq_missing(pl.lit(cell, pl.String)) for column, cell in row.items())
        for row in head.head(n_headers).iter_rows(named=True)
    )
    answers = table.filter(~is_header)
    remarks.note(f"Skipped {counted(table.height - answers.height, 'row')} of the survey's header in {name}.")
    if has_choices:
        answers.columns = named_by_choice(table.columns, table.row(0))
    return answers


def _lists_questions(head: pl.DataFrame) -> bool:
    """Qualtrics' second row. It has words even in the columns of numbers and dates."""
    first = {column.name: column[0] or "" for column in head}
    if not any(folded(name) in _OWN or _QUESTION.fullmatch(name) for name in first):
        return False
    labels = {folded(name): folded(cell) for name, cell in first.items() if folded(cell) in _OWN}
    if len(set(labels.values())) > 1 or any(name == cell != "finished" for name, cell in labels.items()):
        return True
    below = [column[1:].drop_nulls() for column in head]
    above_numbers = [first[each.name] for each in below if len(each) and each.str.contains(_NUMBER).all()]
    # An answer too may be a word among numbers: but not a question, and not two that differ.
    are_words = all(re.search(r"[^\W\d]{3}", cell) and cell.lower() not in _BLANKS for cell in above_numbers)
    is_full = all(first[name] for name in first if not _UNNAMED.fullmatch(name))
    return (
        are_words and is_full and (len(set(above_numbers)) > 1 or any("?" in cell for cell in above_numbers))
    )


def _lists_choices(head: pl.DataFrame) -> bool:
    """SurveyMonkey's second row. It has no respondent, and says what kind of answer each column holds."""
    first = head.row(0, named=True)
    ids = [cell for name, cell in first.items() if folded(name) in ("respondentid", "collectorid")]
    if "Open-Ended Response" in first.values():
        return not any(ids) and all(
            column.eq("Open-Ended Response").sum() <= len(head) / 2 for column in head
        )
    return not any(ids) and (len(ids) == 2 or (bool(ids) and "Response" in first.values()))


def named_by_choice(header: Sequence[str], choices: Sequence[str | None]) -> list[str]:
    """SurveyMonkey names a question of several columns above the first alone."""
    names, question = [], ""
    for name, choice in zip(header, choices, strict=False):
        is_unnamed = _UNNAMED.fullmatch(name.strip())
        question = question if is_unnamed else name
        names.append(f"{question} - {choice}" if is_unnamed and choice else name)
    return unique_names(names)
