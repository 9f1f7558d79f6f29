"""What a user of Hydra expects: files of their own in --config-dir, and options that work or are refused."""

import os
import pickle
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml

import topictorch as tt
from topictorch.cli.arguments import parse
from topictorch.cli.compose import compose
from topictorch.settings import choices_in, config_dir

OWN = "--config-dir", "my conf"
METHOD = """
import torch
import topictorch as tt
from topictorch import kernels

class Samples(tt.TopicModel):
    learned = ("topics",)
    topic_word = property(lambda self: self.topics.clone())

    def run_pass(self, docs, number):
        chosen = torch.linspace(0, docs.host.shape[0] - 1, self.k).long().numpy()
        counts = torch.tensor(docs.host[chosen].toarray(), device=self.device) + 0.1
        self.topics = (counts / counts.sum(1, keepdim=True)).float()
        return tt.Pass({}, converged=True)

    def infer(self, counts):
        return kernels.spmm(counts, self.topics.T.log().contiguous()).softmax(1)
"""


def write(name, text):
    file = Path("my conf", name)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def jobs_of(*arguments):
    command = parse(list(arguments))
    with config_dir(command.config_dir):
        return compose(command)[0]


@pytest.fixture
def mine(cli):
    """A method outside the package, which is method=mine."""
    write("my_method.py", METHOD)
    write("method/mine.yaml", "_target_: my_method.Samples\npasses: 3  # of my own\n")
    yield
    sys.modules.pop("my_method", None)


def test_a_users_method_is_fitted_applied_reported_and_repeated(cli, mine, quick, themes_csv):
    assert "method.passes=3" in (shown := cli(*OWN, "method=mine", "--help").out)
    assert "|mine" in shown
    cli(*OWN, *quick, "method=mine", "method.passes=2", "k=3")
    run, words = "runs/mine-k3", tt.open_run("runs/mine-k3").top_words()
    assert tt.load(run).options.passes == 2
    cli(*OWN, "task=apply", f"run={run}", f"data.path={themes_csv}", "report=none", "out=new")
    assert Path("new/documents.csv").read_bytes() == Path(run, "documents.csv").read_bytes()
    cli(*OWN, "--config-path", run, "out=again")
    assert (tt.open_run("again").top_words(), tt.load("again").options.passes) == (words, 2)
    cli("task=report", f"run={run}", "report.excerpts=false", "report.map_documents=0")
    assert Path(run, "report.html").exists()


def test_a_users_file_need_not_list_the_options_of_their_class(cli, mine, quick):
    write("method/mine.yaml", "_target_: my_method.Samples")
    cli(*OWN, *quick, "-m", "method=lsa,mine", "method.passes=7", "k=3", "out=sweep")
    assert [tt.load(run).options.passes for run in Path("sweep").glob("*-k3")] == [7, 7]
    assert "passes: 7" in cli(*OWN, "method=mine", "method.passes=7", "--cfg", "job").out
    assert "Did you mean passes?" in cli(*OWN, *quick, "method=mine", "method.pases=7", status=2).err
    assert "no option method.pases" in cli(*OWN, *quick, "method=lsa", "method.pases=7", status=2).err


def test_a_users_method_takes_part_in_sweeps_and_studies(cli, mine, quick, read_table):
    cli(*OWN, *quick, "-m", "method=lsa,mine", "k=2,3", "out=sweep")
    assert [row["method"] for row in read_table("sweep/comparison.csv")] == ["lsa", "lsa", "mine", "mine"]
    cli(*OWN, *quick, "task=study", "study.methods=[lda,mine]", "study.k=[2,3]", "study.folds=2", "out=s")
    assert {row["method"] for row in read_table("s/scores.csv")} == {"lda", "mine"}
    (run,) = Path("s").glob("mine-k*")
    assert tt.load(run).options.passes == 3


def test_a_stored_config_imports_only_what_the_commands_own_folder_names(cli, mine, monkeypatch):
    Path("stored.yaml").write_text("method: {_target_: my_method.Samples}")
    monkeypatch.syspath_prepend("my conf")
    assert "add --config-dir" in cli("--config-path", "stored.yaml", status=2).err
    write("method/mine.yaml", "defaults: [lda]")
    assert "add --config-dir" in cli(*OWN, "--config-path", "stored.yaml", status=2).err
    assert "my_method" not in sys.modules


@pytest.mark.parametrize("folder", ["work", "project", "project/conf"])
def test_a_users_module_is_found_here_or_by_their_folder_by_child_processes_too(cli, monkeypatch, folder):
    Path("project/conf").mkdir(parents=True)
    Path("work").mkdir()
    Path(folder, "my_empty_module.py").touch()
    monkeypatch.chdir("work")
    with config_dir(Path("../project/conf")):
        assert find_spec("my_empty_module")
        subprocess.run([sys.executable, "-P", "-c", "import my_empty_module"], check=True)


def test_a_job_needs_no_config_dir_on_its_worker(mine, monkeypatch):
    sent = pickle.dumps(jobs_of(*OWN, "method=mine", "k=4"))
    monkeypatch.syspath_prepend("my conf")
    (job,) = pickle.loads(sent)
    assert (job.name, job.model().options.passes) == ("mine-k4", 3)


def test_a_users_data_file_need_hold_only_what_differs(cli, themes_csv):
    write("data/news.yaml", f"path: {themes_csv}\nmax_df: 1  # keep the common words\n")
    cli(*OWN, "data=news", "data.group=outlet", "method=lsa", "k=2", "report=none", "out=run")
    assert Path("run/groups.csv").exists()
    assert "keep the common words" in cli(*OWN, "data=news", "--help").out
    assert "did you mean news?" in cli(*OWN, "data=newz", status=2).err
    cli("--config-path", "run", "out=again")
    assert tt.load("again").vocabulary == tt.load("run").vocabulary


def test_an_experiment_sets_options_and_can_describe_a_sweep(cli):
    write(
        "experiment/x.yaml", "# @package _global_\ndefaults:\n  - override /method: nmf\nk: 7\nseed: ${k}\n"
    )
    (job,) = jobs_of(*OWN, "+experiment=x", "method.loss=kl")
    assert (job.method, job.config["seed"], job.config["method"]["loss"]) == ("nmf", 7, "kl")
    settings = "hydra: {mode: MULTIRUN, sweep: {dir: 'at/${now:%f}'}, sweeper: {params: {k: '2,3'}}}"
    write("experiment/grid.yaml", f"# @package _global_\n{settings}")
    jobs = jobs_of(*OWN, "+experiment=grid", "data.group=país,outlet")
    assert [(job.config["k"], job.config["data"]["group"]) for job in jobs] == [
        (k, group) for k in (2, 3) for group in ("país", "outlet")
    ]
    (out,) = {job.config["out"] for job in jobs}
    assert out.removeprefix("at/").isdigit()


def test_a_users_primary_config_is_composed(cli):
    write("main.yaml", "defaults: [config, _self_, {override method: lsa}]\nk: 4\n")
    (job,) = jobs_of(*OWN, "--config-name", "main")
    assert (job.method, job.config["k"]) == ("lsa", 4)


def test_a_variant_of_a_method_has_its_own_name_and_options(cli, quick):
    write("method/counted.yaml", "defaults: [lsa]\nweighting: count\n")
    cli(*OWN, "-m", *quick, "method=lsa,counted", "method.norm=none", "k=2", "out=s")
    assert [tt.load(f"s/{name}-k2").options.weighting for name in ("lsa", "counted")] == ["tfidf", "count"]
    assert "method.tolerance=" in cli(*OWN, "method=counted", "--help").out
    (job,) = jobs_of("--config-path", "s/counted-k2")
    assert (job.method, job.config["method"]["weighting"]) == ("lsa", "count")


def test_a_users_folder_does_not_outlast_the_command(cli):
    write("method/counted.yaml", "defaults: [lsa]\nweighting: count\n")
    before = choices_in("method"), sys.path.copy(), os.environ.get("PYTHONPATH")
    assert "method.weighting=count" in cli(*OWN, "method=counted", "--help").out
    assert (choices_in("method"), sys.path, os.environ.get("PYTHONPATH")) == before
    assert "--config-dir" in cli("method=counted", status=2).err
    write("method/counted.yaml", "defaults: [nmf]\n")
    assert "method.loss=" in cli(*OWN, "method=counted", "--help").out


@pytest.mark.parametrize(
    ("name", "text", "arguments", "said"),
    [
        ("method/lda.yaml", "eta: 1", [], "rename it"),
        ("method/mine.yaml", "eta: 1", ["method=mine"], "_target_: my_module"),
        ("method/mine.yaml", "_target_: absent.Mine", ["method=mine"], "cannot be imported"),
        ("method/mine.yaml", "a: [", ["method=mine"], "is not YAML"),
        ("experiment/x.yaml", "k: 3", ["+experiment=x"], "@package _global_"),
        ("experiment/x.yaml", "k: 3", ["experiment=x"], "+experiment="),
        ("experiment/big.yaml", "k: 3", ["+experiment=bgi"], "did you mean big?"),
        ("x/y.yaml", "# @package hydra\nsweeper: {params: {k: '2,3'}}", ["+x=y"], "add -m"),
        ("experiment/x.yaml", "# @package _global_\nseeed: 3", ["+experiment=x"], "did you mean seed?"),
        ("experiment/x.yaml", "# @package _global_\nhydra: {job: {chdir: true}}", ["+experiment=x"], "chdir"),
    ],
)
def test_a_mistake_in_a_users_file_gets_one_line(cli, name, text, arguments, said):
    write(name, text)
    error = cli(*OWN, *arguments, status=2).err
    assert said in error
    assert len(error.splitlines()) == 1


def test_hydras_folders_mean_out(cli, quick):
    cli(*quick, "method=lsa", "k=2", "hydra.run.dir=résultats/k${k}", "hydra.job.chdir=false")
    cli(*quick, "-m", "method=lsa", "k=2,3", "hydra.sweep.dir=s", "hydra.output_subdir=null")
    assert sorted(file.parent.as_posix() for file in Path().rglob("run.json")) == [
        "résultats/k2",
        "s/lsa-k2",
        "s/lsa-k3",
    ]


def test_hydras_sweeps_work():
    assert [job.method for job in jobs_of("-m", "method=glob(l*)")] == ["lda", "lsa"]
    assert [job.config["k"] for job in jobs_of("k=range(2,7,2)", "-m")] == [2, 4, 6]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["hydra.job.chdir=true"], "hydra.job.chdir cannot be used"),
        (["hydra/job_logging=stdout"], "hydra.job_logging"),
        (["hydra.verbose=true"], "hydra.verbose"),
        (["hydra.output_subdir=x"], "hydra.output_subdir"),
        (["+hydra.job.env_set.A=1"], "hydra.job.env_set"),
        (["+hydra.callbacks.x={_target_:os.mkdir,path:marker}"], "hydra.callbacks"),
        (["-m", "hydra.sweep.subdir=a"], "hydra.sweep.subdir"),
        (["-m", "hydra/sweeper=optuna"], "hydra/sweeper"),
        (["-m", "hydra/launcher=joblib"], "engine=ray"),
        (["-m", "hydra.launcher.n_jobs=2"], "engine=ray"),
        (["-m", "hydra.run.dir=a"], "use hydra.sweep.dir"),
        (["hydra.sweep.dir=a"], "use hydra.run.dir"),
        (["hydra.run.dir=a", "out=b"], "give one"),
        (["+hydra.sweeper.params.k='2,3'"], "add -m"),
        (["-m", "hydra.mode=RUN"], "leave out one"),
        (["--experimental-rerun", "config.pickle"], "--config-path"),
        (["--resolve"], "--cfg job"),
        (["--cfg", "jobs"], "invalid choice"),
        (["--cfg", "job", "-m"], "only one"),
        (["--config-dir", "absent"], "absent is no folder"),
        (["+method._target_=os.mkdir"], "_target_"),
        (["method._target_=os.mkdir"], "--config-dir"),
    ],
)
def test_an_option_of_hydra_that_would_have_no_effect_is_refused(cli, arguments, said):
    error = cli(*arguments, status=2).err
    assert said in error
    assert len(error.splitlines()) == 1
    assert not list(Path().iterdir())


def test_hydra_shows_the_configuration_and_completes_words(cli, monkeypatch):
    assert yaml.safe_load(cli("--cfg", "job", "--resolve", "k=3", "seed=${k}").out)["seed"] == 3
    assert "eta" in yaml.safe_load(cli("--cfg", "job", "--package", "method").out)
    assert "--multirun" in cli("--hydra-help").out
    monkeypatch.setenv("COMP_LINE", "topictorch method=ls")
    assert cli("-sc", "query=bash").out.split() == ["method=lsa"]
    assert not list(Path().iterdir())
