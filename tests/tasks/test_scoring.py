"""data.sample and task=apply on an input in several parts, against the same rows scored in memory."""

import errno
import json
import os
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import topictorch as tt
from topictorch.corpus import parts
from topictorch.results import all_rows
from topictorch.storage.drafts import names_in
from topictorch.tasks import scoring

N, PART = 900, 200
SECRET = "My neighbour said that she would never vote for them again"


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", PART)


@pytest.fixture
def large(monkeypatch):
    """The rows count as more than ordinary."""
    monkeypatch.setattr(all_rows, "ORDINARY", 500)


@pytest.fixture
def fit(tmp_path):
    """Writes archive.parquet, and gives the options that fit a sample of it."""
    random = np.random.default_rng(0)
    words = [theme + letter for theme in ("apple", "boat", "cello") for letter in "abcdefghijklmnopqrst"]
    shares = random.dirichlet([0.4] * 3, N)
    texts = [" ".join(random.choice(words, 40, p=np.repeat(each, 20) / 20)) for each in shares]
    texts[5] = texts[700] = ""
    pl.DataFrame(
        {
            "id": [f"{row:04}" for row in range(N)],
            "date": [f"{2000 + row // 150}-03-{1 + row % 25:02}" for row in range(N)],
            # Only the last part has the rare outlet, and it spells the others in its own way.
            "outlet": ["Herald", "Times", "NA", "Times"] * 200 + ["HERALD", "times "] * 49 + ["Rare"] * 2,
            "author": [f"a{row % 37}" for row in range(N)],
            "stance": ["fully agree"] * 602 + ["do not agree"] * 298,  # rare in one part, but no answer
            "remark": [SECRET if row == 777 else None for row in range(N)],
            "text": texts,
        }
    ).write_parquet(tmp_path / "archive.parquet")
    return (
        "data.path=archive.parquet",
        "data.sample=150",
        "data.group=outlet",
        "data.max_df=1",
        "k=3",
        "report=none",
    )


def in_memory(run, **options):
    model = tt.load(run)
    return tt.Run.of(model, tt.read("archive.parquet", encoder=model.encoder, **options), period="year")


def assert_same_means(file, expected):
    found = pl.read_csv(file, try_parse_dates=True)
    keys = [expected.columns[0], "topic", "n", "clusters"]
    assert_frame_equal(found[keys], expected[keys], check_dtypes=False)
    assert_frame_equal(found["mean", "low", "high"], expected["mean", "low", "high"], abs_tol=0.004)


def contents(folder, *names):
    return {
        name: Path(folder, name).read_bytes() for name in names_in(Path(folder)) if name.startswith(names)
    }


RESULTS = "documents/", "groups.csv", "trends.csv", "topic_summary.csv"


def test_every_row_is_scored_and_described(cli, fit):
    said = cli(*fit[:-1], "data.cluster=author", "report.period=year", "out=run").out
    whole, run = in_memory("run", group="outlet", cluster="author"), tt.open_run("run")
    assert len(run.rows) == 150 and len(list(Path("run/documents").iterdir())) == 5
    for table in (pl.read_parquet("run/documents"), pl.read_parquet("run/documents.parquet")):
        assert_frame_equal(table, whole.rows)
    assert run.documents().equals(whole.documents())
    whole.export("whole.csv")
    assert Path("run/documents.csv").read_bytes() == Path("whole.csv").read_bytes()
    assert run.measurements.sizes == pytest.approx(whole.measurements.sizes)
    assert_same_means("run/groups.csv", whole.group_table)
    assert_same_means("run/trends.csv", whole.trend_table)

    page = Path("run/report.html").read_text(encoding="utf-8")
    for text in (said, page):
        assert "are those of all 900 rows" in text and "rest on a random sample of 150" in text
    assert "scored, of 900" in page and "Of all 900 rows, 2 got no scores" in said
    assert "200 documents have no group" in page
    assert "The corpus held 900 documents, of which 2" in page and "simple random sample of 150" in page
    assert not Path("runs").exists()


def test_apply_streams_only_more_rows_than_ordinary(cli, fit, monkeypatch):
    cli(*fit, "out=run")
    apply = "task=apply", "run=run", "data.path=archive.parquet", "report=none", "report.period=year"
    cli(*apply, "out=whole")
    assert not Path("whole/documents").exists() and tt.open_run("whole").info.all_rows is None

    monkeypatch.setattr(all_rows, "ORDINARY", 500)
    said = cli(*apply, "out=streamed").out
    assert "no documents.csv or documents.parquet" in said and "add export=csv" in said
    assert not list(Path("streamed").glob("documents.*"))
    assert_frame_equal(pl.read_parquet("streamed/documents"), pl.read_parquet("whole/documents.parquet"))
    assert_same_means("streamed/groups.csv", tt.open_run("whole").group_table)
    cli(*apply, "export=csv", "out=asked")
    cli("task=report", "run=streamed", "report=none", "export=csv")
    assert len({Path(run, "documents.csv").read_bytes() for run in ("whole", "asked", "streamed")}) == 1
    assert "up to 500 rows, and these are 900" in cli(*apply, "export=dta", "out=no", status=2).err


def test_apply_streams_a_few_long_texts_too_and_still_writes_single_files(cli, fit, monkeypatch):
    cli(*fit, "out=run")
    monkeypatch.setattr("topictorch.tasks.apply._MOST_BYTES", 100_000)
    assert "Scored 900 rows in parts" in cli("task=apply", "run=run", fit[0], "report=none", "out=new").out
    assert contents("new", "documents") == contents("run", "documents")


@pytest.mark.parametrize(
    "options",
    [
        ["method=hdp"],
        ["method=docnade", "k=3", "method.passes=2"],
        ["method=fa", "k=3", "report.excerpts=false"],
        ["k=3", "data.passage=20", "holdout=0.2", "report.excerpts=false"],
        ["k=3", "data.pool=author", "data.deduplicate=true", "data.cluster=id"],
    ],
)
def test_any_fit_scores_each_row_whole_and_a_part_may_have_no_words(cli, fit, options):
    table = pl.read_parquet("archive.parquet")
    is_blank = pl.int_range(N).is_between(PART, 2 * PART - 1)
    table.with_columns(text=pl.when(~is_blank).then("text")).write_parquet("archive.parquet")
    cli(*fit[:4], "report=none", *options, "out=run")
    whole = in_memory("run", group="outlet")
    assert_frame_equal(pl.read_parquet("run/documents")[whole.scores.columns], whole.scores, abs_tol=1e-4)
    assert pl.read_csv("run/groups.csv")["n"].to_list() == whole.group_table["n"].to_list()


def test_apply_draws_other_rows_than_the_fit_did(cli, fit, large):
    cli(*fit, "out=run")
    cli("task=apply", "run=run", fit[0], "report=none", "out=new")
    fitted, applied = tt.open_run("run"), tt.open_run("new")
    assert len(set(applied.rows["id"]) - set(fitted.rows["id"])) > len(applied.rows) / 2
    assert applied.measurements.heldout is not None
    cli("task=effects", "run=new", "effects.formula=outlet", "report=none")  # which finds the same rows again


@pytest.mark.parametrize("role", ["group", "cluster"])
def test_the_users_own_status_column_can_take_a_role(cli, fit, role):
    cli(*fit, "data.group=author", "data.cluster=author", "out=usual")
    pl.read_parquet("archive.parquet").with_columns(status="author").write_parquet("archive.parquet")
    roles = {"group": "author", "cluster": "author", role: "status"}
    cli(*fit, *(f"data.{name}={column}" for name, column in roles.items()), "out=run")
    assert contents("run", *RESULTS[1:]) == contents("usual", *RESULTS[1:])


def test_groups_that_the_sample_lacks_do_not_vanish_unsaid(cli, fit):
    said = cli(fit[0], "data.sample=50", *fit[3:], "data.group=remark", "out=run")
    assert "No row of the sample has both words and a value in remark" in " ".join(said.err.split())


def test_an_edited_part_is_kept_outside_the_table(cli, fit):
    cli(*fit, "out=run")
    edited = pl.read_parquet(part := "run/documents/part-000001.parquet").reverse()
    edited.write_parquet(part)
    cli(*fit, "out=run", "overwrite=true")
    assert pl.read_parquet("run/documents")["id"].to_list() == [f"{row:04}" for row in range(N)]
    assert pl.read_parquet("run/documents-part-000001-kept.parquet").equals(edited)


@pytest.mark.parametrize("copy", ["documents-old", "replication", "documents/mine"])
def test_a_run_is_not_called_private_beside_the_users_copies(cli, fit, copy):
    cli(*fit, "out=run")
    Path("run", copy).mkdir()
    Path("run", copy, "rows.csv").write_text(SECRET, encoding="utf-8")
    assert f"added: {copy}" in cli("task=report", "run=run", "report.excerpts=false", status=2).err


def test_a_failed_run_says_where_its_parts_are_and_goes_on(cli, fit):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("topictorch.storage.piles.Piles.add", full)
        assert "The finished parts are in" in cli(*fit, "out=run", status=1).out
    assert "The other 900 were scored before" in cli(*fit, "out=run").out


def test_only_the_rows_that_pass_the_filter_are_scored(cli, fit):
    cli(*fit, "data.where=author != 'a0'", "out=run")
    assert pl.read_parquet("run/documents")["id"].to_list() == [f"{row:04}" for row in range(N) if row % 37]


def test_a_report_regroups_merges_and_exports_all_rows(cli, fit):
    cli(*fit, "out=run")
    labels = pl.read_csv("run/labels.csv", infer_schema=False)
    labels.with_columns(merge=pl.Series(["Both", None, "Both"])).write_csv("run/labels.csv")
    cli(
        "task=report",
        "run=run",
        "report=none",
        "data.group=author",
        "report.period=year",
        "export=[dta,xlsx]",
    )
    whole = in_memory("run", group="author").with_topics({"Both": [0, 2]})
    assert_same_means("run/groups.csv", whole.shown.group_table)
    assert_same_means("run/trends.csv", whole.shown.trend_table)
    assert_frame_equal(pl.read_parquet("run/documents.parquet"), whole.shown.rows)
    assert_frame_equal(tt.open_run("run").scan_documents().collect(), whole.shown.rows)
    assert_frame_equal(pl.read_parquet("run/documents"), whole.rows)
    import pandas as pd

    assert len(pd.read_stata("run/documents.dta")) == N
    hidden = tt.open_run("run").with_topics(hide=[0]).groups()
    assert hidden["topic"].unique().tolist() == [1, 2]

    Path("run/documents/part-000002.parquet").write_bytes(b"cut")
    assert (
        "part-000002.parquet is missing" in cli("task=report", "run=run", "data.group=outlet", status=2).err
    )


def assert_private(folder):
    """No text, in any table, and no counts."""
    for name in names_in(folder):
        assert "counts" not in name
        if name.endswith(".parquet"):
            assert (
                "remark" not in pl.read_parquet_schema(folder / name)
                or not pl.read_parquet(folder / name)["remark"].count()
            )
        assert SECRET.encode() not in (folder / name).read_bytes()


@pytest.mark.parametrize("at_once", [True, False])
def test_a_private_run_keeps_its_means_and_no_text_or_counts(cli, fit, at_once):
    cli(*fit, "out=open")
    cli(*fit, "out=run", *["report.excerpts=false"] * at_once)
    if not at_once:
        cli("task=report", "run=run", "report=none", "report.excerpts=false")
    assert_private(Path("run"))
    assert_frame_equal(pl.read_parquet("run/documents"), pl.read_parquet("open/documents").drop("remark"))
    assert contents("run", *RESULTS[1:]) == contents("open", *RESULTS[1:])
    assert "keeps no word counts" in cli("task=report", "run=run", "data.group=author", status=2).err
    private, known = (tt.open_run(run).with_topics({"Both": [0, 1]}).groups() for run in ("run", "open"))
    assert private["mean"].to_numpy() == pytest.approx(known["mean"].to_numpy(), abs=1e-6)
    # How far the members' errors cancel is taken from the whole sample, which says little of two rows.
    assert (private["high"] - known["high"])[known["group"] != "Rare"].abs().max() < 0.005


@pytest.fixture
def stopping(monkeypatch):
    """Stops the next run at its fourth part, and lists the parts that each later one scores."""
    score, scored = scoring._score_part, []

    def stop(model, private, piece):
        if piece[0].number == 3 and "stopped" not in scored:
            scored[:] = ["stopped"]
            raise KeyboardInterrupt
        scored.extend([piece[0].number] * piece[1])
        return score(model, private, piece)

    monkeypatch.setattr(scoring, "_score_part", stop)
    return scored


@pytest.mark.parametrize("excerpts", ["true", "false"])
def test_a_stopped_run_goes_on_with_the_rest(cli, fit, stopping, excerpts):
    fit = *fit, "threads=1", f"report.excerpts={excerpts}"
    assert "The finished parts are in" in cli(*fit, "out=run", status=130).err
    if excerpts == "false":
        assert_private(Path("runs"))
    next(Path("runs").rglob("documents/part-000001.parquet")).write_bytes(b"cut short")
    assert "The other 400 were scored before" in cli(*fit, "out=run").out
    assert stopping[1:] == [1, 3, 4] and not Path("runs").exists()
    cli(*fit, "out=unbroken")
    assert contents("run", *RESULTS) == contents("unbroken", *RESULTS)


@pytest.mark.parametrize("change", ["seed=1", "data.date_order=ymd", "report.excerpts=false", "the file"])
def test_no_part_is_reused_after_a_change(cli, fit, stopping, change):
    cli(*fit, "threads=1", "out=run", status=130)
    if change == "the file":
        table = pl.read_parquet("archive.parquet")
        table.with_columns(pl.col("author").replace("a0", "b0")).write_parquet("archive.parquet")
    cli(*fit, "threads=1", "out=run", *[change] * ("=" in change))
    assert stopping[1:] == [0, 1, 2, 3, 4]


def test_a_file_that_changes_during_the_run_is_refused(cli, fit, monkeypatch):
    read_parts = scoring.read_parts

    def change_first(*given, **options):
        pl.read_parquet("archive.parquet").reverse().write_parquet("archive.parquet")
        return read_parts(*given, **options)

    monkeypatch.setattr(scoring, "read_parts", change_first)
    assert "changed while its rows were being scored" in cli(*fit, "out=run", status=2).err
    assert not Path("run").exists() and not Path("runs").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="it needs SIGKILL")
def test_a_killed_run_goes_on_too(cli, fit):
    cli(*fit, "out=model")
    apply = "task=apply", "run=model", *fit[:2], "report=none", "threads=1", "out=run"
    script = f"""
import os, sys
from topictorch.cli.app import main
from topictorch.corpus import parts
from topictorch.tasks import scoring
parts.PART_ROWS, score = {PART}, scoring._score_part
scoring._score_part = lambda *given: os.kill(os.getpid(), 9) if given[2][0].number == 2 else score(*given)
main(sys.argv[1:])
"""
    paths = {"PYTHONPATH": str(Path(tt.__file__).parents[1])}
    assert subprocess.run([sys.executable, "-c", script, *apply], env=os.environ | paths).returncode == -9
    said = cli(*apply).out
    assert "Scored 500 rows" in said and "The other 400 were scored before" in said
    assert contents("run", *RESULTS[:3]) == contents("model", *RESULTS[:3])
    assert sorted(path.name for path in Path().iterdir()) == ["archive.parquet", "model", "run"]


@pytest.mark.parametrize("method", ["lda", "lsa"])
def test_threads_do_not_change_a_byte(cli, fit, method):
    cli(*fit, f"method={method}", "out=model")
    for threads in (1, 2):
        cli("task=apply", "run=model", *fit[:2], "report=none", f"threads={threads}", f"out={threads}")
    assert contents("1", *RESULTS) == contents("2", *RESULTS)


@pytest.mark.skipif(not find_spec("ray"), reason="Ray is not installed")
def test_nor_do_rays_workers(cli, fit):
    cli(*fit, "device=cpu", "data.cluster=author", "out=here")
    cli(*fit, "device=cpu", "data.cluster=author", "engine=ray", "engine.workers=2", "out=there")
    assert contents("here", *RESULTS) == contents("there", *RESULTS)


def test_repeating_and_replacing(cli, fit, large):
    cli(*fit, "out=run")
    cli("--config-path", "run", "out=again")
    assert contents("run", *RESULTS) == contents("again", *RESULTS)
    cli(fit[0], *fit[2:], "out=run", "overwrite=true")
    assert not Path("run/documents").exists() and len(tt.open_run("run").rows) == N
    cli(*fit, "out=run", "overwrite=true")
    assert len(pl.read_parquet("run/documents")) == N and not list(Path("run").glob("documents.*"))


def test_an_archive_holds_the_sample_and_the_means_of_all(cli, fit):
    cli(*fit, "export=zip", "out=run")
    with zipfile.ZipFile("run/replication.zip") as packed:
        packed.extractall("unpacked")
    assert (
        not list(Path("unpacked").glob("documents*"))
        and len(pl.read_parquet("unpacked/sample.parquet")) == 150
    )
    assert contents("unpacked", *RESULTS[1:]) == contents("run", *RESULTS[1:])
    said = cli("task=replicate", "run=unpacked").out
    assert "Every table matches" in said and "of all 900 rows are taken over" in said
    with pytest.raises(tt.InputError, match="only a sample of its 900 rows"):
        tt.open_run("unpacked").documents()
    for task in (
        ("task=effects", "effects.formula=outlet", "effects.refits=0"),
        ("task=validate", "validate.refits=2"),
    ):
        said = cli(*task, "run=unpacked", "report=none").out
        assert "used a random sample of 150 of the 900 documents" in " ".join(said.split())


def test_a_sample_that_is_too_small_or_mistyped_gets_advice_that_fits(cli, fit):
    assert "take a larger data.sample" in cli(*fit[:4], "k=12", "report=none").err
    for typed, advice in (("100,000", "data.sample=100000."), ("0.1", "whole number"), ("1e5", "in digits")):
        assert advice in cli(fit[0], f"data.sample={typed}", status=2).err
    assert "add -m" in cli(fit[0], "data.sample=100,200", status=2).err


def test_analyses_and_comparisons_use_the_sample_and_say_so(cli, fit):
    cli(*fit, "out=run")
    before, sentence = contents("run", *RESULTS[:3]), "used a random sample of 150 of the 900 documents"
    cli("task=effects", "run=run", "effects.formula=outlet", "effects.refits=0", "report=none", "out=effects")
    cli("task=validate", "run=run", "validate.refits=0", "validate.codes=outlet", "report=none", "out=checks")
    for folder in ("effects", "checks"):
        assert sentence in " ".join(Path(folder, "methods.txt").read_text(encoding="utf-8").split())
    assert contents("run", *RESULTS[:3]) == before
    larger = "task=effects", "run=run", "effects.formula=outlet", "effects.refits=2", "data.sample=400"
    assert "sample of 400 of the 900" in " ".join(cli(*larger, "report=none", "out=larger").out.split())

    assert "A sweep uses only the sample" in cli("-m", *fit, "seed=0,1", "out=sweep").out
    study = "task=study", "study.k=[2,3]", "study.folds=2", *fit[:4], "report=none"
    assert "A study uses only the sample" in cli(*study, "out=study").out
    for run in (*Path("sweep").glob("*/run.json"), *Path("study").glob("*/run.json")):
        assert "all_rows" not in json.loads(run.read_text(encoding="utf-8"))
        assert "All of this run rests on a random sample of 150 of the 900" in tt.open_run(run.parent).html()
