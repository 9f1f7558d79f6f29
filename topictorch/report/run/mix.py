"""Saying that a trend coincides with a change in the mix of groups, and how to adjust for it."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from topictorch import console
from topictorch.analysis.composition import clearest_shift
from topictorch.analysis.formula_grammar import as_typed
from topictorch.analysis.prevalence import first_days, precision
from topictorch.report.style import shortened
from topictorch.results.run import RunData

_SPLINE_DF = 5
_DATES = {"year": "%Y", "month": "%B %Y", "day": "%Y-%m-%d"}
_LONGEST_GROUP = 60


@dataclass(frozen=True)
class MixNotice:
    text: str  # which ends where the command should follow
    formula: str

    def command(self, folder: Path | None = None) -> str:
        """Without a folder it names no path, and so can be shared."""
        program, run = (console.command(), folder) if folder else ("topictorch", "FOLDER")
        formula = console.option("effects.formula", self.formula)
        return f"{program} task=effects {console.option('run', run)} {formula}"


def mix_notice(run: RunData) -> MixNotice | None:
    group, date = (run.info.columns[role] or role for role in ("group", "date"))
    if run.period is None or "group" not in run.design or group == date:
        return None
    design = run.design.filter(run.scored)
    if (shift := clearest_shift(design, first_days(design["date"], run.period))) is None:
        return None
    dates = design["date"].drop_nulls()
    first, last = pl.Series([shift.first, shift.last]).dt.strftime(_DATES[precision(dates)])
    when = f"in {first}" if first == last else f"from {first} to {last}"
    documents = "sample's documents" if run.all_rows else "documents"
    text = (
        f"The mix of groups changes over time: {when}, {shift.inside:.0%} of the {documents} have the "
        f"{group} “{shortened(shift.group, _LONGEST_GROUP)}”, against {shift.outside:.0%} at other times. A "
        f"trend may only reflect that. To compare like with like, adjust for {group}:"
    )
    # A formula would read numbered groups as a quantity, and a spline needs more dates than it has terms.
    is_numbered = design["group"].cast(pl.String).str.contains(r"\d").any()
    groups = f"C({as_typed(group)})" if is_numbered else as_typed(group)
    time = f"bs({as_typed(date)}, df={_SPLINE_DF})"
    return MixNotice(
        text, f"{groups} + {time if dates.n_unique() > 2 * _SPLINE_DF else f'C({as_typed(date)})'}"
    )
