"""The steps of a study: plan, search, write the scores, fit the recommended models, and report.

They need torch, so study.py checks what the user asked for before it imports them.
"""

import sys
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from topictorch import console
from topictorch.corpus import cache
from topictorch.engines.local import code_version
from topictorch.errors import warn
from topictorch.methods.lda import LDA
from topictorch.methods.registry import Method
from topictorch.report.run.about_model import k_reason
from topictorch.report.study.study import Study, write_report
from topictorch.report.study.terminal import say_wrapped
from topictorch.results import output_dir, saved_config, sources, study_folder
from topictorch.results.build import source_name
from topictorch.results.options import ReportOptions
from topictorch.results.run_folder import is_whole, open_topics
from topictorch.results.saved_config import config_of, write_config
from topictorch.selection.agreement import THEME_WORDS, themes
from topictorch.selection.findings import Findings
from topictorch.selection.options import StudyOptions
from topictorch.selection.plan import Classes, Plan, make_plan
from topictorch.selection.search import Search
from topictorch.selection.trials import Trial, refit
from topictorch.settings import CONF, defaults
from topictorch.storage import drafts
from topictorch.storage.checksums import digest
from topictorch.storage.finished import FinishedWork
from topictorch.tasks import batch, fit
from topictorch.tasks.job import Job

# A study may widen these and still resume in its folder.
_GRID_OPTIONS = ("methods", "k", "seeds", "spectrum", "alpha", "eta")
_LOG_EVERY = 60  # seconds, where there is no terminal for a bar


def run_study(
    job: Job, options: StudyOptions, inputs: fit.Inputs, classes: Classes, saving: bool, quiet: bool
) -> Study:
    config, report, progress = job.config, ReportOptions.of(job.config["report"]), _Progress(quiet)
    with job.threads_and_kernels(), batch.engine_for([job]) as engine:
        plan = make_plan(inputs.corpus, inputs.reference, options, config, engine.device_type, classes)
        if not report.excerpts:  # a corpus from Python was read before this was known
            cache.clear()
        identity, scope = _identity_and_scope(plan, engine.device_type)
        folder = study_folder.choose(config["out"], identity, scope, config["overwrite"]) if saving else None
        search = Search(plan, FinishedWork(folder and folder / study_folder.FITS), engine)
        search.check_memory()
        source = source_name(inputs.corpus)
        if folder is None:
            progress.run(search)
            return _refit_in_memory(search, search.findings(identity, scope, source), progress)

        folder.mkdir(parents=True, exist_ok=True)
        # The scores are put in place before the models are fitted, so the answer never waits for those.
        with output_dir.claim(folder, "", overwrite=True) as output:
            if study_folder.begun_in(folder) not in (None, identity) and not search.fits:
                progress.say(
                    f"The fits recorded in {folder} were made with other data, folds or settings, or by "
                    "another version of topictorch, so the study starts afresh."
                )
            study_folder.begin(folder, identity)
            progress.run(search)
            findings = search.findings(identity, scope, source)
            study_folder.write_scores(findings, output.draft)
            write_report(Study(findings, folder), output.draft, with_page=False, export=[])
            write_config(_config(job, options, inputs), output.draft)
            sources.write(inputs.made_from, output.draft)
            study_folder.forget_other_runs(output, identity)
        try:
            with output_dir.amend(folder) as output:
                study = _refit_as_runs(job, inputs, search, findings, folder, progress)
                if not report.excerpts:  # earlier models' runs may quote the documents
                    study_folder.discard_runs(output, but=study.findings.runs.values())
                with progress.working("Writing the report and figures"):
                    write_report(study, output.draft, report.write, job.exports)
        except KeyboardInterrupt as stop:
            stop.add_note(
                f"The search is finished, and its scores are in {folder}; the same command resumes."
            )
            raise
    return study


def _identity_and_scope(plan: Plan, device_type: str) -> tuple[str, dict[str, list[Any]]]:
    """What a study must share with a finished one to take its place, and what it must hold at least."""
    options = plan.options
    settings = {
        name: value for name, value in asdict(options).items() if name not in (*_GRID_OPTIONS, "published")
    }
    built_in = {file.stem: defaults(f"method/{file.stem}") for file in sorted(CONF.glob("method/*.yaml"))}
    identity = digest(plan.data.fingerprint, options.is_of_priors, settings, code_version(), built_in)[:32]
    scope: dict[str, list[Any]] = {
        "methods": options.methods,
        "k": plan.grid,
        "seeds": options.seed_list(plan.data.seed),
        "spectrum": [options.spectrum] if options.spectrum else [],
        "alpha": options.alpha or [],
        "eta": options.eta or [],
        "device": [device_type],
    }
    # A user's own method can be added to a finished study, but not changed in it.
    if own := [base for method, base in plan.bases.items() if method not in built_in]:
        scope["own_methods"] = [digest(each.options, code_version(each.model_class))[:32] for each in own]
    return identity, scope


def _config(job: Job, options: StudyOptions, inputs: fit.Inputs) -> dict[str, Any]:
    """config.yaml, which repeats the study."""
    stand_in = LDA(k=job.config["k"], seed=job.config["seed"])
    config = config_of(stand_in, inputs.corpus, ReportOptions.of(job.config["report"]), job.config)
    if inputs.reference is not inputs.corpus and config["reference"] is None:  # it came from Python
        config["reference"] = saved_config.MISSING
    return config | {"study": asdict(options), "engine": dict(defaults("engine/local"))}


# The recommended models, fitted to all the documents.


@dataclass(frozen=True)
class _RefitJob(Job):
    """The fit of a recommended model as a run."""

    trial: Trial = field(kw_only=True)

    @property
    def model_class(self) -> Method:
        return self.trial.model_class  # a worker could not import that of a script or notebook by name


def _recommended(plan: Plan, findings: Findings) -> list[Trial]:
    """The longest first."""
    priors = {}
    if findings.priors and not findings.best_priors.is_usual_best:
        priors["alpha"], priors["eta"], _ = findings.best_priors.best
    chosen = {method: findings.recommendations[method].k for method in findings.methods}
    trials = [plan.trial(method, k, **priors) for method, k in chosen.items() if k is not None]
    return sorted(trials, key=plan.seconds, reverse=True)


def _refit_in_memory(search: Search, findings: Findings, progress: "_Progress") -> Study:
    plan, models, failures = search.plan, {}, {}
    with progress.working("Fitting the recommended models"):
        for trial, outcome in search.engine.map(refit, plan.data, _recommended(plan, findings)):
            if isinstance(outcome, Exception):
                failures[trial] = outcome
            else:
                models[trial.method], warnings = outcome
                for warning in warnings:
                    warn(warning)
    words = {method: models[method].top_words(THEME_WORDS) for method in findings.methods if method in models}
    return Study(_with_models(findings, words, failures), fitted=models)


def _refit_as_runs(
    job: Job, inputs: fit.Inputs, search: Search, findings: Findings, folder: Path, progress: "_Progress"
) -> Study:
    plan, finished = search.plan, study_folder.finished_runs(folder)
    written = digest(
        sources.inputs_digest(inputs.corpus, inputs.reference), job.config["report"], job.exports
    )
    plan.data.forget_folds()
    names, pending = {}, {}
    for trial in _recommended(plan, findings):
        method = {"_target_": trial.model_class.target(), **trial.options}
        config = job.config | {"task": "fit", "method": method, "k": trial.k or 1}
        config["k_reason"] = k_reason(findings, trial.method)
        one = _RefitJob(config, method=trial.method, option_names=trial.model().option_names, trial=trial)
        run, names[trial.method] = folder / one.name, one.name
        key = digest(plan.data.key(trial, search.engine.device_type), written)
        drafts.recover(run)
        recorded = finished.key_of(run)
        if recorded != key or not is_whole(run):
            # A run of the same name that the user put there is not the study's to replace.
            one.config.update(out=run, overwrite=bool(recorded) or job.config["overwrite"])
            pending[key] = replace(one, repeated_run=job.repeated_run and job.repeated_run / one.name)
    if pending:
        listed = ", ".join(one.name for one in pending.values())
        progress.say(f"Fitting the recommended models to all the documents: {listed}.")
    outcomes = {
        one.name: outcome for one, outcome in batch.fit_runs(search.engine, inputs, pending, finished)
    }
    failures = {
        one.trial: error for one in pending.values() if isinstance(error := outcomes[one.name], Exception)
    }
    fitted = names.keys() - {trial.method for trial in failures}
    runs = {method: names[method] for method in findings.methods if method in fitted}
    words = {method: open_topics(folder / name).top_words(THEME_WORDS) for method, name in runs.items()}
    return Study(replace(_with_models(findings, words, failures), runs=runs), folder)


def _with_models(
    findings: Findings, words: dict[str, list[list[str]]], failures: dict[Trial, Exception]
) -> Findings:
    failed = findings.info.failures + sorted((str(trial), str(error)) for trial, error in failures.items())
    info = replace(findings.info, failures=failed)
    return replace(findings, info=info, themes=themes(words) if len(words) > 1 else [])


# In the terminal: what the study will take, and how far it is.


@dataclass(frozen=True)
class _Progress:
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
            text += (
                f". Estimated time on {where}: about {_duration(seconds)}, and then the recommended models"
            )
        self.say(text + ".")


def _duration(seconds: float) -> str:
    if seconds < 55:
        return f"{max(5, 5 * round(seconds / 5))} s"
    return f"{round(seconds / 60)} min" if seconds < 5400 else f"{seconds / 3600:.1f} hours"
