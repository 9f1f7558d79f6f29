"""The README of a replication archive, for a reader who has never used topictorch."""

from pathlib import Path
from textwrap import fill

from topictorch.corpus.notes import counted
from topictorch.report.latex import one_line
from topictorch.results.run import RunData
from topictorch.results.sources import Sources

COMMAND = "topictorch task=replicate run=."
_FILES = {
    "topics.tex": "the table of topics, without quotations",
    "topic_summary.csv": "each topic's label, size, coherence and top words",
    "topics.csv": "each topic's words and their weights",
    "topics_negative.csv": "the same for the topics' negative ends",
    "groups.csv": "the topics' means by group, with 95% intervals",
    "trends.csv": "the topics' means by period, with 95% intervals",
    "documents.csv": "each document's id, other columns and scores; also as .parquet",
    "sample.parquet": "each sampled document's id, other columns and scores",
    "counts.parquet": "how often each word is in each row of documents.csv, which count from 1",
    "labels.csv": "the topics' names, and which were merged or hidden",
    "methods.txt": "what was done, with references",
    "config.yaml": "every setting",
    "versions.txt": "the software's versions",
    "word_lists/": "the vocabulary, and the lists of words that shaped it",
    "model/": "the fitted model",
    "internal/": "what topictorch reads to write the tables",
}


def readme(run: RunData, made_from: Sources, names: list[str]) -> str:
    """`names` are those of the archive's other files."""
    info, has_counts = run.info, "counts.parquet" in names
    present = {name: about for name, about in _FILES.items() if any(each.startswith(name) for each in names)}
    blocks = [
        "# Replication archive",
        f"A topic model ({info.title}, K = {run.k}) of {counted(run.n_rows, 'document')}, made with "
        f"topictorch {info.versions['topictorch']}.",
        *[
            f"This archive holds a random sample of {len(run.rows):,} of them, and what follows is about "
            "that sample. The topics' sizes and means describe all the documents, and the "
            "command takes them over as they are."
        ]
        * bool(run.all_rows),
        "## Reproduce the tables",
        "Install that version of topictorch, unpack this archive, and run this in its folder:",
        f"    {COMMAND}",
        f"{_what_it_does(run, has_counts)} It writes the tables to a new folder under runs/, and says "
        "whether each matches the one here. Measures of coherence are taken over as they are, since they "
        "need the order of the words.",
        "If you have the original documents, add data.path=FILE. It then checks their checksum, and starts "
        "from their text.",
        *_effects(has_counts),
        "## The data",
        _what_is_left_out(run, has_counts),
        "\n".join(_checksums(made_from)) or "No file's checksum was recorded for this run.",
        "## Files",
        "\n".join(f"- {name}: {about}" for name, about in present.items()),
    ]
    if run.all_rows:
        blocks = [block.replace("documents.csv", "sample.parquet") for block in blocks]
    return "\n\n".join(block if block[0] in " -" else fill(block, 100) for block in blocks) + "\n"


def _what_it_does(run: RunData, has_counts: bool) -> str:
    if not has_counts:
        return (
            "This archive has no word counts, so the model cannot be fitted again from it alone: the command "
            "makes the tables from the stored scores and means."
        )
    if run.info.is_applied:
        return "The model was fitted to other documents, so the command scores the word counts with it."
    return (
        "It fits the model again from the word counts. If that gives other topics, as another machine or "
        "version may, it says so and scores the counts with the stored model."
    )


def _effects(has_counts: bool) -> list[str]:
    if not has_counts:
        return []
    return [
        "Effects of the columns of documents.csv on the topics are estimated from the archive too:",
        '    topictorch task=effects run=. effects.formula="COLUMN + COLUMN"',
    ]


def _what_is_left_out(run: RunData, has_counts: bool) -> str:
    text = "The archive holds none of the documents' text"
    text += ", but only how often each uses each word." if has_counts else ", and none of their word counts."
    if left_out := run.info.left_out:
        text += f" These columns may hold text, and were left out: {one_line(', '.join(left_out))}."
    return text


def _checksums(made_from: Sources) -> list[str]:
    lines = []
    for option, file in made_from["files"].items():
        name = one_line(Path(file["path"]).name)
        if plain := made_from["sha256"].get(option):
            lines.append(f"- {option} was {name}, with SHA-256 {plain}")
        elif "checksum" in file:
            lines.append(f"- {option} was {name}, whose files have the joint checksum {file['checksum']}")
    return lines
