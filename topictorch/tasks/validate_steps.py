"""The steps of a validation.

A folder holds the validation of one model on one corpus. A later command into it does only what it asks anew,
so that answers are scored without refits, and against the page that the coders were given.
"""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from topictorch import __version__, console
from topictorch.analysis import codes as by_codes
from topictorch.analysis.checks import (
    Checks,
    Coded,
    CodedTopic,
    Recurrence,
    ValidationInfo,
    ValidationOptions,
)
from topictorch.analysis.coding_files import read_answers
from topictorch.analysis.intrusion import CodingTasks
from topictorch.analysis.judgements import judge
from topictorch.analysis.prevalence import copy_numbers
from topictorch.corpus import Corpus
from topictorch.corpus.columns import require_column
from topictorch.corpus.roles import labels_of
from topictorch.corpus.source import as_given
from topictorch.errors import InputError
from topictorch.report.validation import folder
from topictorch.report.validation.coding import coding_tasks
from topictorch.results import privacy
from topictorch.results.run import RunData
from topictorch.results.run_folder import read_run
from topictorch.selection.matching import leading
from topictorch.storage.finished import FinishedWork
from topictorch.tasks import batch
from topictorch.tasks.job import Job

if TYPE_CHECKING:
    from topictorch.methods.core.model import TopicModel

_OF_THE_PAGE = ("compare", "word_tasks", "document_tasks")
_ELSEWHERE = "choose another out=, or add overwrite=true"


@dataclass(frozen=True, eq=False)
class Subject:
    """What is validated. Scoring answers needs neither the corpus nor the model, so those come on request."""

    name: str
    run: RunData
    corpus: Callable[[], Corpus]  # in the model's terms
    model: Callable[[], "TopicModel[Any]"]
    is_own: Callable[[], bool]  # whether the model was fitted to that corpus


@dataclass(frozen=True, eq=False)
class Request:
    """A command's settings, laid over those of the validation that it adds to."""

    options: ValidationOptions
    asked: frozenset[str]  # those of the options that this command gives
    data: dict[str, Any]
    names_documents: bool  # so that they may be others than before
    seed: int
    excerpts: bool
    earlier: Checks | None
    held: CodingTasks | None  # the page that coders may have, if it is to stay
    replaces: bool  # whatever out= holds

    @classmethod
    def of(
        cls, job: Job, run: RunData, asked: Mapping[str, Any], data: dict[str, Any], excerpts: bool | None
    ) -> "Request":
        stored, overwrite = _stored(job, run), job.config["overwrite"]
        earlier = None if overwrite else stored
        options = _with_absolute_paths(ValidationOptions.of(asked))
        is_public = run.options.excerpts and (earlier is None or earlier.info.excerpts)
        request = cls(
            options=options,
            asked=frozenset(asked),
            data=data,
            names_documents=bool(data),
            seed=job.config["seed"],
            excerpts=is_public if excerpts is None else excerpts,
            earlier=earlier,
            held=stored.tasks if stored and (earlier or options.answers) else None,
            replaces=overwrite or earlier is not None,
        )
        return request if earlier is None else request._over(earlier, job)

    def _over(self, earlier: Checks, job: Job) -> "Request":
        """refits=0 now asks for no refits, and not that the earlier ones be forgotten."""
        before, now = asdict(earlier.info.options), asdict(self.options)
        changed = {name: now[name] for name in self.asked if now[name] != before[name]}
        if changed.get("refits") == 0:
            del changed["refits"]
        if (self.seed or "seed" in job.overrides) and self.seed != earlier.info.seed:
            raise InputError(f"{job.folder} holds a validation with seed={earlier.info.seed}; {_ELSEWHERE}.")
        of_the_page = [name for name in _OF_THE_PAGE if name in changed]
        if of_the_page and earlier.tasks.tasks:
            raise InputError(
                f"validate.{of_the_page[0]} would change the coding page in {job.folder}, on which coders "
                f"may be at work; {_ELSEWHERE}."
            )
        return replace(
            self,
            options=replace(earlier.info.options, **changed),
            data=earlier.info.data | self.data,
            seed=earlier.info.seed,
            held=None if of_the_page else self.held,
        )


def check(job: Job, subject: Subject, request: Request, record: FinishedWork, quiet: bool = False) -> Checks:
    """What needs no torch comes first, so that a mistake is refused at once."""
    options, earlier, info = request.options, request.earlier, _info(job, subject, request)
    is_as_before = earlier and (earlier.info.options.refits, earlier.info.cluster) == (
        options.refits,
        info.cluster,
    )
    needs_refits = options.refits != 0 and not is_as_before
    clusters = _clusters(subject.corpus(), info.cluster) if needs_refits else None
    column = options.codes if "codes" in request.asked else None
    codes = None if column is None else by_codes.codes_in(_columns(subject.corpus()), column)
    tasks = request.held or _tasks(subject, request)

    checks = replace(earlier, info=info, tasks=tasks) if earlier else Checks(info, tasks)
    if options.answers and "answers" in request.asked:
        checks = replace(checks, judged=judge(tasks, read_answers(options.answers, tasks)))
    if codes is not None:
        checks = replace(checks, coded=_coded(job, subject, codes))
    if needs_refits:
        checks = replace(checks, recurrence=_recurrence(job, subject, clusters, request, record, quiet))
    # validate.codes=null and validate.answers=[] take those parts away.
    checks = replace(checks, coded=checks.coded if options.codes else None)
    checks = replace(checks, judged=checks.judged if options.answers else None)
    return checks if request.excerpts else checks.without_text()


def _stored(job: Job, run: RunData) -> Checks | None:
    """The validation of these topics that out= holds."""
    if job.config["out"] is None or not (job.folder / folder.DESCRIPTION).exists():
        return None
    try:
        stored = folder.read_checks(job.folder)
        if stored.info.words != run.top_words():
            raise InputError(f"{job.folder} holds the validation of other topics; {_ELSEWHERE}.")
    except InputError:
        if job.config["overwrite"]:
            return None
        raise
    return stored


def _info(job: Job, subject: Subject, request: Request) -> ValidationInfo:
    run, earlier, path = subject.run, request.earlier, request.data.get("path")
    usual_cluster = earlier.info.cluster if earlier else run.info.columns["cluster"]
    current: dict[str, Any] = {
        "names": run.names,
        "data": request.data,
        "cluster": request.data.get("cluster", usual_cluster),
        "excerpts": request.excerpts,
        "options": request.options,
    }
    if earlier is None:
        return ValidationInfo(
            source=Path(path).name if path else run.info.source,
            method=run.info.title,
            words=run.top_words(),
            rows=len(subject.corpus()),
            sampled_from=subject.corpus().input_rows,
            where=subject.corpus().options.where,
            documents=subject.corpus().row_fingerprint,
            is_own=subject.is_own(),
            seed=request.seed,
            version=__version__,
            **current,
        )
    is_read = request.names_documents or request.asked - {"answers"}
    if is_read and subject.corpus().row_fingerprint != earlier.info.documents:
        raise InputError(f"{job.folder} holds a validation on other documents; {_ELSEWHERE}.")
    return replace(earlier.info, **current)


def _tasks(subject: Subject, request: Request) -> CodingTasks:
    options, runs = request.options, {subject.name: subject.run}
    for path in map(Path, options.compare):
        other = read_run(path)
        if twin := next((name for name, run in runs.items() if run.top_words() == other.top_words()), None):
            raise InputError(f"{path} has the same topics as {twin}; take it out of validate.compare.")
        longer = (Path(*path.parts[-n:]).as_posix() for n in range(1, len(path.parts) + 1))
        runs[next(name for name in longer if name not in runs)] = other
    return coding_tasks(
        runs,
        subject.corpus(),
        words=options.word_tasks,
        documents=options.document_tasks,
        seed=request.seed,
        excerpts=request.excerpts,
    )


def _coded(job: Job, subject: Subject, codes: pl.Series) -> Coded:
    run, corpus, model = subject.run, subject.corpus(), subject.model()
    with job.threads_and_kernels():
        scores = model.transform(corpus).cpu().numpy()
    topics = leading(run.merging.add_up(scores), run.kind == "signed")
    rows = [(members, pole) for members in run.merging.members for pole in run.poles]
    counts, names = by_codes.cross_table(topics, codes, len(rows))
    modelled, roles = run.info.fitted_text, run.info.columns.values()
    column = codes.alias(codes.name if codes.name in (*modelled, *roles) else "codes").to_frame()
    return Coded(
        column=codes.name,
        codes=names,
        may_be_text=bool(privacy.text_columns(column, copy_numbers(corpus), modelled, roles)),
        agreement=by_codes.agreement(topics, codes),
        topics=[
            CodedTopic(members, run.merge.get(members[0]), pole, row)
            for (members, pole), row in zip(rows, counts.tolist(), strict=True)
        ],
    )


def _recurrence(
    job: Job,
    subject: Subject,
    clusters: pl.Series | None,
    request: Request,
    record: FinishedWork,
    quiet: bool,
) -> Recurrence:
    model, corpus = subject.model(), subject.corpus().with_clusters(clusters)
    from topictorch.analysis.recurrence import measure_recurrence
    from topictorch.analysis.refits import Fits

    with job.threads_and_kernels(), batch.engine_for([job]) as engine, console.counter(quiet) as report:
        fits = Fits(engine, record, report, job.config["device"], job.config["kernels"])
        return measure_recurrence(model, corpus, request.options.refits, fits, request.seed)


def _columns(corpus: Corpus) -> pl.DataFrame:
    return as_given(corpus.rows, corpus.options.id)


def _clusters(corpus: Corpus, column: str | None) -> pl.Series | None:
    columns = _columns(corpus)
    return (
        None if column is None else labels_of(columns[require_column(columns, column, "cluster")], "cluster")
    )


def _with_absolute_paths(options: ValidationOptions) -> ValidationOptions:
    """The runs to compare and the answers, which a later command may look for from elsewhere."""

    def absolute(paths: list[str]) -> list[str]:
        return [str(Path(path).expanduser().absolute()) for path in paths]

    return replace(options, compare=absolute(options.compare), answers=absolute(options.answers))
