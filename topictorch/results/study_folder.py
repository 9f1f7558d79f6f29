"""A study's folder: choosing it, writing it, and opening it again without the corpus or torch."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from topictorch.errors import InputError
from topictorch.results import output_dir
from topictorch.results.exports import write_csv
from topictorch.results.options import FIGURE_EXPORTS
from topictorch.results.run_folder import write_figures
from topictorch.results.study import Study
from topictorch.selection.agreement import Theme
from topictorch.selection.findings import Findings
from topictorch.selection.tables import PRIORS, SCORES, SPECTRA
from topictorch.storage import drafts
from topictorch.storage.checksums import MANIFEST, read_manifest, untouched, verify
from topictorch.storage.files import atomic, read_versioned, write_text

FORMAT = 1
DESCRIPTION = "study.json"
FITS = ".fits"  # hidden, so that an unfinished study's folder still counts as empty
_IDENTITY = "identity"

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
    with atomic(folder / FITS / _IDENTITY) as draft:
        draft.write_text(identity, encoding="utf-8")


def forget_other_runs(place: output_dir.Destination, identity: str) -> None:
    """Discard the models of an earlier study of other data or settings."""
    if _finished_in(place.folder).get("identity") != identity:
        discard_runs(place)


def discard_runs(place: output_dir.Destination, but: Collection[str] = ()) -> None:
    """They go as the draft comes in: only the study's own, and only files that the user has not edited."""
    for stamp in (place.folder / FITS).glob("*.run"):
        if stamp.stem not in but:
            drafts.recover(run := place.folder / stamp.stem)
            names = untouched(run)
            names |= {MANIFEST} if set(drafts.names_in(run)) <= names | {MANIFEST} else set()
            place.discarded.update([f"{FITS}/{stamp.name}", *(f"{run.name}/{name}" for name in names)])


def stamp_of(run: Path) -> Path:
    """Marks a run as the study's own. Once it is whole, this holds a digest of all that it was made from."""
    return run.parent / FITS / f"{run.name}.run"


def write_scores(study: Study, draft: Path) -> None:
    """What the search found, from which all else can be written again."""
    write_csv(study.findings.scores, draft / "scores.csv")
    write_csv(study.findings.spectra, draft / "spectra.csv")
    write_tables(study, draft)


def write_tables(study: Study, draft: Path) -> None:
    description = {
        "format": FORMAT,
        **study.findings.facts,
        "runs": study.runs,
        "themes": [asdict(theme) for theme in study.shared_themes],
    }
    texts = {
        DESCRIPTION: json.dumps(description, indent=1, ensure_ascii=False),
        "choices.tex": study.latex().rstrip(),
        "recommendation.txt": study.recommendation,
    }
    for name, text in texts.items():
        write_text(draft / name, text + "\n")
    write_csv(study.findings.choice_table, draft / "choices.csv")
    if study.shared_themes:
        write_csv(study.theme_table, draft / "themes.csv")


def write_views(study: Study, draft: Path, page: bool, export: list[str]) -> None:
    """report=none leaves out the figures too, unless export= asks for them."""
    write_tables(study, draft)
    if page:
        write_text(draft / "report.html", study.html())
    if formats := [suffix for suffix in FIGURE_EXPORTS if suffix in export or (page and suffix != "svg")]:
        write_figures(study.figures(), draft, formats)


def open_study(path: str | PathLike[str]) -> Study:
    """Read a study's folder."""
    folder = Path(path).expanduser()
    file = folder / DESCRIPTION
    if not is_study(folder):
        fault = "holds no finished study" if folder.exists() else "does not exist"
        raise InputError(f"{path} {fault}; name the folder that task=study wrote.")
    try:
        facts = read_versioned(file, FORMAT)
        listed = read_manifest(folder)
        for name in (DESCRIPTION, "scores.csv", "spectra.csv"):
            verify(file := folder / name, listed.get(name))
        file = folder / DESCRIPTION
        del facts["format"]
        themes = [Theme(**theme) for theme in facts.pop("themes")]
        # A folder may come from someone else, so its links are not trusted to point outside it.
        runs = {method: name for method, name in facts.pop("runs").items() if name.replace("-", "").isalnum()}
        scores = _read(file := folder / "scores.csv", SCORES, PRIORS)
        spectra = _read(file := folder / "spectra.csv", SPECTRA, {})
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError, pl.exceptions.PolarsError):
        raise InputError(
            f"{file} is missing or damaged; run the study's command again to write it."
        ) from None
    return Study(Findings(scores, spectra, facts), themes, runs, folder)


def _read(file: Path, columns: Mapping[str, Any], optional: Mapping[str, Any]) -> pl.DataFrame:
    table = pl.read_csv(file.read_bytes(), infer_schema=False)
    columns = {**columns, **{name: kind for name, kind in optional.items() if name in table.columns}}
    return table.select(pl.col(name).cast(kind) for name, kind in columns.items())


def begun_in(folder: Path) -> str | None:
    with suppress(OSError, ValueError):
        return (folder / FITS / _IDENTITY).read_text(encoding="utf-8")
    return None


def _finished_in(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / DESCRIPTION).read_text(encoding="utf-8")))
    return {}
