"""Intrusion tasks made from runs, and what their page gives away."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import topictorch as tt
from topictorch.analysis import intrusion
from topictorch.analysis.intrusion import CodingTasks, WordList
from topictorch.report.validation.coding import LONGEST_TEXT, coding_page, coding_tasks

THEMES = ("apple", "boat", "cello", "dune", "elm", "fjord")
PREFIXES = ("ba", "ce", "di", "fo", "gu", "ha", "je", "ki", "lo", "mu")


def theme_of(word):
    return word[2:]


@pytest.fixture(scope="module")
def corpus():
    """Six themes of ten words. Half of the documents have one theme, and the others three."""
    random = np.random.default_rng(0)
    texts = [
        " ".join(
            prefix + theme
            for theme in random.choice(THEMES, 1 + 2 * (row % 2), replace=False)
            for prefix in random.choice(PREFIXES, 60 - 40 * (row % 2))
        )
        for row in range(300)
    ]
    return tt.Corpus.from_texts(texts, ids=[f"id{row}" for row in range(300)], phrases=False, stem=False)


@pytest.fixture(scope="module")
def runs(corpus):
    models = {"by_lda": tt.LDA(k=6), "by_nmf": tt.NMF(k=6), "by_pca": tt.PCA(k=5)}
    return {name: tt.Run.of(model.fit(corpus), corpus) for name, model in models.items()}


def make(runs, corpus, *names, **settings):
    chosen = {name: runs[name] for name in names or runs}
    return coding_tasks(chosen, corpus, **{"words": 80, "documents": 24, "seed": 0} | settings)


def data_of(page):
    return json.loads(re.search(r"const DATA = (.*);\n", page)[1])


@pytest.mark.parametrize("name", ["by_lda", "by_nmf"])
def test_on_planted_themes_every_task_has_one_right_answer(runs, corpus, name):
    tasks = make(runs, corpus, name)
    assert (tasks.count("word"), tasks.count("document"), tasks.minutes, tasks.notes) == (6, 24, 20, ())
    for task in tasks.tasks:
        themes = [theme_of(option[0]) for option in task.options]
        intruder = themes.pop(task.intruder)
        own = theme_of(runs[name].top_words(1)[task.topic][0])
        if task.kind == "word":
            assert themes == [own] * 5 and intruder != own
        else:
            assert set(themes) == set(map(theme_of, task.text.split())) and intruder not in themes
            assert task.text == corpus.texts[int(task.document[2:])]
            assert np.argmin(task.shares) == task.intruder


def test_a_signed_topic_is_tested_by_its_poles_and_has_no_shares(runs, corpus):
    tasks, run = make(runs, corpus, "by_pca"), runs["by_pca"]
    assert tasks.count("word") == 10 and tasks.count("document") == 24
    poles = [[run.top_words(8, pole)[topic] for pole in run.poles] for topic in range(5)]
    for task in tasks.tasks:
        if task.kind == "word":
            five = {word for (word,) in task.options} - set(task.options[task.intruder])
            assert five in [set(words[:5]) for words in poles[task.topic]]
        else:
            scores = run.scores.row(int(task.document[2:]))
            strongest = np.argsort(-np.abs(scores))[:3]
            own = {tuple(poles[topic][scores[topic] < 0]) for topic in strongest}
            assert set(task.options) - {task.options[task.intruder]} == own and task.shares == ()


def test_a_seed_repeats_and_runs_get_even_parts_of_a_limited_load(runs, corpus):
    tasks = make(runs, corpus, words=9, documents=6)
    assert tasks == make(runs, corpus, words=9, documents=6)
    assert tasks.page != make(runs, corpus, words=9, documents=6, seed=1).page
    for name in runs:
        assert [task.kind for task in tasks.tasks if task.run == name] == ["word"] * 3 + ["document"] * 2
    assert len({task.document for task in tasks.tasks} - {None}) == 6
    assert "test 3 of the 6 topics of by_lda" in tasks.notes[0] and "validate.word_tasks" in tasks.notes[0]


def test_the_page_is_the_same_whatever_the_answers_and_the_runs(runs, corpus):
    tasks = make(runs, corpus)
    others = [replace(task, run="other", topic=0, intruder=0, shares=()) for task in reversed(tasks.tasks)]
    page = coding_page(tasks)
    assert page == coding_page(CodingTasks.of(["other"], others, language=tasks.language))
    assert all(task["options"] == sorted(task["options"]) for task in data_of(page)["tasks"])
    assert not re.search(r"by_lda|by_nmf|\bid\d|intruder", page)


def test_a_topic_that_two_runs_share_gets_one_intruder(runs, corpus):
    tasks = coding_tasks({"a": runs["by_lda"], "b": runs["by_lda"]}, corpus, words=80, documents=0, seed=0)
    assert (len(tasks.tasks), tasks.count("word")) == (12, 6)


def test_hidden_topics_appear_nowhere(runs, corpus):
    run = replace(runs["by_lda"], hide=frozenset({1}))
    tasks = make({"run": run}, corpus)
    assert sorted(task.topic for task in tasks.tasks if task.kind == "word") == [0, 2, 3, 4, 5]
    shown = {theme_of(word) for task in tasks.tasks for option in task.options for word in option}
    assert set(THEMES) - shown == {theme_of(run.top_words(1)[1][0])} and tasks.count("document") == 24


def test_one_private_run_or_the_setting_keeps_all_text_out(runs, corpus):
    private = runs | {"by_nmf": runs["by_nmf"].with_options(excerpts=False)}
    for tasks in (make(private, corpus), make(runs, corpus, excerpts=False)):
        assert {(task.kind, task.text) for task in tasks.tasks} == {("word", "")}
        assert "report.excerpts=false" in tasks.notes[-1]
    whole = make(runs, corpus)
    data = data_of(coding_page(whole.without_text()))
    assert len(data["tasks"]) == whole.count("word") and data["file"]["page"] == whole.page


def test_runs_of_other_documents_get_word_tasks_only(runs, corpus, themed_run):
    tasks = make({"first": runs["by_lda"], "second": themed_run}, corpus)
    assert tasks.count("document") == 0 and "second was made from other documents" in tasks.notes[-1]


@pytest.mark.parametrize(("k", "words"), [(1, 0), (3, 3)])
def test_few_topics_give_what_tasks_they_can_and_say_why(corpus, k, words):
    tasks = make({"few": tt.Run.of(tt.LDA(k=k).fit(corpus), corpus)}, corpus)
    assert (tasks.count("word"), tasks.count("document")) == (words, 0)
    assert "few has no document tasks" in tasks.notes[-1]


@pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning")
def test_five_words_give_no_task():
    corpus = tt.Corpus.from_texts(["tax vote tax law", "tax vote", "law farm", "farm rain"], min_df=1)
    tasks = make({"tiny": tt.Run.of(tt.NMF(k=2).fit(corpus), corpus)}, corpus)
    assert tasks.tasks == () and "test 0 of the 2 topics" in tasks.notes[0]


def test_a_long_document_is_shown_by_its_start_middle_and_end(runs, corpus):
    long = tt.Corpus.from_texts(
        [f"Begins {text * 9} ends." for text in corpus.texts], phrases=False, stem=False
    )
    tasks = make({"long": tt.Run.of(tt.NMF(k=6).fit(long), long)}, long, words=0, documents=1)
    (text,) = (task.text for task in tasks.tasks)
    assert text.startswith("Begins") and text.endswith("ends.") and text.count("\n\n") == 2
    assert LONGEST_TEXT - 100 < len(text) < LONGEST_TEXT + 20


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("tax", "taxes", True),
        ("economy", "economic", True),
        ("health care", "care", True),
        ("#vote", "voters", True),
        ("经济", "中国经济", True),
        ("interest", "international", False),
        ("bank of england", "house of lords", False),
        ("经济", "政府", False),
    ],
)
def test_terms_are_alike_by_a_word_or_a_stem(first, second, expected):
    assert intrusion.are_alike(first, second) == intrusion.are_alike(second, first) == expected


def test_an_intruder_is_low_unlike_the_five_and_of_their_form_and_frequency():
    own = WordList("run", 0, ["tax", "taxes", "budget", "tax cut", "debt", "loan", "bank", "army"], [0.5] * 8)
    words = ["army", "banks", "air force", "#navy", "война", "war", "rifle", "great", "troops"]
    other = WordList("run", 1, words, [0.1 if word == "great" else 0.5 for word in words])
    frequency = dict.fromkeys([*own.words, *other.words], 100) | {"war": 5000, "rifle": 2, "troops": 90}
    for seed in range(10):
        tasks = intrusion.word_tasks([[own, other]], frequency, 2, np.random.default_rng(seed))
        (task,) = (task for task in tasks if task.topic == 0)
        assert [word for (word,) in task.options] == ["bank", "budget", "debt", "loan", "tax", "troops"]
        assert task.intruder == 5


def test_the_intruders_place_is_even_over_many_topics():
    random = np.random.default_rng(0)
    words = ["".join(letters) for letters in random.choice(list("abcdefghijklmnop"), (3000, 8))]
    lists = [WordList("run", topic, words[topic::300], [1] * 10) for topic in range(300)]
    tasks = intrusion.word_tasks(
        [lists], dict(zip(words, random.integers(5, 500, 3000), strict=True)), 200, random
    )
    assert len({task.topic for task in tasks}) == len({task.options[task.intruder] for task in tasks}) == 200
    assert stats.chisquare(np.bincount([task.intruder for task in tasks], minlength=6)).pvalue > 0.01
