"""Means in bounded memory, against the route that holds all rows, and against planted shares."""

import errno
import io
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import topictorch as tt
from topictorch import memory
from topictorch.analysis import prevalence, streamed_means
from topictorch.analysis.adjustment import Scorer, by_group
from topictorch.analysis.streamed_means import Levels, counted_rows, means_of
from topictorch.engines.streams import Stream
from topictorch.storage.piles import open_piles

N, WORDS = 12_000, 200
SHARES = np.array([[0.5, 0.3, 0.1, 0.1], [0.2, 0.3, 0.4, 0.1], [0.25, 0.25, 0.25, 0.25]])


@pytest.fixture(autouse=True)
def small_piles(monkeypatch):
    monkeypatch.setattr(streamed_means, "PILE_ENTRIES", 30_000)
    monkeypatch.setattr(streamed_means, "_BLOCK", 6000)


@pytest.fixture(scope="module")
def planted():
    """Short texts in three groups and 30 clusters, each of which leans its own way; and the true topics."""
    random = np.random.default_rng(0)
    topics = 0.7 * np.kron(np.eye(4), np.ones(WORDS // 4)) / (WORDS // 4) + 0.3 / WORDS
    group, cluster = random.integers(3, size=N), random.integers(30, size=N)
    centres = SHARES[group] * random.lognormal(0, 0.3, (30, 4))[cluster]
    shares = random.gamma(3 * centres / centres.sum(1, keepdims=True))
    shares /= shares.sum(1, keepdims=True)
    counts = random.multinomial(random.integers(6, 14, N), shares @ topics)
    corpus = tt.Corpus.from_counts(counts, [f"w{word}" for word in range(WORDS)])
    return corpus, group, cluster, shares, topics


@pytest.fixture(scope="module")
def lda(planted):
    return tt.LDA(4).fit(planted[0], "cpu")


def streamed(model, corpus, group, cluster=None, sums=()):
    rows = counted_rows(corpus, 0).drop("date").with_columns(level_0=pl.Series(group).replace(-1, None))
    rows = rows if cluster is None else rows.with_columns(cluster=pl.Series(cluster, dtype=pl.UInt64))
    n = np.bincount(group[group >= 0])
    levels = [Levels(pl.Series("group", range(len(n))), n)]
    return means_of(Stream(model), rows.iter_slices(1000), levels, len(rows), corpus.counts.nnz, sums)[0]


def in_memory(model, corpus, group, cluster=None, sums=()):
    used = group >= 0
    adjusted = Scorer(corpus.counts[used]).adjusted(model, by_group(group[used]))
    scores = np.column_stack([adjusted.scores, *(adjusted.scores[:, each].sum(1) for each in sums)])
    clusters = pl.Series((np.arange(len(group)) if cluster is None else cluster)[used])
    keys, scores = pl.Series("group", group[used]), pl.from_numpy(scores, orient="row")
    return prevalence.means_by(keys, scores, clusters, model.scores, adjusted.reliability)


def assert_alike(found, expected, errors=0.8, width=0.15):
    assert found["group", "topic", "n", "clusters"].equals(expected["group", "topic", "n", "clusters"])
    margin = expected["high"] - expected["mean"]
    assert ((found["mean"] - expected["mean"]).abs() / (margin / 1.96)).max() < errors
    assert ((found["high"] - found["mean"]) / margin - 1).abs().max() < width


@pytest.mark.parametrize("is_clustered", [False, True])
def test_means_and_intervals_are_those_of_the_route_in_memory(planted, lda, is_clustered):
    corpus, group, cluster, *_ = planted
    given = corpus, np.where(np.arange(N) % 11, group, -1), cluster if is_clustered else None, [[0, 2]]
    assert_alike(streamed(lda, *given), in_memory(lda, *given))


@pytest.mark.parametrize("method", [tt.PLSA, tt.NMF, tt.LSA])
def test_so_are_those_of_other_methods(planted, method):
    corpus, group, *_ = planted
    model = method(4).fit(corpus, "cpu")
    assert_alike(streamed(model, corpus, group), in_memory(model, corpus, group), errors=1.5, width=0.25)


def test_a_planted_difference_keeps_its_size_where_plain_means_lose_it(planted, lda):
    corpus, group, _, shares, topics = planted
    own = int((lda.topic_word.numpy() @ topics[0]).argmax())
    true, plain = (
        each[group == 0].mean() - each[group == 1].mean()
        for each in (shares[:, 0], lda.transform(corpus)[:, own])
    )
    means = streamed(lda, corpus, group).filter(topic=own)["mean"]
    assert plain < 0.8 * true
    assert means[0] - means[1] == pytest.approx(true, rel=0.1)


def test_the_sample_behind_the_priors_adds_little_and_is_counted(planted, lda):
    """Other seeds draw other samples of the same rows."""
    corpus, group, *_ = planted
    tables = []
    for seed in range(5):
        model = lda.snapshot()
        model.seed = seed
        tables.append(streamed(model, corpus, group))
    scatter = np.std([table["mean"] for table in tables], 0, ddof=1)
    error = (tables[0]["high"] - tables[0]["mean"]).to_numpy() / 1.96
    assert 0 < np.sqrt(np.mean((scatter / error) ** 2)) < 0.3


def test_copies_are_one_cluster_however_far_apart(planted, lda):
    corpus, group, *_ = planted
    once, twice = corpus.subset(np.arange(3000)), corpus.subset(np.tile(np.arange(3000), 2))
    found = streamed(lda, twice, np.tile(group[:3000], 2))
    assert_alike(found.with_columns(pl.col("n") // 2), streamed(lda, once, group[:3000]))


def test_a_retweet_is_a_copy_and_a_stock_answer_is_not():
    texts = [
        "cheap flights leave early today",
        "RT @sky: cheap flights leave early today",
        "fine",
        "fine",
        "",
    ]
    corpus = tt.Corpus.from_texts(texts, min_df=1, max_df=1, language=None, phrases=False)
    copies = counted_rows(corpus, 100)["copies"]
    assert copies.rle_id().to_list() == [0, 0, 1, 2]


def test_threads_do_not_change_a_digit(planted, lda):
    corpus, group, cluster, *_ = planted
    before, tables = torch.get_num_threads(), []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        tables.append(streamed(lda, corpus, group, cluster))
    torch.set_num_threads(before)
    assert tables[0].equals(tables[1])


@pytest.mark.parametrize(("free", "at_once"), [("100", 3), ("0.3", 1)])
def test_no_more_pieces_are_under_way_than_memory_holds(lda, monkeypatch, free, at_once):
    monkeypatch.setenv(memory.OVERRIDE, free)
    monkeypatch.setattr("topictorch.engines.side_by_side.SideBySide.workers", 2)
    pieces = iter(range(10))
    with closing(Stream(lda).map(lambda _model, _shared, piece: piece, None, pieces)) as results:
        assert next(results) == 0 and next(pieces) == at_once


@given(st.lists(st.lists(st.integers(0, 4), min_size=1), min_size=1))
def test_piles_give_back_each_row_in_order(batches):
    with pytest.MonkeyPatch.context() as patch, open_piles(None) as piles:
        patch.setattr("topictorch.storage.piles._BUFFERED", 100)
        for number, batch in enumerate(batches):
            piles.add(pl.DataFrame({"pile": batch, "of": batch, "batch": number, "at": range(len(batch))}))
        expected = sorted((pile, n, at) for n, batch in enumerate(batches) for at, pile in enumerate(batch))
        assert pl.concat(piles).rows() == expected


def test_piles_name_the_folder_whose_disk_is_full(tmp_path, monkeypatch):
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("tempfile.TemporaryFile", lambda dir: io.BufferedRandom(Full()))
    with pytest.raises(OSError, match="make room") as failure, open_piles(tmp_path) as piles:
        piles.add(pl.DataFrame({"pile": [0], "row": [0]}))
        piles.get(0)
    assert Path(failure.value.filename) == tmp_path
