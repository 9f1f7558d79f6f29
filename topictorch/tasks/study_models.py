"""A study's recommended models, fitted to all the documents: in memory, or as runs in its folder."""

from dataclasses import replace
from pathlib import Path

from topictorch.errors import warn
from topictorch.report.study.terminal import Watcher
from topictorch.results import study_folder
from topictorch.results.provenance import inputs_digest
from topictorch.results.run_folder import is_whole, open_topics
from topictorch.results.study import Study
from topictorch.selection.advice import in_study_terms
from topictorch.selection.agreement import THEME_WORDS, themes
from topictorch.selection.findings import Findings
from topictorch.selection.options import finds_own_k
from topictorch.selection.search import Search
from topictorch.selection.trials import Trial, refit
from topictorch.settings import defaults
from topictorch.storage.checksums import digest
from topictorch.storage.files import write_text
from topictorch.tasks import batch, fit
from topictorch.tasks.job import Job


def _recommended(search: Search, findings: Findings) -> list[Trial]:
    """The longest first."""
    options, trials = search.plan.options, []
    for method in options.methods:
        if (k := findings.recommendations[method].k) is not None:
            settings = options.for_method(method, k)
            if options.is_of_priors and not findings.best_priors.is_usual_best:
                settings |= dict(zip(("alpha", "eta"), findings.best_priors.best[:2], strict=True))
            trials.append(
                Trial(method, None if finds_own_k(method) else k, None, search.plan.material.seed, settings)
            )
    return sorted(trials, key=search.plan.seconds, reverse=True)


def refit_in_memory(search: Search, findings: Findings, watcher: Watcher) -> Study:
    models, failures = {}, {}
    with watcher.working("Fitting the recommended models"):
        for trial, outcome in search.engine.map(refit, search.plan.material, _recommended(search, findings)):
            if isinstance(outcome, Exception):
                failures[trial] = outcome
            else:
                models[trial.method], said = outcome
                for warning in said:
                    warn(in_study_terms(warning, trial.method))
    words = {method: model.top_words(THEME_WORDS) for method, model in models.items()}
    return replace(_with_models(findings, words, failures), fitted=models)


def refit_as_runs(
    job: Job, inputs: fit.Inputs, search: Search, findings: Findings, folder: Path, watcher: Watcher
) -> Study:
    runs, pending, failures = {}, {}, {}
    written = digest(inputs_digest(inputs.corpus, inputs.reference), job.config["report"], job.exports)
    search.plan.material.forget_folds()
    for trial in _recommended(search, findings):
        method = dict(defaults(f"method/{trial.method}")) | trial.options
        one = Job(job.config | {"task": "fit", "method": method, "k": trial.k or 1}, is_in_study=True)
        run, runs[trial.method] = folder / one.name, one.name
        one = replace(one, repeats=job.repeats and job.repeats / one.name)
        stamp = study_folder.stamp_of(run)
        key = digest(search.plan.material.key(trial, search.engine.device_type), written)
        if stamp.is_file() and stamp.read_bytes() == key.encode() and is_whole(run):
            continue
        # A run of the same name that the user put there is not the study's to replace.
        if is_ours := stamp.is_file() or not run.exists() or job.config["overwrite"]:
            write_text(stamp, "")
        one.config.update(out=run, overwrite=is_ours)
        pending[one.name] = one, trial, key
    if pending:
        watcher.say(f"Fitting the recommended models to all the documents: {', '.join(pending)}.")
    for one, outcome in batch.fit_runs(search.engine, inputs, [one for one, *_ in pending.values()]):
        _, trial, key = pending[one.name]
        if isinstance(outcome, Exception):
            failures[trial] = outcome
            del runs[trial.method]
        else:
            write_text(study_folder.stamp_of(one.folder), key)
    runs = {method: runs[method] for method in findings.methods if method in runs}
    words = {method: open_topics(folder / name).top_words(THEME_WORDS) for method, name in runs.items()}
    return replace(_with_models(findings, words, failures), runs=runs, folder=folder)


def _with_models(
    findings: Findings, words: dict[str, list[list[str]]], failures: dict[Trial, Exception]
) -> Study:
    failed = [
        *findings.facts["failures"],
        *sorted([str(t), in_study_terms(str(error), t.method)] for t, error in failures.items()),
    ]
    in_order = {method: words[method] for method in findings.methods if method in words}
    return Study(
        replace(findings, facts=findings.facts | {"failures": failed}),
        themes(in_order) if len(words) > 1 else [],
    )
