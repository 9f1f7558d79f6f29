"""In the terminal: what a study will take, and how far it is."""

import sys
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from topictorch import console
from topictorch.report.study.terminal import say_wrapped
from topictorch.selection.search import Search

_LOG_EVERY = 60  # seconds, where there is no terminal for a bar


@dataclass(frozen=True)
class Progress:
    quiet: bool

    def say(self, text: str) -> None:
        if not self.quiet:
            say_wrapped(text)

    def working(self, description: str) -> AbstractContextManager[None]:
        return nullcontext() if self.quiet else console.working(description)

    def run(self, search: Search) -> None:
        """Run the search to its end."""
        engine, total = search.engine, len(search.plan.trials)
        seconds = {t: search.plan.seconds(t, engine.device_type, engine.threads) for t in search.pending}
        expected, done = sum(seconds.values()), 0.0
        self._announce(search, (expected + search.plan.closing_seconds(engine.device_type)) / engine.workers)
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
            if search.finished.folder is not None:
                stop.add_note(
                    f"{len(search.fits):,} of {total:,} fits are recorded; the same command resumes."
                )
            raise

    def _announce(self, search: Search, seconds: float) -> None:
        plan, engine, options = search.plan, search.engine, search.plan.options
        if plan.searched < plan.documents:
            text = f"Searching on a sample of {plan.searched:,} of the {plan.documents:,} documents"
            if options.sample == "auto":
                text += ", since this corpus is large for a CPU; study.sample=null uses all"
            self.say(text + ".")
        text = (
            f"Comparing {', '.join(options.methods)} at K = {', '.join(map(str, plan.grid))} in "
            f"{options.folds} folds: {len(plan.trials):,} fits"
        )
        if search.fits:
            text += f", of which {len(search.fits):,} are recorded already"
        if search.pending:
            where = "GPU" if engine.device_type == "cuda" else "CPU"
            where = f"{engine.workers} {where} workers" if engine.workers > 1 else f"the {where}"
            text += f". Estimated time on {where}, with the models and the report: about {_duration(seconds)}"
        self.say(text + ".")


def _duration(seconds: float) -> str:
    if seconds < 55:
        return f"{max(5, 5 * round(seconds / 5))} s"
    return f"{round(seconds / 60)} min" if seconds < 5400 else f"{seconds / 3600:.1f} hours"
