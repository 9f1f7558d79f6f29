"""A study in the terminal: what it will take, how far it is, and what it found."""

import sys
import textwrap
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

from topictorch import console
from topictorch.report.study import table
from topictorch.results.study import Study

if TYPE_CHECKING:
    from topictorch.selection.search import Search

_WIDTH = 110
_MOST_THEMES = 10
_LOG_EVERY = 60  # seconds, where there is no terminal for a bar


@dataclass(frozen=True)
class Watcher:
    quiet: bool = False

    def say(self, text: str) -> None:
        if not self.quiet:
            _paragraph(text)

    def working(self, description: str) -> AbstractContextManager[None]:
        return nullcontext() if self.quiet else console.working(description)

    def follow(self, search: "Search") -> None:
        """Run the search to its end."""
        engine, total = search.engine, len(search.plan.trials)
        seconds = {t: search.plan.seconds(t, engine.device_type, engine.threads) for t in search.pending}
        expected, done = sum(seconds.values()), 0.0
        self._announce(search, expected / engine.workers)
        began = logged = time.monotonic()
        try:
            with nullcontext() if self.quiet else console.progress() as bar:
                task = bar.add_task("Fitting", total=expected, detail="") if bar else None
                for trial in search.run():
                    done += seconds[trial]
                    left = (time.monotonic() - began) * (expected - done) / done
                    detail = f"{len(search.fits):,} of {total:,} fits, about {_duration(left)} left"
                    if trial in search.failures:
                        self.say(f"Failed: {trial}. {search.failures[trial]}")
                    if bar and task is not None:
                        bar.update(task, completed=done, detail=detail)
                    if not sys.stderr.isatty() and time.monotonic() - logged > _LOG_EVERY:
                        logged = time.monotonic()
                        self.say(detail)
        except KeyboardInterrupt as stop:
            if search.records.folder is not None:
                stop.add_note(
                    f"{len(search.fits):,} of {total:,} fits are recorded; the same command resumes."
                )
            raise

    def _announce(self, search: "Search", seconds: float) -> None:
        plan, engine, options = search.plan, search.engine, search.plan.options
        if plan.searched < plan.documents:
            why = ", since this corpus is large for a CPU; study.sample=null uses all" * (
                options.sample == "auto"
            )
            self.say(f"Searching on a sample of {plan.searched:,} of the {plan.documents:,} documents{why}.")
        said = (
            f"Comparing {', '.join(options.methods)} at K = {', '.join(map(str, plan.grid))} in "
            f"{options.folds} folds: {len(plan.trials):,} fits"
        )
        if search.fits:
            said += f", of which {len(search.fits):,} are recorded already"
        if search.pending:
            where = "GPU" if engine.device_type == "cuda" else "CPU"
            where = f"{engine.workers} {where} workers" if engine.workers > 1 else f"the {where}"
            said += (
                f". Estimated time on {where}: about {_duration(seconds)}, and then the recommended models"
            )
        self.say(said + ".")


def show_study(study: Study) -> None:
    findings, words = study.findings, study.words
    header, *rows = table.cells(findings)
    console.say()
    console.table(header, rows, left=header[:1])
    _paragraph(table.caption(findings))
    if shared := [theme for theme in study.shared_themes if len(theme.topics) > 1][:_MOST_THEMES]:
        console.say()
        titles = ["methods", "the themes found most widely"]
        console.table(titles, [(len(theme.topics), ", ".join(theme.words)) for theme in shared], titles[1:])
    console.say(f"\n{words.headline()}")
    _paragraph(" ".join(words.evidence()))
    if not findings.is_of_priors:
        console.say()
        reasons = [(words.title(m), each.k or "-", words.reason(m)) for m, each in words.by_method.items()]
        console.table(["method", "K", "why"], reasons, left=["method", "why"])
    if doubts := words.doubts():
        console.say("\nBear in mind:")
        for doubt in doubts:
            _paragraph(doubt, "- ")
    _show_files(study)


def _show_files(study: Study) -> None:
    assert study.folder is not None
    files = {
        "report.html": "open it in a browser",
        "choices.csv": "the table above; choices.tex is for LaTeX",
        "scores.csv": "every measure of every fit",
        "themes.csv": "the topics that the methods share",
        "figures": "for a paper",
    }
    console.say(f"\nThe results are in {study.folder}")
    for name, purpose in files.items():
        if (study.folder / name).exists():
            console.say(f"  {name:<15}{purpose}")
    if study.runs:
        example = study.folder / study.runs.get("lda", next(iter(study.runs.values())))
        console.say(f"The recommended models are ordinary runs there: {', '.join(study.runs.values())}.")
        if others := {file.parent.name for file in study.folder.glob("*/run.json")} - {*study.runs.values()}:
            console.say(
                f"These earlier runs were kept, but are not recommended: {', '.join(sorted(others))}."
            )
        console.say("To score new text with one:")
        console.say(f"  {console.command()} task=apply {console.option('run', example)} data.path=FILE")


def _paragraph(text: str, bullet: str = "") -> None:
    wrapper = textwrap.TextWrapper(
        _WIDTH, bullet, " " * len(bullet), break_long_words=False, break_on_hyphens=False
    )
    console.say(wrapper.fill(text))


def _duration(seconds: float) -> str:
    if seconds < 55:
        return f"{max(5, 5 * round(seconds / 5))} s"
    return f"{round(seconds / 60)} min" if seconds < 5400 else f"{seconds / 3600:.1f} hours"
