"""A study in plain words: the answer, its evidence, the doubts, and a paragraph for a paper."""

import math
from collections.abc import Iterable

import numpy as np

from topictorch.citations import listed, references
from topictorch.corpus.notes import counted
from topictorch.measures import COHERENCES
from topictorch.selection import recommend as rule
from topictorch.selection.findings import OVERALL, Findings, shown_measures

_FAR_APART = 3  # times
_UNSTABLE = 0.6
_MOST_FAILURES = 5


class StudyText:
    def __init__(self, findings: Findings) -> None:
        self.findings, self.themes, self.info = findings, findings.themes, findings.info
        self.overall = findings.recommendations[OVERALL]
        self.by_method = {method: findings.recommendations[method] for method in findings.methods}

    def summary(self) -> list[str]:
        reasons = [f"{self.title(method)}: {self.reason(method)}" for method in self.by_method]
        return [self.headline(), *self.evidence(), *reasons, *self.doubts()]

    def title(self, method: str) -> str:
        return self.findings.methods[method].title

    def headline(self) -> str:
        overall = self.overall
        if overall.basis == rule.NO_STRUCTURE:
            return "No structure was found, so no number of topics is recommended."
        if overall.k is None:
            return "Too many fits failed for a recommendation."
        if overall.basis == "priors":
            alpha, eta, _ = self.findings.best_priors.best
            keep = "Keep LDA's default priors. " * self.findings.best_priors.is_usual_best
            return keep + (
                f"The best fixed priors are alpha={alpha:g} and eta={eta:g}, for LDA with {overall.k} topics."
            )
        if len(self.info.grid) == 1 and all(self.by_method[m].basis != "weights" for m in overall.voters):
            return f"Only {overall.k} topics were tried; list more in study.k= to compare them."
        if given := len(self.info.keyword_topics):
            more = " or more" * (overall.edge == "largest")
            return (
                f"Use {'about ' * (not more)}{overall.k} topics{more}: {counted(given, 'keyword topic')} and "
                f"{counted(overall.k - given, 'free one')}."
            )
        if overall.edge:
            return f"Use {overall.k} topics or {'more' if overall.edge == 'largest' else 'fewer'}."
        spread = f"; {overall.low} to {overall.high} can be defended" * (overall.low != overall.high)
        return f"Use about {overall.k} topics{spread}."

    def evidence(self) -> list[str]:
        overall = self.overall
        if overall.basis == rule.NO_STRUCTURE:
            few = [method for method, each in self.by_method.items() if each.k is not None]
            return [
                f"{f'Only {self._names(few)}' if few else 'No method'} predicted unseen documents clearly "
                "better than word frequencies do. The documents may not differ in subject, or may be too "
                "short (see data.pool=), or too few for so many topics."
            ]
        if overall.basis == "priors":
            best = self.findings.best_priors
            sentence = f"Their held-out perplexity is {best.best[2]:,.1f}."
            if best.usual is None:
                return [sentence]
            sentence += f" LDA's default, which learns alpha, scores {best.usual:,.1f}"
            verdict = ": that is at least as good, so the recommended model keeps the default."
            return [sentence + (verdict if best.is_usual_best else ".")]
        if overall.k is None:
            return []
        votes = sorted((self.by_method[method].k, self.title(method)) for method in overall.voters)
        sentence = (
            f"That is the median of the methods' choices: {listed(f'{name} {k}' for k, name in votes)}."
        )
        lines = [sentence if len(votes) > 1 else f"That is {votes[0][1]}'s choice."]
        if silent := [m for m, each in self.by_method.items() if each.k and m not in overall.voters]:
            lines[0] += f" {self._names(silent)} had no say, since far more coherent topics were found."
        if len(overall.voters) > 1 and (leaders := self._leaders()):
            lines.append(leaders)
        if len({method for theme in self.themes for method in theme.topics}) > 1:
            lines.append(self.agreement())
        return lines

    def reason(self, method: str) -> str:
        each = self.by_method[method]
        if each.basis == rule.NO_STRUCTURE:
            return "No K predicts unseen documents clearly better than word frequencies."
        if each.k is None:
            return "Each K was skipped, or had a fit that failed."
        if each.basis == "priors":
            return "Its priors have the lowest held-out perplexity of those tried."
        if each.basis == "weights":
            whole = sum(method in theme.topics for theme in self.themes)
            return (
                f"It finds its own K: in the folds, {each.entry.replace('-', ' to ')} topics have "
                f"{rule.HDP_WEIGHT:.1%} of the weight or more."
            ) + f" Its model of all the documents has {whole} in all." * bool(whole)
        if len(self.findings.curves[method]["c_npmi"].k) == 1:
            return f"Only {each.k} was tried."
        if each.basis == "knee":
            return f"Held-out fit improves steeply up to {each.k}, and then much more slowly, if at all."
        if each.floor == each.cap:
            return {
                "largest": f"Held-out fit is still improving steeply at {each.k}.",
                "smallest": f"Held-out fit gains little above {each.k}.",
            }.get(each.edge or "", f"Held-out fit is poor below {each.k}, and gains little above it.")
        return (
            f"Held-out fit allows {each.floor} to {each.cap}; of those, the topics are most coherent and "
            f"distinct at {each.entry.replace('-', ' to ')}."
        )

    def agreement(self) -> str:
        methods = len({method for theme in self.themes for method in theme.topics})
        several = [theme for theme in self.themes if len(theme.topics) > 1]
        most = sum(len(theme.topics) > methods / 2 for theme in several)
        broadly = f" Most methods find {most}." * (methods > 3)
        return (
            f"The recommended models hold {len(self.themes)} themes: {len(several)} found by several "
            f"methods, and {len(self.themes) - len(several)} by only one.{broadly}"
        )

    def doubts(self) -> list[str]:
        parts = (self._edges, self._disagreements, self._weaknesses, self._gaps)
        return [line for part in parts for line in part()]

    def paragraph(self) -> str:
        info, seeds = self.info, self.info.seeds
        sample = f"a random sample of {info.searched:,} of " * (info.searched < info.documents)
        parts = [
            f"Using topictorch {info.topictorch}, we assessed {self._names(self.by_method)} at "
            f"{listed(map(str, info.grid))} topics on {sample}{info.documents:,} documents "
            f"({info.words:,} terms), by {info.folds}-fold cross-validation with "
            f"seed{'s' * (len(seeds) > 1)} {listed(map(str, seeds))}. Copies and near-copies of a document "
            "were kept in one fold, and the folds shared one vocabulary."
        ]
        if given := len(info.keyword_topics):
            parts.append(
                f"Each of those numbers includes {counted(given, 'topic')} guided by keywords, whose "
                "coherence was scored without them."
            )
        if info.clustered:
            divided = info.divided_clusters
            but = f", except for {divided:,} that had to be divided" * bool(divided)
            parts.append(f"Each cluster of related documents was also kept in one fold{but}.")
        if info.failures or any(method_info.skipped for method_info in self.findings.methods.values()):
            parts.append(
                "Settings that the corpus was too small for, or at which a fit failed, were left out."
            )
        if self.findings.is_of_priors:
            parts.append(
                "Symmetric priors were compared by the perplexity of half of each held-out document."
            )
            return " ".join([*parts, self.headline()])
        settings = "settings after those of Fu et al." if info.as_published else "topictorch's own settings"
        elbows = " and elbows (Zhu & Ghodsi, 2006)" * bool(self.findings.screes)
        parts.append(
            "Following Fu et al. (2021), we compared held-out fit, four measures of the coherence of each "
            f"topic's ten top words (Röder et al., 2015){elbows}, with {settings}. The rule for choosing is "
            "topictorch's, not theirs. A method's number of topics was the one at which its held-out gain "
            "over word frequencies slowed abruptly, if there was one. "
            f"Otherwise we set aside numbers whose doubling raised that gain by over "
            f"{rule.DOUBLING_GAIN:.0%} times their base-2 logarithm, and those beyond the first to reach "
            f"{rule.CAP:.0%} of the best gain. "
            f"Of the rest we took the weighted centre of those within {rule.QUALITY_MARGIN:.0%} of the best "
            "quality: NPMI coherence times diversity or, if it was negative, divided by diversity."
        )
        if any(each.basis == "weights" for each in self.by_method.values()):
            parts.append(
                f"HDP's was the number of its topics with {rule.HDP_WEIGHT:.1%} of the weight or more."
            )
        if self.overall.k is None:
            return " ".join([*parts, self.headline()])
        how = "It gave"
        if len(self.by_method) > 1:
            how = (
                f"The lower median over the methods with at least {rule.VOTING_QUALITY:.0%} of the best "
                f"method's quality ({self._names(self.overall.voters)}) was"
            )
        return " ".join([*parts, f"{how} {self.overall.k} topics."])

    def references(self) -> list[str]:
        return references(self.paragraph())

    def _leaders(self) -> str:
        """Which methods do best near the overall K, on the measures that all methods share."""
        best = {}
        for name, curve_of in (("quality", rule.quality_of), ("stability", lambda all: all.get("stability"))):
            curves = {method: curve_of(self.findings.curves[method]) for method in self.overall.voters}
            values = {
                m: self._near_overall(c.k, c.mean) for m, c in curves.items() if c and c.k[-1] >= self._k
            }
            if not values:
                return ""
            best[name] = self.title(max(values, key=values.__getitem__))
        steadiest = "they" if best["quality"] == best["stability"] else f"{best['stability']}'s"
        return (
            f"At that K, {best['quality']}'s topics are the most coherent and distinct, and "
            f"{steadiest} change least from fold to fold."
        )

    @property
    def _k(self) -> int:
        return self.overall.k or 1

    def _near_overall(self, grid: list[int], values: np.ndarray) -> float:
        return values[min(range(len(grid)), key=lambda at: abs(math.log(grid[at] / self._k)))]

    def _edges(self) -> Iterable[str]:
        if self.findings.priors:
            priors = self.findings.best_priors
            for name, value, tried in zip(
                ("alpha", "eta"), priors.best, (priors.alphas, priors.etas), strict=False
            ):
                if len(tried) > 1 and value in (tried[0], tried[-1]):
                    yield f"The best {name} lies at the edge of the grid; widen study.{name}=."
        grid = self.info.grid
        wider = {
            "largest": [*grid, grid[-1] * 3 // 2, 2 * grid[-1]],
            "smallest": [max(2, grid[0] // 2), *grid],
        }
        if given := len(self.info.keyword_topics):
            wider["smallest"] = [given, *grid]
            if given == grid[0]:
                del wider["smallest"]
        for edge, better in wider.items():
            at_edge = [method for method, each in self.by_method.items() if each.edge == edge]
            # Where larger K failed or were skipped, that is said, and a wider grid would not help.
            if methods := [m for m in at_edge if edge == "smallest" or grid[-1] in self._tried(m)]:
                yield (
                    f"For {self._names(methods)} the best lies at the grid's edge, its {edge} K. "
                    f"To look beyond it, run the same command with study.k=[{','.join(map(str, better))}]."
                )

    def _disagreements(self) -> Iterable[str]:
        chosen = {method: each.k for method, each in self.by_method.items() if each.k is not None}
        if chosen and max(chosen.values()) >= _FAR_APART * min(chosen.values()):
            low, high = min(chosen, key=chosen.__getitem__), max(chosen, key=chosen.__getitem__)
            yield (
                f"The methods disagree, from {chosen[low]} for {self.title(low)} to {chosen[high]} for "
                f"{self.title(high)}; once you have picked a method, go by its own K."
            )
        if chosen and (blind := [m for m, each in self.by_method.items() if each.basis == rule.NO_STRUCTURE]):
            yield f"{self._names(blind)} found no structure."
        tables = [self.findings.choices[method] for method in chosen]
        liked = {
            name: sorted(ks)[(len(ks) - 1) // 2]
            for name in shown_measures()
            if name in (*COHERENCES, "heldout")
            and (ks := [table[name].k for table in tables if name in table])
        }
        if liked and max(liked.values()) >= _FAR_APART * min(liked.values()):
            measures = {k: [name for name in liked if liked[name] == k] for k in sorted(set(liked.values()))}
            camps = "; ".join(f"{k} by {listed(names)}" for k, names in measures.items())
            camps = camps.replace("heldout", "held-out fit")
            whose = "A typical method's" if len(tables) > 1 else "The"
            yield f"The measures disagree. {whose} best K is {camps}. Say in your paper which you went by."

    def _weaknesses(self) -> Iterable[str]:
        shaky = []
        for method, each in self.by_method.items():
            curve = self.findings.curves[method].get("stability")
            if curve and each.k in curve.k and curve.mean[curve.k.index(each.k)] < _UNSTABLE:
                shaky.append(method)
        if shaky:
            yield f"At the recommended K, the topics of {self._names(shaky)} change much from fold to fold."
        qualities = [each.quality for each in self.by_method.values() if each.quality is not None]
        if qualities and max(qualities) < 0:
            yield (
                "Coherence is negative at every K that held-out fit allows, as is common with few or short "
                "texts, so it is a weak guide here; try data.pool=, or a larger corpus in reference=."
            )

    def _gaps(self) -> Iterable[str]:
        info = self.info
        if info.searched < info.documents:
            yield (
                f"The search used a sample of {info.searched:,} of the {info.documents:,} "
                "documents, and all of them may bear more topics (study.sample=null). The recommended "
                "models use all."
            )
        if divided := info.divided_clusters:
            yield (
                f"{divided:,} of the clusters in data.cluster lie in several folds, being too large for one, "
                "or tied to others by copies. That can favour a larger K; a finer data.cluster may avoid it."
            )
        if not info.windows:
            yield "The corpus has no word order, so coherence takes each document as one window."
        for method, method_info in self.findings.methods.items():
            if method_info.skipped:
                sizes = listed(map(str, method_info.skipped))
                yield f"{self.title(method)} skipped K = {sizes}, which so small a corpus does not allow."
        for fit, reason in info.failures[:_MOST_FAILURES]:
            yield f"A fit failed and is left out ({fit}). {reason}"
        if len(info.failures) > _MOST_FAILURES:
            yield f"So did {len(info.failures) - _MOST_FAILURES} more, which study.json lists."

    def _tried(self, method: str) -> list[int]:
        """The K at which every fit ended well."""
        curve = self.findings.curves[method].get("gain")
        return curve.k if curve else []

    def _names(self, methods: Iterable[str]) -> str:
        return listed(map(self.title, methods))
