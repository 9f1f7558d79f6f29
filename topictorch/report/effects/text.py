"""Effects in words: the finding, the doubts, and the paragraph for a paper."""

from typing import Any

import polars as pl

from topictorch.citations import listed, references
from topictorch.corpus.notes import counted
from topictorch.report.effects.view import FRAGILE, LEVEL, WEAK_MATCH, EffectsView, Variable
from topictorch.report.run.text import rows_used

_MOST_FINDINGS, _MOST_NAMED, _FEW_TERMS = 6, 12, 5
_CORRECTIONS = {
    "holm": "Holm's method (Holm, 1979)",
    "bh": "the false discovery rate (Benjamini & Hochberg, 1995)",
}
_ADJUSTMENTS = {
    "prior": "Each document's shares were estimated with a prior centred on what the regression predicts for "
    "it, and the two steps were repeated to a fixed point (after Mimno & McCallum, 2008), so that "
    "differences between short texts are not shrunk.",
    "extracts": "Each document was scored as the mean of random extracts of equal length, so that its length "
    "does not pass for an effect.",
    "none": "The documents' scores were used as they are.",
}
_VARIED = {"k": "other numbers of topics", "method": "another method", "text": "other text settings"}


class EffectsText:
    def __init__(self, view: EffectsView) -> None:
        self.view, self.info = view, view.info

    @property
    def test(self) -> str:
        """What makes an effect clear."""
        corrected = " after correcting for testing every topic" * (self.info.correction != "none")
        return f"p < {LEVEL}{corrected}"

    @property
    def headline(self) -> str:
        clear, total = len(self.view.clear), len(self.view.ranked)
        if not total:
            return "The formula has no term that means something alone, so see its predictions."
        if all(row["low"] is None for row in self.view.ranked):
            return "No effect has an interval, so none could be tested."
        if not clear:
            return f"No effect is clear, of the {total:,} estimated."
        return f"{clear:,} of {counted(total, 'effect')} {'is' if clear == 1 else 'are'} clear."

    @property
    def findings(self) -> list[str]:
        """The clearest effects, with each term's best before any second best; then the curves."""
        view, seen, turns = self.view, dict.fromkeys(self.view.terms, 0), []
        for row in view.clear:
            seen[row["term"]] += 1
            turns.append((seen[row["term"]], row))
        chosen = [row for _, row in sorted(turns, key=lambda turn: turn[0])][:_MOST_FINDINGS]
        sentences = [self.effect(row) for row in view.clear if row in chosen]
        if not chosen and view.ranked:
            sentences = [f"The nearest to it could be chance. {self.effect(view.ranked[0])}"]
        return sentences + self.curves

    @property
    def curves(self) -> list[str]:
        """For the variables that may enter through a spline or polynomial alone."""
        return [
            self._curve(variable)
            for name, variable in self.view.variables.items()
            if variable.kind != "category"
            and name not in self.view.terms
            and any(f"({name}" in term for term in self.info.basis_terms)
        ]

    def effect(self, row: dict[str, Any]) -> str:
        view, term = self.view, self.view.terms[row["term"]]
        if row["estimate"] is None:
            return f"{term.contrast}, {self._score_of(row['topic'])} has no estimate."
        size = term.number(abs(row["estimate"])) + " percentage points" * view.is_shares
        ends = f"{term.number(row['low'], '+')} to {term.number(row['high'], '+')}"
        sentence = (
            f"{term.contrast}, {self._score_of(row['topic'])} is {size} "
            f"{'lower' if row['estimate'] < 0 else 'higher'}"
            + f" (95% interval {ends})"
            * (row["low"] is not None)
        )
        return f"{sentence}.{self._robustness(row)}" + " This topic is fragile." * (
            row["topic"] in view.fragile
        )

    @property
    def reading(self) -> str:
        """How to read the effects."""
        view = self.view
        has_interaction = any(":" in name and name not in view.variables for name in view.terms)
        return (
            f"Effects are in {view.unit}"
            + ", with the formula's other terms held equal" * (len(view.variables) > 1)
            + f". Clear means {self.test}."
            + " A term that is also in an interaction holds where the others in it are 0 or at their "
            "reference level."
            * (has_interaction and any(sign in self.info.formula for sign in ":*/^"))
            + " Scores are signed: higher leans to the words shown, and lower to their opposites."
            * (self.info.scores == "signed")
        )

    @property
    def doubts(self) -> list[str]:
        info, fragile, doubts = self.info, self.view.fragile, list(self.info.warnings)
        if fragile:
            more = [f"{len(fragile) - _MOST_NAMED} more"] * (len(fragile) > _MOST_NAMED)
            which = listed(fragile[:_MOST_NAMED] + more)
            doubts.append(
                f"{f'Topics {which} are' if len(fragile) > 1 else f'Topic {which} is'} fragile (stability "
                f"under {FRAGILE}{', or as task=validate found' * bool(info.fragile)}): another sample of "
                "such documents may give a different topic."
            )
        if len(self.view.terms) > _FEW_TERMS and self.view.clear and info.correction != "none":
            doubts.append(
                f"The correction is within each term, so with {len(self.view.terms):,} terms an effect "
                "or more may still be clear by chance."
            )
        if not info.refits and not info.jackknife:  # otherwise the topics come from other documents
            doubts.append(
                "The intervals take the topics as given, so they may be too narrow; set effects.refits= to "
                "include the topics' own uncertainty."
            )
        if info.n < info.rows:
            doubts.append(f"We left out {self._left_out}.")
        return doubts + rows_used(info.where, info.rows, info.sampled_from)

    @property
    def paragraph(self) -> str:
        return " ".join([*self._estimates(), *self._intervals(), *self._specifications()])

    @property
    def references(self) -> list[str]:
        return references(self.paragraph)

    @property
    def intervals(self) -> str:
        """For a caption."""
        info = self.info
        clustered = f", clustered by {info.cluster}," * bool(info.cluster)
        fit = f"include {counted(info.refits, 'refit')} of the topics"
        return (
            f"The 95% confidence intervals{clustered} {fit if info.refits else 'take the topics as given'}."
        )

    @property
    def matches(self) -> str:
        """For the plot of specifications."""
        return (
            "Each specification is a fresh fit, and shows the topic whose scores correlate most with this "
            f"one's (r). A hollow point is a weak match, with r under {WEAK_MATCH}. Their intervals take "
            "their topics as given."
            + " Only the main estimate is corrected for the bias from error in the topics."
            * self.info.corrects_bias
        )

    @property
    def _left_out(self) -> str:
        info = self.info
        counts = {"word of the vocabulary": info.unscored} if info.unscored else {}
        counts |= {f"value for {column}": n for column, n in info.missing.items()}
        rows = f"{info.rows - info.n:,} of {counted(info.rows, 'row')}"
        if len(counts) < 2:
            return rows + "".join(f", with no {lack}" for lack in counts)
        return f"{rows}: {listed(f'{n:,} with no {lack}' for lack, n in counts.items())}"

    def _score_of(self, topic: str) -> str:
        return f"the {self.view.score_name} of topic {topic} ({self.view.names[topic]})"

    def _robustness(self, row: dict[str, Any]) -> str:
        if (others := self.view.varied.get((row["topic"], row["term"]))) is None:
            return ""
        matched = others.filter(~pl.col("is_weak"))
        holds = (matched["high"] < 0 if row["estimate"] < 0 else matched["low"] > 0).sum()
        weak = len(others) - len(matched)
        return (
            f" The interval lies on that side of zero in {holds} of "
            f"{counted(len(others), 'other specification')}"
            + f"; the topic has no good match in {weak}" * bool(weak)
            + "."
        )

    def _curve(self, variable: Variable) -> str:
        """By the intervals' inner ends, or a stretch with hardly any documents would make the finding."""
        floor, ceiling = pl.coalesce("low", "mean"), pl.coalesce("high", "mean")
        rows = pl.concat(variable.by_topic.values())
        gap = rows.select((floor.max() - ceiling.min()).over("topic")).to_series()
        if not (gap > 0).any():
            return f"Along {variable.name}, every topic's intervals overlap throughout."
        rows = variable.by_topic[topic := rows["topic"][gap.arg_max() or 0]]
        ends = (rows.top_k(1, by=end).row(0, named=True) for end in (-ceiling, floor))
        unit = "%" * self.view.is_shares
        low, high = (f"{end['mean']:z.{variable.places}f}{unit} at {end['value']}" for end in ends)
        return (
            f"Along {variable.name}, {self._score_of(topic)} varies most clearly: between {low} and {high}."
        )

    def _estimates(self) -> list[str]:
        info = self.info
        sentences = [
            f"We estimated a linear regression of each topic's {self.view.score_name} on {info.formula}, "
            f"in {counted(info.n, 'document')}, with {counted(info.k, f'{info.method} topic')}, in "
            f"topictorch {info.version}."
        ]
        sentences += rows_used(info.where, info.rows, info.sampled_from)
        for topics in info.merged:
            sentences.append(f"Topic {topics[0]} stands for the sum of topics {listed(map(str, topics))}.")
        if info.hidden:
            sentences.append(
                f"We set aside topic{'s' * (len(info.hidden) > 1)} {listed(map(str, info.hidden))}."
            )
        if merged := [topic for topic in self.view.names if "+" in topic]:
            sentences.append(f"We also analysed sums of topics: {listed(merged)}.")
        if info.n < info.rows:
            sentences.append(f"We left out {self._left_out}.")
        if levels := [f"{level} for {name}" for name, level in info.references.items()]:
            sentences.append(f"The reference {'levels are' if levels[1:] else 'level is'} {listed(levels)}.")
        predicted = "Predictions for one variable average over the others as they were observed."
        return [*sentences, _ADJUSTMENTS[info.adjustment], *[predicted] * (len(info.variables) > 1)]

    def _intervals(self) -> list[str]:
        info = self.info
        cluster = f"the documents with one value of {info.cluster}" if info.cluster else "a document"
        if not info.cluster:
            cluster += " with any copies of it"
        elif info.unclustered:
            cluster += f" or one of the {info.unclustered:,} with none"
        freedom = f"{info.clusters - 1:,} degrees of freedom"
        if info.jackknife:
            freedom = "degrees of freedom from each term's effective clusters (Carter et al., 2017)"
        if info.refits:
            variance = (
                "Standard errors include the uncertainty of the topics themselves: the variance is the "
                "cluster jackknife's plus the mean squared change in the estimate when the topics were "
                f"fitted again to each of {info.refits:,} random halves of the clusters (seed {info.seed}). "
                "A topic's stability is its mean correlation with those refits."
            )
            variance += info.corrects_bias * (
                " The refits started from the model's own topics, and the split-half jackknife (Quenouille, "
                "1949) removed the bias that error in the topics causes."
            )
        elif info.jackknife:
            variance = "Standard errors are the cluster jackknife's, and take the topics as given."
        else:
            variance = (
                "Standard errors are cluster-robust, as in Stata (Cameron & Miller, 2015), and take the "
                "topics as given."
            )
        corrected = "The p-values are not corrected for testing every topic."
        if info.correction != "none":
            corrected = (
                f"For each term, the adjusted p-values correct for testing all {len(self.view.names):,} "
                f"topics, by {_CORRECTIONS[info.correction]}."
            )
        return [
            variance,
            f"There were {counted(info.clusters, 'cluster')}, each being {cluster}, and the 95% "
            f"intervals and p-values use Student's t on {freedom}.",
            corrected,
        ]

    def _specifications(self) -> list[str]:
        if self.view.specifications.is_empty():
            return []
        varies = set(self.view.specifications["varies"])
        ways = [f"with {way}" for name, way in _VARIED.items() if name in varies]
        ways += ["by finding topics in one half of the clusters and estimating in the other"] * (
            "split" in varies
        )
        rescaled = (
            "Estimates from a method with other units were rescaled by the scores' standard deviations."
        )
        return [
            f"To check robustness, we repeated the analysis {listed(ways)}.",
            "Each specification was a fresh fit, whose topics were matched to ours by the correlation of the "
            "documents' scores; its intervals take its topics as given"
            + ", and its estimates are not corrected for that bias" * self.info.corrects_bias
            + ".",
            *[rescaled] * ("method" in varies),
        ]
