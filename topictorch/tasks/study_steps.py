"""The steps of a study: plan, search, write the scores, fit the recommended models, and report.

They need torch, so study.py checks what the user asked for before it imports them.
"""

from dataclasses import asdict
from typing import Any

import numpy as np

from topictorch.analysis.codes import codes_in
from topictorch.corpus import Corpus, cache
from topictorch.corpus.source import as_given
from topictorch.engines.local import Engine, code_version
from topictorch.methods.lda import LDA
from topictorch.report.study.study import Study, write_report
from topictorch.results import output_dir, saved_config, sources, study_folder
from topictorch.results.build import sample_name, source_name
from topictorch.results.options import ReportOptions
from topictorch.results.saved_config import config_of, write_config
from topictorch.selection.matching import UNSCORED
from topictorch.selection.options import StudyOptions
from topictorch.selection.plan import Classes, Plan, make_plan
from topictorch.selection.search import Search
from topictorch.settings import CONF, defaults
from topictorch.storage.checksums import digest
from topictorch.storage.finished import FinishedWork
from topictorch.tasks import fit
from topictorch.tasks.job import Job
from topictorch.tasks.study_models import fit_as_runs, fit_in_memory
from topictorch.tasks.study_progress import Progress

# A study may widen these and still resume in its folder.
_GRID_OPTIONS = ("methods", "k", "seeds", "spectrum", "alpha", "eta")


def run_study(
    job: Job,
    options: StudyOptions,
    inputs: fit.Inputs,
    engine: Engine,
    classes: Classes,
    saving: bool,
    quiet: bool,
) -> Study:
    config, report, progress = job.config, ReportOptions.of(job.config["report"]), Progress(quiet)
    codes = None if options.codes is None else _code_numbers(inputs.corpus, options.codes)
    with job.threads_and_kernels():
        plan = make_plan(inputs.corpus, inputs.reference, options, config, engine.device_type, classes, codes)
        if not report.excerpts:  # a corpus from Python was read before this was known
            cache.clear()
        identity, scope = _identity_and_scope(plan, engine.device_type)
        folder = study_folder.choose(config["out"], identity, scope, config["overwrite"]) if saving else None
        search = Search(plan, FinishedWork(folder and folder / study_folder.FITS), engine)
        search.check_memory()
        source = sample_name(inputs.corpus)
        reference = None if inputs.reference is inputs.corpus else source_name(inputs.reference)
        if folder is None:
            progress.run(search)
            return fit_in_memory(search, search.findings(identity, scope, source, reference), progress)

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
            findings = search.findings(identity, scope, source, reference)
            study_folder.write_scores(findings, output.draft)
            write_report(Study(findings, folder), output.draft, with_page=False, export=[])
            write_config(_config(job, options, inputs), output.draft)
            sources.write(inputs.made_from, output.draft)
            study_folder.forget_other_runs(output, identity)
        try:
            with output_dir.amend(folder) as output:
                study = fit_as_runs(job, inputs, search, findings, folder, progress)
                if not report.excerpts:  # earlier models' runs may quote the documents
                    study_folder.discard_runs(output, but=study.findings.run_names)
                with progress.working("Writing the report and figures"):
                    write_report(study, output.draft, report.write, job.exports, engine)
        except KeyboardInterrupt as stop:
            stop.add_note(
                f"The search is finished, and its scores are in {folder}; the same command resumes."
            )
            raise
    return study


def _code_numbers(corpus: Corpus, column: str) -> np.ndarray:
    codes = codes_in(as_given(corpus.rows, corpus.options.id), column, "study.codes")
    return codes.rank("dense").cast(int).fill_null(UNSCORED).to_numpy()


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
