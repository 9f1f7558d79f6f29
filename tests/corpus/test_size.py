"""What large corpora and long-lived encoders do differently, tried on small ones by lowering the limits."""

import copy
import multiprocessing
import pickle
import shutil
import sys
import tempfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from topictorch.corpus import Corpus, Encoder, inputs, read
from topictorch.corpus.readers import files
from topictorch.corpus.text import encoder, lexicon, phrases, storage
from topictorch.corpus.tokens import Tokens, column_sums
from topictorch.errors import InputError


@pytest.fixture(scope="module")
def speeches():
    return read(cache=False).texts[:150].to_list()


def test_texts_on_disk_and_small_blocks_change_nothing(speeches, monkeypatch):
    given = [None, "", "Łódź 水", *speeches, speeches[0], None]
    held = Corpus.from_texts(given, passage=50)
    monkeypatch.setattr(storage, "HELD_BYTES", 1000)
    monkeypatch.setattr(storage, "_BATCH_BYTES", 9000)
    monkeypatch.setattr(phrases, "BLOCK", 777)
    stored = Corpus.from_texts(given, passage=50)
    assert isinstance(stored.texts, storage.StoredTexts) and held.encoder.phrases
    assert (stored.fingerprint, stored.summary) == (held.fingerprint, held.summary)
    assert stored.rows.equals(held.rows) and stored.texts.hash().to_list() == held.texts.hash().to_list()
    assert [stored.texts[row] for row in (0, 1, 2)] == stored.texts.gather([0, 1, 2]).to_list() == given[:3]
    assert list(stored.texts) == given and stored.texts[-3:].to_list() == given[-3:]
    assert pickle.loads(pickle.dumps(copy.deepcopy(stored))).texts.to_list() == given
    part = Corpus.from_texts(given, min_df=1).subset([9, 2])
    assert part.texts.to_list() == [given[9], given[2]]
    assert (held.encoder.counts_of(part) != held.row_counts[[9, 2]]).nnz == 0


@pytest.mark.parametrize(
    ("named", "full", "expected"),
    [(False, [], "disk"), (True, [], "usual"), (False, ["disk"], "usual"), (False, ["disk", "usual"], None)],
)
def test_texts_go_to_a_disk_that_has_room(monkeypatch, named, full, expected):
    monkeypatch.setenv("TMPDIR", "usual") if named else monkeypatch.delenv("TMPDIR", raising=False)
    monkeypatch.setattr(storage, "HELD_BYTES", 10)
    monkeypatch.setattr(storage, "_ON_DISK", "disk")
    monkeypatch.setattr(tempfile, "gettempdir", lambda: "usual")
    monkeypatch.setattr(shutil, "disk_usage", lambda at: SimpleNamespace(free=150 if at in full else 250))
    monkeypatch.setattr(storage.StoredTexts, "of", lambda _, folder: folder)
    place = storage.spill_if_large(pl.Series(["a" * 100]))
    assert place == expected if expected else isinstance(place, pl.Series)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_reads_a_text_from_disk(monkeypatch):
    monkeypatch.setattr(storage, "HELD_BYTES", 1)
    stored = Corpus.from_texts(["tax", None, "law"]).texts
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(stored[-1] != "law"))
    child.start()
    child.join(20)
    child.kill()
    assert child.exitcode == 0
    with pytest.raises(IndexError):
        stored[3]


def test_an_encoder_forgets_long_unspaced_texts(monkeypatch):
    monkeypatch.setattr(encoder, "_CACHED_BYTES", 10_000)
    used = Corpus.from_texts(["水，火"], segment=False).encoder
    used.counts_of(["水"])
    tracemalloc.start()
    for n in range(100):
        used.counts_of(["水，" * (2000 + n)])
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 500_000  # their ids would take 1,600,000 bytes


def test_threads_may_segment_japanese_at_once():
    used = Corpus.from_texts(["大学で勉強しています"], language="ja").encoder
    with ThreadPoolExecutor(4) as threads:
        rows = list(threads.map(lambda n: used.counts_of(["大学で勉強しています" * n]), range(300, 320)))
    assert [row.max() for row in rows] == list(range(300, 320))


@pytest.mark.parametrize("cached_bytes", [3000, 10**7])
def test_an_encoders_memory_changes_no_counts(speeches, monkeypatch, cached_bytes):
    monkeypatch.setattr(encoder, "_CACHED_BYTES", cached_bytes)
    corpus = Corpus.from_texts(speeches, stem=True, phrase_list=["house of representatives"])
    used = Encoder.from_json(corpus.encoder.to_json())
    with ThreadPoolExecutor(3) as threads:
        rows = list(threads.map(lambda text: used.counts_of([text]), speeches))
    assert (sparse.vstack(rows) != corpus.counts).nnz == 0
    assert (pickle.loads(pickle.dumps(used)).counts_of(speeches) != corpus.counts).nnz == 0


def test_an_interrupted_encoder_still_counts_right(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    used = Corpus.from_texts(["law tax"]).encoder
    used.counts_of(["law"])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(lexicon.Lexicon, "ids_of", interrupt)
        used.counts_of(["tax"])
    assert used.counts_of(["tax law tax"]).toarray().tolist() == [[1, 2]]


@given(st.lists(st.lists(st.sampled_from([0, 1, 63, 64, 4095, 4096, 8191, 8192]), max_size=9), max_size=5))
def test_counts_and_their_sums_equal_a_dense_tally(sequences):
    expected = np.array([np.bincount(np.array(ids, int), minlength=8193) for ids in sequences]).reshape(
        -1, 8193
    )
    counts = Tokens.of(sequences).count(8193)
    assert counts.has_canonical_format and (counts.toarray() == expected).all()
    assert np.array_equal(column_sums(counts), [(expected > 0).sum(0), expected.sum(0)])


@given(st.lists(st.lists(st.text("a \0\ud800é", min_size=1, max_size=3), max_size=4), max_size=4))
def test_tokens_may_hold_any_character(lists):
    corpus = Corpus.from_tokens([*lists, ["a"]])
    assert [corpus.vocabulary[word] for word in corpus.tokens] == [
        t for each in [*lists, ["a"]] for t in each
    ]


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_the_callers_matrix_is_neither_changed_nor_shared(form, monkeypatch):
    monkeypatch.setattr(inputs, "BLOCK", 2)
    matrix = sparse.csr_matrix((np.uint8([200, 0, 200, 5]), [2, 1, 2, 0], [0, 3, 4]), (2, 3))
    matrix = form(matrix.tocoo() if form is sparse.coo_array else matrix)
    before = pickle.dumps(matrix)
    counts = Corpus.from_counts(matrix, list("abc")).counts
    assert (counts.toarray().tolist(), counts.nnz) == ([[0, 0, 400], [5, 0, 0]], 2)
    counts.data[:] = counts.indices[:] = counts.indptr[:] = 0
    assert pickle.dumps(matrix) == before
    with pytest.raises(InputError, match=r"document 3 has 0\.5"):
        Corpus.from_counts(form(np.array([[1, 1], [1, 0], [0, 0.5]])), list("ab"))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("shift", range(2))
def test_a_large_files_encoding_may_show_late(tmp_path, monkeypatch, encoding, shift):
    monkeypatch.setattr(files, "_EVIDENCE_BYTES", 1024)
    lines = ["tax law" + "s" * shift, *["tax law"] * 300, *["élève à côté, déjà été présenté"] * 90, "“café”"]
    (tmp_path / "a.txt").write_text("\n".join(lines), encoding=encoding)
    assert read(tmp_path / "a.txt", language="none").texts.to_list() == lines


def test_a_corpus_without_room_is_refused(tmp_path, monkeypatch):
    table = pl.DataFrame({"text": ["tax law " * 500] * 300})  # 1.2 MB, and 300,000 tokens
    table.write_csv(tmp_path / "a.csv")
    distinct = table.select(pl.col("text") + pl.row_index().cast(pl.String))  # copies would share memory
    distinct.write_parquet(tmp_path / "a.parquet")
    monkeypatch.setattr(inputs, "SMALL_BYTES", 1000)
    for gigabytes, attempt, message in [
        (0.001, lambda: read(tmp_path / "a.csv"), r"a\.csv needs about 1\.32 MB"),
        (0.001, lambda: read(tmp_path / "a.parquet"), r"a\.parquet needs about 1\.2\d? MB"),
        (0.0018, lambda: read(tmp_path / "a.csv"), r"300,000 tokens needs about 3\.6 MB.*data\.sample=10 "),
        (0.0018, lambda: read(table.with_columns(title="text"), text=["title", "text"]), r"2\.4 MB"),
        (0.0018, lambda: Corpus.from_tokens([["tax"] * 300_000]), "300,000 tokens"),
        (0.001, lambda: Corpus.from_counts(np.ones((100_000, 2)), ["a", "b"]), "200,000 entries"),
    ]:
        monkeypatch.setenv("TOPICTORCH_MEMORY_GB", str(gigabytes))
        with pytest.raises(InputError, match=message):
            attempt()
    monkeypatch.setenv("TOPICTORCH_MEMORY_GB", "0.004")
    assert read(tmp_path / "a.csv", phrases=False).n_tokens == 300_000


def test_long_first_rows_do_not_get_a_parquet_file_refused(tmp_path, monkeypatch):
    pl.DataFrame({"text": ["tax " * 100] * 1000 + ["law"] * 20_000}).write_parquet(tmp_path / "a.parquet")
    monkeypatch.setattr(inputs, "SMALL_BYTES", 1000)
    monkeypatch.setenv("TOPICTORCH_MEMORY_GB", "0.004")  # it takes 0.5 MB, and 8.4 at its first rows' rate
    assert len(read(tmp_path / "a.parquet", phrases=False)) == 21_000
