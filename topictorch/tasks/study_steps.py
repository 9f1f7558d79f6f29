"""The steps of a study: plan, search, write the scores, fit the recommended models, and report."""

from dataclasses import asdict
from typing import Any

from topictorch import __version__
from topictorch.corpus import cache
from topictorch.report.study.terminal import Watcher
from topictorch.results import output_dir, saved_config, study_folder
from topictorch.results.build import source_name
from topictorch.results.options import ReportOptions
from topictorch.results.provenance import config_of, write_config
from topictorch.results.study import Study
from topictorch.selection.options import StudyOptions
from topictorch.selection.plan import Plan, make_plan
from topictorch.selection.records import Records
from topictorch.selection.search import Search
from topictorch.selection.trials import Trial, code_version
from topictorch.settings import defaults
from topictorch.storage.checksums import digest
from topictorch.tasks import batch, fit, sources
from topictorch.tasks.job import Job, method_names
from topictorch.tasks.runtime import computing
from topictorch.tasks.study_models import refit_as_runs, refit_in_memory

# A study may widen these and still resume in its folder.
_GRID_OPTIONS = ("methods", "k", "seeds", "spectrum", "alpha", "eta")


def conduct(job: Job, options: StudyOptions, inputs: fit.Inputs, watcher: Watcher, saving: bool) -> Study:
    config, report = job.config, ReportOptions.of(job.config["report"])
    with computing(job), batch.engine_for([job]) as engine:
        plan = make_plan(inputs.corpus, inputs.reference, options, config, engine.device_type)
        if not report.excerpts:  # a corpus from Python was read before this was known
            cache.clear()
        identity, scope = _identity(plan), _scope(plan, engine.device_type)
        folder = study_folder.choose(config["out"], identity, scope, config["overwrite"]) if saving else None
        search = Search(plan, Records(folder and folder / study_folder.FITS), engine)
        search.check_memory()
        facts = {"identity": identity, "scope": scope, "source": source_name(inputs.corpus)}
        facts["topictorch"] = __version__  # a later release may write this study's paragraph
        if folder is None:
            watcher.follow(search)
            return refit_in_memory(search, search.findings(facts), watcher)

        folder.mkdir(parents=True, exist_ok=True)
        # The scores are put in place before the models are fitted, so the answer never waits for those.
        with output_dir.claim(folder, "", overwrite=True) as place:
            if study_folder.begun_in(folder) not in (None, identity) and not search.fits:
                watcher.say(
                    f"The fits recorded in {folder} were made with other data, folds or settings, or by "
                    "another version of topictorch, so the study starts afresh."
                )
            study_folder.begin(folder, identity)
            watcher.follow(search)
            study = Study(search.findings(facts), folder=folder)
            study_folder.write_scores(study, place.draft)
            write_config(_config(job, options, inputs), place.draft)
            sources.write(inputs.made_from, place.draft)
            study_folder.forget_other_runs(place, identity)
        try:
            with output_dir.amend(folder) as place:
                study = refit_as_runs(job, inputs, search, study.findings, folder, watcher)
                if not report.excerpts:  # earlier models' runs may quote the documents
                    study_folder.discard_runs(place, but=study.runs.values())
                with watcher.working("Writing the report and figures"):
                    study_folder.write_views(study, place.draft, report.write, job.exports)
        except KeyboardInterrupt as stop:
            stop.add_note(
                f"The search is finished, and its scores are in {folder}; the same command resumes."
            )
            raise
    return study


def _scope(plan: Plan, device_type: str) -> dict[str, list[Any]]:
    options = plan.options
    return {
        "methods": options.methods,
        "k": plan.grid,
        "seeds": options.seed_list(plan.material.seed),
        "spectrum": [options.spectrum] if options.spectrum else [],
        "alpha": options.alpha or [],
        "eta": options.eta or [],
        "device": [device_type],
    }


def _identity(plan: Plan) -> str:
    options = plan.options
    settings = {
        name: value for name, value in asdict(options).items() if name not in (*_GRID_OPTIONS, "published")
    }
    usual = [defaults(f"method/{name}") for name in method_names()]
    return digest(plan.material.fingerprint, options.is_of_priors, settings, code_version(), usual)[:32]


def _config(job: Job, options: StudyOptions, inputs: fit.Inputs) -> dict[str, Any]:
    """config.yaml, which repeats the study."""
    stand_in = Trial("lda", job.config["k"], None, job.config["seed"]).model()
    config = config_of(stand_in, inputs.corpus, ReportOptions.of(job.config["report"]), job.config)
    if inputs.reference is not inputs.corpus and config["reference"] is None:  # it came from Python
        config["reference"] = saved_config.MISSING
    return config | {"study": asdict(options), "engine": dict(defaults("engine/local"))}
