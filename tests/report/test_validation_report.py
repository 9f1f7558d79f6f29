"""A validation's tables and its page, in a browser. The answers are simulated."""

import numpy as np
import pandas as pd
import pytest

import topictorch as tt
from topictorch.analysis.coding_files import KEY, read_key, write_simulated_answers

pytestmark = pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning")
CODES = ["</td><script>a=1</script>", "=SUM(A1)", "topic", "^.*$", "*", "label"]


@pytest.fixture(scope="module")
def corpus():
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("bcdfghjklmnpqrtvwxz"), 7)) for _ in range(180)]
    texts = [" ".join(random.choice(words[row % 9 :: 9], 20)) for row in range(180)]
    metadata = {"area": [CODES[row // 30] for row in range(180)], "many": [row % 45 for row in range(180)]}
    return tt.Corpus.from_texts(texts, metadata=metadata, max_df=1, phrases=False)


@pytest.fixture(scope="module")
def folder(corpus, tmp_path_factory):
    home, model = tmp_path_factory.mktemp("validation"), tt.LDA(k=14).fit(corpus)
    tt.save_run(tt.NMF(k=3).fit(corpus), corpus, home / "nmf", write=False)
    options = {"out": home / "check", "labels": {0: "<b>Bold</b>"}, "progress": False}
    tt.validate(model, corpus, "area", 4, compare=home / "nmf", **options)
    tasks = read_key(home / "check" / KEY)
    files = [write_simulated_answers(tasks, home / f"{seed}.json", seed=seed) for seed in range(2)]
    tt.validate(model, corpus, answers=files, **options)
    return home / "check"


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_shows_every_part_and_users_text_as_text(folder, open_page, width):
    page, found = open_page(folder / "report.html", width), tt.open_validation(folder)
    assert page.locator("#topics .badge").count() == found.topics()["fragile"].sum() > 0
    assert "<b>Bold</b>" in page.inner_text("#topics tbody tr")
    assert sorted(page.locator("#grid .code").all_inner_texts()) == sorted(CODES)
    assert f"{found.agreement()['adjusted_rand']:.3f}" in page.inner_text("#measures")
    assert page.locator("#by-run tbody tr").count() == len(found.intrusion())
    assert "Simulated" in page.inner_text("#coders .notice")
    assert page.inner_text("#paragraph") == found.paragraph
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.click("nav a[href='#codes']")
    assert page.url.endswith("#codes")


def test_any_code_has_its_own_column_and_is_no_formula(folder):
    table = pd.read_csv(folder / "codes.csv")
    assert {"'=SUM(A1)", "topic (code)", "^.*$", "*"} < set(table)
    assert table.iloc[:, 2:].sum().tolist() == [30] * 6


def test_every_table_from_simulated_answers_says_so(folder):
    files = [folder / "topics.csv", *folder.glob("intrusion_*.csv")]
    assert len(files) == 7 and all(pd.read_csv(file)["simulated"].all() for file in files)


def test_the_paragraph_cites_what_it_uses(folder):
    cited = [reference.split(",")[0] for reference in tt.open_validation(folder).references]
    assert cited == ["Chang", "Hubert", "Krippendorff"]


def test_a_signed_model_has_a_row_for_each_end_and_the_page_only_the_commonest_codes(corpus):
    found = tt.validate(tt.PCA(k=2).fit(corpus), corpus, "many", 0)
    assert found.codes()["pole"].tolist() == ["positive", "negative"] * 2
    assert found.topics()[["coded", "negative_coded"]].sum().sum() == 180
    assert "the 30 commonest of 45 codes" in found.html()
    assert found.topics()["recurs"].isna().all() and "main code." in found._repr_html_()
    with pytest.raises(tt.InputError, match="answers="):
        found.intrusion()


def test_a_damaged_or_missing_validation_is_named(folder, tmp_path):
    (tmp_path / "validation.json").write_text((folder / "validation.json").read_text()[:200])
    for path, message in {tmp_path: "is damaged", folder.parent: "holds no validation"}.items():
        with pytest.raises(tt.InputError, match=message):
            tt.open_validation(path)
