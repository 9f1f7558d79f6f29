"""A study's folder: choosing it, writing it, and opening it again without the corpus or torch."""

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, fields
from os import PathLike
from pathlib import Path
from statistics import median_low
from typing import Any

import polars as pl

from topictorch.errors import InputError
from topictorch.results import output_dir
from topictorch.results.exports import write_csv
from topictorch.selection.agreement import Theme
from topictorch.selection.findings import RECOMMENDED, Findings, MethodInfo, StudyInfo
from topictorch.selection.recommend import NO_RESULT, OVERALL, Answer, Recommendation
from topictorch.selection.scores import CHOICES, PRIORS, SCORES, SPECTRA
from topictorch.selection.tree import Tree
from topictorch.storage import drafts
from topictorch.storage.checksums import MANIFEST, read_manifest, untouched, verify
from topictorch.storage.files import read_versioned, write_json
from topictorch.storage.finished import FinishedRuns, FinishedWork

FORMAT = 1
DESCRIPTION = "study.json"
FITS = ".fits"  # hidden, so that an unfinished study's folder still counts as empty
# The keys of study.json that the first release did not write.
_FIRST_RELEASE: dict[str, Any] = {
    "scope": {},
    "topictorch": "0.1.0",
    "clustered": False,
    "divided_clusters": 0,
    "level_runs": {},
    "tree": None,
}

Scope = Mapping[str, list[Any]]


def check(out: str | PathLike[str] | None, overwrite: bool) -> None:
    """Refuse, before the corpus is read, a folder that holds something other than a study."""
    if out is not None and not is_study(Path(out).expanduser()):
        output_dir.check(out, overwrite)


def is_study(folder: Path) -> bool:
    drafts.recover(folder)
    return (folder / DESCRIPTION).is_file()


def choose(out: str | PathLike[str] | None, identity: str, scope: Scope, overwrite: bool) -> Path:
    """Where to begin or resume. A finished study gives way, unasked, only to one that holds all of it.

    `identity` stands for the data, folds, code and the settings, and `scope` lists the methods, K and so on.
    """

    def is_extended(folder: Path) -> bool:
        earlier = _finished_in(folder)
        within = all(
            set(tried) <= set(scope.get(name, ())) for name, tried in earlier.get("scope", {}).items()
        )
        return not is_study(folder) or (earlier.get("identity") == identity and within)

    if out is None:
        folders = output_dir.numbered(output_dir.RUNS / "study", "")
        return next(f for f in folders if not f.exists() or (begun_in(f) == identity and is_extended(f)))
    folder = Path(out).expanduser()
    check(folder, overwrite)
    if not overwrite and not is_extended(folder):
        raise InputError(
            f"{folder} holds a study of other data or settings (folds included), of methods or K that this "
            "one lacks, or by another version of topictorch; choose another out=, or add overwrite=true."
        )
    return folder


def begin(folder: Path, identity: str) -> None:
    FinishedWork(folder / FITS).put("begun", {"identity": identity})


def begun_in(folder: Path) -> str | None:
    """The identity of the study that was last begun there."""
    return (FinishedWork(folder / FITS).get("begun") or {}).get("identity")


def finished_runs(folder: Path) -> FinishedRuns:
    """Those of the recommended models, earlier ones included."""
    return FinishedRuns(folder / FITS / "runs")


def forget_other_runs(output: output_dir.OutputDir, identity: str) -> None:
    """Discard the models of an earlier study of other data or settings."""
    if _finished_in(output.folder).get("identity") != identity:
        discard_runs(output)


def discard_runs(output: output_dir.OutputDir, but: Collection[str] = ()) -> None:
    """They go as the draft comes in: only the study's own, and only files that the user has not edited."""
    finished = finished_runs(output.folder)
    # Earlier releases marked their runs so, and those may quote the documents too.
    marked = {file.stem for file in (output.folder / FITS).glob("*.run")}
    output.discarded.update(f"{FITS}/{name}.run" for name in marked)
    for run in filter(Path.is_dir, output.folder.iterdir()):
        if run.name in (marked | finished.names) - set(but):
            drafts.recover(run)
            files = untouched(run) if run.name in marked or finished.key_of(run) else set()
            files |= {MANIFEST} if set(drafts.names_in(run)) <= files | {MANIFEST} else set()
            output.discarded.update(f"{run.name}/{file}" for file in files)


def write_scores(findings: Findings, draft: Path) -> None:
    """What the search found, from which all else can be written again."""
    write_csv(findings.scores, draft / "scores.csv")
    write_csv(findings.spectra, draft / "spectra.csv")


def write_tables(findings: Findings, draft: Path) -> None:
    models: dict[str, Any] = {"runs": findings.runs, "themes": [asdict(theme) for theme in findings.themes]}
    models |= {"level_runs": findings.level_runs, "tree": findings.tree and findings.tree.to_json()}
    stored = {"format": FORMAT, **asdict(findings.info), "answer": asdict(findings.answer), **models}
    write_json(draft / DESCRIPTION, stored)
    write_csv(findings.choice_table, draft / "choices.csv")
    if findings.themes:
        write_csv(findings.theme_table, draft / "themes.csv")
    if findings.tree:
        write_csv(findings.tree.table(), draft / "tree.csv")


def read_findings(path: str | PathLike[str]) -> Findings:
    folder = Path(path).expanduser()
    file = folder / DESCRIPTION
    if not is_study(folder):
        fault = "holds no finished study" if folder.exists() else "does not exist"
        raise InputError(f"{path} {fault}; name the folder that task=study wrote.")
    try:
        stored = _FIRST_RELEASE | read_versioned(file, FORMAT)
        listed = read_manifest(folder)
        for name in (DESCRIPTION, "scores.csv", "spectra.csv"):
            verify(file := folder / name, listed.get(name))
        file = folder / DESCRIPTION
        stored["methods"] = {name: _typed(MethodInfo, each) for name, each in stored["methods"].items()}
        info, themes = _typed(StudyInfo, stored), [Theme(**theme) for theme in stored["themes"]]
        runs, level_runs = (
            _inside(stored["runs"]),
            {int(k): n for k, n in _inside(stored["level_runs"]).items()},
        )
        tree = stored["tree"] and Tree.from_json(stored["tree"])
        answer = _answer(stored["answer"]) if "answer" in stored else _earlier_answer(folder, info, runs)
        scores = _read(file := folder / "scores.csv", SCORES, PRIORS)
        spectra = _read(file := folder / "spectra.csv", SPECTRA, {})
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError, pl.exceptions.PolarsError):
        raise InputError(
            f"{file} is missing or damaged; run the study's command again to write it."
        ) from None
    return Findings(scores, spectra, info, themes, runs, level_runs, tree, answer)


def _inside(runs: Mapping[str, str]) -> dict[str, str]:
    """A folder may come from someone else, so its links are not trusted to point outside it."""
    return {key: name for key, name in runs.items() if re.fullmatch(r"\w[\w.-]*", name)}


def _answer(stored: Mapping[str, Any]) -> Answer:
    by_method = {method: Recommendation(**each) for method, each in stored["by_method"].items()}
    return Answer(by_method, stored["method"], Recommendation(**stored["overall"]), stored["usual"])


def _earlier_answer(folder: Path, info: StudyInfo, runs: Mapping[str, str]) -> Answer:
    """Before 0.4.0 the answer named no method, and stood only in choices.csv and the models' names."""
    try:
        table = _read(
            verify(file := folder / "choices.csv", read_manifest(folder).get(file.name)), CHOICES, {}
        )
        found = {row[0]: row[2:] for row in table.filter(measure=RECOMMENDED).rows()}
    except (OSError, ValueError, pl.exceptions.PolarsError):  # deleted, or saved again by a spreadsheet
        sizes = {method: re.search(r"-k(\d+)$", name) for method, name in runs.items()}
        found = {method: ("", int(size[1])) for method, size in sizes.items() if size}
        found[OVERALL] = "", median_low([k for _, k in found.values()] or [None])

    def recommendation(method: str) -> Recommendation:
        entry, k = found.get(method, (NO_RESULT, None))
        return Recommendation("earlier", k, [k], said=entry) if k else Recommendation(entry or NO_RESULT)

    by_method, overall = {method: recommendation(method) for method in info.methods}, recommendation(OVERALL)
    sized = (method for method in runs if not info.methods[method].finds_own_k)  # HDP's model has another K
    agreeing = [method for method in sized if overall.k and by_method[method].k == overall.k]
    return Answer(by_method, min(agreeing, key=lambda method: method != "lda", default=None), overall)


def _typed(kind: Any, stored: Mapping[str, Any]) -> Any:
    return kind(**{field.name: stored[field.name] for field in fields(kind) if field.name in stored})


def _read(file: Path, columns: Mapping[str, Any], optional: Mapping[str, Any]) -> pl.DataFrame:
    table = pl.read_csv(file.read_bytes(), infer_schema=False)
    columns = {**columns, **{name: kind for name, kind in optional.items() if name in table.columns}}
    return table.select(pl.col(name).cast(kind) for name, kind in columns.items())


def _finished_in(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / DESCRIPTION).read_text(encoding="utf-8")))
    return {}
