"""Every metric gives on a card, real or not, what it gives on the CPU."""

import pytest
import torch

import topictorch as tt
from topictorch import metrics
from topictorch.kernels import Csr

pytestmark = [pytest.mark.cuda, pytest.mark.usefixtures("gpu")]
TOPICS = [["applea", "appleb", "boatc"], ["boata", "boatb", "boatd"], ["celloa", "cellob"]]


@pytest.fixture
def corpus(themed_texts):
    return tt.Corpus.from_texts(themed_texts((10, 20, 15)))


def distributions(rows, columns, seed=0):
    return torch.rand(rows, columns, generator=torch.Generator().manual_seed(seed)).softmax(1)


def agree(compute):
    on_card = compute("cuda")
    assert on_card.is_cuda
    torch.testing.assert_close(on_card.cpu(), compute("cpu"))


@pytest.mark.parametrize("measure", metrics.MEASURES)
def test_coherence(measure, corpus):
    agree(lambda device: metrics.coherence(TOPICS, corpus, measure, device=device))
    agree(lambda device: metrics.Coherence(corpus, measure).to(device)(TOPICS))


def test_coherence_of_a_streamed_corpus(corpus, monkeypatch):
    monkeypatch.setattr("topictorch.metrics.reference.RESIDENT_TOKENS", 100)
    monkeypatch.setattr("topictorch.metrics.reference.BLOCK_TOKENS", 500)
    agree(lambda device: metrics.coherence(TOPICS, corpus, device=device))


def test_diversity():
    agree(lambda device: metrics.Diversity().to(device)([*TOPICS, TOPICS[0]]))


@pytest.mark.parametrize("block_entries", [None, 50])
def test_completion_perplexity(corpus, block_entries):
    def compute(device):
        rest = Csr.from_scipy(metrics.split_tokens(corpus.counts)[1], device, block_entries)
        shares, topics = distributions(len(rest), 3).to(device), distributions(3, rest.n_columns).to(device)
        log_likelihood = metrics.mixture_log_likelihood(rest, shares, topics)
        return metrics.CompletionPerplexity().to(device)(log_likelihood, rest.row_sums())

    agree(compute)


def test_top_words_with_ties():
    agree(lambda device: metrics.top_word_ids(distributions(4, 30).round(decimals=2).to(device), 5))


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("devices", [("cuda", "cuda"), ("cuda", "cpu"), ("cpu", "cuda")])
def test_matching_and_stability(devices, signed):
    fits = [distributions(4, 30, seed) - signed / 30 for seed in (0, 1)]
    moved = [fit.to(device) for fit, device in zip(fits, devices, strict=True)]
    torch.testing.assert_close(metrics.match_topics(*moved, signed), metrics.match_topics(*fits, signed))
    assert metrics.stability(moved, signed) == pytest.approx(metrics.stability(fits, signed))
