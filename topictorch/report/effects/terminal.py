"""Effects in the terminal."""

from pathlib import Path

from topictorch import console
from topictorch.analysis.estimates import Estimates
from topictorch.report.effects import table
from topictorch.report.effects.text import EffectsText
from topictorch.report.effects.view import EffectsView
from topictorch.report.study.terminal import say_wrapped

_FILES = {
    "report.html": "open it in a browser",
    "effects.csv": "every effect; effects.tex is for LaTeX",
    "predictions.csv": "what the regression predicts along each variable",
    "topics.csv": "each topic's words and stability",
    "specifications.csv": "the effects under other specifications",
    "methods.txt": "a paragraph for a paper",
    "figures": "for a paper",
}


def show_effects(estimates: Estimates, folder: Path) -> None:
    view = EffectsView(estimates)
    text = EffectsText(view)
    header, rows, caption = table.short(view)
    if rows:
        console.say()
        console.table(header, rows, left=header[:2])
        say_wrapped(caption)
    console.say(f"\n{text.headline}")
    for finding in [*map(text.effect, view.clear[:1]), *text.curves]:
        say_wrapped(finding)
    if text.doubts:
        console.say("\nBear in mind:")
        for doubt in text.doubts:
            say_wrapped(doubt, "- ")
    console.say(f"\nThe results are in {folder}")
    for name, purpose in _FILES.items():
        if (folder / name).exists():
            console.say(f"  {name:<20}{purpose}")
