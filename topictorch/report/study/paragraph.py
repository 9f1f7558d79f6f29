"""What a study did, as a paragraph for a paper."""

from functools import cached_property

from topictorch.citations import listed, references
from topictorch.corpus.notes import counted
from topictorch.report.study.text import StudyText
from topictorch.selection import recommend as rule
from topictorch.selection.findings import Findings
from topictorch.selection.matching import MATCH
from topictorch.selection.scores import WHOLE


class Paragraph:
    def __init__(self, findings: Findings) -> None:
        self.findings, self.info, self.words = findings, findings.info, StudyText(findings)

    @cached_property
    def text(self) -> str:
        return " ".join([*self._design(), *self._measures(), *self._rule(), *self._result()])

    @property
    def references(self) -> list[str]:
        return references(self.text)

    def _design(self) -> list[str]:
        info, seeds, methods = self.info, self.info.seeds, self.findings.methods
        by_grid: dict[str, list[str]] = {}
        for method, each in methods.items():
            grid = listed(map(str, self.findings.tried(method) or info.grid))
            where = "with the number of topics that it chose itself" if each.finds_own_k else f"at K = {grid}"
            by_grid.setdefault(where, []).append(method)
        assessed = "; ".join(f"{self.words.names(each)} {where}" for where, each in by_grid.items())
        sample = f"a random sample of {info.searched:,} of " * (info.searched < info.documents)
        parts = [
            f"Using topictorch {info.topictorch}, we assessed {assessed}. We used {info.folds}-fold "
            f"cross-validation on {sample}{info.documents:,} documents ({info.words:,} terms), with "
            f"seed{'s' * (len(seeds) > 1)} {listed(map(str, seeds))}. Copies and near-copies of a document "
            "were kept in one fold, and the folds shared one vocabulary."
        ]
        if given := len(info.keyword_topics):
            parts.append(
                f"Each number includes {counted(given, 'topic')} guided by keywords, whose coherence was "
                "scored without them."
            )
        if info.clustered:
            divided = info.divided_clusters
            but = f", except for {divided:,} that had to be divided" * bool(divided)
            parts.append(f"Each cluster of related documents was also kept in one fold{but}.")
        if any(WHOLE not in fit for fit, _ in info.failures) or any(m.skipped for m in methods.values()):
            parts.append(
                "Settings that the corpus was too small for, or at which a fit failed, were left out."
            )
        changed = [
            f"{name}={value} for {each.title}"
            for each in methods.values()
            for name, value in each.options.items()
            if name != "keywords"
        ]
        return parts + ([f"We set {listed(changed)}."] if changed and not info.as_published else [])

    def _measures(self) -> list[str]:
        if self.findings.is_of_priors:
            return ["Symmetric priors were compared by the perplexity of half of each held-out document."]
        info = self.info
        elbows = ", elbows (Zhu & Ghodsi, 2006)" * bool(self.findings.screes)
        counted_on = f", counted on {info.reference}" * bool(info.reference)
        settings = ", with settings after theirs" * info.as_published
        return [
            f"Following Fu et al. (2021), we compared held-out fit{elbows} and four measures of the "
            f"coherence of each topic's ten top words (Röder et al., 2015){counted_on}{settings}."
        ]

    def _rule(self) -> list[str]:
        answer = self.findings.answer
        if answer.overall.basis == "earlier":
            return [
                "A method's number of topics was the one at which its held-out fit levelled off or, failing "
                "that, the most coherent and diverse of those that held-out fit allowed."
            ]
        if answer.overall.basis == rule.NO_STRUCTURE:
            return ["We tested whether the topics in the two halves of a held-out document were alike."]
        if answer.method is None or len(self.findings.tried(answer.method)) < 2:
            return []
        choice = (
            f"We took the number at which the gain stopped rising if stability there was at least "
            f"{rule.STABLE}, and otherwise the most central of those with two thirds of the best score."
        )
        least = self.findings.least_gain(answer.method)
        is_floored = bool(self.findings.curves[answer.method]["gain"].mean.min() < least)
        if self.info.codes:
            choice = (
                "We took the number at which the documents' leading topics agreed best with "
                f"{self.info.codes}, by the adjusted Rand index (Hubert & Arabie, 1985)."
            )
        return [
            "Each number of topics was scored by its held-out gain over word frequencies, times the cube of "
            "its stability: the mean correlation between matching topics of different folds.",
            *[f"A gain under {least:g} counted as {least:g}."] * is_floored,
            choice,
            "As further levels we took up to two of the best-scoring numbers above 2 that were at least "
            "twice the largest or at most half the smallest already taken, and had a third of the best "
            f"score and a stability of {MATCH}.",
        ]

    def _result(self) -> list[str]:
        answer, words = self.findings.answer, self.words
        if answer.k is None or self.findings.is_of_priors:
            return [words.headline().replace("Use", "The best were").replace("Keep", "We kept")]
        if answer.overall.basis == "earlier" or answer.method is None:
            return [f"The median over the methods with coherent topics was {answer.k}."]
        parts = []
        if len(self.findings.methods) > 1 and self.findings.methods[answer.usual or answer.method].shares:
            parts.append("We preferred a method whose scores are shares, unless another was clearly better.")
        others = [str(level) for level in answer.levels if level != answer.k]
        levels = (
            f", and {'further levels' if others[1:] else 'a further level'} at {listed(others)}"
            if others
            else ""
        )
        parts.append(f"We chose {words.title(answer.method)} with {counted(answer.k, 'topic')}{levels}.")
        edge = answer.overall.edge
        return parts + [f"The {edge} number compared did best, so a better one may lie beyond it."] * bool(
            edge
        )
