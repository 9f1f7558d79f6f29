"""Bringing a run of an earlier release up to today's form as it is read. No other code knows of those."""

from dataclasses import replace
from typing import Any

import polars as pl

from topictorch.corpus.text.languages import stemmer_for
from topictorch.results.maps import leading_topics
from topictorch.results.run import RunData


def upgrade_info(stored: dict[str, Any]) -> dict[str, Any]:
    """run.json, with what 0.1.0 did not record."""
    if "stemmer" not in stored:
        stemmer = stemmer_for(stored["corpus"]["languages"]) if stored["stemmed"] else None
        stored = stored | {"stemmer": stemmer}
    corpus = {key: stored["corpus"].get(key, was) for key, was in (("korean", None), ("mended", False))}
    data = {"mentions": stored["data"].get("mentions", True)}
    return {"fitted_text": [], **stored, "corpus": stored["corpus"] | corpus, "data": stored["data"] | data}


def upgrade_tables(run: RunData) -> RunData:
    """0.1.0 did not record copies, and chose a document's leading topic on the map by another rule."""
    if "copies" in run.design:
        return run
    if stored := run.stored_maps.documents:
        leading = leading_topics(run.scores[stored.rows].to_numpy(), run.kind)
        run = replace(run, stored_maps=replace(run.stored_maps, documents=replace(stored, leading=leading)))
    return replace(run, design=run.design.with_columns(copies=pl.int_range(pl.len())))
