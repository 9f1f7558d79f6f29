"""A study in plain words: the answer, its evidence and the doubts."""

from collections.abc import Iterable

from topictorch.citations import listed
from topictorch.corpus.notes import counted
from topictorch.selection import recommend as rule
from topictorch.selection.findings import Findings
from topictorch.selection.scores import WHOLE

_UNSTABLE, _CLOSE = 0.5, 0.85
_LEAST_AGREEMENT = 0.1  # with codes
_MOST_FAILURES = 5


class StudyText:
    def __init__(self, findings: Findings) -> None:
        self.findings, self.info, self.answer = findings, findings.info, findings.answer
        self.overall, self.by_method = self.answer.overall, self.answer.by_method

    def summary(self) -> list[str]:
        reasons = [f"{self.title(m)}, {each.entry}: {self.reason(m)}" for m, each in self.by_method.items()]
        return [self.headline(), *self.evidence(), *reasons, *self.doubts()]

    def title(self, method: str) -> str:
        return self.findings.methods[method].title

    def names(self, methods: Iterable[str]) -> str:
        return listed(map(self.title, methods))

    def headline(self) -> str:
        overall, method = self.overall, self.answer.method
        if overall.basis == rule.NO_STRUCTURE:
            return "No structure was found, so no number of topics is recommended."
        if overall.k is None:
            return "Too many fits failed for a recommendation."
        if self.findings.is_of_priors:
            best, size = self.findings.best_priors, f"LDA with {counted(overall.k, 'topic')}"
            if best.is_usual_best:
                return f"Keep LDA's default priors, for {size}."
            return f"Use alpha={best.best[0]:g} and eta={best.best[1]:g}, for {size}."
        if overall.basis == "earlier" or method is None:
            return f"Use about {counted(overall.k, 'topic')}."
        given, parts = len(self.info.keyword_topics), ""
        if given:
            parts = f": {counted(given, 'keyword topic')} and {counted(overall.k - given, 'free one')}"
        return f"Use {self.title(method)} with {counted(overall.k, 'topic')}{parts}."

    def evidence(self) -> list[str]:
        overall, method = self.overall, self.answer.method
        if overall.basis == rule.NO_STRUCTURE:
            return [
                "The topics of one half of an unseen document told nothing about its other half. The "
                "documents may not differ in subject, or may be too few or too short (see data.pool=)."
            ]
        if overall.k is None:
            return []
        if self.findings.is_of_priors:
            return [self._priors()]
        if overall.basis == "earlier" or method is None:
            return [
                f"That was the median of the methods' choices in topictorch {self.info.topictorch}, whose "
                f"range was {overall.entry}. Run the study again for one method, its levels and a tree."
            ]
        lines = self.reason(method), self._levels(), self._why_this_method(method), self._other_aims(method)
        return [line for line in (*lines, self._others(method)) if line]

    def reason(self, method: str) -> str:
        each = self.by_method[method]
        if each.basis == rule.NO_STRUCTURE:
            return "Its topics in one half of an unseen document tell nothing clear about the other half."
        if each.k is None:
            return "Each K was skipped, or had a fit that failed."
        if self.findings.is_of_priors:
            return "Its priors have the lowest held-out perplexity of those tried."
        if each.basis == "earlier":
            own = " Its saved model set its own number again." * self.findings.methods[method].finds_own_k
            said = each.entry.replace("-", " to ")
            return f"The rule of topictorch {self.info.topictorch} gave {said}.{own}"
        if each.basis == "own":
            counts = self.findings.own_ks(method)
            found = " to ".join(map(str, dict.fromkeys([counts[0], counts[-1]])))
            so = "take it as a rough guide" if method == self.answer.method else "the answer ignores it"
            return (
                f"It sets its own number, and had {found} in the folds. That number moves with the amount "
                f"and order of the documents, so {so}."
            )
        if len(self.findings.tried(method)) == 1:
            return f"It has results at K = {each.k} only; list more in study.k=."
        return self._basis(method, each.k)

    def level_rows(self) -> list[tuple[int, float | None, float | None]]:
        """Each level's K, stability and coherence."""
        method, value = self.answer.method or "", self.findings.value
        return [(k, value(method, "stability", k), value(method, "c_npmi", k)) for k in self.answer.levels]

    def for_run(self, method: str, k: int | None) -> str:
        """For the methods paragraph of one of the saved models."""
        tried, each = self.findings.tried(method), self.by_method[method]
        if k is None:  # HDP's run has its own sentence, and needs this one only for the link to the study
            return "The model itself set the number of topics."
        if self.findings.is_of_priors:
            how = f"by held-out perplexity, in {self.info.folds}-fold cross-validation."
            if len(self.info.grid) > 1:
                return f"We chose this number and the priors {how}"
            return f"We chose the priors {how} [Say why you chose K = {k}.]"
        if len(tried) < 2:
            return f"[Say why you chose K = {k}.]"
        place = "the best" if self._is_top(method) else "the most central of several that did well"
        fit = "held-out fit and " * (not self.findings.is_gain_small(method))
        chosen = {
            "codes": f"it agreed best with the codes in {self.info.codes}",
            "fit": "held-out fit improved up to it and no further, and its topics were stable",
            "score": f"it was {place} by {fit}the stability of the topics between folds",
        }[each.basis]
        level = f"it was a {'finer' if k > (each.k or 0) else 'broader'} level beside the chosen {each.k}"
        return (
            f"We chose this number among {listed(map(str, tried))} by {self.info.folds}-fold "
            f"cross-validation: {chosen if k == each.k else level}."
        )

    def agreement(self) -> str:
        themes = self.findings.themes
        methods = len({method for theme in themes for method in theme.topics})
        several = [theme for theme in themes if len(theme.topics) > 1]
        most = sum(len(theme.topics) > methods / 2 for theme in several)
        broadly = f", and {most} of those by more than half of the {methods} methods" * (methods > 3)
        found = f"{counted(len(several), 'theme')} {'is' if len(several) == 1 else 'are'} found"
        return f"In the methods' recommended models, {found} by two or more{broadly}."

    def doubts(self) -> list[str]:
        return [*self._edges(), *self._weaknesses(), *self._gaps()]

    def _basis(self, method: str, k: int) -> str:
        basis = self.by_method[method].basis
        stable = f"(stability {self.findings.value(method, 'stability', k):.2f})"
        if basis == "codes":
            index = self.findings.value(method, "codes", k)
            return f"At {k}, its topics agree best with {self.info.codes} (adjusted Rand index {index:.2f})."
        if basis == "fit":
            return f"Prediction of unseen text improves up to {counted(k, 'topic')} and no further {stable}."
        is_small = self.findings.is_gain_small(method)
        if not self._is_top(method):
            predict = "predict unseen text well and " * (not is_small)
            return f"Several K {predict}give topics that recur; {k} is the most central {stable}."
        if is_small:
            return f"Its topics recur best at K = {k} {stable}."
        strike = "1 topic strikes" if k == 1 else f"{k} topics strike"
        return f"{strike} the best balance between predicting unseen text and recurring {stable}."

    def _is_top(self, method: str) -> bool:
        scores = self.findings.open_scores(method)
        return self.by_method[method].k == max(scores, key=scores.__getitem__, default=None)

    def _levels(self) -> str:
        k, levels = self.answer.k or 0, self.answer.levels
        sides = {
            "broader themes": [str(level) for level in levels if level < k],
            "finer ones" if min(levels) < k else "finer topics": [
                str(level) for level in levels if level > k
            ],
        }
        found = [f"{' or '.join(ks)} for {what}" for what, ks in sides.items() if ks]
        return f"The text has other levels that are worth reading: {listed(found)}." if found else ""

    def _why_this_method(self, method: str) -> str:
        title, codes = self.title(method), self.info.codes
        if (usual := self.answer.usual) is not None:
            how = f"agree clearly better with {codes}" if codes else "are as coherent and clearly more stable"
            return f"{title}'s topics {how} than {self.title(usual)}'s."
        if not self.findings.methods[method].shares or len(self.by_method) == 1:
            return ""
        rivals = [m for m in self.findings.challengers if m != method and self.by_method[m].k]
        beside = f", and {self.names(rivals)} did not do clearly better" if rivals else ""
        return f"{title}'s scores are shares, which suit a paper{beside}."

    def _other_aims(self, method: str) -> str:
        infos = self.findings.methods
        coherence = {
            m: value
            for m, each in self.by_method.items()
            if infos[m].has_say
            and (value := self.findings.value(m, "c_npmi", each.k)) is not None
            and (m == method or (self.findings.value(m, "stability", each.k) or 0) >= _UNSTABLE)
        }
        aims = {
            "shares of each document": [m for m in coherence if infos[m].shares],
            "the most coherent lists of words": list(coherence),
            "scales with two ends": [m for m in coherence if infos[m].signed and not infos[m].has_perplexity],
        }
        best = {aim: max(fit, key=coherence.__getitem__) for aim, fit in aims.items() if fit}
        return " ".join(
            f"For {aim}, use {self.title(m)} with {self.by_method[m].k}."
            for aim, m in best.items()
            if m != method
        )

    def _others(self, method: str) -> str:
        others = sorted(
            (each.k, self.title(m))
            for m, each in self.by_method.items()
            if m != method and each.k and len(self.findings.tried(m)) > 1
        )
        named = [f"{k} ({name})" for k, name in others]
        chose = [f"The other methods chose {listed(named)}."] if named else []
        return " ".join(chose + [self.agreement()] * bool(self.findings.themes))

    def _priors(self) -> str:
        best = self.findings.best_priors
        alpha, eta, perplexity = best.best
        if best.is_usual_best:
            return (
                f"They learn alpha, and their held-out perplexity is {best.usual:,.1f}. The best fixed "
                f"priors, alpha={alpha:g} and eta={eta:g}, score {perplexity:,.1f}."
            )
        usual = "" if best.usual is None else f", against {best.usual:,.1f} for LDA's default"
        return (
            f"Their held-out perplexity is {perplexity:,.1f}{usual}. To use them, add "
            f"method.alpha={alpha:g} method.eta={eta:g}."
        )

    def _edges(self) -> Iterable[str]:
        method, edge, grid = self.answer.method, self.overall.edge, self.info.grid
        if self.overall.k and self.findings.priors and not self.findings.best_priors.is_usual_best:
            priors = self.findings.best_priors
            for name, value, tried in zip(
                ("alpha", "eta"), priors.best, (priors.alphas, priors.etas), strict=False
            ):
                if len(tried) > 1 and value in (tried[0], tried[-1]):
                    yield f"The best {name} lies at the edge of the grid; widen study.{name}=."
        if self.overall.basis == "earlier" and not grid[0] < (self.overall.k or 0) < grid[-1]:
            yield "That is at the edge of the K that were tried, or past it, so a better one may lie beyond."
        if method is None or edge is None:
            return
        least = max(2, len(self.info.keyword_topics), grid[0] // 2)
        wider = [*grid, grid[-1] * 3 // 2, 2 * grid[-1]] if edge == "largest" else [least, *grid]
        # Where that K failed or was skipped, this is said, and a wider grid would not help.
        advice = f" To look beyond it, run the same command with study.k=[{','.join(map(str, wider))}]."
        end = self.findings.tried(method)[-1 if edge == "largest" else 0]
        beyond = f"{end}, the {edge} K that could be compared, does best, so a better one may lie beyond."
        yield beyond + advice * (end in (grid[0], grid[-1]))

    def _weaknesses(self) -> Iterable[str]:
        method, k = self.answer.method, self.answer.k
        if method is None or self.findings.is_of_priors or self.overall.basis == "earlier":
            return
        if blind := [m for m, each in self.by_method.items() if each.basis == rule.NO_STRUCTURE]:
            yield f"{self.names(blind)} found no structure."
        gain, stability = (self.findings.value(method, name, k) for name in ("gain", "stability"))
        if gain is not None and gain <= 0:
            yield (
                "These topics predict unseen words no better than plain word frequencies do, as is usual "
                "when the texts are few or short."
            )
        if (index := self.findings.value(method, "codes", k)) is not None and index < _LEAST_AGREEMENT:
            yield (
                f"The topics hardly agree with {self.info.codes} at any K, so those codes are a poor guide; "
                "try the study without study.codes."
            )
        if stability is not None and stability < _UNSTABLE:
            yield "Even these topics change much from fold to fold; task=validate shows the fragile ones."
        if self.overall.basis == "score" and k in (scores := self.findings.open_scores(method)):
            rivals = [str(at) for at, each in scores.items() if each >= _CLOSE * scores[k]]
            if len(rivals) > 1:
                yield f"{listed(rivals)} topics score about as well, so another seed may choose otherwise."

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
        for fit, reason in sorted(info.failures, key=lambda failure: WHOLE not in failure[0])[
            :_MOST_FAILURES
        ]:
            if WHOLE in fit:
                yield f"A recommended model is missing, since its fit failed ({fit}). {reason}"
            else:
                yield f"A fit failed and is left out ({fit}). {reason}"
        if len(info.failures) > _MOST_FAILURES:
            yield f"So did {len(info.failures) - _MOST_FAILURES} more, which study.json lists."
