"""A column as groups, clusters or pools: which of its cells are missing, and which are one value."""

import numpy as np
import polars as pl

from topictorch.corpus.copies import first_copies, groups_of
from topictorch.corpus.missing import MARKS
from topictorch.corpus.readers.columns import as_strings

# Among these, NA is Namibia or North America: ISO 3166's codes, those of the EU and UK, and the continents'.
_PLACES = (
    "AD AE AF AG AI AL AM AO AQ AR AS AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ BR BS BT BV "
    "BW BY BZ CA CC CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DM DO DZ EC EE EG EH ER ES "
    "ET FI FJ FK FM FO FR GA GB GD GE GF GG GH GI GL GM GN GP GQ GR GS GT GU GW GY HK HM HN HR HT HU ID IE "
    "IL IM IN IO IQ IR IS IT JE JM JO JP KE KG KH KI KM KN KP KR KW KY KZ LA LB LC LI LK LR LS LT LU LV LY "
    "MA MC MD ME MF MG MH MK ML MM MN MO MP MQ MR MS MT MU MV MW MX MY MZ NC NE NF NG NI NL NO NP NR NU NZ "
    "OM PA PE PF PG PH PK PL PM PN PR PS PT PW PY QA RE RO RS RU RW SA SB SC SD SE SG SH SI SJ SK SL SM SN "
    "SO SR SS ST SV SX SY SZ TC TD TF TG TH TJ TK TL TM TN TO TR TT TV TW TZ UA UG UM US UY UZ VA VC VE VG "
    "VI VN VU WF WS YE YT ZA ZM ZW EL EU UK XK AN OC"
)
_AMONG_PLACES = 0.8  # of the other values; half the US states' codes are a country's too
# One word with a capital after a small letter, or with digits among its letters.
_LIKE_AN_ID = r"^\S*(\p{Ll}\p{Lu}|\p{L}\d|\d\p{L})\S*$"
FEWEST_TOKENS_OF_A_COPY = 4  # different people give the same shorter answer by themselves


def labels_of(column: pl.Series, role: str) -> pl.Series:
    """As text. Spellings of one value become its commonest, and what is missing becomes null.

    "None" can name a group, such as those of no religion, but it ties no rows into a cluster or pool.
    """
    text = as_strings(column)
    spellings = text.to_frame("given").drop_nulls().group_by("given", maintain_order=True).len()
    shown = pl.col("given").str.normalize("NFC").str.replace_all("[\u200b\ufeff]", "")
    shown = shown.str.replace_all(r"\s+", " ").str.strip_chars().str.replace(r"^(-?\d+)\.0+$", "${1}")
    marks = {*MARKS, "", "."} - ({"None"} if role == "group" else set())
    spellings = spellings.with_columns(shown=shown)
    others = spellings["shown"].filter(~spellings["shown"].is_in(marks)).unique()
    if len(others) and others.is_in(_PLACES.split()).sum() >= _AMONG_PLACES * len(others):
        marks.remove("NA")
    are_ids = 2 * others.str.contains(_LIKE_AN_ID).sum() >= len(others)
    value = pl.col("shown") if are_ids else pl.col("shown").str.to_uppercase().str.to_lowercase()
    named = (
        spellings.filter(~pl.col("shown").is_in(marks))
        .with_columns(pl.col("len").sum().over("shown"))
        .select("given", name=pl.col("shown").get(pl.col("len").arg_max()).over(value))
    )
    return text.replace_strict(named["given"], named["name"], default=None, return_dtype=pl.String)


def first_alike(*labels: pl.Series) -> np.ndarray:
    """For each row, the first with the same labels. A row that lacks one stands alone."""
    table = pl.DataFrame({str(number): each for number, each in enumerate(labels)})
    first = pl.col("row").min().over(table.columns)
    alone = pl.any_horizontal(pl.col(table.columns).is_null())
    firsts = table.with_row_index("row").select(pl.when(alone).then("row").otherwise(first))
    return firsts.to_series().to_numpy().astype(np.int64)


def cluster_numbers(labels: pl.Series | None, copies: pl.Series) -> pl.Series:
    """A number for each row, shared by those with the same label and by those with the same `copies`.

    Reprints can chain most clusters into one. Then each set of copies goes with the cluster of its first.
    """
    rows, copy = np.arange(len(copies)), first_copies(copies)
    cluster = rows if labels is None else first_alike(labels)
    joined = groups_of(len(rows), [(rows, copy), (rows, cluster)])
    is_chained = np.bincount(joined)[joined] > len(rows) / 2
    return pl.Series("cluster", np.where(is_chained, -1 - cluster[copy], joined))
