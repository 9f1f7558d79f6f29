import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pytest

import topictorch as tt
from topictorch.errors import InputError
from topictorch.results import labels, maps

FEW = "report.map_documents=100"


@pytest.mark.filterwarnings("ignore:.*is not in UTF-8")
def test_everything_follows_the_labels_without_the_source_or_the_model(cli, themes_csv, read_table):
    shutil.copy(themes_csv, "in.csv")
    cli("data.path=in.csv", "data.max_df=1", "data.group=outlet", "k=3", "out=run", "report=none", FEW)
    Path("in.csv").unlink()
    shutil.rmtree("run/model")
    Path("run").rename("moved")
    edited = "topic;label;words\r\n2;Pêche à la ligne;x\r\n0;=Bateaux, régates;y\r\n;;\r\n".encode("cp1252")
    Path("moved/labels.csv").write_bytes(edited)
    cli("task=report", "run=moved", "export=[svg,dta]", "report.period=quarter")

    assert Path("moved/labels.csv").read_bytes() == edited
    for table in ("topics", "topic_summary", "trends", "groups"):
        named = {(row["topic"], row["label"]) for row in read_table(f"moved/{table}.csv")}
        assert named == {("0", "'=Bateaux, régates"), ("1", ""), ("2", "Pêche à la ligne")}
    figures = list(Path("moved/figures").glob("*.svg"))
    assert len(figures) == 5
    for file in [Path("moved/report.html"), *figures]:
        assert "Pêche à la ligne" in file.read_text(encoding="utf-8"), file
    with pd.read_stata("moved/documents.dta", iterator=True) as stata:
        assert stata.variable_labels()["topic_2"] == "Pêche à la ligne"
    assert tt.open_run("moved").period == "quarter"
    cli("task=report", "run=moved", "report.map_documents=0")  # no figure may be left with old labels
    assert set(figures) - set(Path("moved/figures").iterdir()) == {Path("moved/figures/document_map.svg")}


def test_text_that_was_left_out_stays_out(cli, themed_texts, save_table):
    texts = [f"{text}\nAll 1999 of this is by them and for us." for text in themed_texts()]
    save_table("in.csv", title=["Headline"] * 300, text=texts)

    def quoting():
        return [
            f.name for f in Path("run").rglob("*") if f.is_file() and b"by them and for us" in f.read_bytes()
        ]

    cli("data.path=in.csv", "k=3", "out=run", FEW)
    assert "report.html" in quoting()
    cli("task=report", "run=run", "report.excerpts=false")
    cli("task=report", "run=run")
    assert "report.html" not in quoting()
    assert "Headline" not in Path("run/report.html").read_text(encoding="utf-8")

    cli("data.path=in.csv", "k=3", "out=run", FEW, "report.excerpts=false", "overwrite=true")
    run = tt.open_run("run")
    assert (quoting(), len(run.snippets), run.typical["pieces"].list.len().sum()) == ([], 0, 0)
    assert "fit the model again" in cli("task=report", "run=run", "report.excerpts=true", status=2).err


def test_groups_and_clusters_can_be_chosen_after_the_fit(cli, quick, read_table):
    cli(*quick, "k=3", "out=later")
    cli(*quick, "k=3", "out=before", "data.group=outlet", "data.cluster=date")
    cli("task=report", "run=later", "data.group=outlet", "data.cluster=date", "report=none")
    assert read_table("later/groups.csv") == read_table("before/groups.csv")
    assert len(tt.open_run("later").groups()) == 6
    assert "outlet" in cli("task=report", "run=later", "data.group=paper", status=2).err


def test_a_later_report_draws_no_map_again_unless_its_options_change(cli, quick, monkeypatch):
    cli(*quick[:2], "method=lsa", "k=4", "out=run", FEW)
    page = Path("run/report.html").read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(maps, "_embedding", None)
        cli("task=report", "run=run")
    assert Path("run/report.html").read_bytes() == page
    assert len(tt.open_run("run").with_options(map_starts=1).document_map.trial_divergences) == 1
    assert len(tt.open_run("run").with_options(map_documents=20).document_map.points) == 20


@pytest.mark.parametrize(
    ("label", "encoding"),
    [
        *((label, "cp1252") for label in ("Pêche", "Women’s rights", "£ sterling", "Crise à Paris", "Miljø")),
        ("Экономика", "cp1251"),
        ("外交政策", "cp932"),
    ],
)
def test_one_short_label_in_excels_code_page(tmp_path, label, encoding):
    (tmp_path / "labels.csv").write_bytes(f'topic,label,words\r\n0,{label},"tax, war"\r\n'.encode(encoding))
    with pytest.warns(tt.TopictorchWarning, match="save it as CSV UTF-8"):
        assert labels.read(tmp_path / "labels.csv", 1).labels == {0: label}


@pytest.mark.filterwarnings("ignore:.*is not in UTF-8")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(("separator", "end"), [(",", "\n"), (";", "\r\n"), ("\t", "\r")])
def test_labels_as_spreadsheets_save_them(tmp_path, encoding, separator, end):
    lines = [
        ["Topic", "Label ", "words"],
        ["1", '"Économie, ""marché"""', "impôt société état dépenses crédit année intérêt"],
        ["0", "'=NA", ""],
        ["2", "", ""],
    ]
    (tmp_path / "labels.csv").write_bytes(end.join(map(separator.join, lines)).encode(encoding))
    assert labels.read(tmp_path / "labels.csv", 3).labels == {0: "=NA", 1: 'Économie, "marché"'}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("topic,label\n3,a", "from 0 to 2"),
        ("topic,label\n1,a\n1,b", "two labels"),
        ("topic,label\n1,war, peace", "in quotes"),
        ('topic,label\n1,"war\n2,peace', "quotation mark"),
        ("number,name\n1,a", "topic and label"),
        ("", "topic and label"),
    ],
)
def test_labels_that_cannot_be_trusted_are_refused(tmp_path, text, said):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(InputError, match=said):
        labels.read(tmp_path / "labels.csv", 3)


def test_a_run_saved_from_python_is_an_ordinary_run(cli, themed_texts, read_table):
    corpus = tt.Corpus.from_texts(themed_texts(), ids=["=1+1", *map(str, range(299))])
    with pytest.warns(tt.TopictorchWarning, match="apostrophe stands before the cells of id"):
        saved = tt.save_run(tt.LSA(k=3).fit(corpus), corpus, "run", export=["xlsx"], write=False)
    assert Path("run/documents.xlsx").exists()
    assert [row["id"] for row in read_table("run/documents.csv")[:2]] == ["'=1+1", "0"]
    assert tt.open_run("run").rows["id"][0] == "=1+1"
    pd.testing.assert_frame_equal(tt.open_run("run").documents(), saved.documents())
    assert "data.path" in cli("--config-path", "run", status=2).err


def test_labels_may_be_typed_by_hand_in_short_rows(tmp_path):
    (tmp_path / "labels.csv").write_text(
        'topic,label,words\n2, War and peace\n\n0,,"tax, law"\n1\n3,Trade,x\n'
    )
    assert labels.read(tmp_path / "labels.csv", 4).labels == {2: "War and peace", 3: "Trade"}


def test_a_run_of_the_first_release_gains_what_it_did_not_record():
    run = tt.open_run(Path(__file__).parent / "format_1" / "run")
    assert (run.info.stemmer, run.info.fitted_text, run.info.data["mentions"]) == ("english", [], True)
    assert run.design["copies"].is_unique().all()
    assert run.clustered_by(None).design["cluster"].is_unique().all()


def test_the_stored_metrics_and_info_are_read_back_whole(cli, quick):
    cli(*quick, "k=3", "holdout=0.2", "out=run")
    run = tt.open_run("run")
    assert json.dumps(run.metrics) == json.dumps(json.loads(Path("run/metrics.json").read_text()))
    assert run.info.to_json() | {"report": asdict(run.options)} == json.loads(
        Path("run/run.json").read_text()
    )
    assert run.measurements.heldout.documents == run.info.held_out == 60
