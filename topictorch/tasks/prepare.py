"""task=prepare: look at what a fit would see, and get stop words to edit and pass back."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from topictorch import console
from topictorch.blocks import row_lengths
from topictorch.corpus import Corpus, inspection
from topictorch.corpus.notes import excerpt
from topictorch.corpus.text.cleaning import as_it_reads
from topictorch.corpus.text.rules import ALONE
from topictorch.results import output_dir
from topictorch.results.exports import write_csv
from topictorch.results.privacy import numbers_of
from topictorch.storage.files import write_json, write_text
from topictorch.tasks.job import Job

_SHOWN_TERMS, _SHOWN_PHRASES, _SHOWN_ROWS = 40, 20, 8
_FILES = {
    "stop_words.txt": "suggested stop words and boilerplate, for you to edit",
    "vocabulary.csv": "every term, with its count",
    "documents.csv": "every row, with its status and its tokens",
    "duplicates.csv": "each row that repeats an earlier one",
    "summary.json": "the figures above",
}


def run(job: Job) -> None:
    with output_dir.claim(job.config["out"], "prepared", job.config["overwrite"]) as output:
        with console.working("Reading"):
            corpus = job.read_corpus()
            terms, copies = inspection.terms(corpus), inspection.copies(corpus)
            suggested = inspection.suggest(corpus)
        if job.privacy:  # a recurring line is a quotation
            suggested = replace(suggested, lines=[], revived=[])
        n_tokens = pl.Series("n_tokens", row_lengths(corpus.row_counts))
        write_text(output.draft / "stop_words.txt", _stop_list(suggested))
        write_csv(terms, output.draft / "vocabulary.csv")
        write_csv(corpus.rows.select("id", "status", n_tokens), output.draft / "documents.csv")
        write_csv(copies, output.draft / "duplicates.csv")
        write_json(
            output.draft / "summary.json", numbers_of(corpus.summary) if job.privacy else corpus.summary
        )

    console.say("\n".join(note for note in corpus.notes if "task=prepare" not in note))
    _show_reading(corpus)
    _show_dropped(corpus.summary)
    _show_list("Commonest terms", _with_counts(terms.head(_SHOWN_TERMS)))
    _show_list("Commonest phrases", _with_counts(terms.filter("is_phrase").head(_SHOWN_PHRASES)))
    _show_list("Suggested stop words, which are widespread and tied to no subject", suggested.generic)
    _show_repeats(corpus, copies)
    _show_files(output.folder)
    if "k" in job.overrides:
        corpus.warn_if_small(job.config["k"])


def _stop_list(suggested: inspection.Suggestions) -> str:
    lines = [
        "# Delete the lines that you want to keep in the texts, and add your own. Then pass this file as",
        "# data.stop_words. A line of several words is removed only where they occur in that order.",
        f"# A word marked {ALONE} stays in phrases: new {ALONE} removes new, but not new york.",
    ]
    for title, entries in suggested.sections.items():
        printable = [
            "".join(c if c.isprintable() or c in "\u200c\u200d\u00ad" else " " for c in entry)
            for entry in entries
        ]
        if entries:
            lines += ["", f"# {title}", *(f"{entry} ".replace("# ", " ").strip() for entry in printable)]
    return "\n".join(lines) + "\n"


def _show_reading(corpus: Corpus) -> None:
    options = corpus.options
    roles = {
        "text": " + ".join(options.text or []),
        "id": options.id,
        "date": options.date,
        "group": options.group,
    }
    _show_list("Columns", [f"{role} from {name}" for role, name in roles.items() if name])
    if corpus.dates is not None:
        console.say(f"  Dates run from {corpus.dates.min()!s} to {corpus.dates.max()!s}.")


def _show_dropped(summary: dict[str, Any]) -> None:
    reasons = {
        "rare": f"in fewer than {summary['min_df']:,} documents (data.min_df)",
        "common": f"in more than {summary['max_df']:.0%} of documents (data.max_df)",
        "beyond_max_words": "past the size limit (data.max_words)",
    }
    rows = [("stop words and single letters", "", f"{summary['stop_word_tokens']:,}", "")]
    for key, dropped in summary["dropped"].items():
        if dropped["terms"]:
            examples = ", ".join(dropped["examples"][:8])
            rows.append((reasons[key], f"{dropped['terms']:,}", f"{dropped['tokens']:,}", examples))
    console.say()
    console.table(["dropped", "terms", "tokens", "commonest"], rows, left=["dropped", "commonest"])


def _show_repeats(corpus: Corpus, copies: pl.DataFrame) -> None:
    console.say()
    if lines := corpus.summary["boilerplate"][:_SHOWN_ROWS]:
        rows = [(excerpt(line["text"], 90), f"{line['share']:.1%}") for line in lines]
        console.table(["likely boilerplate", "texts"], rows, left=["likely boilerplate"])
    else:
        console.say("No boilerplate was found.")
    console.say()
    console.say(
        "Duplicates: {duplicates:,}. Near-duplicates: {near_duplicates:,}.".format_map(corpus.summary)
    )
    if copies.height:
        most = (
            copies.group_by("of_row", "of_id", "kind")
            .len()
            .sort("len", "of_row", "kind", descending=[True, False, False])
        )
        texts, header = corpus.texts, ["id", "repeated as", "times", "begins"]
        repeated = [
            (name, kind, times, "" if texts is None else excerpt(as_it_reads(texts[row - 1] or "")))
            for row, name, kind, times in most.head(_SHOWN_ROWS).iter_rows()
        ]
        console.table(header, repeated, left=["id", "repeated as", "begins"])


def _show_files(folder: Path) -> None:
    console.say(f"\nThe results are in {folder}")
    for name, purpose in _FILES.items():
        console.say(f"  {name:<16}{purpose}")
    option = console.option("data.stop_words", folder / "stop_words.txt")
    console.say(f"Edit stop_words.txt, then add {option} to this command or to a fit.")


def _with_counts(terms: pl.DataFrame) -> list[str]:
    return [f"{term} ({count:,})" for term, count in terms.select("term", "count").iter_rows()]


def _show_list(title: str, items: Iterable[str]) -> None:
    if line := ", ".join(items):
        console.say(f"\n{title}\n  {line}")
