"""Estimates as they are shown: in percentage points if they are shares, by term and variable, with names."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from topictorch.analysis.estimates import Estimates
from topictorch.report.effects.folder import finite

LEVEL = 0.05  # an effect is clear if its adjusted p is below this
FRAGILE = 0.7  # a topic's stability
WEAK_MATCH = 0.5  # a specification's similarity


@dataclass(frozen=True)
class Term:
    name: str
    contrast: str  # what its effect compares, as a sentence begins: "Where party is left rather than right"
    rows: pl.DataFrame  # of the effects, in the topics' order, with is_clear
    places: int  # decimals

    def number(self, value: float | None, sign: str = "") -> str:
        return "–" if value is None else f"{value:{sign}z,.{self.places}f}"

    def interval(self, row: dict[str, Any]) -> str:
        return "–" if row["low"] is None else f"{self.number(row['low'])} to {self.number(row['high'])}"


@dataclass(frozen=True)
class Variable:
    name: str
    kind: str  # "category", "number" or "date"
    values: list[str]
    by_topic: dict[str, pl.DataFrame]  # its predictions, the topics whose means vary most first
    places: int


class EffectsView:
    """Topics are text here, merged or not."""

    def __init__(self, estimates: Estimates) -> None:
        self.info = estimates.info
        self.is_shares = self.info.scores == "shares"
        self.score_name = {"shares": "share", "weights": "weight", "signed": "score"}[self.info.scores]
        self.unit = "percentage points" if self.is_shares else f"units of {self.score_name}"
        self.mean_name = f"Predicted {self.score_name}" + " (%)" * self.is_shares
        self.topics, self.effects = self._shown(estimates.topics), self._shown(estimates.effects)
        self.predictions = self._shown(estimates.predictions)
        self.specifications = self._shown(estimates.specifications)

    @cached_property
    def names(self) -> dict[str, str]:
        return dict(self.topics.select("topic", pl.coalesce("label", "words")).rows())

    @cached_property
    def fragile(self) -> list[str]:
        is_unstable = pl.col("stability").cast(pl.Float64) < FRAGILE
        is_listed = pl.col("topic").is_in(list(map(str, self.info.fragile)))
        return self.topics.filter(is_unstable | is_listed)["topic"].to_list()

    def title(self, topic: str) -> str:
        return f"{topic} {self.names[topic]}" + " (fragile)" * (topic in self.fragile)

    @cached_property
    def all_terms(self) -> dict[str, Term]:
        effects = self.effects.with_columns(is_clear=(pl.col("p_adjusted") < LEVEL).fill_null(False))
        return {
            name: Term(name, self._contrast(name), rows, self._places(rows["se"], rows["estimate"]))
            for (name,), rows in effects.partition_by("term", as_dict=True).items()
        }

    @cached_property
    def terms(self) -> dict[str, Term]:
        """Those that mean something alone."""
        hidden = {"intercept", *self.info.basis_terms}
        return {name: term for name, term in self.all_terms.items() if name not in hidden}

    @cached_property
    def ranked(self) -> list[dict[str, Any]]:
        """The effects of those terms, the clearest first."""
        rows = [row for term in self.terms.values() for row in term.rows.iter_rows(named=True)]
        return sorted(rows, key=lambda row: [1 if row[p] is None else row[p] for p in ("p_adjusted", "p")])

    @property
    def clear(self) -> list[dict[str, Any]]:
        return [row for row in self.ranked if row["is_clear"]]

    @cached_property
    def variables(self) -> dict[str, Variable]:
        variables, mean = {}, pl.col("mean")
        for (name,), rows in self.predictions.partition_by("variable", as_dict=True).items():
            rows = rows.sort((mean.max() - mean.min()).over("topic"), descending=True, maintain_order=True)
            by_topic = {part["topic"][0]: part for part in rows.partition_by("topic")}
            values = rows["value"].unique(maintain_order=True).to_list()
            places = self._places(rows["high"] - rows["mean"], rows["mean"])
            kind = self.info.variables[name]
            if kind == "number" and len(values) == 2:  # as a treatment of 0 or 1, with nothing between
                kind = "category"
            variables[name] = Variable(name, kind, values, by_topic, places)
        return variables

    @cached_property
    def varied(self) -> dict[tuple[str, str], pl.DataFrame]:
        """The specifications, by topic and term."""
        if self.specifications.is_empty():
            return {}
        rows = self.specifications.filter(pl.col("term").is_in(list(self.terms)))
        rows = rows.with_columns(is_weak=pl.col("similarity").fill_null(0) < WEAK_MATCH)
        return {(part["topic"][0], part["term"][0]): part for part in rows.partition_by("topic", "term")}

    @property
    def clearest_varied(self) -> dict[str, Any] | None:
        """The effect whose specifications are shown first."""
        return next((row for row in self.ranked if (row["topic"], row["term"]) in self.varied), None)

    def _shown(self, table: pl.DataFrame) -> pl.DataFrame:
        scaled = [name for name in ("estimate", "se", "mean", "low", "high") if name in table.columns]
        table = finite(table).cast({"topic": pl.String} if table.width else {})
        return table.with_columns(pl.col(scaled).cast(pl.Float64) * (100 if self.is_shares else 1))

    def _places(self, *columns: pl.Series) -> int:
        """Enough for two digits of a typical value in the first column that has one."""
        medians: list[Any] = [column.abs().median() for column in columns]
        typical = next(filter(None, medians), 1)
        return min(max(1 - math.floor(math.log10(typical)), 1), 12)

    def _contrast(self, term: str) -> str:
        for name, reference in self.info.references.items():
            level = term.removeprefix(f"{name}[").removesuffix("]")
            if term == f"{name}[{level}]" and level in self.variables[name].values:
                return f"Where {name} is {level} rather than {reference}"
        if term not in self.variables:
            return f"For each unit of the term {term}"
        if self.variables[term].kind == "date":
            return f"For each year later in {term}"
        if self.variables[term].values == ["0", "1"]:
            return f"Where {term} is 1 rather than 0"
        return f"For each unit more of {term}"


def p_value(p: float | None) -> str:
    return "–" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"
