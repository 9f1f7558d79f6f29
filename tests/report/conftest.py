import shutil
from contextlib import ExitStack
from itertools import product

import numpy as np
import pytest

import topictorch as tt

_OFF = ("gpu", "quic", "background-networking", "component-update", "sync")


@pytest.fixture(scope="session")
def themed_corpus(themed_texts):
    """Themes of 20, 200 and 80 documents, whose ids, groups and texts hold markup."""
    markup = "</script><script>a=1</script> <img src=a> %{x} &amp;"
    metadata = {
        "year": [str(2000 + row % 6) for row in range(300)],
        "outlet": ["<b>Herald</b>", "$Times$"] * 150,
    }
    return tt.Corpus.from_texts(
        [f"{markup} {text}" for text in themed_texts((20, 200, 80))],
        ids=[f"<i>{row}</i></script>" for row in range(300)],
        metadata=metadata,
        date="year",
        group="outlet",
        max_df=0.9,
        phrases=False,
        stem=False,
    )


@pytest.fixture(scope="session")
def themed_run(themed_corpus):
    return tt.Run.of(tt.LDA(k=3).fit(themed_corpus), themed_corpus, map_documents=90)


@pytest.fixture(scope="session")
def hundred_themes():
    """A hundred themes of five documents, each of which touches on the next theme."""
    themes = ["".join(letters) for letters in product("bcdfghjklm", "aeiou", "xz")]
    random = np.random.default_rng(0)
    texts = [
        " ".join(random.choice([theme * 2 + end for end in "abcdef"], 30)) + f" {themes[place - 1] * 2}a" * 3
        for place, theme in enumerate(themes)
        for _ in range(5)
    ]
    metadata = {"year": [str(2000 + row % 5) for row in range(500)], "side": ["left", "right"] * 250}
    return tt.Corpus.from_texts(texts, metadata=metadata, date="year", group="side", phrases=False)


@pytest.fixture(scope="session")
def hundred_topics(hundred_themes):
    run = tt.Run.of(tt.NMF(k=100).fit(hundred_themes), hundred_themes, map_starts=1)
    return run.with_labels({97: "Housing", 98: "Foreign aid", 99: "Trade"})


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("there is no chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--no-first-run", *(f"--disable-{part}" for part in _OFF)]
        )


@pytest.fixture
def open_page(browser):
    """Opens a local file. The test fails if the page asks for anything else, or logs an error."""
    problems = []

    def open_file(file, width=1280, fragment="", **settings):
        page = pages.enter_context(browser.new_page(viewport={"width": width, "height": 800}, **settings))
        page.set_default_timeout(180_000)  # a busy machine is no failure
        page.on("request", lambda r: r.url.startswith(("file:", "data:", "blob:")) or problems.append(r.url))
        page.on("console", lambda message: message.type != "error" or problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.goto(file.as_uri() + fragment)
        return page

    with ExitStack() as pages:
        yield open_file
    assert problems == []


@pytest.fixture
def open_run(open_page, tmp_path):
    """Writes a run's page, and opens it."""

    def write_and_open(run, **settings):
        run.export(tmp_path / "report.html", overwrite=True)
        return open_page(tmp_path / "report.html", **settings)

    return write_and_open
