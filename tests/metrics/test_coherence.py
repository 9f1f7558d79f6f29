import gc
import math
import weakref
from importlib import import_module
from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import topictorch as tt
from topictorch.metrics import MEASURES, Coherence, coherences, reference

R = ["tax vote tax law", "tax vote", "law farm", "farm rain"]
EPS = 1e-12


def corpus_of(texts):
    return tt.Corpus.from_tokens([text.split() for text in texts])


def score(topic, texts, measure="c_npmi", window=3, device="cpu"):
    return tt.coherence([topic.split()], corpus_of(texts), measure, window, device).item()


def brute_force(topic, documents, measure, window):
    """Lists every window, and follows the formulas word by word."""
    whole = measure == "u_mass" or window == "document"
    windows = [
        set(document if whole else document[start : start + window])
        for document in documents
        if document
        for start in range(1 if whole else max(1, len(document) - window + 1))
    ]

    def p(a, b):
        return max(sum(a in words and b in words for words in windows), a == b) / len(windows)

    def pmi(a, b):
        return math.log((p(a, b) + EPS) / (p(a, a) * p(b, b)))

    def npmi(a, b):
        return 1 if p(a, b) == 1 else pmi(a, b) / -math.log(p(a, b) + EPS)

    if measure == "c_v":
        rows = np.array([[npmi(a, b) for b in topic] for a in topic])
        total = rows.sum(0)
        return np.mean([row @ total / np.linalg.norm(row) / (np.linalg.norm(total) or 1) for row in rows])
    pair = {"c_uci": pmi, "c_npmi": npmi, "u_mass": lambda a, b: math.log((p(a, b) + EPS) / p(a, a))}[measure]
    return np.mean([pair(a, b) for a, b in combinations(topic, 2)])


def zipf_documents(n_documents, n_words, longest, seed=0):
    random = np.random.default_rng(seed)
    p = 1 / np.arange(3, n_words + 3)
    lengths = random.integers(1, longest, n_documents)
    return [[f"w{word}" for word in random.choice(n_words, n, p=p / p.sum())] for n in lengths]


@pytest.mark.filterwarnings("ignore:The reference corpus lacks")
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    documents=st.lists(st.lists(st.sampled_from("abcdefg"), max_size=25), max_size=8).filter(any),
    topics=st.lists(st.lists(st.sampled_from("abcdefz"), min_size=2, unique=True), min_size=1, max_size=4),
    window=st.integers(2, 12) | st.just("document"),
)
def test_equals_a_brute_force_count(device, documents, topics, window):
    scores = coherences(topics, tt.Corpus.from_tokens(documents), window=window, device=device)
    for measure in MEASURES:
        expected = [brute_force(topic, documents, measure, window) for topic in topics]
        assert scores[measure].tolist() == pytest.approx(expected, abs=1e-9)


def test_long_topics_and_documents_in_small_blocks(device, monkeypatch):
    monkeypatch.setattr(reference, "BLOCK_TOKENS", 300)
    monkeypatch.setattr(reference, "RESIDENT_TOKENS", 0)
    monkeypatch.setattr("topictorch.kernels.cooccurrence.reference.SEARCHES_AT_ONCE", 1001)
    monkeypatch.setattr(import_module("topictorch.metrics.coherence"), "_CELLS_AT_ONCE", 35**2)
    documents = zipf_documents(20, 60, 50)
    documents.insert(7, [word for document in zipf_documents(45, 60, 50, seed=1) for word in document])
    assert len(documents[7]) > 1024
    topics = [
        [f"w{word}" for word in range(first, first + n)] for first, n in ((0, 35), (9, 16), (20, 35), (3, 17))
    ]
    scores = tt.coherence(topics, tt.Corpus.from_tokens(documents), "c_uci", 7, device)
    expected = [brute_force(topic, documents, "c_uci", 7) for topic in topics]
    assert scores.tolist() == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("topic", "expected"),
    [
        ("a b c", (0.287682, 0.261860, 0.824968, 0)),
        ("c b a", (0.287682, 0.261860, 0.824968, -0.462098)),
        ("a b x", (-17.130280, -0.536150, 0.292884, -17.919322)),
    ],
)
def test_worked_examples(device, topic, expected):
    for texts in (["a b a c d", "b c", "x x x x"], ["a b a c d", "", "b c", "x x x x"]):
        scores = [score(topic, texts, measure, 3, device) for measure in ("c_uci", "c_npmi", "c_v", "u_mass")]
        assert scores == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("measure", MEASURES)
def test_an_absent_word_is_named_and_scores_as_if_seen_once_alone(measure):
    for topic in ("tax {}", "{} tax"):
        with pytest.warns(tt.TopictorchWarning, match="zebra"):
            absent = score(topic.format("zebra"), R, measure)
        assert math.isfinite(absent)
        assert absent == score(topic.format("rain"), R, measure)


def test_a_word_of_the_vocabulary_can_be_absent_from_a_subset():
    with pytest.warns(tt.TopictorchWarning, match="rain"):
        value = tt.coherence([["tax", "rain"]], corpus_of(R).subset([0, 1, 2]), window=3).item()
    assert value == pytest.approx(brute_force(["tax", "rain"], [text.split() for text in R[:3]], "c_npmi", 3))


def test_npmi_at_its_extremes():
    assert score("tax rain", R) == pytest.approx(-0.9233, abs=1e-4)
    assert score("tax vote", ["tax vote"]) == 1


@pytest.mark.parametrize("texts", [R, R * 2, [*R, "", ""]])
def test_a_word_stays_in_a_window_while_any_copy_does(texts):
    assert score("tax law", texts) == pytest.approx(-0.113283, abs=1e-6)
    assert score("tax vote", texts) == pytest.approx(1)
    assert score("tax law vote", texts, "c_v") == score("tax law vote", R, "c_v")


def test_u_mass_conditions_on_the_higher_ranked_word():
    texts = ["oil gas coal", "oil gas", "oil coal", "oil", "gas coal", "oil"]
    assert score("oil gas coal", texts, "u_mass") == pytest.approx(-0.746016, abs=1e-6)
    assert score("coal gas oil", texts, "u_mass") == pytest.approx(-0.405465, abs=1e-6)


def test_a_repeated_word_counts_once_and_a_lone_word_has_no_score():
    topics = [["tax", "law", "tax"], ["tax"], ["law", "law"], [], ["tax", "law"]]
    with pytest.warns(tt.TopictorchWarning, match="NaN for topic 1, 2, 3"):
        scores = coherences(topics, corpus_of(R), window=3)
    for values in scores.values():
        assert values[0] == values[4]
        assert values[1:4].isnan().all()


@pytest.mark.filterwarnings("error")
def test_counts_without_word_order_use_whole_documents():
    ordered = corpus_of(R)
    bags = tt.Corpus.from_counts(ordered.counts, ordered.vocabulary)
    topics = [["tax", "law", "vote"]]
    by_document = tt.coherence(topics, ordered, window="document")
    with pytest.warns(tt.TopictorchWarning, match="each document as one window"):
        assert tt.coherence(topics, bags, window=2) == by_document
    assert tt.coherence(topics, bags, window="document") == by_document
    assert tt.coherence(topics, ordered, window=10**30) == by_document
    assert tt.coherence(topics, bags, "u_mass") == tt.coherence(topics, ordered, "u_mass")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"topics": ["tax", "law"]}, "lists of words"),
        ({"topics": [[0, 1]]}, "lists of words"),
        ({"topics": [{"tax", "law"}]}, "lists of words"),
        ({"topics": []}, "lists of words"),
        ({"topics": [[f"w{i}" for i in range(1001)]]}, "at most 1,000"),
        ({"corpus": R}, "on a Corpus, not a list"),
        ({"measure": "npmi"}, "c_v, c_npmi, c_uci, u_mass"),
        ({"window": 1}, "at least 2"),
        ({"window": 2.5}, "at least 2"),
        ({"window": "paragraph"}, '"document"'),
    ],
)
def test_bad_input_is_explained(change, message):
    with pytest.raises(tt.InputError, match=message):
        tt.coherence(**{"topics": [["tax", "law"]], "corpus": corpus_of(R)} | change)


def test_the_reference_is_prepared_once_and_dies_with_its_corpus():
    corpus, cpu = corpus_of(R), torch.device("cpu")
    prepared = weakref.ref(reference.Reference.of(corpus, cpu))
    assert prepared() is reference.Reference.of(corpus, cpu)
    del corpus
    gc.collect()
    assert prepared() is None


def test_the_metric_averages_over_all_topics_given(device):
    metric = Coherence(corpus_of(R), window=3).to(device)
    assert metric([["tax", "law"], ["tax", "vote"]]).item() == pytest.approx((1 - 0.113283) / 2, abs=1e-6)
    with pytest.warns(tt.TopictorchWarning, match="NaN"):
        metric.update([["tax", "rain"], ["tax"]])
    assert metric.per_topic()[:3].tolist() == pytest.approx([-0.113283, 1, -0.9233], abs=1e-4)
    assert metric.compute().item() == pytest.approx((1 - 0.113283 - 0.9233) / 3, abs=1e-4)
    assert metric.compute().device == device
    assert metric.higher_is_better


@pytest.fixture(scope="module")
def sample():
    random = np.random.default_rng(0)
    topics = [[f"w{word}" for word in random.choice(100, 10, replace=False)] for _ in range(6)]
    documents = zipf_documents(120, 300, 300)
    return topics, documents, coherences(topics, tt.Corpus.from_tokens(documents))


@pytest.mark.parametrize("measure", ["c_v", "c_npmi", "c_uci"])
def test_default_windows_agree_with_topica(sample, measure):
    topics, documents, ours = sample
    theirs = pytest.importorskip("topica").coherence(topics, documents, coherence_type=measure)
    assert ours[measure].tolist() == pytest.approx(theirs, abs=1e-6)


def test_u_mass_agrees_with_gensim(sample):
    gensim = pytest.importorskip("gensim")
    topics, documents, ours = sample
    dictionary = gensim.corpora.Dictionary(documents)
    theirs = gensim.models.CoherenceModel(
        topics=topics, texts=documents, dictionary=dictionary, coherence="u_mass"
    )
    assert ours["u_mass"].tolist() == pytest.approx(theirs.get_coherence_per_topic(), abs=1e-9)
