import csv
import gc
from copy import deepcopy
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from topictorch.cli.app import main


@pytest.fixture(scope="session")
def parse_once():
    """yaml.load, which parses the same text only once."""
    load, parsed = yaml.load, {}

    def parse(stream, Loader):
        text = stream if isinstance(stream, str) else stream.read()
        if text not in parsed:
            parsed[text] = load(text, Loader)
        return deepcopy(parsed[text])

    return parse


@pytest.fixture(autouse=True)
def brisk_hydra(monkeypatch, parse_once):
    """On each call Hydra parses conf/ afresh."""
    monkeypatch.setattr(yaml, "load", parse_once)
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000, 20, 100)
    yield
    gc.set_threshold(*thresholds)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command line in this process, in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        capsys.readouterr()
        returned = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert returned == status, out + err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture(scope="session")
def save_table():
    def save(path, **columns):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with Path(path).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
        return Path(path)

    return save


@pytest.fixture(scope="session")
def read_table():
    """Reads a CSV file with the standard library, so every cell is the text that was written."""

    def read(path):
        with Path(path).open(newline="", encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    return read


@pytest.fixture(scope="session")
def themes_csv(tmp_path_factory, themed_texts, save_table):
    """Themes of 20, 200 and 80 documents, with ids, dates and groups."""
    texts = themed_texts((20, 200, 80))
    return save_table(
        tmp_path_factory.mktemp("data") / "themes.csv",
        id=[f"{row:04}" for row in range(300)],
        date=[f"{2000 + row % 6}-03-{1 + row % 25:02}" for row in range(300)],
        outlet=["Herald", "Times"] * 150,
        text=[f"{text} the" for text in texts],
    )


@pytest.fixture(scope="session")
def quick(themes_csv):
    """The options of a small fit with no report."""
    return [f"data.path={themes_csv}", "data.max_df=1", "report=none"]
