"""A finished run, in the terminal."""

from pathlib import Path
from typing import Any

from topictorch import console
from topictorch.report.run.mix import mix_notice
from topictorch.report.run.submission import archive
from topictorch.report.run.text import RunText, format_value, measure_rows
from topictorch.results.options import TABLE_EXPORTS
from topictorch.results.run import RunData

_MOST_TOPICS = 60


def show_run(run: RunData, folder: Path) -> None:
    console.say()
    _show_topics(run.shown)
    console.say()
    console.table(["measure", "value", ""], measure_rows(run.measurements), left=["measure", ""])
    console.say(f"\n{_about_fit(run)}")
    show_files(run, folder)


def _about_fit(run: RunData) -> str:
    fit = run.measurements.fit
    if run.info.is_applied:
        return (
            f"Nothing was fitted: these are the saved {run.info.title} model's topics. Their coherence was "
            f"counted in {run.measurements.coherence_corpus}."
        )
    return (
        f"{run.info.title} took {fit['fit_seconds']:.2f} s to fit ({fit['passes']} "
        f"pass{'es' * (fit['passes'] != 1)}, {fit['device']}, {fit['kernels']} kernels)."
    )


def show_files(run: RunData, folder: Path) -> None:
    whole = run.info.all_rows.whole if run.info.all_rows else ["parquet"]
    copies = [f".{suffix}" for suffix in ("parquet", *TABLE_EXPORTS) if suffix in (*whole, *run.info.export)]
    parts = {
        "documents": f"each document's {run.score_name}s, as Parquet files that open as one table"
        + "; no topic is merged or hidden there" * bool(run.merging),
        "sample.parquet": "the same for the sample",
    }
    files = {
        "report.html": "open it in a browser",
        "documents.csv": f"each document's {run.score_name}s"
        + f"; also as {', '.join(copies)}" * bool(copies),
        **(parts if run.all_rows else {}),
        "topics.csv": "each topic's words",
        "trends.csv": f"mean {run.score_name}s by {run.period}",
        "groups.csv": f"mean {run.score_name}s by {run.info.columns['group']}",
        "figures": "for a paper",
        "topics.tex": "the topic table, for LaTeX",
        "topics.docx": "the topic table, for Word",
        "methods.txt": "paragraphs to adapt, with references",
        archive.NAME: "the replication archive",
        "labels.csv": "name, merge and hide the topics here",
    }
    if sampling := RunText(run).sampling:
        console.say(sampling)
    if left_out := run.info.left_out:
        console.say(f"These columns may hold people's own words, and were left out: {', '.join(left_out)}.")
    if mix := mix_notice(run):
        console.say(mix.text)
        console.say(f"  {mix.command(folder)}")
    if "zip" in run.info.export:
        _show_archive(run)
    console.say(f"The results are in {folder}")
    for name, purpose in files.items():
        if (folder / name).exists():
            console.say(f"  {name:<17}{purpose}")
    if "parquet" not in whole:
        lacking = "documents.parquet" if "csv" in whole else "documents.csv or documents.parquet"
        remedy = " To write the CSV file, add export=csv to the command below." * ("csv" not in whole)
        console.say(f"With so many rows there is no {lacking}; read the folder documents.{remedy}")
    console.say("To use your labels, run this; add export=[png,xlsx,dta,tex,docx,zip] for more formats.")
    console.say(f"  {console.command()} task=report {console.option('run', folder)}")


def _show_archive(run: RunData) -> None:
    """What its author is about to publish."""
    public = run.without_quotations()
    columns = ", ".join(public.rows.drop("status", *public.scores.columns).columns)
    console.say(f"The archive holds none of the documents' text, and these of your columns: {columns}.")
    if run.all_rows:
        console.say("It has the sample's rows, and the sizes and means of all.")
    console.say(
        "It has no word counts, as this run has none, so only those who have your data can fit it again."
        if run.means.counts is None
        else "It has each document's word counts, which can give a short text away. If the texts are "
        "confidential, add report.excerpts=false."
    )


def _show_topics(run: RunData) -> None:
    words = [run.top_words(8 if len(run.poles) == 1 else 5, pole) for pole in run.poles]
    titles = ["words"] if len(words) == 1 else [f"{pole} words" for pole in run.poles]
    measured, shown = run.measurements, range(min(run.k, _MOST_TOPICS))
    columns: dict[str, list[Any]] = {
        "topic": run.numbers[:_MOST_TOPICS],
        "label": [run.labels.get(topic) for topic in shown],
        "size": [f"{measured.sizes[topic]:.1%}" for topic in shown],
        "c_npmi": [format_value(measured.by_topic["c_npmi"][topic]) for topic in shown],
        **{
            title: [", ".join(pole[topic]) for topic in shown]
            for title, pole in zip(titles, words, strict=True)
        },
        "flags": [", ".join(run.flags[topic]) for topic in shown],
    }
    columns = {name: cells for name, cells in columns.items() if name == "topic" or any(cells)}
    console.table(list(columns), zip(*columns.values(), strict=True), left=["label", *titles, "flags"])
    if run.k > _MOST_TOPICS:
        console.say(f"The other {run.k - _MOST_TOPICS:,} topics are in topic_summary.csv.")
    caveat = ", not the variance that it explains" * (run.kind == "signed")
    console.say(f"Size is a topic's part of {run.size_name}{caveat}.")
