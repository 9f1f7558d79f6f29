"""A run that the first release wrote, which every later one must open. Never write it again: add another."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

KEPT = Path(__file__).parent / "format_1"


@pytest.fixture
def kept(cli):
    return shutil.copytree(KEPT / "run", Path("run"))


def assert_same_table(file, tolerance):
    pd.testing.assert_frame_equal(pd.read_csv(file), pd.read_csv(KEPT / "run" / file.name), atol=tolerance)


def test_a_kept_run_gives_its_report_and_tables_again(cli, kept):
    tables = [kept / f"{name}.csv" for name in ("topics", "topic_summary", "trends", "groups")]
    for file in tables:
        file.unlink()
    (warning,) = cli("task=report", f"run={kept}").err.splitlines()
    assert "these are plain means" in warning  # as they were, for it holds no counts
    for file in tables:
        assert_same_table(file, 1e-7)
    page = (kept / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("Pêche", "The corpus held 61 documents", "clustered by issue"))


def test_a_kept_run_scores_its_texts_as_it_did(cli, kept):
    said = cli("task=apply", f"run={kept}", f"data.path={KEPT / 'texts.csv'}", "out=new", "report=none")
    assert_same_table(Path("new/documents.csv"), 1e-3)
    assert "60 of the documents were in the run's own corpus" in said.out
    assert "Pêche" in said.out


def test_a_kept_run_repeats_and_takes_the_options_that_came_since(cli, kept):
    again = "--config-path", kept, f"data.path={KEPT / 'texts.csv'}", "report.write=false"
    cli(*again, "out=again")
    cli(*again, "out=newer", "checkpoints=null", "checkpoint_minutes=1")
    assert Path("again/topics.csv").read_bytes() == Path("newer/topics.csv").read_bytes()
    assert "did you mean checkpoints" in cli(*again, "checkpoint=null", status=2).err
