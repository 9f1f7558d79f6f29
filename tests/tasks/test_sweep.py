import json
from pathlib import Path

import topictorch as tt
from topictorch.methods.core.memory import Need
from topictorch.tasks.job import Job


def test_a_sweep_reads_once_names_its_folders_and_compares(cli, quick, read_table, monkeypatch):
    reads, read = [], Job.read_corpus
    monkeypatch.setattr(Job, "read_corpus", lambda job: reads.append(job) or read(job))
    said = cli("-m", *quick, "method=lda,lsa", "k=2,3", "holdout=0.1")
    names = ["lda-k2", "lda-k3", "lsa-k2", "lsa-k3"]
    assert len(reads) == 1
    assert sorted(path.name for path in Path("runs/sweep").glob("*/")) == names
    assert list(Path().iterdir()) == [Path("runs")]
    for row, name in zip(read_table("runs/sweep/comparison.csv"), names, strict=True):
        metrics = json.loads(Path("runs/sweep", name, "metrics.json").read_text())
        assert (row["run"], float(row["c_npmi"])) == (name, metrics["c_npmi"])
    assert "cannot be compared" in said.out


def test_a_failed_job_does_not_stop_the_rest(cli, quick, read_table):
    said = cli("-m", *quick, "method=lsa", "k=99,2", "method.weighting=count,tfidf", "out=s", status=1)
    assert "2 of 4 jobs failed" in said.err
    assert sorted(path.name for path in Path("s").glob("*/")) == [
        "lsa-k2-weighting_count",
        "lsa-k2-weighting_tfidf",
    ]
    assert ["k must be" in row["error"] for row in read_table("s/comparison.csv")] == [
        True,
        True,
        False,
        False,
    ]


def test_every_folder_is_checked_before_any_job_runs(cli, quick):
    cli("-m", *quick, "method=lsa", "k=3", "out=s")
    assert "overwrite=true" in cli("-m", *quick, "method=lsa", "k=2,3", "out=s", status=2).err
    assert not Path("s/lsa-k2").exists()
    cli("-m", *quick, "method=lsa", "k=2,3", "out=s", "overwrite=true")
    assert "lsa-k2" in Path("s/comparison.csv").read_text()


def test_a_job_that_cannot_fit_is_found_before_any_runs(cli, quick, monkeypatch):
    monkeypatch.setattr(tt.LSA, "memory_needed", lambda _, size: Need(0, 1e18 * (size.topics > 4)))
    said = cli("-m", *quick, "method=lsa", "k=2,9", status=2).err
    assert "lsa-k9 cannot run" in said
    assert "set k to 4 or less" in said
    assert not list(Path().iterdir())


def test_a_method_that_finds_its_own_k_runs_once(cli, quick):
    cli("-m", *quick, "method=hdp,lsa", "k=2,3", "out=s")
    assert sorted(path.name for path in Path("s").glob("*/")) == ["hdp", "lsa-k2", "lsa-k3"]


def test_hydras_own_way_to_ask_for_a_sweep_runs_every_job(cli, quick):
    cli("hydra.mode=MULTIRUN", *quick, "method=lsa", "k=2,3", "out=s")
    assert sorted(path.name for path in Path("s").glob("*/")) == ["lsa-k2", "lsa-k3"]


def test_a_sweep_says_when_k_has_changed_the_update_too(cli, quick):
    def is_warned(*options):
        return "different updates" in cli("-m", *quick, "method.passes=3", *options).err

    assert is_warned("k=29,30")
    assert not is_warned("k=29,30", "method.update=leave_out")
    assert not is_warned("k=3", "method.update=leave_out,collapsed")
