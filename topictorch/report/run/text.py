"""What was done in a run, in words and tables."""

from dataclasses import asdict
from typing import Any

import polars as pl

from topictorch.analysis.prevalence import has_intervals
from topictorch.citations import listed, references
from topictorch.corpus.notes import counted
from topictorch.corpus.text.languages import NAMES
from topictorch.measures import MEASURES
from topictorch.report.run.about_model import about_model, is_described_in_full
from topictorch.results.run import RunData
from topictorch.results.run_info import FIT_ONLY, Measurements

Rows = list[tuple[str, str]]

_SEGMENTERS = {"zh": "Chinese into words with jieba", "ja": "Japanese into dictionary forms with Sudachi"}
_KOREAN = {
    "kiwi": "reduced Korean to nouns and verbs' dictionary forms with Kiwi",
    "particles": "took the particles off Korean nouns by rule",
}
_DROPPED = {"rare": "too rare", "common": "too common", "beyond_max_words": "beyond the largest vocabulary"}

# How the means by period or group were estimated, and why those of documents.csv can differ.
_ADJUSTMENTS = {
    "prior": (
        "For these means, each document's shares were estimated with a prior centred on the mean of its "
        "{by}, to a fixed point{citation}, so that differences between short texts are not shrunk.",
        "They can differ from the means of documents.csv, where each row's own best estimate is pulled "
        "towards the average, the more the shorter it is.",
    ),
    "extracts": (
        "For these means, each document was scored as the mean of random extracts of equal length, so that "
        "its length does not pass for a difference.",
        "They can differ from the means of documents.csv, where each row is scored whole, and so depends on "
        "its length.",
    ),
    "none": (
        "These are plain means of the documents' own scores, which can understate differences between short "
        "texts.",
        "",
    ),
}


def measure_rows(measurements: Measurements) -> list[tuple[str, str, str]]:
    """Each measure's label, value and better direction."""
    shown = (MEASURES[name] for name in measurements.values if MEASURES[name].shown)
    rows = [(each.label, measurements.values[each.name], each.higher_is_better) for each in shown]
    if held := measurements.heldout:
        rows.append((f"{MEASURES['heldout'].label} {held.measure}", held.value, held.higher_is_better))
    return [(label, format_value(value), _direction(higher)) for label, value, higher in rows]


def rows_used(where: str | None, rows: int = 0, sampled_from: int | None = None) -> list[str]:
    """The sentences for an analysis that used only the rows of data.where or data.sample, if it did."""
    sentences = [f"Only the rows that met the condition “{where}” were used."] if where else []
    if sampled_from is not None:
        sentences.append(f"This analysis used a random sample of {rows:,} of the {sampled_from:,} documents.")
    return sentences


def format_value(value: float | None) -> str:
    return "–" if value is None else f"{value:,.1f}" if abs(value) >= 100 else f"{value:.3f}"


class RunText:
    """The paragraphs for a paper, and the tables under "What was done"."""

    def __init__(self, run: RunData) -> None:
        self.run, self.info, self.corpus, self.data = run, run.info, run.info.corpus, run.info.data

    @property
    def paragraphs(self) -> list[str]:
        """What a reviewer asks: the preparation, the model, its validation, and how means were estimated."""
        parts = [
            [
                *rows_used(self.data.get("where")),
                self._documents(),
                *([self._applying()] if self.info.is_applied else self._text()),
            ],
            about_model(self.run),
            [*self._measures(), self._validation()],
            self._means(),
        ]
        return [" ".join(sentences) for sentences in parts if sentences]

    @property
    def paragraph(self) -> str:
        return " ".join(self.paragraphs)

    @property
    def references(self) -> list[str]:
        validated = self.run.validated.references if self.run.validated else []
        return references(self.paragraph, validated + self.info.references * is_described_in_full(self.run))

    @property
    def technical(self) -> list[str]:
        """For an appendix: the algorithms of the fit and of the map."""
        return [self.info.description, *self._map()]

    @property
    def technical_references(self) -> list[str]:
        return references(" ".join(self.technical), self.info.references)

    @property
    def sampling(self) -> str:
        """What rests on a sample, and what on all the rows, if there is a sample."""
        if (total := self.corpus.get("input_rows")) is None:
            return ""
        sample = f"a random sample of {self.corpus['rows']:,}"
        if not self.run.all_rows:
            return (
                f"All of this run rests on {sample} of the {total:,} rows. To score every row with its "
                "model, use task=apply."
            )
        on_sample = ["the topics", "their coherence"] * (not self.info.is_applied)
        on_sample += ["the held-out figure"] * bool(self.run.measurements.heldout)
        rest = listed([*on_sample, "the typical documents", "the map"]).capitalize()
        return (
            f"The scores, the topics' sizes and any trends and groups are those of all {total:,} rows. "
            f"{rest} rest on {sample}."
        )

    def adjustment(self, by: str) -> str:
        """How the means by a period or group were estimated, and why those of documents.csv can differ."""
        text = " ".join(_ADJUSTMENTS[self.run.adjustment]).format(by=by, citation="").strip()
        return text.replace("documents.csv", "the documents' scores") if self.run.all_rows else text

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
        rows, tally = [("Rows read", f"{corpus.get('input_rows', corpus['rows']):,}")], self.info.all_rows
        sample = [("In the sample, which the rest is about", f"{corpus['rows']:,}")] * (
            "input_rows" in corpus
        )
        statuses = tally.status.items() if tally else self.run.rows["status"].value_counts().rows()
        scored = [
            ("Scored" if status == "ok" else f"Not scored: {status}", f"{n:,}")
            for status, n in sorted(statuses, key=lambda pair: pair[::-1], reverse=True)
        ]
        rows += scored + sample if tally else sample + scored
        if self.info.foreign_corpus:
            return rows
        if not self.info.is_applied and self._fitted != self.run.scored.sum():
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
        """With the better direction, unless the note below the table gives it."""
        rows = []
        for label, value, better in measure_rows(self.run.measurements):
            is_explained = label.startswith(("coherence", "diversity"))
            rows.append((label[0].upper() + label[1:], value if is_explained else f"{value} ({better})"))
        return rows

    @property
    def fit(self) -> Rows:
        fit = self.run.measurements.fit
        return [
            ("Method", f"{self.info.title}, {counted(self.run.k, 'topic')}"),
            ("Seed", str(self.info.seed)),
            ("Passes", f"{fit['passes']:,} ({'converged' if fit['converged'] else 'not converged'})"),
            ("Time", f"{fit['fit_seconds']:.2f} s on {fit['device']}, {fit['kernels']} kernels"),
            ("Run on", self.info.created),
        ]

    @property
    def settings(self) -> list[Rows]:
        def named(prefix: str, options: dict[str, Any]) -> Rows:
            return [(prefix + name, _as_typed(value)) for name, value in options.items() if value is not None]

        unused = FIT_ONLY if self.info.is_applied else ()
        return [
            named("method.", self.info.options),
            named("data.", {name: value for name, value in self.data.items() if name not in unused}),
            named("report.", asdict(self.run.options)) + named("", self.info.versions),
        ]

    @property
    def _ties_copies(self) -> bool:
        return bool(self.run.all_rows) or self.run.design["copies"].is_duplicated().any()

    @property
    def _cluster(self) -> str | None:
        column = self.info.columns["cluster"]
        return column and f"value of “{column}”"

    @property
    def _unit(self) -> str:
        """What the model was fitted to, or measured on."""
        if self.info.is_applied:
            return "document"
        return "passage" if self.data["passage"] else "pooled document" if self.data["pool"] else "document"

    @property
    def _held_out(self) -> int:
        return 0 if self.info.is_applied else self.info.held_out

    @property
    def _fitted(self) -> int:
        return self.corpus["documents_with_words"] - self._held_out

    def _documents(self) -> str:
        run, total = self.run, self.corpus.get("input_rows")
        text = f"The corpus held {counted(run.n_rows, 'document')}"
        if total and not run.all_rows:
            text = f"From {total:,} documents we drew a simple random sample of {run.n_rows:,}"
        if unscored := run.n_rows - run.n_scored:
            text += f", of which {unscored:,} had no word in the vocabulary and received no scores"
        if run.all_rows and not self.info.is_applied:
            text += (
                f". We fitted the model to a simple random sample of {self.corpus['rows']:,}, and then "
                "scored them all. The figures on preparation and coherence describe the sample, and the "
                "topics' sizes and means all the documents"
            )
        return text + "."

    def _applying(self) -> str:
        text = "They were scored by the model below, which had been fitted earlier, with its text settings"
        if self.info.foreign_corpus:
            return text + "."
        ignored = counted(self.corpus["unknown_words"]["tokens"], "token")
        where = f"in a random sample of {self.corpus['rows']:,} of them, " * bool(self.run.all_rows)
        return f"{text}; {where}we ignored {ignored} outside its vocabulary."

    def _text(self) -> list[str]:
        corpus, data, sentences = self.corpus, self.data, []
        if data["deduplicate"] and corpus["duplicates"]:
            sentences.append(f"We left {counted(corpus['duplicates'], 'exact duplicate')} out of the fit.")
        if data["passage"]:
            passages = f"{counted(corpus['documents'], 'passage')} of about {data['passage']} words"
            sentences.append(f"For fitting, documents were cut into {passages}; each was then scored whole.")
        if data["pool"]:
            pools = f"by {listed(list(data['pool']))} into {corpus['documents']:,}"
            sentences.append(f"For fitting, documents were pooled {pools}; each was then scored alone.")
        lists = [NAMES.get(code, code) for code in corpus["languages"]]
        lists += ["our own"] * bool(data["stop_words"])
        steps = []
        if self.info.tokenised:
            least = data["min_length"]
            short = ["single letters" if least == 2 else f"words of under {least} letters"] * (least > 1)
            dropped = listed(["markup", "links", "numbers", "punctuation", *short])
            sentences.append(f"We lower-cased the text and dropped {dropped}.")
        if corpus["mended"]:
            sentences.append(
                "Any wrongly decoded characters were restored with ftfy, words split at line ends were "
                "rejoined, and spellings that differ only in optional marks were counted as one."
            )
        steps += ["dropped @mentions"] * (not data["mentions"])
        if corpus["korean"]:
            steps.append(_KOREAN[corpus["korean"]])
        if self.info.segmented:
            steps.append(f"split {_SEGMENTERS[self.info.segmented]}")
        if lists:
            steps.append(f"removed {listed(lists)} stop words")
        if corpus["phrases"]:
            found = ["found by RAKE (Rose et al., 2010) with a frequency threshold"] * self.info.found_phrases
            origin = " or ".join(found + ["from our own list"] * bool(data["phrase_list"]))
            steps.append(f"joined {counted(corpus['phrases'], 'phrase')} {origin} into single terms")
        steps += ["stemmed words with Snowball (Porter, 2001)"] * self.info.stemmed
        if steps:
            sentences.append(f"We {listed(steps)}.")
        return [*sentences, *self._vocabulary()]

    def _vocabulary(self) -> list[str]:
        corpus, data = self.corpus, self.data
        unit = "passages" if data["passage"] else "documents"
        least, most = corpus.get("min_df", 1), corpus.get("max_df", 1)
        limits = [f"in at least {least} {unit}"] * (least > 1)
        limits += [f"in at most {100 * most:.3g}% of {unit}"] * (most < 1)
        if corpus.get("dropped", {}).get("beyond_max_words", {}).get("terms"):
            limits.append(f"among the {data['max_words']:,} most widespread")
        opening = f"Keeping the terms that were {listed(limits)} left" if limits else "The vocabulary had"
        sentences = [
            f"{opening} {counted(corpus['terms'], 'term')} and {counted(corpus['tokens'], 'token')}."
        ]
        if data["keep_words"]:
            sentences.append(
                "The words on a list of our own were exempt from the stop lists and from pruning."
            )
        if self._held_out:
            sentences.append(
                f"We then held out {counted(self._held_out, self._unit)} at random, keeping copies together, "
                f"and fitted the model to the other {self._fitted:,}."
            )
        return sentences

    def _measures(self) -> list[str]:
        measured, sentences = self.run.measurements, []
        if (npmi := measured.values["c_npmi"]) is not None:
            window = "windows of 10 retained tokens" if measured.coherence_windows else "whole documents"
            corpus = measured.coherence_corpus
            if measured.coherence_on_reference:
                corpus = f"a reference corpus ({corpus})"
            elif not self.info.is_applied:
                corpus = "the sample" if "input_rows" in self.corpus else "the same corpus"
            top = "ten most positive words" if self.run.kind == "signed" else "ten top words"
            sentences.append(
                f"The topics' {top} have a mean NPMI coherence of {npmi:.3f} (Röder et al., "
                f"2015), counted over {window} in {corpus}, and their top 25 have a diversity of "
                f"{measured.values['diversity']:.2f} (Dieng et al., 2020)."
            )
        if held := measured.heldout:
            sentences.append(
                f"On {counted(held.documents, self._unit)} to which it had not been fitted, the model's "
                f"{held.measure} was {format_value(held.value)} ({_direction(held.higher_is_better)})."
            )
            if self._held_out and "earlier_topics" in measured.fit:
                sentences.append(
                    "The earlier model may have been fitted to them, which would flatter that figure."
                )
        return sentences

    def _validation(self) -> str:
        if validated := self.run.validated:
            return validated.description + (
                " The codes were compared before we changed which topics are merged or hidden. [Say so only "
                "if you must; task=validate with validate.codes compares them with the topics as they are.]"
            ) * (validated.coded not in (None, self.run.merging.members))
        return "[Say how you validated the topics; task=validate tests them, and fills this in.]"

    def _means(self) -> list[str]:
        run = self.run.shown
        named = (run.period, run.trend_table), (self.info.columns["group"] or "group", run.group_table)
        tables = [(f"by {name}", table) for name, table in named if table is not None]
        if not tables:
            return []
        by = listed([name for name, _ in tables])
        sentences = [f"We report each topic's unweighted mean {run.score_name} {by}."]
        names = " or ".join(name.removeprefix("by ") for name, _ in tables)
        how, _ = _ADJUSTMENTS[run.adjustment]
        sentences.append(how.format(by=names, citation=" (after Mimno & McCallum, 2008)"))
        if bounded := [name for name, table in tables if has_intervals(table)]:
            column = self.info.columns["cluster"]
            basis = (
                f"use standard errors clustered by {column} (Cameron & Miller, 2015)"
                if self._cluster
                else "treat documents as independent"
            )
            copies = "copies" if run.all_rows else "copies and near-copies"
            basis += f", but count {copies} of a text as one cluster" * self._ties_copies
            which = f" {bounded[0]}" * (len(bounded) < len(tables))
            sentences.append(f"The 95% t intervals{which} {basis}, and take the fitted topics as fixed.")
        return sentences

    def _map(self) -> list[str]:
        run, document_map = self.run, self.run.document_map
        if document_map is None:
            return []
        sample = "a random sample of" if len(document_map.rows) < run.n_scored else "all"
        distance = "cosine" if run.kind == "signed" else "Hellinger"
        starts = run.options.map_starts
        best = f", keeping the lowest Kullback-Leibler divergence of {starts} starts" * (starts > 1)
        return [
            f"The map of {sample} {len(document_map.rows):,} scored documents uses t-SNE (van der Maaten & "
            f"Hinton, 2008) on {distance} distances, with exact gradients in openTSNE "
            f"(Poličar et al., 2024){best}."
        ]


def _direction(higher_is_better: bool) -> str:
    return "higher is better" if higher_is_better else "lower is better"


def _terms_and_tokens(part: dict[str, Any]) -> str:
    return f"{counted(part['terms'], 'term')}, {counted(part['tokens'], 'token')}"


def _as_typed(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
