"""A column as groups, clusters or pools: which of its cells are missing, and which are one value."""

import re

import numpy as np
import polars as pl

from topictorch.corpus.columns import MISSING_MARKS, as_strings
from topictorch.corpus.copies import first_alike, first_copies, groups_of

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
# These are as likely to be US states, parties or answers, and so show nothing by themselves.
_ALSO_OTHERS = (
    "AL AR AZ CA CO DE GA ID IL IN KY LA MA MD ME MN MO MS MT NC NE PA SC SD TN VA AS GU PR VI "
    "AD BE CD CH CU FI LR MP MR NO PF PH PL PM PN PS PT RE SI SV"
)
_NAMES_PLACES = re.compile(
    r"countr|cntry|nation|continent|region|(?<![a-z])(iso|land|pays|pa[ií]s)", re.IGNORECASE
)
# Missing in any case. Nan and Nat are names.
_TYPED_MARKS = ("na", "n/a", "n.a.", "n.a", "#n/a", "<na>", "null", "none")
# Capitals where words and names have them: labour, LABOUR, McCain, AfD, MPs, iPhone, Wave1, al-Qaeda.
_WORD = r"(\p{Lu}*\p{Ll}*|(\p{Lu}\p{Ll}+){1,3}\p{Lu}*|[ie]\p{Lu}\p{Ll}{2,})\d*"
_CASED_AS_A_NAME = rf"\s|^\P{{Ll}}*$|^\P{{Lu}}*$|^{_WORD}([^\p{{L}}\d]+{_WORD})*$"
_CODE = r"^\S*\d\p{L}\S*$|^(\S*[^\p{L}\s])?\p{L}{1,2}\d\S*$"  # x7k and A1, but not wave1


def labels_of(column: pl.Series, role: str, times: pl.Series | None = None) -> pl.Series:
    """As text. Spellings of one value become its commonest, and what is missing becomes null.

    "None" can name a group, such as those of no religion, but it ties no rows into a cluster or pool.
    `times` says how many rows each value stands for, if not one.
    """
    text = as_strings(column)
    spellings = text.to_frame("given").with_columns(len=1 if times is None else times).drop_nulls()
    spellings = spellings.group_by("given", maintain_order=True).sum()
    spellings = spellings.with_columns(shown=tidied(spellings["given"])).with_columns(
        folded=pl.col("shown").str.to_uppercase().str.to_lowercase()
    )
    is_value = ~pl.lit(looks_missing(spellings["shown"])) | (pl.col("folded").eq("none") & (role == "group"))
    if _are_places(spellings.filter(is_value)["folded"].unique().str.to_uppercase(), column.name):
        is_value |= pl.col("folded") == "na"
    spellings = spellings.filter(is_value)
    named = spellings.with_columns(pl.col("len").sum().over("shown"), value=_values(spellings, role)).select(
        "given", name=pl.col("shown").get(pl.col("len").arg_max()).over("value")
    )
    return text.replace_strict(named["given"], named["name"], default=None, return_dtype=pl.String)


def looks_missing(text: pl.Series) -> pl.Series:
    """Blank, or a mark such as NA, though among the column's other values that may be a name."""
    return (text.is_in([*MISSING_MARKS, "", "."]) | text.str.to_lowercase().is_in(_TYPED_MARKS)).fill_null(
        True
    )


def tidied(text: pl.Series) -> pl.Series:
    """Without stray spaces, invisible marks or a decimal zero."""
    text = text.str.normalize("NFC").str.replace_all("[\u200b\ufeff]", "")
    return text.str.replace_all(r"\s+", " ").str.strip_chars().str.replace(r"^(-?\d+)\.0+$", "${1}")


def _are_places(values: pl.Series, name: str) -> bool:
    codes = values.filter(values.is_in(_PLACES.split()))
    if codes.is_empty() or len(codes) < _AMONG_PLACES * len(values) or re.search("part[eiy]", name.lower()):
        return False
    return bool(_NAMES_PLACES.search(name)) or not codes.is_in(_ALSO_OTHERS.split()).all()


def _values(spellings: pl.DataFrame, role: str) -> pl.Series:
    """Equal for the spellings of one value. Case tells ids apart, but not words and names.

    Groups are seldom ids, so there most values must look like one. In clusters and pools each may show it.
    """
    is_id = ~pl.col("shown").str.contains(_CASED_AS_A_NAME)
    if role != "group":
        is_id |= pl.col("shown").str.contains(_CODE)
    spellings = spellings.with_columns(is_id=is_id).with_columns(pl.col("is_id").any().over("folded"))
    share = pl.col("is_id").filter(pl.col("folded").is_first_distinct()).mean()
    keeps_case = share > 0.5 if role == "group" else pl.col("is_id") | (share >= 0.5)
    return spellings.select(pl.when(keeps_case).then("shown").otherwise("folded")).to_series()


def cluster_numbers(labels: pl.Series | None, copies: pl.Series) -> pl.Series:
    """A number for each row, shared by those with the same label and by those with the same `copies`.

    Reprints can chain most clusters into one. Then each set of copies goes with the cluster of its first.
    """
    rows, copy = np.arange(len(copies)), first_copies(copies)
    cluster = rows if labels is None else first_alike(labels)
    joined = groups_of(len(rows), [(rows, copy), (rows, cluster)])
    is_chained = np.bincount(joined)[joined] > len(rows) / 2
    return pl.Series("cluster", np.where(is_chained, -1 - cluster[copy], joined))
