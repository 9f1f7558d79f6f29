"""Every public index means an input row, whatever is fitted."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import topictorch as tt
from topictorch.methods.registry import method_named
from topictorch.settings import choices_in

pytestmark = pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning")
TEXTS = ["tax vote law tax senate", "rain sun wind", "vote law", "sun rain sun wind cloud storm", None]
PREPARATIONS = [{}, {"deduplicate": True}, {"passage": 2}, {"pool": "account"}]
PREPARATIONS += [{"deduplicate": True, "passage": 2}, {"deduplicate": True, "pool": "account"}]
AS_GIVEN = {"language": "none", "min_df": 1, "max_df": 1}


def bags(corpus, counts):
    return sorted(sorted(np.repeat(corpus.vocabulary, row).tolist()) for row in counts.toarray())


@given(
    st.lists(st.tuples(st.sampled_from(TEXTS), st.sampled_from(["a", "b", "c"])), max_size=8),
    st.lists(st.integers(0, 8), max_size=8),
    st.sampled_from(PREPARATIONS),
)
def test_a_subset_is_what_reading_only_those_rows_would_give(rows, picks, options):
    frame = pd.DataFrame([(TEXTS[0], "a"), *rows], columns=["text", "account"]).assign(id=lambda f: f.index)
    chosen = [*(pick % len(frame) for pick in picks), 0]
    part = tt.read(frame, **AS_GIVEN, **options).subset(chosen)
    alone = tt.read(frame.iloc[chosen], **AS_GIVEN, **options)
    assert len(part) == len(chosen)
    assert part.rows.equals(alone.rows) and part.texts.to_list() == alone.texts.to_list()
    assert bags(part, part.counts) == bags(alone, alone.counts)
    assert bags(part, part.row_counts) == bags(alone, alone.row_counts)
    assert np.array_equal(np.diff(part.offsets), np.ravel(part.counts.sum(1)))
    again = part.subset(np.arange(len(part)) == len(part) - 1)
    assert again.rows["id"].to_list() == ["0"] and again.n_tokens == 5


@pytest.mark.parametrize("wrong", [[5], [True, False], [0.5], 2, ["a"]])
def test_a_choice_that_names_no_rows_is_refused(wrong):
    with pytest.raises(tt.InputError, match="numbers below 5"):
        tt.Corpus.from_texts(TEXTS, deduplicate=True).subset(wrong)


@pytest.mark.parametrize("options", PREPARATIONS)
def test_coherence_is_counted_on_the_rows(options):
    frame = {"text": [*TEXTS, *TEXTS[:2]], "account": list("aababab")}
    topics = [["tax", "senate", "rain"], ["sun", "storm", "law"]]
    for window in (3, "document"):
        plain, prepared = (
            tt.coherence(topics, tt.read(frame, **AS_GIVEN, **o), window=window) for o in ({}, options)
        )
        assert torch.equal(plain, prepared)


def test_a_few_pools_are_a_small_corpus_however_many_their_rows(themed_texts):
    corpus = tt.read({"text": themed_texts(), "account": [row % 4 for row in range(300)]}, pool="account")
    with pytest.warns(tt.TopictorchWarning, match=r"4 documents.*pool by more columns"):
        corpus.warn_if_small(3)


def test_pandas_index_comes_back(themed_texts, tmp_path):
    frame = pd.DataFrame({"text": themed_texts((9, 9, 9)), "own": range(27)}, index=np.arange(27)[::-1] * 3)
    kept = frame[frame["own"] % 3 > 0]
    corpora = tt.read(kept), tt.read(frame).subset(frame["own"] % 3 > 0)
    corpora += (tt.Corpus.from_texts(kept["text"], metadata={"own": kept["own"].tolist()}),)
    corpora += (tt.Corpus.from_tokens(kept["text"].str.split().tolist(), metadata=kept[["own"]]),)
    for number, corpus in enumerate(corpora):
        run = tt.save_run(tt.LSA(k=2).fit(corpus), corpus, tmp_path / str(number), write=False)
        pd.testing.assert_series_equal(run.with_labels({0: "x"}).documents()["own"], kept["own"])


@pytest.mark.parametrize("name", choices_in("method"))
@pytest.mark.parametrize("strays", [0, 1])
def test_texts_of_one_word_are_refused(name, strays):
    corpus = tt.Corpus.from_tokens([[f"w{row % 50}"] * 2 for row in range(2000)] + [["w1", "w2"]] * strays)
    with pytest.raises(tt.InputError, match="No two words occur together"):
        method_named(name)().fit(corpus)


def test_a_model_has_no_update_to_call(themed_texts):
    assert not hasattr(tt.LDA(k=2), "update") and not hasattr(tt.HDP(), "update")
