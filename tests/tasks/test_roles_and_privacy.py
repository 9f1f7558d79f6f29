"""A column has one meaning in every task, and `report.excerpts=false` leaves no text behind."""

import re
import zipfile
from pathlib import Path

import polars as pl
import pytest

import topictorch as tt

FIT = "k=3", "data.max_df=1", "report.map_documents=0"


def test_a_report_reads_groups_and_clusters_as_a_fit_does(cli, save_table, themed_texts):
    parties = ["Lab", "Lab ", " ", "con", "Con", "Con", "NA", "lab", "2", "10"] * 6
    save_table(
        "t.csv", Text=themed_texts((20, 20, 20)), Party=parties, status=[*"abc"] * 20, wave=[1, 1.0, 2] * 20
    )
    roles = "data.group=party", "data.cluster=status"
    cli("data.path=t.csv", *FIT, *roles, "out=fitted")
    cli("data.path=t.csv", *FIT, "data.group=wave", "out=later")
    cli("task=report", "run=later", *roles)
    assert Path("later/groups.csv").read_text() == Path("fitted/groups.csv").read_text()
    assert tt.open_run("later").groups()["group"].unique().tolist() == ["2", "10", "Con", "Lab"]
    page = Path("later/report.html").read_text(encoding="utf-8")
    assert re.search(r"data\.group\W+\w*\W*\w*\W*Party", page)

    cli("task=report", "run=later", "data.cluster=null")
    groups = tt.open_run("later").groups()
    assert (groups["clusters"] == groups["n"]).all()
    cli("task=report", "run=later", "data.group=null")
    assert not Path("later/groups.csv").exists()


def test_copies_are_one_cluster_and_stock_answers_are_not(themed_texts):
    texts = themed_texts((10, 10, 10))
    near = [" ".join(text.split()[:-1]) for text in texts]

    def groups(texts, **options):
        corpus = tt.read(
            {"text": texts, "g": ["x"] * len(texts), "own": range(len(texts))},
            group="g",
            encoder=model.encoder,
            **options,
        )
        run = tt.Run.of(model, corpus)
        assert run.clustered_by(None).groups()["clusters"].equals(run.groups()["clusters"])
        return run.groups()

    model = tt.LDA(k=3).fit(tt.Corpus.from_texts(texts))
    once = groups(texts)
    for repeated in (groups(texts * 10), groups(texts * 10, cluster="own")):
        assert repeated["clusters"].tolist() == [30] * 3
        assert repeated["low"].tolist() == pytest.approx(once["low"].tolist())
    assert groups(texts + near)["clusters"][0] == 30
    assert groups(texts + ["applea boatb"] * 7)["clusters"][0] == 37


SECRET = b"my neighbour"


def files_with_the_secret(folder):
    def content(file):
        if file.suffix == ".parquet":
            return str(pl.read_parquet(file).to_dicts()).encode()
        if file.suffix == ".xlsx":
            with zipfile.ZipFile(file) as book:
                return b"".join(map(book.read, book.namelist()))
        return file.read_bytes()

    return sorted(file.name for file in Path(folder).rglob("*") if file.is_file() and SECRET in content(file))


@pytest.fixture
def survey(save_table, themed_texts, cli):
    answers = themed_texts((300, 300, 300))
    save_table(
        "survey.csv",
        answer1=[f"It is my neighbour. {answer}" for answer in answers],
        answer2=["my neighbour"] * 900,
        answer3=[f"What my neighbour said on day {row}" for row in range(900)],
        view=["I strongly agree with all this", "I do not agree at all"] * 450,
        name=[f"R {row}" for row in range(900)],
    )
    return "data.path=survey.csv", "data.text=[answer1,answer2]"


def test_no_output_has_a_column_of_text(cli, survey):
    private, export = "report.excerpts=false", "export=[xlsx,dta]"
    cli(*survey, *FIT, export, "out=open")
    assert len(files_with_the_secret("open")) >= 6
    cli(*survey, *FIT, export, private, "out=fit")
    cli("task=apply", "run=fit", survey[0], export, "out=applied")
    cli("task=report", "run=open", private)
    cli("task=study", *survey, *FIT[1:], private, "study.methods=[lsa]", "study.k=[2,3]", "out=study")
    cli("task=prepare", *survey, private, "out=prepared")
    for folder in ("fit", "applied", "open", "study", "prepared"):
        assert files_with_the_secret(folder) == [], folder
    assert list(tt.open_run("fit").documents().columns[:4]) == ["id", "view", "name", "status"]


@pytest.mark.parametrize("interface", ["fit", "report", "python", "subset", "other columns", "study"])
def test_nothing_of_such_a_corpus_stays_in_the_cache(interface, cli, survey, monkeypatch, tmp_path):
    monkeypatch.setenv("TOPICTORCH_CACHE", str(tmp_path / "cache"))
    tt.read().summary  # noqa: B018
    others = set(Path("cache").rglob("*.npz"))
    cli(*survey, *FIT, "data.min_df=2", "report=none", "out=earlier")
    assert set(Path("cache").rglob("*.npz")) > others != set()
    if interface == "fit":
        cli(*survey, *FIT, "report.excerpts=false", "out=fit")
    elif interface == "report":
        cli("task=report", "run=earlier", "report.excerpts=false")
    elif interface == "other columns":
        cli("task=prepare", survey[0], "data.text=[answer1,answer3]", "report.excerpts=false", "out=prepared")
    elif interface == "study":
        corpus = tt.read("survey.csv", text=["answer1", "answer2"], max_df=1)
        tt.study(corpus, ["lsa"], [2, 3], report={"excerpts": False}, progress=False)
    else:
        corpus = tt.read("survey.csv", text=["answer1", "answer2"], max_df=1)
        corpus = corpus.subset(range(500)) if interface == "subset" else corpus
        tt.save_run(tt.LSA(k=2).fit(corpus), corpus, "saved", excerpts=False, write=False)
    assert set(Path("cache").rglob("*.npz")) == set()


def test_applying_to_another_column_leaves_out_those_of_the_fit(cli, survey):
    cli(*survey, *FIT, "report=none", "out=run")
    pl.read_csv("survey.csv").rename({"answer1": "later"}).write_csv("later.csv")
    apply = "task=apply", "run=run", "data.path=later.csv", "data.text=later", "report=none"
    said = cli(*apply, "report.excerpts=false", "out=private").out
    assert "left out: answer2, answer3" in " ".join(said.split())
    cli(*apply, "out=cleaned")
    cli("task=report", "run=cleaned", "report.excerpts=false")
    assert files_with_the_secret("private") == files_with_the_secret("cleaned") == []


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_cleaned_run_is_repeated_without_its_text(is_edited, cli, survey):
    cli(*survey, *FIT, "report=none", "out=run")
    config = Path("run/config.yaml")
    if is_edited:
        config.write_text(config.read_text().replace("\nk: 3", "\nk: 2"))
    expected = config.read_text().replace("excerpts: true", "excerpts: false")
    cli("task=report", "run=run", "report.excerpts=false")
    assert config.read_text() == expected
    cli("--config-path", "run", "out=again")
    assert files_with_the_secret("again") == []


@pytest.mark.parametrize("name", ["documents.csv", "documents-kept.csv", "report.html"])
def test_a_run_is_not_cleaned_around_the_users_copies(name, cli, survey):
    cli(*survey, *FIT, "report=none", "out=run")
    Path("run", name).write_bytes(SECRET)
    Path("run/analysis.R").write_text("1")
    clean = "task=report", "run=run", "report.excerpts=false"
    assert name in cli(*clean, status=2).err
    assert tt.open_run("run").options.excerpts
    Path("run", name).rename(name)
    cli(*clean)
    assert files_with_the_secret("run") == []


def test_a_private_fit_names_the_users_copies_that_it_leaves(cli, survey):
    cli(*survey, *FIT, "report=none", "out=run")
    Path("run/documents.csv").write_bytes(SECRET)
    said = cli(*survey, *FIT, "report=none", "out=run", "overwrite=true", "report.excerpts=false").err
    assert "may hold the documents' text" in " ".join(said.split())
    assert files_with_the_secret("run") == ["documents-kept.csv"]


def test_a_stop_list_that_was_prepared_in_private_quotes_nothing(cli, save_table, themed_texts):
    footer = "\nPlease tell my neighbour nothing about these answers"
    save_table("t.csv", text=[text + footer * (row % 3 == 0) for row, text in enumerate(themed_texts())])
    cli("task=prepare", "data.path=t.csv", "out=open")
    assert "stop_words.txt" in files_with_the_secret("open")
    cli("task=prepare", "data.path=t.csv", "report.excerpts=false", "out=list")
    cli("data.path=t.csv", *FIT, "data.stop_words=list/stop_words.txt", "report.excerpts=false", "out=run")
    assert files_with_the_secret("run") == []
