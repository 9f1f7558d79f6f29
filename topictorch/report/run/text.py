"""What was done, in words and tables, from the facts of a run."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import polars as pl

from topictorch.analysis.prevalence import has_intervals
from topictorch.citations import listed, references
from topictorch.corpus.notes import counted
from topictorch.corpus.text.languages import NAMES

if TYPE_CHECKING:
    from topictorch.results.run import Run

Rows = list[tuple[str, str]]

# The data options that only a fit uses: new documents get the treatment that the model's corpus got.
FIT_ONLY = (
    *("language", "stop_words", "keep_words", "phrases", "max_phrases", "phrase_list", "stem", "segment"),
    *("mentions", "min_length", "min_df", "max_df", "max_words", "deduplicate", "passage", "pool"),
)
_SEGMENTERS = {"zh": "Chinese into words with jieba", "ja": "Japanese into dictionary forms with Sudachi"}
_KOREAN = {
    "kiwi": "reduced Korean to nouns and verbs' dictionary forms with Kiwi",
    "particles": "took the particles off Korean nouns by rule",
}
_DROPPED = {"rare": "too rare", "common": "too common", "beyond_max_words": "beyond the largest vocabulary"}


def measure_rows(metrics: dict[str, Any]) -> list[tuple[str, float | None, str]]:
    """Each measure's name, value and better direction."""
    names = {
        "c_npmi": "coherence c_npmi",
        "c_v": "coherence c_v",
        "c_uci": "coherence c_uci",
        "u_mass": "coherence u_mass",
        "diversity": "diversity",
        "heldout": f"held-out {metrics.get('heldout_measure')}",
    }
    return [
        (names[key], metrics[key], "higher is better" if higher else "lower is better")
        for key, higher in metrics["higher_is_better"].items()
    ]


def figure(value: float | None) -> str:
    return "–" if value is None else f"{value:,.1f}" if abs(value) >= 100 else f"{value:.3f}"


class About:
    def __init__(self, run: "Run") -> None:
        self.run, self.facts, self.metrics = run, run.facts, run.metrics
        self.source, self.corpus, self.data = run.facts["source"], run.facts["corpus"], run.facts["data"]
        # From Python, a corpus may have been prepared with a vocabulary that is not the model's.
        self.is_foreign = self.facts.get("foreign_corpus", False)
        self.is_applied = "unknown_words" in self.corpus or self.is_foreign

    @property
    def notes(self) -> list[str]:
        return self.facts["notes"] if self.run.options.excerpts else []

    @property
    def paragraphs(self) -> list[str]:
        """The corpus, the model, and the results."""
        fit = f"with seed {self.facts['seed']} in topictorch {self.facts['versions']['topictorch']}"
        parts = [
            [self._documents(), *([self._applying()] if self.is_applied else self._text())],
            [self.facts["description"], f"The fit ran {fit}."],
            [*self._measures(), *self._means(), *self._map()],
        ]
        return [" ".join(sentences) for sentences in parts if sentences]

    @property
    def paragraph(self) -> str:
        return " ".join(self.paragraphs)

    @property
    def references(self) -> list[str]:
        return references(self.paragraph, self.facts["references"])

    def intervals(self, table: pl.DataFrame) -> str:
        """What the intervals in a table of means allow for."""
        if not has_intervals(table):
            return f"There are no intervals, since each mean rests on one {self._cluster or 'document'}."
        basis = (
            f"count the documents that share a {self._cluster} as one cluster, and need two clusters"
            if self._cluster
            else "treat the documents as independent; if they are parts of longer texts, set data.cluster"
        )
        copies = " Copies of a text are one cluster." * self._ties_copies
        return f"The 95% intervals {basis}.{copies} They leave out the uncertainty of the topics themselves."

    @property
    def documents(self) -> Rows:
        corpus = self.corpus
        rows = [("Rows read", f"{corpus['rows']:,}")]
        for status, n in (
            self.run.rows["status"].value_counts().sort("count", "status", descending=True).rows()
        ):
            rows.append(("Scored" if status == "ok" else f"Not scored: {status}", f"{n:,}"))
        if self.is_foreign:
            return rows
        if not self.is_applied and self._fitted != self.run.scored.sum():
            rows.append((f"{self._unit.capitalize()}s in the fit", f"{self._fitted:,}"))
        if self._held_out:
            rows.append((f"{self._unit.capitalize()}s held out", f"{self._held_out:,}"))
        rows.append(("Duplicates", f"{corpus['duplicates']:,}"))
        rows.append(("Near-duplicates", f"{corpus['near_duplicates']:,}"))
        rows.append(("Kept", _terms_and_tokens(corpus)))
        if corpus.get("stop_word_tokens"):
            rows.append(("Dropped: stop words", counted(corpus["stop_word_tokens"], "token")))
        dropped = {
            f"Dropped: {_DROPPED.get(why, why)}": part for why, part in corpus.get("dropped", {}).items()
        }
        dropped["Unknown to the model"] = corpus.get("unknown_words", {"terms": 0})
        return rows + [(why, _terms_and_tokens(part)) for why, part in dropped.items() if part["terms"]]

    @property
    def measures(self) -> Rows:
        return [
            (name[0].upper() + name[1:], figure(value) + f" ({better})" * name.startswith("held-out"))
            for name, value, better in measure_rows(self.metrics)
        ]

    @property
    def fit(self) -> Rows:
        metrics = self.metrics
        return [
            ("Method", f"{self.facts['title']}, {counted(self.run.k, 'topic')}"),
            ("Seed", str(self.facts["seed"])),
            ("Passes", f"{metrics['passes']:,} ({'converged' if metrics['converged'] else 'not converged'})"),
            ("Time", f"{metrics['fit_seconds']:.2f} s on {metrics['device']}, {metrics['kernels']} kernels"),
            ("Run on", self.facts["created"]),
        ]

    @property
    def settings(self) -> list[Rows]:
        def named(prefix: str, options: dict[str, Any]) -> Rows:
            return [(prefix + name, _as_typed(value)) for name, value in options.items() if value is not None]

        unused = FIT_ONLY if self.is_applied else ()
        return [
            named("method.", self.facts["options"]),
            named("data.", {name: value for name, value in self.data.items() if name not in unused}),
            named("report.", asdict(self.run.options)) + named("", self.facts["versions"]),
        ]

    @property
    def _ties_copies(self) -> bool:
        copies = self.run.design.get_column("copies", default=None)
        return copies is not None and copies.is_duplicated().any()

    @property
    def _cluster(self) -> str | None:
        column = self.facts["columns"]["cluster"]
        return column and f"value of “{column}”"

    @property
    def _unit(self) -> str:
        """What the model was fitted to, or measured on."""
        if self.is_applied:
            return "document"
        return "passage" if self.data["passage"] else "pooled document" if self.data["pool"] else "document"

    @property
    def _held_out(self) -> int:
        return 0 if self.is_applied else self.facts.get("held_out", 0)

    @property
    def _fitted(self) -> int:
        return self.corpus.get("documents_with_words", self.corpus["documents"]) - self._held_out

    def _documents(self) -> str:
        said = f"The corpus held {counted(self.corpus['rows'], 'document')}"
        if unscored := int((~self.run.scored).sum()):
            said += f", of which {unscored:,} had no word in the vocabulary and received no scores"
        return said + "."

    def _applying(self) -> str:
        said = "They were scored by the model below, which had been fitted earlier, with its text settings"
        if self.is_foreign:
            return said + "."
        ignored = counted(self.corpus["unknown_words"]["tokens"], "token")
        return f"{said}; we ignored {ignored} outside its vocabulary."

    def _text(self) -> list[str]:
        corpus, data, said = self.corpus, self.data, []
        if data["deduplicate"] and corpus["duplicates"]:
            said.append(f"We left {counted(corpus['duplicates'], 'exact duplicate')} out of the fit.")
        if data["passage"]:
            passages = f"{counted(corpus['documents'], 'passage')} of about {data['passage']} words"
            said.append(f"For fitting, documents were cut into {passages}; each was then scored whole.")
        if data["pool"]:
            pools = f"by {listed(list(data['pool']))} into {corpus['documents']:,}"
            said.append(f"For fitting, documents were pooled {pools}; each was then scored alone.")
        lists = [NAMES.get(code, code) for code in corpus["languages"]] + ["our own"] * bool(
            data["stop_words"]
        )
        steps = []
        if self.facts["tokenised"]:
            least = data["min_length"]
            short = ["single letters" if least == 2 else f"words of under {least} letters"] * (least > 1)
            dropped = listed(["markup", "links", "numbers", "punctuation", *short])
            said.append(f"We lower-cased the text and dropped {dropped}.")
        if corpus.get("mended"):
            said.append(
                "Any wrongly decoded characters were restored with ftfy, words split at line ends were "
                "rejoined, and spellings that differ only in optional marks were counted as one."
            )
        steps += ["dropped @mentions"] * (not data.get("mentions", True))
        if corpus.get("korean"):
            steps.append(_KOREAN[corpus["korean"]])
        if self.facts.get("segmented"):
            steps.append(f"split {_SEGMENTERS[self.facts['segmented']]}")
        steps += [f"removed {listed(lists)} stop words"] * bool(lists)
        if corpus["phrases"]:
            found = ["found by RAKE (Rose et al., 2010) with a frequency threshold"] * self.facts[
                "found_phrases"
            ]
            origin = " or ".join(found + ["from our own list"] * bool(data["phrase_list"]))
            steps.append(f"joined {counted(corpus['phrases'], 'phrase')} {origin} into single terms")
        steps += ["stemmed words with Snowball (Porter, 2001)"] * self.facts["stemmed"]
        if steps:
            said.append(f"We {listed(steps)}.")
        return [*said, *self._vocabulary()]

    def _vocabulary(self) -> list[str]:
        corpus, data = self.corpus, self.data
        unit = "passages" if data["passage"] else "documents"
        least, most = corpus.get("min_df", 1), corpus.get("max_df", 1)
        limits = [f"in at least {least} {unit}"] * (least > 1)
        limits += [f"in at most {100 * most:.3g}% of {unit}"] * (most < 1)
        if corpus.get("dropped", {}).get("beyond_max_words", {}).get("terms"):
            limits.append(f"among the {data['max_words']:,} most widespread")
        kept = f"Keeping the terms that were {listed(limits)} left" if limits else "The vocabulary had"
        said = [f"{kept} {counted(corpus['terms'], 'term')} and {counted(corpus['tokens'], 'token')}."]
        if data["keep_words"]:
            said.append("The words on a list of our own were exempt from the stop lists and from pruning.")
        if self._held_out:
            said.append(
                f"We then held out {counted(self._held_out, self._unit)} at random, keeping copies together, "
                f"and fitted the model to the other {self._fitted:,}."
            )
        return said

    def _measures(self) -> list[str]:
        metrics, said = self.metrics, []
        if metrics["c_npmi"] is not None:
            window = "windows of 10 retained tokens" if metrics["coherence_windows"] else "whole documents"
            corpus = metrics["coherence_corpus"]
            if metrics.get("coherence_on_reference"):
                corpus = f"a reference corpus ({corpus})"
            elif not self.is_applied:
                corpus = "the same corpus"
            top = "ten most positive words" if self.run.kind == "signed" else "ten top words"
            said.append(
                f"The topics' {top} have a mean NPMI coherence of {metrics['c_npmi']:.3f} (Röder et al., "
                f"2015), counted over {window} in {corpus}, and their top 25 have a diversity of "
                f"{metrics['diversity']:.2f} (Dieng et al., 2020)."
            )
        if "heldout" in metrics:
            _, value, better = measure_rows(metrics)[-1]
            said.append(
                f"On {counted(metrics['heldout_documents'], self._unit)} to which it had not been fitted, "
                f"the model's {metrics['heldout_measure']} was {figure(value)} ({better})."
            )
        return said

    def _means(self) -> list[str]:
        run = self.run
        named = (run.period, run.trend_table), (self.facts["columns"]["group"] or "group", run.group_table)
        tables = [(f"by {name}", table) for name, table in named if table is not None]
        if not tables:
            return []
        by = listed([name for name, _ in tables])
        said = [f"We report each topic's unweighted mean {run.score_name} {by}."]
        if bounded := [name for name, table in tables if has_intervals(table)]:
            column = self.facts["columns"]["cluster"]
            basis = (
                f"use standard errors clustered by {column} (Cameron & Miller, 2015)"
                if self._cluster
                else "treat documents as independent"
            )
            basis += ", but count copies and near-copies of a text as one cluster" * self._ties_copies
            which = f" {bounded[0]}" * (len(bounded) < len(tables))
            said.append(f"The 95% t intervals{which} {basis}, and take the fitted topics as fixed.")
        return said

    def _map(self) -> list[str]:
        run, drawn = self.run, self.run.document_map
        if drawn is None:
            return []
        sample = "a random sample of" if len(drawn.rows) < run.scored.sum() else "all"
        distance = "cosine" if run.kind == "signed" else "Hellinger"
        starts = run.options.map_starts
        best = f", keeping the lowest Kullback-Leibler divergence of {starts} starts" * (starts > 1)
        return [
            f"The map of {sample} {len(drawn.rows):,} scored documents uses t-SNE (van der Maaten & Hinton, "
            f"2008) on {distance} distances, with exact gradients in openTSNE (Poličar et al., 2024){best}."
        ]


def _terms_and_tokens(part: dict[str, Any]) -> str:
    return f"{counted(part['terms'], 'term')}, {counted(part['tokens'], 'token')}"


def _as_typed(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
