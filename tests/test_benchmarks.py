import json
import threading
from collections import Counter
from types import SimpleNamespace

import numpy as np
import polars as pl
import psutil
import pytest
import torch

import topictorch as tt
from benchmarks import clock, peer_script, planted, processes, runner
from benchmarks.arguments import parse
from benchmarks.bench import OURS, Row
from benchmarks.jobs import command, gpu
from benchmarks.linear import tfidf
from benchmarks.prepare import prepare
from benchmarks.scorer import Scorer, _fold_in
from benchmarks.tokens import Tokens
from topictorch.cli import app

pytestmark = pytest.mark.filterwarnings("ignore:The language of the texts", "ignore:builtin type")


@pytest.fixture(scope="module")
def drawn():
    return planted.draw(documents=400, words=200, topics=4, mean_length=60)


@pytest.fixture
def table(drawn, tmp_path):
    """The planted corpus as text."""
    spelling = str.maketrans("0123456789", "bcdfghjklm")
    texts = [" ".join(words).translate(spelling) for words in drawn.tokens.texts()]
    pl.DataFrame({"text": texts}).write_csv(tmp_path / "texts.csv")
    return tmp_path / "texts.csv"


@pytest.fixture
def run(drawn, tmp_path, monkeypatch):
    """Runs a job on the planted corpus, and gives its rows."""
    drawn.tokens.save(tmp_path / "tokens.npz")
    monkeypatch.setattr(clock, "QUICK_SECONDS", 0)
    monkeypatch.setattr(clock, "gc", SimpleNamespace(collect=lambda: None))  # slower than these jobs

    def run(job, *words):
        common = ["--corpus", tmp_path / "tokens.npz", "--k", 4, "--threads", torch.get_num_threads()]
        runner.run(parse([job, *map(str, [*common, "--json", tmp_path / "rows.json", *words])]))
        return json.loads((tmp_path / "rows.json").read_text())["rows"]

    return run


def test_planted_words_follow_their_topics(drawn):
    assert drawn.corpus.vocabulary == drawn.tokens.words
    single = planted.draw(documents=500, words=20, topics=1, mean_length=100)
    assert np.bincount(single.tokens.ids, minlength=20) / len(single.tokens.ids) == pytest.approx(
        single.topic_word[0], abs=0.01
    )
    assert np.diff(single.tokens.offsets).mean() == pytest.approx(100, rel=0.1)


def test_the_quick_corpus_equals_one_from_lists_of_words(drawn):
    quick, usual = drawn.tokens.train.corpus(), tt.Corpus.from_tokens(drawn.tokens.train.texts())
    columns = np.array([quick.vocabulary.index(word) for word in usual.vocabulary])
    assert np.array_equal(quick.tokens, columns[usual.tokens])
    assert np.array_equal(quick.offsets, usual.offsets)
    assert (quick.counts[:, columns] != usual.counts).nnz == 0


def test_the_scorer_prefers_the_true_topics(drawn):
    scorer, truth = Scorer(drawn.tokens), drawn.topic_word
    blurred = [truth[0], truth[1], truth[2] + truth[3]]
    frequencies = truth.mean(0, keepdims=True)
    assert scorer.perplexity(truth) < scorer.perplexity(np.array(blurred)) < scorer.perplexity(frequencies)
    assert scorer.perplexity(np.ones((3, 200))) == pytest.approx(200, rel=1e-5)
    assert scorer.judge(torch.from_numpy(truth) * 7) == pytest.approx(scorer.judge(truth), rel=1e-5)
    assert scorer.judge_words(truth[[0, 0]])["diversity"] == 0.5


def test_the_scorers_fold_in_equals_a_plain_loop():
    random = np.random.default_rng(0)
    word_topic, prior = random.random((5, 3), np.float32), np.float32([0.1, 0.5, 1])
    words, counts = np.int32([0, 2, 3]), np.float32([3, 1, 2])
    shares = np.zeros((3, 3))
    for entry in [0, 1, 2] * 4:
        weights = word_topic[words[entry]] * (counts @ shares - shares[entry] + prior)
        shares[entry] = weights / weights.sum()
    assigned = _fold_in(np.int64([0, 0, 3]), words, counts, word_topic, prior, 4)
    assert assigned == pytest.approx(np.array([np.zeros(3), counts @ shares]), abs=1e-5)


def test_preparing_follows_the_recipe(themed_texts, tmp_path):
    texts = [f"The US, everywhere123ubiquitous {text.upper()}" for text in themed_texts((20, 20, 20))]
    texts[0] += " rare"
    texts[1] += " https://example.org/applea"
    pl.DataFrame({"body": [*texts, None, "", "applea appleb"]}).write_csv(tmp_path / "texts.csv")
    whole = prepare(tmp_path / "texts.csv", "body")
    assert Counter(map(" ".join, whole.texts())) == Counter(themed_texts((20, 20, 20)))
    assert len({text[0][0] for text in whole.heldout.texts()}) == 3  # shuffled
    assert (len(whole.train), len(whole.heldout)) == (48, 12)
    # Each first passage loses three words; "ubiquitous" is now in under half of the documents, and stays.
    assert Counter(np.diff(prepare(tmp_path / "texts.csv", "body", 22).offsets)) == {19: 60, 22: 60}
    with pytest.raises(tt.InputError, match="check --text and --passage"):
        prepare(tmp_path / "texts.csv", "body", 2)


def test_token_files_round_trip_and_damaged_ones_are_refused(drawn, tmp_path):
    path = tmp_path / "tokens.npz"
    drawn.tokens.save(path)
    assert Tokens.load(path).texts() == drawn.tokens.texts()
    truncated = path.read_bytes()[:100]
    Tokens(np.int32([0, 2]), np.int64([0, 2]), ["tax", "law"]).save(path)
    for damaged in (path.read_bytes(), truncated, b"", b"text"):
        path.write_bytes(damaged)
        with pytest.raises(tt.InputError, match="not a token file"):
            Tokens.load(path)


def test_a_peers_columns_are_put_in_our_order():
    tokens = Tokens(np.int32([0]), np.int64([0, 1]), ["tax", "law", "vote"])
    assert tokens.align([[0.7, 0.3]], ["vote", "tax"]).tolist() == [[0.3, 0, 0.7]]


def test_the_table_gives_ratios_by_case_and_names_a_missing_peer(run, monkeypatch, capsys):
    corpora = []

    def rows(bench):
        assert bench.peers == ["numpy"]
        bench.time_ours(corpora.append, bench.tokens)
        yield from (Row("a", OURS, 2, {"npmi": 0.25}), Row("b", OURS, 0.5), Row("a", "numpy", 30))

    job = SimpleNamespace(PEERS=("numpy", "not-installed"), rows=rows)
    monkeypatch.setattr(runner, "import_module", lambda name: job)
    assert [row["ratio"] for row in run("lda", "--repeats", 2)] == [1, 1, 15]
    assert len(set(corpora)) == len(corpora) >= 3  # the warm-up and each timing start cold
    printed = capsys.readouterr().out
    assert "Skipping not-installed" in printed
    assert "400 documents (80 held out" in printed
    assert (
        "| a | topictorch | 2 | 1x | 0.25 |\n| b | topictorch | 0.5 | 1x |  |\n| a | numpy | 30 | 15x |  |"
        in printed
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--corpus", "absent.csv"], "no file absent.csv"),
        (["--peers", "mallet"], "one of tomotopy"),
        (["--passage", 100], "leave out --passage"),
        (["--json", __file__], "already exists"),
    ],
)
def test_mistakes_are_explained_before_any_work(run, words, message):
    with pytest.raises(tt.InputError, match=message):
        run("lda", *words)


@pytest.mark.parametrize("job", ["lda", "hdp"])
def test_we_and_any_peer_learn_the_planted_topics(run, drawn, job):
    scorer = Scorer(drawn.tokens)
    truth, unigram = map(scorer.perplexity, (drawn.topic_word, drawn.topic_word.mean(0, keepdims=True)))
    rows = run(job)
    assert rows[0]["library"] == OURS
    # Loose, since a sampler on several threads is not repeatable; misplaced columns would be far worse.
    assert max(row["quality"]["perplexity"] for row in rows) < (truth + unigram) / 2


def test_the_coherence_job_times_equal_results(run):
    pytest.importorskip("topica")
    gaps = {
        row["case"]: row["quality"]
        for row in run("coherence", "--peers", "topica")
        if row["library"] == "topica"
    }
    for measure in ("c_v", "c_npmi", "c_uci"):
        assert gaps[f"K=4, {measure}"]["largest gap from ours"] < 1e-6


def test_a_slow_peer_is_stopped_and_its_row_says_so(run, monkeypatch, capsys):
    def rows(bench):
        bench.grace = 0.05
        yield (ours := Row("a", OURS, 0.001))
        yield bench.peer(ours, "endless", threading.Event().wait)
        bench.grace = 60
        yield bench.peer(ours, "quick", lambda: 7, lambda value: {"value": value})

    monkeypatch.setattr(runner, "import_module", lambda name: SimpleNamespace(PEERS=(), rows=rows))
    _, endless, quick = run("lda", "--patience", 3)
    assert (endless["stopped"], endless["quality"]) == (True, {})
    assert endless["ratio"] >= 50
    assert (quick["stopped"], quick["quality"]) == (False, {"value": 7})
    assert capsys.readouterr().out.count("x, stopped") == 1


def test_the_peers_tfidf_follows_the_formula():
    pytest.importorskip("sklearn")
    counts = Tokens(np.int32([0, 0, 1, 2, 1, 2, 2]), np.int64([0, 4, 6, 7]), list("abcd")).counts
    first = np.array([2 * np.log(3), np.log(1.5), 0, 0])
    expected = np.array([first / np.linalg.norm(first), [0, 1, 0, 0], [0, 0, 0, 0]])
    assert tfidf(counts).toarray() == pytest.approx(expected, abs=1e-6)
    assert counts.sum() == 7


@pytest.mark.parametrize(
    ("job", "measure"),
    [("pca", "worst error"), ("nmf", "our loss above it, %"), ("fa", "ours above it")],
)
def test_a_linear_peer_solves_the_same_problem(run, job, measure):
    pytest.importorskip("sklearn")
    _, peer = run(job, "--k", 3)
    assert abs(peer["quality"][measure]) < 0.5


def test_peers_with_our_topics_give_our_scores(run, table, monkeypatch):
    monkeypatch.setattr("benchmarks.jobs.transform.SINGLE_DOCUMENTS", 3)
    pytest.importorskip("sklearn")
    rows = run("transform", "--corpus", table, "--cases", "^(lda|lsa|pca|fa|nmf|plsa),")
    assert sum(row["library"] == "scikit-learn" for row in rows) == 12
    assert min(row["quality"]["cosine with ours"] for row in rows) > 0.95


def test_peers_agree_on_the_other_metrics(run):
    rows = run("metrics")
    ours = {row["case"]: row["quality"] for row in rows if row["library"] == OURS}
    assert ours["K=4, matching"] == {"pairs right": 1}
    for row in rows:
        assert row["quality"] == pytest.approx(ours[row["case"]], rel=0.05)


def test_the_busy_job_times_each_way_and_leaves_no_process_behind(run):
    before = set(psutil.Process().children())
    rows = run("busy", "--cases", "lsa, beside 1")
    assert [row["library"] for row in rows] == [OURS, "one thread", "always spinning"]
    assert set(psutil.Process().children()) <= before


def test_a_report_is_written_and_measured(run, table):
    first, *others = run("report", "--corpus", table, "--cases", "no map", "--peers")
    assert first["quality"]["MB"] > 0.001
    assert all("no map" in row["case"] for row in (first, *others))


def test_no_timed_report_finds_its_corpus_already_summarised(run, table, monkeypatch):
    met = []

    def of(model, corpus, **options):
        met.append("summary" in vars(corpus))
        return SimpleNamespace(html=lambda: str(corpus.summary))

    monkeypatch.setattr(tt.Run, "of", of)
    run("report", "--corpus", table, "--peers")
    assert len(met) > 2 and not any(met)


def test_the_coverage_job_finds_a_planted_effect(run):
    (row,) = run("coverage", "--cases", "two groups, 100", "--peers")
    assert 0 < row["quality"]["estimate / truth"] < 1.5


def test_the_effects_job_shows_what_plain_means_lose(run, table, drawn):
    leading = tt.LDA(k=4).fit(drawn.tokens.corpus()).transform(drawn.tokens.counts.astype(int)).argmax(1)
    pl.read_csv(table).with_columns(group=leading.numpy()).write_csv(table)
    rows = run("effects", "--corpus", table, "--by", "group", "--cases", "as given|cut to 8", "--peers")
    ours, plain = (row["quality"]["slope"] for row in rows[1:])
    assert abs(ours - 1) < abs(plain - 1)


def test_the_archive_job_scores_rows_that_are_no_copies(run, table, tmp_path):
    from benchmarks.jobs.archive import write_archive

    write_archive(table, "text", None, 500, tmp_path / "archive")
    made = pl.read_parquet(tmp_path / "archive")
    assert made["id"].n_unique() == 500 and made["text"].n_unique() > 480
    (row,) = run("archive", "--corpus", table, "--rows", 500, "--cases", "^500 ")
    assert 0 < row["quality"]["rows a second"] < row["quality"]["while scoring"]


def test_the_tasks_job_gives_commands_that_run(run, table, monkeypatch):
    statuses = []
    monkeypatch.setattr(
        "benchmarks.jobs.tasks.python", lambda _, *words, **__: statuses.append(app.main([*words]))
    )
    pl.read_csv(table).with_columns(side=pl.int_range(pl.len()) % 2).write_csv(table)
    rows = run("tasks", "--corpus", table, "--by", "side", "--cases", "^(?!study)")
    assert len(rows) == 8 and set(statuses) == {0}


def test_the_codes_job_finds_themes_that_are_plain_to_see(run, tmp_path):
    pytest.importorskip("sklearn")
    with pytest.raises(tt.InputError, match=r"folder that holds some of .*bbc_news"):
        run("codes", "--corpus", tmp_path)
    themes = {"sea": "The ships and the sailors of the navy.", "money": "The taxes and the debt of a bank."}
    table = pl.DataFrame({"category": list(themes) * 20, "title": list(themes.values()) * 20})
    table.write_parquet(tmp_path / "bbc_news.parquet")
    rows = run("codes", "--corpus", tmp_path, "--cases", "titles")
    assert [row["quality"]["AMI"] for row in rows] == pytest.approx([1, 1])


def test_jobs_explain_a_corpus_without_text_and_cases_that_match_nothing(run):
    with pytest.raises(tt.InputError, match="holds no raw text"):
        run("transform")
    with pytest.raises(tt.InputError, match="No case of metrics"):
        run("metrics", "--cases", "absent")


def test_each_command_gets_the_caches_that_its_case_names(run, table, monkeypatch):
    calls = []
    monkeypatch.setattr(command, "python", lambda *words, **caches: calls.append((words, caches)))
    rows = run("command", "--corpus", table, "--cases", "lsa", "--peers")
    assert [row["case"] for row in rows] == [f"lsa, K=4, {state}" for state in command.STATES]
    _, cold, warm, plain, cached, _ = (caches for _, caches in calls)
    assert ["NUMBA_CACHE_DIR" in caches for caches in (cold, warm)] == [True, False]
    assert cold["TOPICTORCH_CACHE"] != warm["TOPICTORCH_CACHE"] != plain["TOPICTORCH_CACHE"]
    assert cached == plain
    assert ["report=none" in words for words, _ in calls[1:]] == [False, False, True, False, True]


def test_the_peers_script_saves_topics_and_scores(table, tmp_path):
    pytest.importorskip("sklearn")
    peer_script.main("lsa", str(table), "text", "3", "1", str(tmp_path))
    assert pl.read_csv(tmp_path / "documents.csv").shape == (400, 3)
    assert [len(words.split()) for words in pl.read_csv(tmp_path / "topics.csv")["words"]] == [10] * 3


def test_each_kernel_is_measured_against_the_devices_rates(run, monkeypatch):
    monkeypatch.setattr("benchmarks.jobs.kernels.COPIED_FLOATS", 1000)
    rows = {row["case"]: row for row in run("kernels")}
    assert {"K=4, spmm", "K=4, fold_in", "K=4, nnls", "K=4, tree", "K=4, adam"} < set(rows)
    assert rows["copy"]["quality"]["GB/s"] == pytest.approx(8000 / rows["copy"]["seconds"] / 1e9)
    assert rows["copy"]["quality"]["% of bound"] == pytest.approx(100)


def test_a_process_is_charged_only_its_own_memory():
    assert 50e6 < processes.peak_bytes("-c", "print(len(b'1' * 50_000_000), end='')") < 90e6
    with pytest.raises(tt.FitError, match="status was 3"):
        processes.peak_bytes("-c", "raise SystemExit(3)")


def test_the_gpu_check_runs_whole_on_a_cpu(run, monkeypatch, capsys):
    monkeypatch.setenv("PYTEST_ADDOPTS", "-k test_a_matrix_without_entries_gives_zeros")
    monkeypatch.setattr(gpu, "STUDY", {"methods": ["lsa", "lda"], "k": [2, 4]})
    monkeypatch.setattr(gpu, "TARGET_K", 4)
    rows = run("gpu", "--device", "cpu")
    ours = {row["case"]: row["quality"].get("target") for row in rows if row["library"].startswith(OURS)}
    assert ours == gpu.TARGETS | {"train.py on the demo": None}
    assert {row["case"] for row in rows if row["library"] == "on the CPU"} == set(ours) - {"study=paper"}
    said = capsys.readouterr().out
    assert "CUDA tests: 1 passed" in said and "No fault in" in said


@pytest.mark.parametrize("fault", ["another model", "scores differ", "no tests ran|deselected"])
def test_the_gpu_check_fails_on_each_fault(run, fault, monkeypatch):
    seeds, start, load = iter(range(99)), tt.LSA.start, tt.load

    def unseeded(model, docs, random):
        start(model, docs, random.manual_seed(next(seeds)))

    def shifted(*arguments):
        model = load(*arguments)
        model.components *= 1.1
        return model

    if fault == "another model":
        monkeypatch.setattr(tt.LSA, "start", unseeded)
    elif fault == "scores differ":
        monkeypatch.setattr(tt, "load", shifted)
    monkeypatch.setenv("PYTEST_ADDOPTS", "--ignore-glob=*")
    with pytest.raises(tt.FitError, match=fault):
        run("gpu", "--cases", "^lsa|CUDA" if "tests" in fault else "^lsa")


def test_the_gpu_check_stops_what_would_take_too_long(run, monkeypatch, tmp_path):
    monkeypatch.setattr(gpu, "ALL_SECONDS", 0)
    assert [row["stopped"] for row in run("gpu", "--cases", "^lda|study")] == [False, True, True]
    monkeypatch.setattr(gpu, "TEST_SECONDS", 0.01)
    with pytest.raises(tt.FitError, match="tests were stopped"):
        run("gpu", "--cases", "CUDA", "--json", tmp_path / "again.json")


def test_without_a_corpus_the_tokens_are_planted(monkeypatch, capsys):
    monkeypatch.setattr("benchmarks.bench.PLANTED_SIZE", (100, 50, 3, 20))
    runner.run(parse(["lsa", "--k", "2", "--peers", "--threads", str(torch.get_num_threads())]))
    assert "planted topics; 100 documents" in capsys.readouterr().out
    with pytest.raises(tt.InputError, match="starts from raw text"):
        runner.run(parse(["text"]))
