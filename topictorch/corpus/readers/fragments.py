"""Lines of a CSV file that are no rows, but pieces of a text whose line breaks were not quoted."""

import numpy as np
import polars as pl

from topictorch.corpus.missing import MARKS

_WORD = r"(^|\s)[\p{P}--[@#_]]*\p{L}[\p{L}\p{M}'’-]*[\p{L}\p{M}]\p{P}*(\s|$)"
_KINDS_OF_CHARACTER = r"\d", r"\s", r"\p{Lu}", r"\p{Ll}", r"\p{Lo}"


def fragments(
    body: pl.DataFrame, short: dict[int, int], text_at: int, separator: str, is_padded: bool
) -> list[int]:
    """The rows that begin as prose does, where the others begin with a key.

    `short` gives the number of cells of each row that lacks some, and `text_at` the place of the text.
    """
    if not short and not text_at:  # a text in the first column leaves a short row where it breaks
        return []
    first, second = (body.to_series(i).fill_null("") for i in (0, 1))
    is_spaced = (second.str.contains(r"^ +\S") | is_padded) & (separator in ",;")
    is_code = first.str.contains(r"^[^ ]*[0-9][^ ]*$")
    has_codes = is_code.sum() > (first != "").sum() / 2
    may_be_thousands = second.str.contains(r"^\d{3} ") & first.str.contains(r"^\D?\d{1,3}$")  # "7,000 men"
    if not short and not may_be_thousands.any() and (is_code.all() or not (has_codes or is_spaced.any())):
        return []
    written = body.select(pl.any_horizontal(pl.all().is_not_null())).to_series().arg_true()
    if not len(written):
        return []
    first, is_spaced = first.gather(written).str.head(100), is_spaced.gather(written)
    may_be_thousands = may_be_thousands.gather(written)
    is_prose = first.str.contains(_WORD) & ~first.is_in(MARKS)
    n_cells = written.replace_strict(short, default=body.width, return_dtype=pl.Int64)
    is_short = n_cells < body.width
    # "However, the": prose has a space after its comma. If the first row has too, that is the file's habit.
    has_comma = is_prose & is_spaced
    has_comma &= not has_comma[0]
    is_sound = ~is_short & ~has_comma

    shapes = sum(first.str.contains(kind).to_numpy() << i for i, kind in enumerate(_KINDS_OF_CHARACTER))
    is_odd = pl.Series(~np.isin(shapes, np.asarray(shapes)[is_sound.to_numpy()]))
    is_new = is_prose & ~first.is_in(first.filter(is_sound).implode())
    # A program that quotes some cells quotes line breaks too, so there a new name alone is no evidence.
    is_quoted = has_comma.any() and any(column.str.contains(f"[{separator}\n]").any() for column in body)
    numbers = first.cast(pl.Int64, strict=False).set(may_be_thousands, None)
    breaks_count = (numbers.backward_fill() == numbers.forward_fill() + 1).fill_null(False)
    is_sentence = first.str.count_matches(" ") > 2

    is_piece = is_short & ((n_cells <= text_at) | (is_odd & is_sound.any()) | is_new)
    is_piece |= has_comma & (is_odd | (is_new & (not is_quoted)))
    is_piece |= is_prose & (breaks_count | is_sentence) & has_codes
    is_piece |= may_be_thousands & breaks_count & (numbers.drop_nulls().diff() > 0).all()
    return written.filter(is_piece).to_list()
