"""task=report: a run's report, figures and tables again, from its folder alone."""

from dataclasses import asdict, replace

from topictorch import console
from topictorch.corpus.notes import counted
from topictorch.errors import InputError
from topictorch.report.run.submission import archive
from topictorch.report.run.terminal import show_files
from topictorch.report.run.writing import own_copies, write_report
from topictorch.results import labels, output_dir, study_folder
from topictorch.results.options import PAPER_EXPORTS, asks_for_csv, export_formats
from topictorch.results.run_folder import COUNTS, MEANS, read_run, write_documents, write_rows
from topictorch.results.saved_config import make_config_private
from topictorch.tasks import study
from topictorch.tasks.job import Job


def run(job: Job) -> None:
    if study_folder.is_study(job.run_folder()):
        if asked := [suffix for suffix in job.exports if suffix in PAPER_EXPORTS]:
            example = min((file.parent for file in job.run_folder().glob("*/run.json")), default="FOLDER")
            raise InputError(
                f"export={asked[0]} is for one model's run; name its folder, as in "
                f"{console.option('run', example)}."
            )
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
    tally = finished.info.all_rows
    job.check_exports(finished.n_rows, finished.rows.width, in_parts=bool(tally))
    adds_csv = tally and "csv" not in tally.whole and asks_for_csv(job.config["export"])
    if tally and adds_csv:
        finished = finished.with_info(all_rows=replace(tally, whole=[*tally.whole, "csv"]))
    if finished.all_rows:  # the folder of temporary files may be small, or held in memory
        finished = replace(finished, all_rows=replace(finished.all_rows, scratch=folder))
    finished = finished.with_info(export=export_formats([*finished.info.export, *job.exports])).with_means()

    private = [] if finished.options.excerpts else [COUNTS, archive.COUNTS]
    with (
        output_dir.amend(folder, anew=("figures/", "groups.csv", MEANS, *private)) as output,
        console.working("Writing the report"),
    ):
        write_report(finished, output)
        if not finished.options.excerpts:
            write_rows(finished, output.draft)
            make_config_private(output)
        elif adds_csv:
            write_documents(finished, output.draft / "documents.csv")
        if not (folder / labels.NAME).exists():
            labels.write(finished, output.draft / labels.NAME)
    shown, merging = finished.shown, finished.merging
    if merging:
        merged = f"{counted(sum(map(len, merging.sums)), 'topic')} merged into {len(merging.sums):,}"
        hidden = f"{counted(len(merging.hide), 'topic')} hidden"
        done = " and ".join([merged] * bool(merging.sums) + [hidden] * bool(merging.hide))
        console.say(f"With {done}, the report has {counted(shown.k, 'topic')}.")
    console.say(f"{len(shown.labels):,} of {shown.k:,} topics have a label.")
    show_files(finished, folder)
