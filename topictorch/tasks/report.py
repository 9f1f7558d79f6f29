"""task=report: a run's report, figures and tables again, from its folder alone."""

from dataclasses import asdict

from topictorch import console
from topictorch.errors import InputError
from topictorch.report.run.terminal import show_files
from topictorch.report.run.writing import write_report
from topictorch.results import labels, output_dir, study_folder
from topictorch.results.options import export_formats
from topictorch.results.run_folder import COUNTS, MEANS, own_copies, read_run, write_rows
from topictorch.results.saved_config import make_config_private
from topictorch.tasks import study
from topictorch.tasks.job import Job


def run(job: Job) -> None:
    if study_folder.is_study(job.run_folder()):
        return study.report_again(job)
    data = job.chosen("data")
    fixed = [f"data.{option}" for option in data if option not in ("group", "cluster")]
    job.refuse("method", "k", "seed", "holdout", "reference", *fixed, because="it fits nothing")
    job.refuse("out", because="it writes into the run's own folder")
    folder = job.run_folder()
    finished = read_run(folder)
    if job.overrides.get("report.excerpts") is True and finished.snippets.is_empty():
        raise InputError(f"{folder} holds none of the documents' text; to quote it, fit the model again.")
    if job.privacy and (copies := own_copies(folder)):
        raise InputError(
            f"The documents' text may be in files that you changed or added: {', '.join(copies)}. Move them "
            f"out of {folder}, and run this command again."
        )
    if "group" in data:
        finished = finished.grouped_by(data["group"])
    if "cluster" in data:
        finished = finished.clustered_by(data["cluster"])
    finished = finished.with_options(**job.report_options(asdict(finished.options)))
    if (folder / "report.html").exists():  # it must not fall behind the labels, or go on quoting
        finished = finished.with_options(write=True)
    job.check_exports(*finished.rows.shape)
    finished = finished.with_info(export=export_formats([*finished.info.export, *job.exports]))

    private = [] if finished.options.excerpts else [COUNTS]
    with (
        output_dir.amend(folder, anew=("figures/", "groups.csv", MEANS, *private)) as output,
        console.working("Writing the report"),
    ):
        write_report(finished, output.draft)
        if not finished.options.excerpts:
            write_rows(finished, output.draft)
            make_config_private(output)
        if not (folder / labels.NAME).exists():
            labels.write(finished, output.draft / labels.NAME)
    console.say(f"{len(finished.labels):,} of {finished.k:,} topics have a label.")
    show_files(finished, folder)
