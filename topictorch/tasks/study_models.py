"""After a study's search: its recommended models, fitted to all the documents, and the tree of topics."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from topictorch.blocks import row_lengths
from topictorch.errors import InputError, warn
from topictorch.methods.core.model import TopicModel
from topictorch.methods.registry import Method, load
from topictorch.report.run.writing import write_report
from topictorch.report.study.study import Study
from topictorch.report.study.text import StudyText
from topictorch.results import output_dir, sources, study_folder
from topictorch.results.run_folder import is_whole, read_run
from topictorch.selection.agreement import THEME_WORDS, themes
from topictorch.selection.findings import Findings
from topictorch.selection.plan import Plan
from topictorch.selection.search import Search
from topictorch.selection.tree import Layer, Tree
from topictorch.selection.trials import Trial, fit_layer, layer_of, refit
from topictorch.storage import drafts
from topictorch.storage.checksums import digest
from topictorch.tasks import batch, fit
from topictorch.tasks.job import Job
from topictorch.tasks.study_progress import Progress

Models = dict[Trial, Callable[[], TopicModel[Any]]]  # each is loaded only while it is needed


@dataclass(frozen=True)
class _RefitJob(Job):
    """The fit of a recommended model as a run."""

    trial: Trial = field(kw_only=True)

    @property
    def model_class(self) -> Method:
        return self.trial.model_class  # a worker could not import that of a script or notebook by name


def fit_in_memory(search: Search, findings: Findings, progress: Progress) -> Study:
    plan, models, failures = search.plan, {}, {}
    with progress.working("Fitting the recommended models"):
        for trial, outcome in search.engine.map(refit, plan.data, _recommended(plan, findings), plan.cost):
            if isinstance(outcome, Exception):
                failures[trial] = outcome
            else:
                models[trial], warnings = outcome
                for warning in warnings:
                    warn(warning)
    loaders: Models = {trial: partial(models.__getitem__, trial) for trial in models}
    fitted = {(trial.method, model.k): model for trial, model in models.items()}
    return Study(_with_models(search, findings, loaders, failures, progress), fitted=fitted)


def fit_as_runs(
    job: Job, inputs: fit.Inputs, search: Search, findings: Findings, folder: Path, progress: Progress
) -> Study:
    plan, finished, text = search.plan, study_folder.finished_runs(folder), StudyText(findings)
    written = digest(
        sources.inputs_digest(inputs.corpus, inputs.reference), job.config["report"], job.exports
    )
    plan.data.forget_folds()
    names, pending = {}, {}
    for trial in _recommended(plan, findings):
        method = {"_target_": trial.model_class.target(), **trial.options}
        config = job.config | {"task": "fit", "method": method, "k": trial.k or 1}
        config["k_reason"] = reason = text.for_run(trial.method, trial.k)
        one = _RefitJob(config, method=trial.method, option_names=trial.model().option_names, trial=trial)
        run, names[trial] = folder / one.name, one.name
        key = digest(plan.data.key(trial, search.engine.device_type), written)
        drafts.recover(run)
        recorded = finished.key_of(run)
        if recorded != key or not is_whole(run):
            # A run of the same name that the user put there is not the study's to replace.
            one.config.update(out=run, overwrite=bool(recorded) or job.config["overwrite"])
            pending[key] = replace(one, repeated_run=job.repeated_run and job.repeated_run / one.name)
        else:
            _restate(run, reason)
    if pending:
        listed = ", ".join(one.name for one in pending.values())
        progress.say(f"Fitting the recommended models to all the documents: {listed}.")
    outcomes = {
        one.name: outcome for one, outcome in batch.fit_runs(search.engine, inputs, pending, finished)
    }
    failures = {
        one.trial: error for one in pending.values() if isinstance(error := outcomes[one.name], Exception)
    }
    names = {trial: name for trial, name in names.items() if trial not in failures}
    loaders: Models = {trial: partial(load, folder / name, "cpu") for trial, name in names.items()}
    findings = _with_models(search, findings, loaders, failures, progress)
    answer = findings.answer
    runs = {trial.method: name for trial, name in names.items() if _is_recommended(trial, findings)}
    levels = {
        trial.k or answer.k or 0: name for trial, name in names.items() if trial.method == answer.method
    }
    return Study(replace(findings, runs=runs, level_runs=levels), folder)


def _restate(folder: Path, k_reason: str) -> None:
    """A wider study keeps a model, but not the account of how it was chosen."""
    try:
        run = read_run(folder)
    except InputError as error:
        warn(f"The methods text of {folder} may be that of an earlier study. {error}")
        return
    if run.info.k_reason != k_reason:
        with output_dir.amend(folder) as output:
            write_report(run.with_info(k_reason=k_reason), output)


def _recommended(plan: Plan, findings: Findings) -> list[Trial]:
    """Each method at its K, and the answer's at every level."""
    answer, priors = findings.answer, {}
    if findings.priors and not findings.best_priors.is_usual_best:
        priors["alpha"], priors["eta"], _ = findings.best_priors.best
    return [
        plan.trial(method, k, **priors)
        for method, each in answer.by_method.items()
        for k in each.levels
        if k == each.k or method == answer.method
    ]


def _is_recommended(trial: Trial, findings: Findings) -> bool:
    return trial.k in (None, findings.answer.by_method[trial.method].k)


def _with_models(
    search: Search, findings: Findings, models: Models, failures: dict[Trial, Exception], progress: Progress
) -> Findings:
    answer, words, layers = findings.answer, {}, {}
    for trial in sorted(models, key=lambda trial: list(findings.methods).index(trial.method)):
        model = models[trial]()
        if trial.k is None:
            answer = answer.with_own_k(trial.method, model.k)
        elif trial.method == answer.method:
            layers[model.k] = layer_of(search.plan.data, model)
        if _is_recommended(trial, findings):
            words[trial.method] = model.top_words(THEME_WORDS)
    with progress.working("Fitting the tree of topics"):
        tree = _tree(search, findings, layers)
    failed = findings.info.failures + sorted((str(trial), str(error)) for trial, error in failures.items())
    info, found = replace(findings.info, failures=failed), themes(words) if len(words) > 1 else []
    return replace(findings, info=info, themes=found, tree=tree, settled=answer)


def _tree(search: Search, findings: Findings, layers: dict[int, dict[str, Any]]) -> Tree | None:
    """Of the answer's method. `layers` are those of its saved models, so that the numbers are theirs."""
    plan, method = search.plan, findings.answer.method
    if method is None or len(grid := findings.tried(method)) < 2:
        return None
    trials = [plan.trial(method, k) for k in grid if k not in layers]
    keys = {trial: digest("layer", plan.data.key(trial, search.engine.device_type))[:32] for trial in trials}
    entries = {trial: search.finished.get(key) for trial, key in keys.items()}
    pending = [trial for trial in trials if not entries[trial]]
    for trial, outcome in search.engine.map(fit_layer, plan.data, pending, plan.cost):
        if not isinstance(outcome, Exception):  # the tree can do without one K
            search.finished.put(keys[trial], outcome)
            entries[trial] = outcome
    layers = layers | {len(entry["words"]): entry for entry in entries.values() if entry}
    tiers = [
        Layer(
            k,
            entry["words"],
            {topic: label for topic, label in enumerate(entry["labels"]) if label},
            entry["scores"],
            search.in_folds(method, k),
        )
        for k, entry in layers.items()
    ]
    kind = plan.bases[method].model_class.scores
    return Tree.of(tiers, row_lengths(plan.data.compared), kind) if len(tiers) > 1 else None
