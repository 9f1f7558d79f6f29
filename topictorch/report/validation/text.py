"""A validation in words: the findings, the doubts, and the paragraph for a paper."""

from topictorch.analysis.checks import Checks, Coded, OtherFit, Recurrence
from topictorch.citations import listed, references
from topictorch.corpus.notes import counted
from topictorch.report.run.text import rows_used
from topictorch.report.style import shortened
from topictorch.report.validation import coding_text
from topictorch.selection.matching import FRAGILE, MATCH

_MOST_NAMED, _LONGEST_NAME = 8, 40


class ValidationText:
    def __init__(self, checks: Checks) -> None:
        self.checks, self.info = checks, checks.info
        self.k = len(self.info.names)

    @property
    def fragile(self) -> list[int]:
        recurs = self.checks.recurrence.recurs if self.checks.recurrence else []
        return [topic for topic, share in enumerate(recurs) if share < FRAGILE]

    @property
    def headline(self) -> str:
        if not self.checks.recurrence:
            return self._without_refits()
        if not (fragile := len(self.fragile)):
            return f"All {self.k:,} topics recur." if self.k > 1 else "The one topic recurs."
        return f"{self.k - fragile:,} of {counted(self.k, 'topic')} recur{'s' * (self.k - fragile == 1)}."

    @property
    def findings(self) -> list[str]:
        checks, sentences = self.checks, []
        if recurrence := checks.recurrence:
            sentences += [self._on_halves(recurrence), *filter(None, [self._on_other_fits(recurrence)])]
        if coded := checks.coded:
            found = coded.agreement
            sentences.append(
                f"Against your codes in {coded.column} ({counted(found.documents, 'document')}), the "
                f"adjusted Rand index is {found.adjusted_rand:.2f}, adjusted mutual information "
                f"{found.adjusted_mutual_information:.2f} and purity {found.purity:.2f}."
            )
        return sentences + (coding_text.findings(checks.judged) if checks.judged else [])

    @property
    def doubts(self) -> list[str]:
        checks, info = self.checks, self.info
        sentences = rows_used(info.where, info.rows, info.sampled_from)
        if not info.is_own:
            sentences.append(
                "The model is not known to have been fitted to these very documents. This shows how its "
                "topics hold in them, and marks none as fragile in a run's own report."
            )
        if recurrence := checks.recurrence:
            sentences += recurrence.warnings
            if twins := [f"{first} with {second}" for first, second in recurrence.twins]:
                sentences.append(
                    f"Some topics lie in much the same documents: {_some(twins)}. They may be parts of one "
                    "theme, which recur because that does. Read them, and merge them or lower K if so."
                )
            if recurrence.divides_clusters:
                sentences.append(
                    f"Some clusters of {info.cluster} were too large to go to one half, and were divided. A "
                    "topic may therefore recur although it rests on one of them."
                )
            if recurrence.keyword_topics:
                sentences.append(
                    "The refits were given the same keywords, so a keyword topic may recur although the "
                    "corpus would not suggest it. Only the other method's fit had no keywords."
                )
        if checks.coded and checks.coded.may_be_text and not info.excerpts:
            sentences.append(
                f"Text may not be quoted, and some values of {checks.coded.column} could be text, so its "
                "codes are numbered in their alphabetical order."
            )
        return sentences

    @property
    def rule(self) -> str:
        return (
            "A topic counts as found again if it and a topic of the other fit are each other's best match by "
            f"the correlation of their scores over the documents, at {MATCH} or more."
        )

    @property
    def halves(self) -> str:
        """What the refits were fitted to."""
        recurrence, cluster = self.checks.recurrence, self.info.cluster
        clusters = f", and as far as possible documents with the same {cluster},"
        if not (recurrence and recurrence.divides_clusters):
            clusters = f" and documents with the same {cluster}"
        return f"a random half of the documents, with copies{clusters * bool(cluster)} kept together"

    @property
    def paragraph(self) -> str:
        """Empty if nothing has been checked yet."""
        checks, parts = self.checks, []
        if checks.recurrence:
            parts.append(self._recurrence_method(checks.recurrence))
        if checks.coded:
            parts.append(self._codes_method(checks.coded))
        if checks.judged:
            parts.append(coding_text.description(checks.judged, checks.tasks.runs[0]))
        parts += rows_used(self.info.where, self.info.rows, self.info.sampled_from) if any(parts) else []
        return " ".join(filter(None, parts))

    @property
    def references(self) -> list[str]:
        return references(self.paragraph)

    def _without_refits(self) -> str:
        checks = self.checks
        if checks.judged and len(own := checks.judged.answers.filter(run=checks.tasks.runs[0])):
            coders = "Simulated coders" if checks.judged.simulated else "Coders"
            return f"{coders} found {own['found'].sum() / len(own):.0%} of the intruders."
        if checks.coded:
            return f"{checks.coded.agreement.purity:.0%} of the coded documents have their topic's main code."
        return "The topics were not fitted again, so it is not known which of them recur."

    def _on_halves(self, recurrence: Recurrence) -> str:
        refits = f"{counted(recurrence.refits, 'refit')} to half of the documents"
        if not (fragile := self.fragile):
            return f"Each was found again in {_at_least(recurrence)} of {refits}."
        names = [f"{t} ({shortened(self.info.names[t], _LONGEST_NAME)})" for t in fragile]
        subject = f"Topics {_some(names)} are" if len(fragile) > 1 else f"Topic {names[0]} is"
        return f"{subject} fragile: found again in under {FRAGILE:.0%} of {refits}."

    def _on_other_fits(self, recurrence: Recurrence) -> str:
        def found(fit: OtherFit) -> str:
            return f"{sum(fit.found):,} {'at' if fit.varies == 'k' else 'by'} {fit.name}"

        if not recurrence.others:
            return ""
        each = listed(map(found, recurrence.others))
        return f"Of the {counted(self.k, 'topic')}, fits to all the documents found {each}."

    def _recurrence_method(self, recurrence: Recurrence) -> str:
        keywords = " and the same keywords" * bool(recurrence.keyword_topics)
        fragile, mean = self.fragile, sum(recurrence.recurs) / self.k
        outcome = f"every topic in {_at_least(recurrence)}"
        if fragile:
            named = f" ({'numbers' if len(fragile) > 1 else 'number'} {listed(map(str, fragile))})"
            named *= len(fragile) <= _MOST_NAMED
            outcome = f"{counted(len(fragile), 'topic')}{named} in under {FRAGILE:.0%}"
        sentences = [
            f"To see which topics recur, we fitted the model afresh {counted(recurrence.refits, 'time')}, "
            f"each time with a new seed{keywords} and to {self.halves}.",
            self.rule,
            f"On average a topic was found again in {mean:.0%} of the refits, and {outcome}.",
            self._on_other_fits(recurrence),
        ]
        return " ".join(filter(None, sentences))

    def _codes_method(self, coded: Coded) -> str:
        found, shown = coded.agreement, sum(len(t.members) for t in coded.topics if t.pole == "positive")
        changes = ["merging"] * any(topic.merged_as for topic in coded.topics) + ["hiding"] * (shown < self.k)
        after = f", after {listed(changes)} topics," if changes else ""
        ends = " (either end of a topic counting as one)" * coded.is_signed
        return (
            f"In {counted(found.documents, 'coded document')}, we compared the leading topic{ends}{after} "
            f"with the {len(coded.codes):,} codes of {coded.column}. The adjusted Rand index (Hubert & "
            f"Arabie, 1985) was {found.adjusted_rand:.2f}, adjusted mutual information "
            f"{found.adjusted_mutual_information:.2f} and purity {found.purity:.2f}."
        )


def _at_least(recurrence: Recurrence) -> str:
    return f"{'at least ' * ((least := min(recurrence.recurs)) < 1)}{least:.0%}"


def _some(items: list[str]) -> str:
    return listed(
        [*items[:_MOST_NAMED], *[f"{len(items) - _MOST_NAMED:,} more"] * (len(items) > _MOST_NAMED)]
    )
