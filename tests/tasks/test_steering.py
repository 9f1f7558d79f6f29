import shutil
from pathlib import Path

import pytest
import yaml

import topictorch as tt


@pytest.fixture
def keywords(cli, save_table):
    return save_table(
        "my keywords.csv", topic=["fruit", "fruit", "no"], keyword=["applea", "pear", "Cellob*"]
    )


def initials(folder):
    return "".join(words[0][0] for words in tt.open_run(folder).top_words())


def test_a_keyword_run_is_labelled_and_repeats_without_the_file(cli, quick, keywords, read_table):
    said = cli(*quick, "k=3", f"method.keywords={keywords}", "data.min_df=25", "out=run").err
    assert "pear (fruit)" in said
    assert [row["label"] for row in read_table("run/labels.csv")] == ["fruit", "no", ""]
    assert "applea" in tt.load("run").vocabulary  # which is in 20 documents
    keywords.unlink()
    cli("--config-path", "run", "out=again")
    assert tt.open_run("again").top_words() == tt.open_run("run").top_words()
    assert tt.open_run("again").labels == {0: "fruit", 1: "no"}


def test_an_unsupported_keyword_topic_is_marked_wherever_it_is_shown(cli, quick, read_table):
    Path("absent.csv").write_text("topic,keyword\nBoats,boat*\nZoo,zebra\n")
    cli(*quick, "k=4", "method.keywords=absent.csv", "export=tex", "out=run")
    marked = ["unsupported" in row["flags"] for row in read_table("run/topic_summary.csv")]
    assert marked == [False, True, False, False]
    assert "did not support the keywords of Zoo" in Path("run/methods.txt").read_text()


def test_the_keywords_file_is_never_overwritten(cli, quick, keywords):
    cli(*quick, "k=3", "out=run")
    shutil.copy(keywords, "run/keywords.csv")
    said = cli(*quick, "method.keywords=run/keywords.csv", "out=run", "overwrite=true", status=2).err
    assert "the folder that would be replaced" in said
    assert "set k=2 or more" in cli(*quick, "k=1", f"method.keywords={keywords}", status=2).err


def test_a_run_goes_on_with_its_k_settings_and_labels(cli, quick, themed_texts, save_table, read_table):
    cli(*quick, "k=3", "data.stop_words=[boata]", "out=first")
    save_table("first/labels.csv", topic=[0, 1, 2], label=["sea", "", ""], merge=["", "land", "land"])
    save_table("grown.csv", text=themed_texts((150, 30, 60)))
    cli("method.start=first", "data.path=grown.csv", "report=none", "out=second")
    assert initials("second") == initials("first") == "bca"
    assert [(row["label"], row["merge"]) for row in read_table("second/labels.csv")] == [
        ("sea", ""),
        ("", "land"),
        ("", "land"),
    ]
    assert "boata" not in tt.load("second").vocabulary
    assert yaml.safe_load(Path("second/config.yaml").read_text())["method"]["start"] == str(
        Path.cwd() / "first"
    )
    for name in ("run.json", "metrics.json", "model/model.json"):
        assert str(Path.cwd()) not in Path("second", name).read_text()

    cli("--config-path", "second", "out=again")
    assert tt.open_run("again").top_words() == tt.open_run("second").top_words()
    cli("-m", "method=lda,nmf", "method.start=first", "report=none", "out=sweep")
    assert initials("sweep/lda-k3") == initials("sweep/nmf-k3") == "bca"
    grown = tt.read("grown.csv", max_df=1)
    assert tt.Run.of(tt.LDA(start="first").fit(grown), grown).labels == {0: "sea"}

    assert "set k=3 or more" in cli("method.start=first", "k=2", status=2).err
    assert "would be replaced" in cli("method.start=first", "out=first", "overwrite=true", status=2).err
    assert "no folder runs/first" in cli("method.start=runs/first", status=2).err


def test_a_started_run_needs_no_earlier_folder(cli, quick, keywords):
    cli(*quick, "k=3", f"method.keywords={keywords}", "data.passage=20", "out=first")
    cli("method.start=first", "report=none", "out=second")
    shutil.rmtree("first")
    cli("--config-path", "second", "out=again")
    assert tt.open_run("again").top_words() == tt.open_run("second").top_words()
    cli(
        "task=effects",
        "run=second",
        "effects.formula=outlet",
        "effects.refits=10",
        "report=none",
        "out=effects",
    )
    assert "fruit" in Path("effects/effects.csv").read_text()


@pytest.mark.parametrize("option", ["study.keywords", "method.keywords"])
def test_a_study_chooses_the_number_of_free_topics(cli, quick, keywords, option):
    said = cli(
        "task=study", *quick, f"{option}={keywords}", "study.k=[1,2,3,5]", "study.folds=2", "out=study"
    )
    study = tt.open_study("study")
    assert (study.findings.info.grid, list(study.findings.methods)) == ([2, 3, 5], ["nmf", "lda"])
    assert "2 keyword topics and 1 free one" in " ".join(said.out.split())
    assert tt.open_run("study/lda-k3").labels == {0: "fruit", 1: "no"}


def test_a_study_in_python_takes_keywords(themed_texts):
    corpus = tt.Corpus.from_texts([*themed_texts(), "applea quince"], max_df=1)
    keywords = {"fruit": ["applea", "quince"]}
    study = tt.study(corpus, ["lda"], keywords=keywords, folds=2, progress=False)
    assert study.findings.info.grid == [1, 3, 4, 5, 6, 8, 11]
    assert study.model("lda").keyword_topics[0].terms == ["applea", "quince"]
    with pytest.raises(tt.InputError, match="lsa takes no keywords"):
        tt.study(corpus, ["lda", "lsa"], keywords=keywords)


def test_a_held_out_figure_after_an_earlier_fit_is_not_passed_off_as_fair(cli, quick):
    assert "flatters" not in cli(*quick, "k=3", "holdout=0.2", "out=first").err
    assert "flatters" not in cli("method.start=first", "report=none", "out=whole").err
    assert "flatters" in cli("method.start=first", "holdout=0.2", "report=none", "out=second").err
    doubted = ["would flatter" in tt.open_run(name).html() for name in ("first", "whole", "second")]
    assert doubted == [False, False, True]
