"""A validation's tables, as its CSV files and `tt.Validation` have them."""

import polars as pl

from topictorch.analysis.checks import Checks, Coded, CodedTopic, Recurrence
from topictorch.analysis.judgements import Judgements
from topictorch.selection.matching import FRAGILE

_NAMING = ("topic", "label", "pole")


def all_tables(checks: Checks) -> dict[str, pl.DataFrame]:
    """By the names of their files."""
    tables = {"topics": topic_table(checks)}
    if checks.recurrence and checks.recurrence.others:
        tables["matches"] = _matches(checks.recurrence, checks.info.names)
    if coded := checks.coded:
        tables["codes"] = _by_code(coded, checks.info.names)
        tables["code_agreement"] = pl.DataFrame([{"codes": coded.column, **vars(coded.agreement)}])
    if judged := checks.judged:
        tables |= {f"intrusion_{name}": _marked(table, judged) for name, table in judged.tables.items()}
    return tables


def topic_table(checks: Checks) -> pl.DataFrame:
    """A row for each of the model's own topics. Merged ones have the codes of their sum."""
    info, recurrence = checks.info, checks.recurrence
    table = pl.DataFrame({"topic": range(len(info.names)), "label": info.names})
    table = table.with_columns(
        recurs=pl.Series(recurrence.recurs) if recurrence else pl.lit(None, pl.Float64)
    )
    if recurrence:
        table = table.with_columns(fragile=pl.col("recurs") < FRAGILE)
        for varies, column in {"k": "recurs_at_other_k", "method": "recurs_by_other_method"}.items():
            if found := [pl.Series(fit.found) for fit in recurrence.others if fit.varies == varies]:
                table = table.with_columns(pl.mean_horizontal(*found).alias(column))
    for part in _main_codes(checks.coded) if checks.coded else []:
        table = table.join(part, on="topic", how="left", maintain_order="left")
    if judged := checks.judged:
        own = judged.topics.filter(pl.col("run") == checks.tasks.runs[0])
        own = own.select(pl.col("topic").cast(pl.Int64), word_answers="answers", word_precision="precision")
        table = _marked(table.join(own, on="topic", how="left", maintain_order="left"), judged)
    return table.with_columns(words=pl.Series([", ".join(words) for words in info.words]))


def name_of(topic: CodedTopic, names: list[str]) -> str:
    return topic.merged_as or names[topic.members[0]]


def _matches(recurrence: Recurrence, names: list[str]) -> pl.DataFrame:
    topics = {"topic": range(len(names)), "label": names}
    each = (
        {**topics, "fit": fit.name, "found": fit.found, "correlation": fit.correlation, "words": fit.words}
        for fit in recurrence.others
    )
    return pl.concat(map(pl.DataFrame, each)).sort("topic", maintain_order=True)


def _by_code(coded: Coded, names: list[str]) -> pl.DataFrame:
    """The number of documents, with a column for each code."""
    topics = coded.topics
    columns = {"topic": [each.members[0] for each in topics], "label": [name_of(t, names) for t in topics]}
    poles = {"pole": [each.pole for each in topics]} if coded.is_signed else {}
    counts = {
        f"{code} (code)" if code in _NAMING else code: [each.counts[place] for each in topics]
        for place, code in enumerate(coded.codes)
    }
    return pl.DataFrame(columns | poles | counts)


def _main_codes(coded: Coded) -> list[pl.DataFrame]:
    """For each pole: how many coded documents a topic leads, their commonest code, and its share of them."""
    merged = [(member, t.merged_as) for t in coded.topics for member in t.members if t.merged_as]
    parts = [pl.DataFrame(merged, ["topic", "merge"], orient="row").unique()] if merged else []
    for pole in dict.fromkeys(topic.pole for topic in coded.topics):
        rows = [
            (member, sum(topic.counts), coded.main_code(topic), topic.purity)
            for topic in coded.topics
            for member in topic.members
            if topic.pole == pole
        ]
        prefix = "negative_" * (pole == "negative")
        schema = {"coded": pl.Int64, "code": pl.String, "purity": pl.Float64}
        named = {"topic": pl.Int64} | {prefix + name: kind for name, kind in schema.items()}
        parts.append(pl.DataFrame(rows, named, orient="row"))
    return parts


def _marked(table: pl.DataFrame, judged: Judgements) -> pl.DataFrame:
    """Figures from made-up answers must never pass for people's."""
    return table.with_columns(simulated=True) if judged.simulated and "simulated" not in table else table
