import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import topictorch as tt
from topictorch import console
from topictorch.cli.arguments import parse
from topictorch.cli.compose import compose
from topictorch.settings import choices_in, defaults

ROOT = Path(__file__).parents[2]


def jobs_of(arguments):
    return compose(parse(arguments))[0]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["kk=3"], "did you mean k?"),
        (["data.covariates=party"], "--help lists them all"),
        (["data.year=2020"], "--help lists them all"),
        (["report.title=Mine"], "--help lists them all"),
        (["topics=3"], "--help lists them all"),
        (["n=3"], "--help lists them all"),
        (["method=stm"], "'stm'; the choices"),
        (["data.stopwords=[a]"], "did you mean data.stop_words?"),
        (["data.gorup=party"], "did you mean data.group?"),
        (["data_path=a.csv"], "did you mean data.path?"),
        (["min_df=3"], "did you mean data.min_df?"),
        (["method=ldaa"], "did you mean lda?"),
        (["method=lsa", "method.eta=1"], "option of"),
        (["k=10,20"], "add -m"),
        (["+kk=3"], "did you mean k?"),
        (["--config-path", "absent"], "does not exist"),
        (["task=apply", "run=absent", "data.stem=true"], "own text settings"),
        (["-m", "k=2,3", "data.path=absent.csv"], "absent.csv"),
        (["report=false"], "default, none"),
        (["method=[lda,nmf]"], "-m method=lda,nmf"),
        (["data=articles.csv"], "data.path=articles.csv"),
        (["k=0"], "at least 1"),
        (["k=many"], "whole number"),
        (["task=fitt"], "one of fit"),
        (["--k", "3"], "write k=3"),
        (["articles.csv"], "data.path=FILE"),
        (["data.path=absent.csv"], "absent.csv"),
        (["data.text=body"], "body"),
        (["holdout=10"], "from 0 to 0.5"),
        (["export=sav"], "xlsx"),
        (["report.period=eon"], "month"),
        (["method=hdp", "k=5"], "method.truncation"),
        (["task=apply"], "run=FOLDER"),
        (["task=report", "run=absent"], "absent does not exist"),
        (["task=report", "run=absent", "k=5"], "takes no k="),
        (["run=earlier"], "task=apply"),
        (["reference=absent.csv"], "reference corpus"),
        (["reference_text=body"], "add reference=FILE"),
        (["report.figure_topics=a"], "such as [0,3,7]"),
        (["device=cuda:99", "k=2"], "device=cpu"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(cli, arguments, said):
    error = cli(*arguments, status=2).err
    assert said in error
    assert len(error.splitlines()) == 1
    assert not list(Path().iterdir())


def test_help_and_common_mistakes_do_not_wait_for_torch(tmp_path):
    script = """if True:
        import sys
        from topictorch.cli import main
        mistakes = ["kk=3", "method=lad", "data.path=absent.csv", "data.text=body"]
        print([main([argument]) for argument in ["--help", *mistakes]], "torch" in sys.modules)"""
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True)
    assert done.stdout.decode().splitlines()[-1] == "[0, 2, 2, 2, 2] False"


@pytest.mark.parametrize("method", choices_in("method"))
def test_help_lists_every_option(cli, method):
    shown = cli(f"method={method}", "--help").out
    files = {
        "": "config",
        "data.": "data/default",
        "report.": "report/default",
        "method.": f"method/{method}",
    }
    for prefix, name in files.items():
        for option in set(defaults(name)) - {"defaults", "_target_"}:
            assert f"  {prefix}{option}=" in shown


@settings(max_examples=6)
@given(st.lists(st.sampled_from([*" ,()=\\'\"[]{}$é政:#*~", "${k}", "${"]), max_size=8).map("".join))
@example("\\${k}\\\\${")
def test_paths_and_columns_arrive_as_typed(middle):
    text = f"a{middle}"
    (job,) = jobs_of([f"data.path={text}", f"out={text}", f"data.group={text}"])
    assert job.config["data"]["path"] == job.config["out"] == job.config["data"]["group"] == text


def test_lists_sweeps_and_names_that_look_like_numbers(tmp_path):
    file = tmp_path / "a,b.csv"
    file.touch()
    options = ["data.text=[título,body text]", "data.id=1e5", "data.stop_words=[für,über]", "out=x,y"]
    jobs = jobs_of(["k=10,20", "-m", f"data.path={file}", "data.group=país,null", *options])
    assert [(job.config["k"], job.config["data"]["group"]) for job in jobs] == [
        (10, "país"),
        (10, None),
        (20, "país"),
        (20, None),
    ]
    data = jobs[0].config["data"]
    assert (data["path"], data["id"], jobs[0].config["out"]) == (str(file), "1e5", "x,y")
    assert (data["text"], data["stop_words"]) == (["título", "body text"], ["für", "über"])


def test_conditions_arrive_as_typed_and_can_be_swept():
    conditions = [
        "year=2000",
        "party in ('a, b', \"c)\") and not `x, y` in [1,2]",
        "'tax' in text",
        "\"Pub Place\" = 'O''Hare ${k} \\'",
        "(país >= 2020-01-01)",
        "repost",
    ]
    for condition in conditions:
        assert jobs_of([f"data.where={condition}"])[0].config["data"]["where"] == condition
    jobs = jobs_of(["-m", f"data.where={','.join(conditions)},null"])
    assert [job.config["data"]["where"] for job in jobs] == [*conditions, None]


def test_python_suggests_only_near_spellings_too():
    with pytest.raises(tt.InputError, match="The options are"):
        tt.Corpus.from_texts(["a b"], covariates="party")
    with pytest.raises(tt.InputError, match="Did you mean stop_words"):
        tt.Corpus.from_texts(["a b"], stopwords=["a"])


@pytest.mark.parametrize(
    ("path", "printed"),
    [
        (r"runs\lda-k50", r'"run=runs\lda-k50"'),
        (r"C:\My files\Ann's & Bo's", '''"run=C:\\My files\\Ann's & Bo's"'''),
        ("D:\\", '"run=D:\\\\"'),
        ("données", "run=données"),
    ],
)
def test_a_printed_option_can_be_pasted_into_cmd(monkeypatch, path, printed):
    monkeypatch.setattr(sys, "platform", "win32")
    assert console.option("run", path) == printed


@pytest.mark.skipif(sys.platform == "win32", reason="needs sh")
@pytest.mark.parametrize("path", ["a b", "it's", "$HOME", 'a"b', "a\\b", "a\\\\b\\", "[1]*", "a!b", "~;#é"])
def test_a_printed_option_can_be_pasted_into_sh(path):
    done = subprocess.run(["sh", "-c", f"printf %s {console.option('run', path)}"], capture_output=True)
    assert done.stdout.decode() == f"run={path}"


def test_the_next_command_runs_as_it_is_printed(cli, quick):
    printed = cli(*quick, "method=lsa", "k=2", "out=my runs/a").out.splitlines()[-1]
    assert "'" not in printed
    cli(*shlex.split(printed)[1:], "report=none")


def test_single_quotes_that_cmd_leaves_on_are_taken_off():
    (job,) = jobs_of(["'data.text=[title,body]'", "'out=my", "runs\\a'", "data.path=Ann's"])
    assert job.overrides == {"data.text": ["title", "body"], "out": "my runs\\a", "data.path": "Ann's"}


def test_the_version_stands_once_and_heads_the_changelog(cli):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    assert "version" not in project["project"]
    assert (
        f'__version__ = "{tt.__version__}"'
        in (ROOT / project["tool"]["hatch"]["version"]["path"]).read_text()
    )
    newest = re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(encoding="utf-8"), re.M)[1]
    assert cli("--version").out == f"topictorch {newest}\n"
