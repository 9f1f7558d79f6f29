"""The tables in a folder of effects, and opening it again without the corpus or torch."""

from dataclasses import asdict, fields
from os import PathLike
from pathlib import Path

import polars as pl
import polars.selectors as cs

from topictorch.analysis.estimates import EffectsInfo, Estimates
from topictorch.errors import InputError
from topictorch.results.exports import write_csv
from topictorch.storage import drafts
from topictorch.storage.checksums import read_manifest, verify
from topictorch.storage.files import read_versioned, write_json

FORMAT = 1
DESCRIPTION = "effects.json"
_TABLES = ("effects", "predictions", "topics", "specifications")
_TYPES = {"integer": pl.Int64, "number": pl.Float64, "text": pl.String, "null": pl.Null}


def write_tables(estimates: Estimates, draft: Path) -> None:
    """effects.json holds the tables too, since a CSV file guards text from spreadsheets by changing it."""
    tables = {name: getattr(estimates, name) for name in _TABLES}
    stored = {name: [_stored(column) for column in finite(table)] for name, table in tables.items()}
    write_json(draft / DESCRIPTION, {"format": FORMAT, **asdict(estimates.info), "tables": stored})
    for name, table in tables.items():
        if name != "specifications" or len(table):
            write_csv(table, draft / f"{name}.csv")


def read_estimates(path: str | PathLike[str]) -> Estimates:
    folder = Path(path).expanduser()
    file = folder / DESCRIPTION
    drafts.recover(folder)
    if not file.is_file():
        fault = "holds no effects" if folder.exists() else "does not exist"
        raise InputError(f"{path} {fault}; name the folder that task=effects wrote.")
    try:
        stored = read_versioned(file, FORMAT)
        verify(file, read_manifest(folder).get(DESCRIPTION))
        info = EffectsInfo(**{f.name: stored[f.name] for f in fields(EffectsInfo) if f.name in stored})
        columns = {
            name: [pl.Series(c["name"], c["values"], _TYPES[c["type"]]) for c in stored["tables"][name]]
            for name in _TABLES
        }
        return Estimates(info, **{name: pl.DataFrame(each) for name, each in columns.items()})
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError):
        raise InputError(f"{file} is damaged; run the command of task=effects again to write it.") from None


def finite(table: pl.DataFrame) -> pl.DataFrame:
    """With null in place of NaN and infinity, which JSON lacks."""
    return table.with_columns(pl.when(cs.float().is_finite()).then(cs.float()))


def _stored(column: pl.Series) -> dict[str, object]:
    kind = "integer" if column.dtype.is_integer() else "number" if column.dtype.is_float() else "text"
    kind = "null" if column.dtype == pl.Null else kind
    return {"name": column.name, "type": kind, "values": column.cast(_TYPES[kind]).to_list()}
