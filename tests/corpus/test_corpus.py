"""The Corpus: rows, pruning, passages, pools, copies and the cache."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from topictorch.corpus import Corpus, cache, inspection, prepare, read
from topictorch.errors import InputError, TopictorchWarning

R = ["tax vote tax law", "tax vote", "law farm", "farm rain"]


@pytest.fixture(scope="module")
def demo():
    return read(cache=False)


def test_every_row_keeps_its_place_and_says_why_it_has_no_scores():
    texts = ["tax law", " ", np.nan, "the of", "zebra", "tax law farm", "nan"]
    frame = pd.DataFrame({"id": list("abcdefg"), "year": range(2000, 2007), "status": "x", "text": texts})
    corpus = read(frame, min_df=2)
    assert corpus.vocabulary == ["law", "tax"]
    assert corpus.rows.columns == ["id", "year", "status_input", "status"]
    assert corpus.rows.select("id", "year").rows() == list(zip("abcdefg", range(2000, 2007), strict=True))
    reasons = ["no text", "no text", "only stop words or numbers", "no words left after pruning"]
    assert corpus.rows["status"].to_list() == ["ok", *reasons, "ok", "no text"]
    assert any("No scores for 5 rows" in note for note in corpus.notes)


def test_new_text_uses_the_fitted_vocabulary():
    fitted = read({"body": R}, text="body")
    new = read({"body": ["Tax zebra", "tax", "zebra"]}, encoder=fitted.encoder)
    assert new.vocabulary == ["farm", "law", "rain", "tax", "vote"]
    assert new.counts.toarray().tolist() == [[0, 0, 0, 1, 0], [0, 0, 0, 1, 0], [0] * 5]
    assert new.rows["status"][2] == "no known words"
    assert new.summary["unknown_words"] == {"terms": 1, "tokens": 2, "examples": ["zebra"]}


def test_every_form_of_documents_gives_the_same_counts():
    encoder, expected = Corpus.from_texts(R).encoder, [[0, 0, 1, 2, 0], [0, 0, 0, 1, 0]]
    texts, lists = ["tax rain tax", "tax"], [["tax", "rain", "tax"], ["tax"]]
    others = [Corpus.from_texts(texts, min_df=2), Corpus.from_counts([[2, 1], [1, 0]], ["tax", "rain"])]
    for documents in (texts, pd.Series(texts), lists, sparse.coo_array(expected), *others):
        assert encoder.counts_of(documents).toarray().tolist() == expected
    assert encoder.counts_of([]).shape == (0, 5)
    with pytest.raises(InputError, match="come as a list"):
        encoder.counts_of("tax")


def test_given_words_are_kept_and_found_in_raw_text():
    corpus = Corpus.from_tokens([["the", "水", "C++", "new_york"], [], ["2020", "Tax"]])
    assert corpus.vocabulary == ["2020", "C++", "Tax", "new_york", "the", "水"]
    assert corpus.encoder.counts_of(["The tax in New York, 2020: C++ 水"]).toarray().tolist() == [[1] * 6]
    assert Corpus.from_tokens([["the", "a1"], ["a1", "b"]], language="en", min_df=2).vocabulary == ["a1"]


def test_huge_counts_are_exact():
    corpus = Corpus.from_counts([[1_500_000_000, 0, 0], [1_500_000_000, 16_777_217, 0]], ["z", "a", "unused"])
    assert corpus.vocabulary == ["z", "a", "unused"]
    assert corpus.counts.sum(0).tolist() == [[3_000_000_000, 16_777_217, 0]]
    assert corpus.offsets.tolist() == [0, 1_500_000_000, 3_016_777_217]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Corpus.from_texts(R, min_df=9), "data.min_df=1"),
        (lambda: Corpus.from_texts(R, max_df=0.1), "data.max_df=1"),
        (lambda: Corpus.from_texts(R, max_df=50), "a share"),
        (lambda: Corpus.from_texts(R, mindf=1), "Did you mean min_df"),
        (lambda: Corpus.from_texts(R, ids=[1]), "4 documents, but 1 ids"),
        (lambda: Corpus.from_texts(["the of"]), "only stop words"),
        (lambda: Corpus.from_texts([]), "no documents"),
        (lambda: Corpus.from_texts([["tax"]]), "from_tokens"),
        (lambda: Corpus.from_tokens(R), "from_texts"),
        (lambda: Corpus.from_counts([[0.5]], ["a"]), "whole numbers"),
        (lambda: Corpus.from_counts(sparse.csr_matrix(([1], [7], [0, 1]), (1, 1)), ["a"]), "a matrix of"),
        (lambda: Corpus.from_counts([[1], [2]], ["a", "b"]), "transpose"),
        (lambda: Corpus.from_counts([[1, 2]], ["a", "a"]), "more than once"),
        (lambda: Corpus.from_counts([[1]], ["a"], passage=5), "order of words"),
        (lambda: read({"body": R}), "no column 'text'.*such as 'body'"),
    ],
)
def test_bad_input_names_its_cause(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_default_pruning_holds_on_real_text_and_relaxes_on_toys(demo, themed_texts):
    frequency = demo.counts.getnnz(0)
    assert frequency.min() == 2 and frequency.max() <= len(demo) / 2
    assert {"united states", "great britain", "tariff"} <= set(demo.vocabulary)
    assert not {"shall", "upon", "the"} & set(demo.vocabulary)
    assert (demo.options.group, demo.options.cluster, str(demo.dates[0])) == ("party", "date", "1790-01-08")
    assert len(Corpus.from_texts(themed_texts((20, 200, 80))).vocabulary) == 30
    assert Corpus.from_texts(R, max_words=2).vocabulary == ["farm", "tax"]


def test_the_settings_that_earlier_runs_stored_give_the_terms_that_they_gave():
    corpus = read(stem=False, min_df=None, phrases=None, cache=False)
    assert (len(corpus.vocabulary), corpus.counts.sum(), corpus.counts.getnnz(0).min()) == (6836, 245_475, 5)


def test_tfidf():
    counts = np.array([[2, 1, 0], [1, 0, 3], [0, 0, 0], [0, 0, 1]])
    weights = Corpus.from_counts(counts, list("abc")).tfidf(unit_rows=False).toarray()
    assert weights == pytest.approx(counts * np.log(3 / np.array([2, 1, 2])))
    unit = Corpus.from_counts(counts, list("abc")).tfidf().toarray()
    assert unit * np.linalg.norm(weights, axis=1, keepdims=True) == pytest.approx(weights)


def test_passages_add_up_to_their_rows_and_stay_together(themed_texts):
    texts = [*themed_texts((2, 2, 2)), None, "applea"]
    cut, whole = Corpus.from_texts(texts, passage=12), Corpus.from_texts(texts)
    assert np.diff(cut.offsets).tolist() == [13, 13, 14] * 6 + [0, 1]
    assert (cut.row_counts != whole.counts).nnz == 0
    assert cut.tokens.tolist() == whole.tokens.tolist()
    assert cut.copy_groups.tolist() == [*np.repeat(range(6), 3), 6, 7]
    part = cut.documents_as_rows(np.isin(range(20), [0, 3, 4]))
    assert part.rows["id"].to_list() == ["1", "2", "2"]
    assert part.copy_groups.tolist() == [0, 1, 1]
    assert (part.counts != cut.counts[[0, 3, 4]]).nnz == 0


def test_pools():
    corpus = read({"text": R, "account": ["b", None, "b", ""]}, pool="account")
    assert corpus.counts.toarray().tolist() == [[1, 2, 0, 2, 1], [0, 0, 0, 1, 1], [1, 0, 1, 0, 0]]
    assert corpus.tokens[:6].tolist() == [3, 4, 3, 1, 1, 0]
    assert (corpus.row_counts != Corpus.from_texts(R).counts).nnz == 0


def test_duplicates_are_reported_and_can_be_fitted_once(themed_texts):
    texts = themed_texts() + ["subscribe today for unlimited access"] * 200
    kept, once = Corpus.from_texts(texts), Corpus.from_texts(texts, deduplicate=True)
    assert (kept.summary["duplicates"], kept.summary["near_duplicates"]) == (199, 0)
    assert kept.copy_groups.tolist() == [*range(300), *[300] * 200]
    assert Corpus.from_counts(kept.counts, kept.vocabulary).copy_groups.tolist() == kept.copy_groups.tolist()
    assert once.counts.shape[0] == 301
    assert once.rows["status"].to_list() == ["ok"] * 500


def test_near_copies_are_found_in_text_and_in_counts(demo):
    originals = demo.texts[::40].to_list()
    edited = [f"Breaking news: {text[: -len(text) // 20]}" for text in originals]
    corpus = Corpus.from_texts(originals + edited, min_df=1)
    for each in (corpus, Corpus.from_counts(corpus.counts, corpus.vocabulary)):
        assert each.copy_groups.tolist() == [*range(len(originals))] * 2
    assert corpus.summary["near_duplicates"] == len(originals)
    assert inspection.copies(corpus).row(0) == (67, "67", "near-duplicate", 1, "1")


def test_lines_that_differ_in_their_numbers_are_suggested_once(themed_texts):
    texts = [f"MOSCOW, February {7 + i % 3} dateline\n{text}" for i, text in enumerate(themed_texts())]
    lines = Corpus.from_texts(texts, max_df=1).summary["boilerplate"]
    assert [line["text"] for line in lines] == ["MOSCOW, February 7 dateline"]


def test_a_wide_corpus_stays_sparse():
    ids = np.random.default_rng(0).integers(50_000, size=2_000_000)
    matrix = sparse.csr_matrix((np.ones(len(ids), int), ids, np.arange(0, len(ids) + 1, 10)))
    corpus = Corpus.from_counts(matrix, [f"w{i}" for i in range(50_000)])
    assert corpus.n_tokens == 2_000_000
    assert corpus.copy_groups.max() == 199_999


def test_a_small_corpus_gets_a_warning(demo, recwarn):
    demo.warn_if_small(50)
    assert not recwarn
    with pytest.warns(TopictorchWarning, match="small for 20 topics.*k=3 or less"):
        demo.subset(range(100)).warn_if_small(20)


def test_another_process_gives_the_same_corpus_without_torch(demo):
    code = (
        "import sys, topictorch.corpus as c; print(c.read(cache=False).fingerprint, 'torch' in sys.modules)"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "12345"}
    printed = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert printed.stdout.split() == [demo.fingerprint, "False"]


def test_the_cache(demo, tmp_path, monkeypatch):
    monkeypatch.setenv("TOPICTORCH_CACHE", str(tmp_path))
    learn, calls = prepare.learn, []
    monkeypatch.setattr(prepare, "learn", lambda *given: calls.append(1) or learn(*given))
    texts, stop = demo.texts[:200].to_list(), tmp_path / "stop.txt"
    stop.write_text("congress")

    def seen(**options):
        corpus = read({"text": texts}, stop_words=stop, **options)
        return corpus.fingerprint, json.dumps(corpus.summary)

    first = seen()
    assert seen() == first and len(calls) == 1
    assert cache.folder().stat().st_mode & 0o077 == 0
    for file in cache.folder().iterdir():
        file.write_bytes(file.read_bytes()[:-500])
    assert seen() == first and len(calls) == 2
    other_setting = seen(min_df=3)
    stop.write_text("senate")
    other_list = seen()
    texts[0] += " congress"
    assert len({first, other_setting, other_list, seen()}) == 4

    largest = max(file.stat().st_size for file in cache.folder().iterdir())
    monkeypatch.setattr(cache, "MAX_BYTES", int(2.5 * largest))
    seen(min_df=4)
    assert 0 < sum(file.stat().st_size for file in cache.folder().iterdir()) <= cache.MAX_BYTES
    expected = seen()
    monkeypatch.setenv("TOPICTORCH_CACHE", str(stop))  # a file, where no folder can be made
    assert seen() == expected


def test_emptying_the_cache_spares_the_users_own_files(demo, tmp_path, monkeypatch):
    monkeypatch.setenv("TOPICTORCH_CACHE", str(tmp_path))
    read({"text": demo.texts[:200].to_list()})
    (cache.folder() / "dtm.npz").write_bytes(b"counts")
    assert len(list(cache.folder().iterdir())) > 1
    cache.clear()
    assert [file.name for file in cache.folder().iterdir()] == ["dtm.npz"]
