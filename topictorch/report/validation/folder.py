"""What a validation found, in its folder: writing it, and reading it again without the corpus or torch."""

from dataclasses import asdict, fields
from os import PathLike
from pathlib import Path

import polars as pl

from topictorch.analysis.checks import Checks, Coded, Recurrence, ValidationInfo
from topictorch.analysis.coding_files import KEY, read_key, write_key
from topictorch.analysis.judgements import Judgements
from topictorch.errors import InputError
from topictorch.results.run_folder import INTERNAL
from topictorch.storage import drafts
from topictorch.storage.checksums import read_manifest, verify
from topictorch.storage.files import read_versioned, write_json, writing

FORMAT = 1
DESCRIPTION = "validation.json"


def write_checks(checks: Checks, draft: Path) -> None:
    parts = {"info": checks.info, "recurrence": checks.recurrence, "coded": checks.coded}
    stored = {name: part and asdict(part) for name, part in parts.items()}
    write_json(draft / DESCRIPTION, {"format": FORMAT, **stored, "is_judged": checks.judged is not None})
    write_key(checks.tasks, draft / KEY)
    for name, table in checks.judged.tables.items() if checks.judged else []:
        with writing(file := draft / _judged(name)):
            file.parent.mkdir(exist_ok=True)
            table.write_parquet(file)


def read_checks(path: str | PathLike[str]) -> Checks:
    folder = Path(path).expanduser()
    drafts.recover(folder)
    file, listed = folder / DESCRIPTION, read_manifest(folder)
    if not file.is_file():
        fault = "holds no validation" if folder.exists() else "does not exist"
        raise InputError(f"{path} {fault}; name the folder that task=validate wrote.")

    def table(name: str) -> pl.DataFrame:
        return pl.read_parquet(verify(folder / name, listed.get(name)).read_bytes())

    try:
        stored = read_versioned(file, FORMAT)
        verify(file, listed.get(DESCRIPTION))
        names = [field.name for field in fields(Judgements)]
        return Checks(
            info=ValidationInfo.from_json(stored["info"]),
            tasks=read_key(folder / KEY),
            recurrence=stored["recurrence"] and Recurrence.from_json(stored["recurrence"]),
            coded=stored["coded"] and Coded.from_json(stored["coded"]),
            judged=Judgements(**{n: table(_judged(n)) for n in names}) if stored["is_judged"] else None,
        )
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError):
        raise InputError(
            f"The validation in {folder} is damaged; run task=validate again, with overwrite=true."
        ) from None


def _judged(name: str) -> str:
    return f"{INTERNAL}/intrusion_{name}.parquet"
