"""The replication archive: what it must not hold, and that it gives its tables again by itself."""

import getpass
import hashlib
import io
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import topictorch as tt

pytestmark = pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning")

TABLES = ("documents", "topics", "topic_summary", "groups", "trends")
FIT = ["data.path=secret_folder/texts.csv", "data.group=outlet", "data.cluster=issue", "k=4", "report=none"]
SENTENCE = "whispered between ourselves"


@pytest.fixture(scope="module")
def columns():
    """Overlapping themes, so that other documents or another split would give other topics."""
    random = np.random.default_rng(0)
    words = [a + b + "o" for a in ("tax", "ship", "vot", "farm") for b in "bcdfghjklmnpqrt"]
    topics = random.dirichlet(np.full(len(words), 0.2), 4)
    texts = [" ".join(random.choice(words, 45, p=random.dirichlet([0.4] * 4) @ topics)) for _ in range(170)]
    texts = [f"{text}, {SENTENCE}." for text in texts]
    texts += [*texts[:12], "", *[f"RT @ann: {words[0]} {words[20]}"] * 17]
    return {
        "id": [f"{row:04}" for row in range(200)],
        "date": [f"{2000 + row % 5}-03-01" for row in range(200)],
        "outlet": ["Herald", "Times"] * 100,
        "issue": [f"i{row // 4}" for row in range(200)],
        "remark": [f"this was only ever said in confidence, on day {row}" for row in range(200)],
        "text": texts,
    }


@pytest.fixture
def data(cli, save_table, columns):
    Path("secret_folder").mkdir()
    Path("secret_folder/stop.txt").write_text("taxbo\n")
    return save_table("secret_folder/texts.csv", **columns)


def unpacked(run="run", to="elsewhere"):
    shutil.unpack_archive(f"{run}/replication.zip", to)
    return Path(to)


def everything_in(file):
    """With the tables unpacked, since compression would hide their text."""
    with zipfile.ZipFile(file) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    return "".join(
        name
        + (
            str(pl.read_parquet(io.BytesIO(raw)).rows())
            if name.endswith(".parquet")
            else raw.decode("latin-1")
        )
        for name, raw in contents.items()
    )


def assert_replicates(cli, *more, says="found the same"):
    said = cli("task=replicate", "run=elsewhere", "out=again", "overwrite=true", *more).out
    assert says in said
    assert "Every table matches" in said
    return said


def test_one_command_gives_the_tables_where_nothing_else_is_left(cli, data, tmp_path):
    cli(*FIT, "data.stop_words=secret_folder/stop.txt", "holdout=0.2", "out=run")
    Path("run/labels.csv").write_text(
        "topic,label,merge,hide\n0,,Money,\n1,Pêche,,\n2,,Money,\n3,,,x\n", "utf-8"
    )
    cli("task=report", "run=run", "export=zip", "report.period=year", "data.cluster=date")
    expected = {name: Path(f"run/{name}.csv").read_bytes() for name in TABLES[1:]}
    scores, folder = pl.read_csv("run/documents.csv").drop("remark"), unpacked()
    shutil.rmtree("run")
    shutil.rmtree("secret_folder")

    (command,) = [
        line.split() for line in (folder / "README.md").read_text().splitlines() if "=replicate" in line
    ]
    train = Path(__file__).parents[2] / "train.py"
    done = subprocess.run([sys.executable, train, *command[1:]], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "again, and found the same 4 topics" in done.stdout
    (again,) = (folder / "runs").iterdir()
    assert {name: (again / f"{name}.csv").read_bytes() for name in expected} == expected
    assert pl.read_csv(again / "documents.csv").equals(scores)
    assert set(pl.read_csv(again / "groups.csv")["label"]) == {"Money", "Pêche"}


def test_it_holds_no_text_and_no_paths_but_all_that_a_journal_asks(cli, data, tmp_path):
    paths = "data.stop_words=secret_folder/stop.txt", f"reference={data}", f"checkpoints={tmp_path / 'saved'}"
    said = cli(*FIT, *paths, "data.phrases=false", "export=[zip,tex]", "out=run").out
    assert "these of your columns: id, date, outlet, issue." in said
    held = everything_in("run/replication.zip")
    for secret in (
        SENTENCE,
        "in confidence",
        "[Say",
        "secret_folder",
        tmp_path.name,
        f"/{getpass.getuser()}",
    ):
        assert secret not in held
    assert hashlib.sha256(data.read_bytes()).hexdigest() in (unpacked() / "README.md").read_text()
    assert Path("elsewhere/word_lists/stop_words.txt").read_text() == "taxbo\n"
    assert "torch " in Path("elsewhere/versions.txt").read_text()
    first = pl.read_parquet("elsewhere/counts.parquet").filter(row=1)
    words = pl.read_csv(data)["text"][0].replace(",", "").split()
    assert len(first) > 5
    assert all(words.count(word) == count for _, word, count in first.rows())


def test_the_same_run_gives_the_same_bytes(cli, data):
    cli(*FIT, "export=zip", "out=run")
    first = Path("run/replication.zip").read_bytes()
    shutil.move("run", "moved")
    cli("task=report", "run=moved", "export=docx", "report=none")
    assert Path("moved/replication.zip").read_bytes() == first


@pytest.mark.parametrize(
    "options",
    [
        ["data.pool=issue", "holdout=0.1"],
        ["data.passage=15", "data.deduplicate=true", "holdout=0.2"],
        ["data.deduplicate=true", "method=nmf"],
    ],
)
def test_rearranged_documents_give_the_same_fit_and_effects(cli, data, options):
    cli(*FIT, *options, "export=zip", "out=run")
    effects = "task=effects", "effects.formula=outlet + date", "effects.refits=2", "report=none"
    cli(*effects, "run=run", "out=first")
    unpacked()
    data.unlink()
    assert assert_replicates(cli).count("identical") == len(TABLES)
    cli(*effects, "run=elsewhere", "out=second")
    assert Path("second/effects.csv").read_text() == Path("first/effects.csv").read_text()


def test_a_validation_from_the_counts_keeps_the_same_copies_together(cli, save_table, columns):
    """Only the order of their words shows that these are copies."""
    texts = columns["text"][:100]
    save_table("texts.csv", text=[*texts, *(f"{text} taxbo" for text in texts)])
    cli("data.path=texts.csv", "k=4", "report=none", "export=zip", "out=run")
    unpacked()
    for run in ("run", "elsewhere"):
        cli("task=validate", f"run={run}", "validate.refits=2", "report=none", f"out={run}-checked")
    first, second = (tt.open_validation(f"{run}-checked") for run in ("run", "elsewhere"))
    assert first.topics().equals(second.topics())


def test_a_signed_model_and_an_applied_one_replicate(cli, data):
    cli(*FIT, "method=pca", "export=zip", "out=run")
    unpacked()
    assert "topics_negative.csv" in assert_replicates(cli)
    cli("task=apply", "run=run", f"data.path={data}", "report=none", "export=[zip,docx]", "out=new")
    assert str(Path.cwd()) not in everything_in("new/replication.zip")
    shutil.rmtree("elsewhere")
    unpacked("new")
    assert_replicates(cli, says="fitted to other documents")


def test_a_steered_fit_needs_neither_its_keywords_file_nor_the_run_that_it_started_from(cli, data, tmp_path):
    keywords = Path("secret_folder/keywords.csv")
    keywords.write_text("topic,keyword\nMoney,tax*\nMoney,zebra\n")
    cli(*FIT, f"method.keywords={keywords}", "export=zip", "out=secret_folder/first")
    unpacked("secret_folder/first")
    assert Path("elsewhere/word_lists/keywords.csv").read_text() == keywords.read_text()
    assert_replicates(cli, f"data.path={data}")
    cli(*FIT[:3], "k=5", "method.start=secret_folder/first", "report=none", "export=zip", "out=run")
    assert "secret_folder" not in everything_in("run/replication.zip")
    shutil.rmtree("elsewhere")
    methods = (unpacked() / "methods.txt").read_text("utf-8")
    for said in (
        "(Money: tax*, zebra), and left 4 free",
        "1 did not occur",
        "the 4 topics of an earlier model",
    ):
        assert said in methods
    assert_replicates(cli, f"data.path={data}")
    shutil.rmtree("secret_folder")
    assert_replicates(cli)


def test_a_run_from_python_replicates_or_says_that_it_does_not(cli, columns):
    corpus = tt.Corpus.from_texts(columns["text"], metadata={"outlet": columns["outlet"]}, group="outlet")
    tt.save_run(tt.LDA(k=4, seed=3).fit(corpus), corpus, "run", export=["zip"], write=False)
    unpacked()
    assert_replicates(cli)
    part = tt.LDA(k=4).fit(corpus.subset(np.arange(90)))
    tt.save_run(part, corpus, "run", overwrite=True, export=["zip"], write=False)
    unpacked()
    said = assert_replicates(cli, says="did NOT give the same topics: the cosines")
    assert "but only with the stored model" in said


def test_a_table_that_was_changed_does_not_match(cli, data):
    cli(*FIT, "export=zip", "out=run")
    file = unpacked() / "groups.csv"
    pl.read_csv(file).with_columns(pl.col("mean") + 0.01).write_csv(file)
    said = cli("task=replicate", "run=elsewhere", status=1)
    assert "differs in mean" in said.out
    assert "do not match those of elsewhere: groups.csv." in said.err
    assert "unpack the archive" in cli("task=replicate", "run=run/replication.zip", status=2).err
    assert "repeats the run as it was" in cli("task=replicate", "run=elsewhere", "k=5", status=2).err


def test_making_a_run_private_leaves_no_export_with_text_or_counts(cli, data):
    cli(*FIT, "export=[tex,docx,zip]", "out=run")
    assert "Typical document" in Path("run/topics.tex").read_text(encoding="utf-8")
    private = "task=report", "run=run", "report.excerpts=false", "report=none"
    for own in ("topics-final.docx", "topics.pdf"):
        shutil.copy("run/topics.docx", f"run/{own}")
        assert own in cli(*private, status=2).err
        Path("run", own).unlink()
    assert "It has no word counts" in cli(*private).out
    assert "Typical" not in Path("run/topics.tex").read_text(encoding="utf-8") + everything_in(
        "run/topics.docx"
    )
    assert not [*Path("run").rglob("counts*"), *unpacked().rglob("counts*")]

    assert_replicates(cli, says="nothing was fitted")
    assert "found the same" in assert_replicates(cli, f"data.path={data}", says="is the recorded one")
    data.write_text(data.read_text().replace("confidence", "public"))
    assert_replicates(cli, f"data.path={data}", says="has changed")


def test_a_run_of_the_first_release_gets_its_table_and_archive(cli):
    kept = Path(__file__).parent / "format_1"
    shutil.copytree(kept / "run", "run")
    cli("task=report", "run=run", "export=[tex,docx,zip]", "report=none")
    assert "Pêche" in Path("run/topics.tex").read_text(encoding="utf-8")
    assert "No file's checksum" in (unpacked() / "README.md").read_text()
    assert_replicates(cli, says="nothing was fitted")


def test_a_study_passes_the_formats_on_and_says_that_it_chose_k(cli, data):
    study = "task=study", "study.methods=[lda]", "study.k=[2,4,6]", "study.folds=2"
    cli(*study, f"data.path={data}", "report=none", "export=[tex,zip]", "out=study")
    (run,) = json.loads(Path("study/study.json").read_text())["runs"].values()
    assert "among 2, 4 and 6 by 2-fold cross-validation" in Path("study", run, "methods.txt").read_text(
        "utf-8"
    )
    unpacked(f"study/{run}")
    assert_replicates(cli)
    assert f"run=study/{run}" in cli("task=report", "run=study", "export=docx", status=2).err


def test_the_text_gives_the_tables_of_a_private_run_with_keywords_that_was_merged_afterwards(cli, data):
    Path("keywords.csv").write_text("topic,keyword\nMoney,taxco\nMoney,shipdo shipfo\nMoney,votgo taxho\n")
    cli(*FIT, "method.keywords=keywords.csv", "report.excerpts=false", "out=run")
    Path("run/labels.csv").write_text("topic,label,merge\n1,,Both\n2,,Both\n")
    assert "run task=report first" in cli("task=replicate", "run=run", status=1).err
    cli("task=report", "run=run", "export=zip", "report=none")
    unpacked()
    assert assert_replicates(cli, f"data.path={data}").count("identical") == len(TABLES)


def test_a_repeat_of_an_archive_with_keywords_keeps_its_labels(cli, data):
    Path("keywords.csv").write_text("topic,keyword\nMoney,tax*\n")
    cli(*FIT, "method.keywords=keywords.csv", "out=run")
    Path("run/labels.csv").write_text("topic,label,merge,hide\n0,Taxes,,\n1,,Both,\n2,,Both,\n3,,,x\n")
    cli("task=report", "run=run", "export=zip", "report=none")
    cli("--config-path", str(unpacked()), f"data.path={data}", "out=again")
    assert pl.read_csv("again/topic_summary.csv")["label"].to_list() == ["Taxes", "Both"]
    assert "does not name its documents' file" in cli("method.start=elsewhere", status=2).err
    assert "unpack the archive" in cli("task=validate", "run=run/replication.zip", status=2).err
