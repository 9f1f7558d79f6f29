"""The manual's examples run, its links lead somewhere, and its names are the product's.

A page's examples run in order, in one folder and one namespace, as a reader would type them.
"""

import gc
import inspect
import re
import shlex
import shutil
import subprocess
import tomllib
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from string import ascii_lowercase
from unittest import mock

import numpy as np
import polars as pl
import pytest
from markdown_it import MarkdownIt
from matplotlib.figure import Figure

import topictorch as tt
from benchmarks import planted
from benchmarks.arguments import parse as parse_benchmark
from topictorch import metrics
from topictorch.cli.app import main
from topictorch.cli.arguments import parse
from topictorch.cli.compose import compose
from topictorch.corpus import DataOptions
from topictorch.engines.local import InProcess
from topictorch.results.options import ReportOptions
from topictorch.selection.options import StudyOptions
from topictorch.settings import CONF, defaults
from topictorch.tasks import batch

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", "CHANGELOG.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]

# The commands, and whole scripts, that a test cannot run. `check_without_running` does what it can for them.
NOT_RUN = {
    "make ": "installs, or runs this suite",
    "python3 -m venv .venv": "installs",
    "source .venv/bin/activate": "needs an installation",
    "pip install ": "installs",
    "python -m benchmarks ": "needs the peers, which CI lacks, and large corpora",
    "topictorch task=study study=paper ": "is meant for many GPUs",
    "#!/bin/bash #SBATCH ": "needs Slurm",
}
PAPER = "docs/paper.md"
NEEDS_GENSIM = "from gensim"  # CI lacks it, so these blocks have a test of their own
STUDIES = {}
NUMBER = r"[-+]?\d[\d,]*(?:\.\d+)?"


@cache
def tokens_of(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text(encoding="utf-8"))


def inline(page, *kinds):
    return [child for token in tokens_of(page) for child in token.children or [] if child.type in kinds]


def quoted(page):
    return [token.content for token in inline(page, "code_inline")]


def examples(page):
    """Each Python block, script, single command and file to save, as (language, code)."""
    for token in tokens_of(page):
        if token.info == "python":
            yield "python", "\n" * (token.map[0] + 1) + token.content  # so that tracebacks name the line
        elif token.info.startswith("csv "):  # and the file's name
            yield token.info, token.content
        elif token.info == "sh" and token.content.startswith("#!"):
            yield "sh", token.content
        elif token.info == "sh":
            yield from (("sh", line) for line in lines_of(token.content) if shlex.split(line, comments=True))
        elif token.type in ("fence", "code_block"):
            looks_like_code = re.search(r"^(\$ |topictorch |python|pip |import )|\btt\.", token.content, re.M)
            assert token.info in ("", "text") and not looks_like_code, (
                f"mark as python or sh: {token.content}"
            )


def lines_of(script):
    return script.replace("\\\n", " ").splitlines()


def plainly(command):
    return " ".join(command.split()).replace("python train.py", "topictorch").removeprefix(".venv/bin/")


def words_of(command):
    return shlex.split(plainly(command), comments=True)


def check_without_running(code):
    program, *arguments = words_of(code) or [None]
    if code.startswith("#!"):
        subprocess.run(["bash", "-n"], input=code, text=True, check=True)
        (command,) = [line for line in lines_of(code) if plainly(line).startswith("topictorch ")]
        check_without_running(command)
    elif program == "topictorch":
        jobs, _ = compose(parse(arguments))
        for job in jobs:
            job.check()
            DataOptions.of(job.config["data"])
            ReportOptions.of(job.config["report"])
            StudyOptions.of(job.config["study"])
    elif program == "make":
        assert all(f"\n{target}:" in (ROOT / "Makefile").read_text() for target in arguments)
    elif program == "pip":
        project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        assert set(re.findall(r"\[(\w+)\]", code)) <= set(project["optional-dependencies"])
    elif arguments[:2] == ["-m", "benchmarks"]:
        parse_benchmark(["lda" if word == "JOB" else word for word in arguments[2:]])


def follow(page, steps, names):
    for language, code in steps:
        if language == "python":
            exec(compile(code, str(ROOT / page), "exec"), names)
        elif language.startswith("csv "):
            Path(language.removeprefix("csv ")).write_text(code, encoding="utf-8")
        elif plainly(code).startswith(tuple(NOT_RUN)):
            check_without_running(code)
        elif code.startswith("python -m benchmarks.planted "):  # the last --documents counts
            with mock.patch("sys.argv", [*words_of(code)[2:], "--documents", "50"]):
                planted.main()
        else:
            program, *arguments = words_of(code)
            assert program == "topictorch", f"{code!r} cannot be run, and is not in NOT_RUN"
            run(arguments)


def run(arguments):
    """A study that two pages begin with is the slowest example, so the second gets a copy of its folder."""
    if earlier := STUDIES.get(tuple(arguments)):
        shutil.copytree(earlier, "runs", dirs_exist_ok=True)
        return
    assert main(arguments) == 0, arguments
    if "task=study" in arguments:
        STUDIES[tuple(arguments)] = Path("runs").resolve()


@pytest.fixture(scope="module")
def articles():
    """120 short texts, each on one of four themes."""
    random = np.random.default_rng(0)
    themes = [[theme + end for end in ["", *ascii_lowercase]] for theme in ("navy", "ship", "tax", "vote")]
    rows = range(120)
    return pl.DataFrame(
        {
            "doc_id": [f"a{row}" for row in rows],
            "title": [f"On the {themes[row % 4][0]}" for row in rows],
            "body": [" of the ".join(random.choice(themes[row % 4], 20)) for row in rows],
            "published": [f"{2000 + row % 3}-03-{1 + row % 25:02}" for row in rows],
            "outlet": ["Herald", "Times"] * 60,
            "author": ["Ann", "Bo", "Cy"] * 40,
            "issue": [row // 5 for row in rows],
        }
    )


@pytest.fixture
def names(articles, tmp_path, monkeypatch):
    """Moves to a folder with the files that the manual speaks of, and gives the variables that it assumes."""
    monkeypatch.chdir(tmp_path)
    Path("moved").mkdir()
    articles.write_csv("articles.csv")
    articles.write_csv("moved/articles.csv")
    articles.head(12).write_csv("new.csv")
    Path("stop_words.txt").write_text("navyb\n")
    articles.select(text="body", date="published", party="outlet").write_csv("demo.csv")
    monkeypatch.setattr("topictorch.corpus.corpus.DEMO", tmp_path / "demo.csv")
    # Starting Ray and rendering figures take many seconds, and have tests of their own.
    monkeypatch.setattr(Figure, "savefig", lambda _, path, **__: Path(path).touch())
    monkeypatch.setattr(batch, "open_engine", lambda _, device, __: nullcontext(InProcess(device)))
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000, 20, 100)
    texts = articles["body"].to_list()
    yield {
        "texts": texts,
        "ids": articles["doc_id"].to_list(),
        "years": [2000] * len(texts),
        "lists": [text.split() for text in texts],
        "matrix": np.eye(3, dtype=int),
        "vocabulary": ["navy", "tax", "vote"],
    }
    gc.set_threshold(*thresholds)


@pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if page != PAPER])
def test_the_examples_run(page, names):
    follow(page, [step for step in examples(page) if NEEDS_GENSIM not in step[1]], names)


def words_and_numbers(line):
    numbers = [float(number.replace(",", "")) for number in re.findall(NUMBER, line)]
    return re.sub(NUMBER, "#", line).split(), numbers


@pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning")
def test_the_worked_paper_runs_and_prints_what_it_quotes(names, capsys):
    """On the real demo corpus. Another processor may round a last digit differently."""
    follow(PAPER, examples(PAPER), names)
    printed = list(map(words_and_numbers, capsys.readouterr().out.splitlines()))
    quotations = [
        line for token in tokens_of(PAPER) if token.info == "text" for line in lines_of(token.content)
    ]
    assert len(quotations) > 10
    for line in quotations:
        words, numbers = words_and_numbers(line)
        assert (words, pytest.approx(numbers, abs=0.11)) in printed, line
    named = [text for text in quoted(PAPER) if re.fullmatch(r"[\w/-]+\.(tex|docx|zip|txt|html|csv)", text)]
    assert [name for name in named if not any(Path().rglob(name))] == []


def test_the_gensim_examples_run_and_its_tfidf_is_ours(names):
    gensim = pytest.importorskip("gensim")
    names |= {"tt": tt, "tokens": names["lists"]}
    for page in PAGES:
        follow(page, [step for step in examples(page) if NEEDS_GENSIM in step[1]], names)
    weighted = gensim.models.TfidfModel(names["bags"])[names["bags"]]
    theirs = gensim.matutils.corpus2dense(weighted, len(names["dictionary"])).T
    np.testing.assert_allclose(names["corpus"].tfidf().toarray(), theirs, atol=1e-6)


@pytest.mark.parametrize(
    "step",
    [
        ("python", "import topictorch as tt; tt.LDA(topics=5)"),
        ("sh", "topictorch data.path=articles.csv data.text=no_such_column"),
        ("sh", "topictorch task=study study=paper study.folds=1"),
        ("sh", "#!/bin/bash\n#SBATCH --nodes=1\ntopictorch engine=ray engine.adress=auto\n"),
        ("sh", "tensorboard --logdir runs"),
        ("sh", "make manual"),
    ],
)
def test_a_wrong_or_unknown_example_fails(step, names):
    with pytest.raises((AssertionError, tt.InputError)):
        follow("README.md", [step], names)


def test_every_excuse_is_needed():
    commands = [plainly(code) for page in PAGES for language, code in examples(page) if language == "sh"]
    assert [start for start in NOT_RUN if not any(command.startswith(start) for command in commands)] == []


def anchors(page):
    """As GitHub makes them."""
    tokens = tokens_of(page)
    headings = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return [token.attrs.get("href") or token.attrs["src"] for token in inline(page, "link_open", "image")]


@pytest.mark.parametrize("page", [*PAGES, "benchmarks/README.md"])
def test_links_lead_somewhere(page):
    for link in (link for link in links(page) if "://" not in link):
        path, _, anchor = link.partition("#")
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_to_every_page():
    assert set(PAGES) - set(links("README.md")) == {"README.md"}


def options_in(file):
    prefix = "" if file.parent == CONF else f"{file.parent.name}."
    keys = defaults(file.relative_to(CONF).with_suffix("").as_posix())
    return {prefix + key for key in keys if key not in ("defaults", "_target_")}


def test_the_reference_names_every_public_name_and_top_level_option():
    named = {re.match(r"[\w.]*", text)[0] for text in quoted("docs/reference.md")}
    assert {f"tt.{name}" for name in tt.__all__} | options_in(CONF / "config.yaml") <= named


def test_every_option_is_in_the_help_or_the_manual(capsys):
    in_manual = {text.partition("=")[0] for page in PAGES for text in quoted(page)}
    for file in CONF.glob("*/*.yaml"):
        main([f"{file.parent.name}={file.stem}", "--help"])
        in_help = set(re.findall(r"^  ([\w.]+)=", capsys.readouterr().out, re.M))
        assert options_in(file) <= in_help | in_manual


def test_the_reference_names_every_environment_variable():
    code = "".join(file.read_text(encoding="utf-8") for file in (ROOT / "topictorch").rglob("*.py"))
    named = {text for text in quoted("docs/reference.md") if text.startswith("TOPICTORCH_")}
    assert set(re.findall(r'"(TOPICTORCH_\w+)"', code)) == named


def test_the_names_in_the_prose_exist():
    """Such as `data.stem=true` and `model.save(path, overwrite)`, whose parameters are checked too."""
    options = {option for file in CONF.rglob("*.yaml") for option in options_in(file)}
    methods = [
        getattr(tt, defaults(f"method/{f.stem}")["_target_"].split(".")[-1]) for f in CONF.glob("method/*")
    ]
    owners = {
        "tt": [tt],
        "metrics": [metrics],
        "corpus": [tt.Corpus],
        "model": [method() for method in methods],
        "run": [tt.Run],
        "study": [tt.Study],
        **{group: [] for group in ("data", "method", "report", "engine")},
    }
    for page in set(PAGES) - {"CHANGELOG.md"}:  # which may name what is gone
        for text in quoted(page):
            found = re.match(r"\+?(\w+)\.(\w+)(\([\w, *]+\)$)?", text)
            if not found or found[1] not in owners or found[2] in ("html", "json", "x"):
                continue
            owner, name, parameters = found.groups()
            holders = [
                each for each in owners[owner] if name in [*dir(each), *getattr(each, "__annotations__", ())]
            ]
            assert holders or f"{owner}.{name}" in options, f"{page}: {text}"
            if parameters and page == "docs/reference.md":
                listed = re.findall(r"\b[a-z]\w*", parameters)
                actual = inspect.signature(getattr(holders[0], name)).parameters
                assert listed == [each for each in actual if each in listed], f"{page}: {text}"
