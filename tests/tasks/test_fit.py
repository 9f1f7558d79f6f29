import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torchmetrics import Metric

import topictorch as tt
from topictorch import kernels
from topictorch.corpus.folds import hold_out
from topictorch.measures import MEASURES, Measure
from topictorch.report.run.text import RunText
from topictorch.settings import choices_in

ROOT = Path(__file__).parents[2]
REPEATED = ("topics.csv", "documents.csv", "topic_summary.csv", "trends.csv", "model/weights.safetensors")


def metrics_of(folder):
    return json.loads((Path(folder) / "metrics.json").read_text(encoding="utf-8"))


def test_the_demo_writes_the_documented_folder_and_nothing_else(cli, read_table):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    said = cli("k=5", "report.map_documents=100")
    folder = Path("runs/lda-k5")
    assert said.err == ""
    assert "higher is better" in said.out
    assert "held-out" not in said.out
    assert [*Path().iterdir(), *Path("runs").iterdir()] == [Path("runs"), folder]
    for name in ("model/model.json", "config.yaml", "labels.csv", "report.html"):
        assert (folder / name).is_file()
    columns = {
        name: list(read_table(folder / f"{name}.csv")[0]) for name in ("topics", "documents", "groups")
    }
    assert columns["topics"] == ["topic", "rank", "word", "weight"]
    assert columns["documents"][:6] == ["id", "date", "president", "party", "status", "topic_0"]
    assert columns["groups"][:6] == ["group", "topic", "n", "mean", "low", "high"]
    assert read_table(folder / "trends.csv")[0]["period"] == "1790-01-01"
    metrics = metrics_of(folder)
    assert {"c_v", "c_npmi", "c_uci", "u_mass", "diversity", "fit_seconds", "kernels"} <= set(metrics)
    assert "heldout" not in metrics
    curves = EventAccumulator(str(folder / "tensorboard")).Reload()
    assert len(curves.Scalars(curves.Tags()["scalars"][0])) == metrics["passes"]
    assert "path: null" in (folder / "config.yaml").read_text(encoding="utf-8")


@pytest.mark.parametrize("method", choices_in("method"))
def test_a_topic_has_one_number_and_one_word_list_everywhere(cli, quick, read_table, themes_csv, method):
    size = "method.truncation=10" if method == "hdp" else "k=3"
    said = cli(*quick[:2], f"method={method}", size, "out=run", "report.map_documents=0")
    model, run = tt.load("run"), tt.open_run("run")
    page = Path("run/report.html").read_text(encoding="utf-8")
    words = read_table("run/topics.csv")
    for topic, top in enumerate(model.top_words(10)):
        assert [row["word"] for row in words if row["topic"] == str(topic)][:10] == top
        assert read_table("run/labels.csv")[topic]["words"] == run.topics()["words"][topic] == ", ".join(top)
        assert f"<b>{topic} </b> {', '.join(top)}" in page
        assert ", ".join(top[:4]) in next(line for line in said.out.splitlines() if line[:6] == f"{topic:5} ")
    scores = [[row[f"topic_{t}"] for t in range(model.k)] for row in read_table("run/documents.csv")]
    expected = model.transform([row["text"] for row in read_table(themes_csv)]).cpu()
    np.testing.assert_allclose(np.array(scores, float), expected, atol=1e-5)
    assert ("not the variance that it explains" in said.out) == (model.scores == "signed")
    assert model.describe() in run.info.description
    assert (
        Path("run/topics_negative.csv").exists() == (model.scores == "signed") == ("not prevalence" in page)
    )


def test_rows_without_words_keep_their_place_and_stay_out_of_averages(cli, save_table, read_table):
    texts = ["tax law", "", None, "the of", "zebra", "farm rain", "tax law farm rain"]
    ids = ["007", "7", "NA", "1e5", "1234567890123456789", "", "@a"]
    save_table("in.csv", id=ids, year=range(2001, 2008), outlet=["x"] * 7, text=texts)
    options = ["data.min_df=2", "data.max_df=1", "data.date=year", "data.group=outlet", "data.language=en"]
    said = cli("data.path=in.csv", "k=2", "out=run", *options)
    rows = read_table("run/documents.csv")
    assert [(row["id"], int(row["year"])) for row in rows] == list(zip(ids, range(2001, 2008), strict=True))
    assert [row["status"] == "ok" for row in rows] == [True, False, False, False, False, True, True]
    assert all((row["topic_0"] == "") == (row["status"] != "ok") for row in rows)
    assert "4 rows" in said.out
    group = read_table("run/groups.csv")[0]
    assert group["n"] == "3"
    assert float(group["mean"]) == pytest.approx(np.mean([float(r["topic_0"]) for r in rows if r["topic_0"]]))
    assert {row["period"][:4] for row in read_table("run/trends.csv")} == {"2001", "2006", "2007"}


def test_sizes_shrink_to_fit_or_say_what_to_change(cli, save_table, read_table):
    save_table("r.csv", text=["tax vote tax law", "tax vote", "law farm", "farm rain"])
    assert "from 1 to 4" in cli("data.path=r.csv", "method=lsa", "k=20", status=2).err
    assert "data.min_df" in cli("data.path=r.csv", "k=2", "data.min_df=9", status=2).err
    assert not Path("runs").exists()
    cli("data.path=r.csv", "k=1", "export=png")
    assert [row["rank"] for row in read_table("runs/lda-k1/topics.csv")] == list("12345")


def test_config_repeats_the_run_from_anywhere_whatever_its_paths(cli, themes_csv, monkeypatch):
    name = "données (v=2), ${k} ${.csv"
    Path(name).write_bytes(themes_csv.read_bytes())
    options = ["method=nmf", "k=3", "seed=4", "data.max_df=1", "data.stop_words=[boata]", "report=none"]
    cli(f"data.path={name}", "out=résultats [1], ${k}", "holdout=0.2", *options)
    first = Path("résultats [1], ${k}").resolve()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    cli("--config-path", f"../{first.name}")
    for file in REPEATED:
        assert (first / file).read_bytes() == Path("runs/nmf-k3", file).read_bytes()
    assert not Path("runs/nmf-k3/report.html").exists()


def test_another_process_agrees_and_a_script_needs_no_main_guard(cli, quick):
    Path("script.py").write_text(
        "import multiprocessing, runpy\n"
        "multiprocessing.set_start_method('spawn')\n"
        "print('began')\n"
        f"runpy.run_path({str(ROOT / 'train.py')!r}, run_name='__main__')\n"
    )
    other_seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    done = subprocess.run(
        [sys.executable, "script.py", "-m", "k=2,3", "out=sweep", *quick],
        env=os.environ | {"PYTHONHASHSEED": other_seed, "PYTHONPATH": str(ROOT)},
        capture_output=True,
        timeout=600,
    )
    assert (done.returncode, done.stderr, done.stdout.count(b"began")) == (0, b"", 1)
    assert cli(*quick, "k=3", "out=alone").err == ""
    for file in REPEATED:
        assert Path("alone", file).read_bytes() == Path("sweep/lda-k3", file).read_bytes()


def test_holdout_measures_unseen_documents_and_scores_them_all(cli, quick, read_table):
    said = cli(*quick, "k=3", "holdout=0.2", "out=run", "kernels=torch", "threads=1")
    metrics = metrics_of("run")
    assert metrics["heldout"] == pytest.approx(10, abs=0.6)  # a theme has ten equally likely words
    assert (metrics["heldout_documents"], metrics["kernels"]) == (60, "torch")
    assert "lower is better" in next(line for line in said.out.splitlines() if "held-out" in line)
    assert all(row["topic_0"] for row in read_table("run/documents.csv"))
    about = RunText(tt.open_run("run").with_options(map_documents=0))
    assert "held out 60 documents at random" in about.paragraph
    assert "fitted the model to the other 240." in about.paragraph
    assert {("Documents in the fit", "240"), ("Documents held out", "60")} <= set(about.documents)


def test_copies_never_fall_on_both_sides_of_the_holdout(themed_texts):
    texts = themed_texts((20, 20, 20)) * 3 + ["subscribe today unlimited access"] * 200
    training, held_out = hold_out(tt.Corpus.from_texts(texts, max_df=1), 0.2, seed=0)
    assert not {str(row) for row in training.counts} & {str(row) for row in held_out.counts}
    assert len(training) + len(held_out) == len(texts)
    assert len(held_out) == 75
    assert {held_out.vocabulary[word][:4] for word in held_out.counts.indices} == {"appl", "boat", "cell"}


def test_coherence_can_be_counted_on_another_corpus(cli, quick, save_table):
    words = [theme + letter for letter in "abcdefghij" for theme in ("apple", "boat", "cello")]
    save_table("themes.csv", body=words)  # named as the corpus is, in another folder
    cli(*quick, "k=3", "out=own")
    cli(*quick, "k=3", "out=other", "reference=themes.csv", "reference_text=body")
    assert metrics_of("own")["c_npmi"] > 0
    # No two words ever meet, and each is in one of 30 windows.
    assert metrics_of("other")["c_npmi"] == pytest.approx(np.log(1e-12 * 30**2) / -np.log(1e-12))
    for folder, said in (("own", "in the same corpus"), ("other", "in a reference corpus (themes.csv)")):
        assert said in RunText(tt.open_run(folder).with_options(map_documents=0)).paragraph


def test_the_terminal_shows_text_as_text(cli, save_table):
    words = ["[bold]x[/bold]", "\x1b[2Jy", ":smile:"]
    Path("in.jsonl").write_text("\n".join(json.dumps({"text": words[row % 3 :]}) for row in range(9)))
    shown = cli("data.path=in.jsonl", "k=1", "report=none", "data.max_df=1", "out=[red]").out
    assert "\x1b" not in shown
    assert all(text in shown for text in ("[bold]x[/bold]", "\\x1b[2Jy", ":smile:", "in [red]"))


def test_advice_to_hdp_names_an_option_that_it_takes(cli, themed_texts, save_table):
    save_table("few.csv", text=themed_texts((25, 25, 25)))
    assert "try method.truncation=2 or less" in cli("data.path=few.csv", "method=hdp", "report=none").err


def test_an_impossible_k_fails_alone_and_is_not_put_down_to_memory(cli, quick):
    said = cli("-m", *quick, "k=2,1000000000", status=1).out
    assert "lda-k2: done" in said
    assert "k must be from 1 to" in said


@pytest.mark.parametrize("sweep", [[], ["-m"]])
def test_pooled_rows_whose_scores_have_no_room_are_refused_before_the_fit(
    cli, themed_texts, save_table, monkeypatch, sweep
):
    texts = themed_texts() * 20
    save_table("in.csv", text=texts, author=[f"a{row % 30}" for row in range(len(texts))])
    monkeypatch.setenv("TOPICTORCH_MEMORY_GB", "0.0005")
    monkeypatch.setattr(tt.LDA, "start", None)
    command = *sweep, "data.path=in.csv", "data.max_df=1", "data.pool=[author]", "k=16"
    said = cli(*command, status=2).err
    assert "scores of 6,000 documents" in said
    assert "data.sample=N" in said


class WordLength(Metric):
    def __init__(self):
        super().__init__()
        self.add_state("lengths", torch.empty(0))

    def update(self, topics):
        self.lengths = torch.tensor([sum(map(len, words)) for words in topics], dtype=torch.float64)

    def per_topic(self):
        return self.lengths

    def compute(self):
        return self.lengths.mean()


def test_a_new_measure_is_one_entry_in_the_table(cli, quick, read_table, monkeypatch):
    measure = Measure("letters", "word length", False, lambda *_: WordLength(), words=2, by_topic=True)
    monkeypatch.setitem(MEASURES, measure.name, measure)
    shown = cli(*quick[:2], "method=lsa", "k=3", "out=run", "report.map_documents=0").out
    lengths = [len(first + second) for first, second in tt.load("run").top_words(2)]
    mean = sum(lengths) / 3

    metrics = json.loads(Path("run/metrics.json").read_text())
    assert (metrics["letters"], metrics["topics"]["letters"]) == (pytest.approx(mean), lengths)
    assert metrics["higher_is_better"]["letters"] is False
    assert [float(row["letters"]) for row in read_table("run/topic_summary.csv")] == lengths
    assert f"word length {mean:.3f} lower is better" in " ".join(shown.split())
    row = f"<th>Word length</th><td>{mean:.3f} (lower is better)</td>"
    assert row in Path("run/report.html").read_text(encoding="utf-8")
    assert row in tt.open_run("run").html()

    monkeypatch.delitem(MEASURES, measure.name)
    assert "Word length" not in tt.open_run("run").html()


class Samples(tt.TopicModel):
    """Each topic is one document's words. It has no options, description or curves of its own."""

    learned = ("topics",)
    topic_word = property(lambda self: self.topics.clone())

    def run_pass(self, docs, number):
        counts = torch.tensor(docs.host[[0, 100, 250]].toarray(), device=self.device) + 0.01
        self.topics = (counts / counts.sum(1, keepdim=True)).float()
        return tt.Pass({}, converged=True)

    def infer(self, counts):
        return kernels.spmm(counts, self.topics.T.log().contiguous()).softmax(1)


def test_a_users_own_method_is_written_reported_and_applied(cli, themes_csv, read_table):
    corpus = tt.read(themes_csv, max_df=1)
    model = Samples(k=3).fit(corpus)
    tt.save_run(model, corpus, "run", export=["svg"], map_documents=30)
    assert "c_npmi" in cli("task=apply", "run=run", f"data.path={themes_csv}", "out=new", "report=none").out
    Path("run/labels.csv").write_text("topic,label\n1,Boats\n")
    cli("task=report", "run=run")

    run = tt.open_run("run")
    assert (run.info.title, run.metrics["method"], run.top_words()) == (
        "Samples",
        "samples",
        model.top_words(),
    )
    assert run.topics()["size"].tolist() == pytest.approx([20 / 300, 200 / 300, 80 / 300], abs=0.02)
    assert model.describe() in RunText(run).paragraph
    assert "Boats" in Path("run/report.html").read_text(encoding="utf-8")
    assert read_table("new/documents.csv") == read_table("run/documents.csv")
