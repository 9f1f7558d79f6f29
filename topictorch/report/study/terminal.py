"""A finished study in the terminal."""

import textwrap
from pathlib import Path

from topictorch import console
from topictorch.report.study import table
from topictorch.report.study.text import StudyText
from topictorch.selection.findings import Findings

_WIDTH = 110
_MOST_THEMES = 10


def show_study(findings: Findings, folder: Path) -> None:
    text = StudyText(findings)
    header, *rows = table.cells(findings)
    console.say()
    console.table(header, rows, left=header[:1])
    say_wrapped(table.caption(findings))
    if shared := [theme for theme in findings.themes if len(theme.topics) > 1][:_MOST_THEMES]:
        console.say()
        titles = ["methods", "the themes found most widely"]
        console.table(titles, [(len(theme.topics), ", ".join(theme.words)) for theme in shared], titles[1:])
    if not findings.is_of_priors:
        console.say()
        reasons = [(text.title(m), each.k or "-", text.reason(m)) for m, each in text.by_method.items()]
        console.table(["method", "K", "why"], reasons, left=["method", "why"])
    console.say(f"\n{text.headline()}")
    for line in text.evidence():
        say_wrapped(line)
    if doubts := text.doubts():
        console.say("\nBear in mind:")
        for doubt in doubts:
            say_wrapped(doubt, "- ")
    _show_files(folder, findings)


def _show_files(folder: Path, findings: Findings) -> None:
    answer, runs = findings.answer, findings.run_names
    files = {
        "report.html": "open it in a browser",
        **{name: "a level" for name in findings.level_runs.values()},
        **{name: "the model to use" for k, name in findings.level_runs.items() if k == answer.k},
        "choices.csv": "the answer and the table above; choices.tex is for LaTeX",
        "tree.csv": "the topics at every K",
        "scores.csv": "every measure of every fit",
        "themes.csv": "the topics that the methods share",
        "figures": "for a paper",
    }
    console.say(f"\nThe results are in {folder}")
    for name, purpose in files.items():
        if (folder / name).exists():
            console.say(f"  {name:<14} {purpose}")
    if runs:
        console.say(f"The recommended models are ordinary runs there: {', '.join(runs)}.")
        if others := {file.parent.name for file in folder.glob("*/run.json")} - {*runs}:
            console.say(
                f"These earlier runs were kept, but are not recommended: {', '.join(sorted(others))}."
            )
        console.say("To see which of the topics are robust:")
        console.say(f"  {console.command()} task=validate {console.option('run', folder / runs[0])}")


def say_wrapped(text: str, bullet: str = "") -> None:
    wrapper = textwrap.TextWrapper(
        _WIDTH, bullet, " " * len(bullet), break_long_words=False, break_on_hyphens=False
    )
    console.say(wrapper.fill(text))
