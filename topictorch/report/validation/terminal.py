"""A validation in the terminal."""

from pathlib import Path

from topictorch import console
from topictorch.analysis.checks import Checks
from topictorch.report.study.terminal import say_wrapped
from topictorch.report.validation import coding_text
from topictorch.report.validation.page import TEXT_COLUMNS, short_table
from topictorch.report.validation.text import ValidationText

_FILES = {
    "report.html": "open it in a browser",
    "topics.csv": "all that is known of each topic",
    "matches.csv": "each topic's match at other K and by another method",
    "codes.csv": "the topic-by-code table; code_agreement.csv has the measures",
    "intrusion_runs.csv": "what the coders found; five more such tables have the details",
    "methods.txt": "a paragraph for a paper",
    "coding.html": "the page for your coders",
}


def show_validation(checks: Checks, run: Path, folder: Path) -> None:
    text = ValidationText(checks)
    header, rows, more = short_table(checks)
    if rows:
        console.say()
        console.table(header, rows, left=TEXT_COLUMNS)
        if more:
            console.say(f"and {more:,} more topics")
    console.say(f"\n{text.headline}")
    for finding in text.findings:
        say_wrapped(finding)
    if doubts := [*text.doubts, *checks.tasks.notes]:
        console.say("\nBear in mind:")
        for doubt in doubts:
            say_wrapped(doubt, "- ")
    console.say(f"\nThe results are in {folder}")
    for name, purpose in _FILES.items():
        if (folder / name).exists():
            console.say(f"  {name:<20}{purpose}")
    if checks.tasks.tasks and not checks.judged:
        console.say()
        say_wrapped(
            f"The coding page has {coding_text.load(checks.tasks)}. Send the coders that file alone, since "
            "the others give the answers away. To score the files that they send back:"
        )
        folders = f"{console.option('run', run)} {console.option('out', folder)}"
        console.say(f"  {console.command()} task=validate {folders} validate.answers=FOLDER")
