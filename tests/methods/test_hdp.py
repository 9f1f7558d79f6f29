import numpy as np
import pytest
import torch
from scipy.special import gammaln, xlogy

import topictorch as tt
from benchmarks import planted
from benchmarks.prepare import prepare
from topictorch.methods.core.data import Documents
from topictorch.methods.dirichlet.schedules import GrowingBatch
from topictorch.methods.hdp import Assignment, stick_weights
from topictorch.methods.lda import Posterior


def test_stick_weights_in_any_order():
    weights = stick_weights(torch.tensor([3.0, 1.0, 6.0]), 1.0)
    assert weights.tolist() == pytest.approx([0.291262, 0.097087, 0.611650], abs=1e-6)


@pytest.mark.parametrize(
    ("topics", "documents", "words"), [(5, 1000, 500), (20, 2000, 1000), (50, 6000, 1000)]
)
def test_finds_the_planted_number(topics, documents, words):
    model = tt.HDP().fit(planted.draw(documents, words, topics, mean_length=100).corpus)
    assert model.k == pytest.approx(topics, rel=0.1)
    assert float(model.weights.sum()) == pytest.approx(1)


@pytest.mark.parametrize("eta", [None, 0.5])
def test_a_size_that_is_too_small_does_not_collapse(eta):
    model = tt.HDP(eta=eta).fit(planted.draw(1600, 1000, 50, mean_length=70, seed=1).corpus)
    assert model.k == pytest.approx(50, rel=0.1 if eta is None else 0.3)


@pytest.mark.parametrize("options", [{"truncation": 20}, {"truncation": 150}, {"sample": 120}])
def test_reports_the_topics_in_use(options, themed_texts):
    model = tt.HDP(**options).fit(tt.Corpus.from_texts(themed_texts()))
    assert model.k == model.summary["topics_over_half_a_percent"] == 3
    assert 9.8 < model.heldout(themed_texts(seed=1)) < 10.5


def test_warns_at_its_limit(themed_texts):
    with pytest.warns(tt.TopictorchWarning, match="reached its limit of 2"):
        tt.HDP(truncation=2).fit(tt.Corpus.from_texts(themed_texts()))


def test_owns_up_when_more_topics_did_worse(monkeypatch):
    monkeypatch.setattr(Posterior, "scoring_prior", lambda fit, *_, **__: (fit.alpha[: fit.k], -fit.k))
    with pytest.warns(tt.TopictorchWarning, match="count of 16 topics is rough"):
        model = tt.HDP().fit(planted.draw(2000, 1000, 20, mean_length=100).corpus)
    assert "the fit before was kept" in model.describe()


@pytest.mark.filterwarnings("ignore:HDP's count")
def test_tweets_are_not_merged_into_a_few_blurs(real_data):
    tokens = prepare(real_data / "health_tweets.parquet", "text", None)
    training, test = tokens.train.corpus(), tokens.heldout.corpus()
    assert tt.HDP().fit(training).heldout(test) < tt.LDA(k=10).fit(training).heldout(test)


def test_a_merges_gain_is_the_change_in_the_bound():
    random = torch.Generator().manual_seed(0)
    docs = Documents(planted.draw(30, 20, 3, mean_length=40).corpus.counts, torch.device("cpu"))
    posterior = Posterior(torch.rand(20, 3, generator=random) * 9, torch.tensor([0.5, 0.7, 0.9]), 0.3)
    schedule = GrowingBatch(docs, [30], random, momentum=0, rounds=1)
    schedule.run_pass(posterior)
    assignment = Assignment(posterior, schedule)

    counts = docs.host[schedule.order.numpy()].toarray()[..., None]
    p = (assignment.doc_weights[:, None, :3] * assignment.weights[None, :, :3]).double().numpy()
    p /= p.sum(2, keepdims=True)

    def bound(p, alpha):
        by_word, by_document = (counts * p).sum(0), (counts * p).sum(1)
        words = (gammaln(0.3 + by_word) - gammaln(0.3)).sum() - (
            gammaln(6 + by_word.sum(0)) - gammaln(6)
        ).sum()
        return words + (gammaln(alpha + by_document) - gammaln(alpha)).sum() - (counts * xlogy(p, p)).sum()

    joins = np.array([[[1, 0], [0, 1], [1, 0]], [[1, 0], [0, 1], [0, 1]]])
    alpha = np.array([0.5, 0.7, 0.9])
    pairs = torch.tensor([0, 1]), torch.tensor([2, 2])
    gains = assignment._gain_without_entropy(*pairs) - assignment._entropy_lost(*pairs)
    expected = [bound(p @ join, alpha @ join) - bound(p, alpha) for join in joins]
    assert gains.tolist() == pytest.approx(expected, abs=0.05)
