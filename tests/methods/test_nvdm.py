import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_matrix
from torch.distributions import Normal, kl_divergence

import topictorch as tt
from topictorch.kernels import Csr
from topictorch.kernels.devices import Scratch
from topictorch.kernels.graphs import Bundle
from topictorch.methods.core.data import Documents
from topictorch.methods.nvdm import Batch, kl_from_prior

pytestmark = pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning")

PAPER = {
    "hidden": 500,
    "inputs": "counts",
    "start": "random",
    "prior": 0,
    "encoder_prior": 0,
    "head_pace": 1,
    "length_power": 1,
    "softmax_sample": None,
    "alternate": 1,
}


@pytest.fixture(scope="module")
def corpus(themed_texts):
    texts = themed_texts((20, 20, 20))
    return tt.Corpus.from_texts([" ".join(text.split()[: 10 + n % 30]) for n, text in enumerate(texts)])


def plain_network(weights, log_frequency, counts, k):
    """Dense and in float64: each document's posterior, and the log-probabilities of words given z."""
    embedding, intercepts, heads, decoder = weights
    damped = counts.log1p()
    inputs = 20 * damped / (damped.sum(1, keepdim=True) / math.log(2) + 40)
    offsets = intercepts[0] + (counts.sum(1, keepdim=True) / 100 + 0.1).log() * intercepts[1]
    hidden = (inputs @ embedding + offsets[:, : len(heads)]).tanh()
    mean, log_sd = (hidden @ heads + offsets[:, len(heads) :]).chunk(2, 1)

    def decode(latent):
        return (latent @ decoder[:, :k].T + decoder[:, k] + log_frequency).log_softmax(-1)

    return Normal(mean, log_sd.exp()), decode


def weights_of(model):
    return [getattr(model, name).cpu().double().requires_grad_() for name in model.trained]


def test_the_kl_term_equals_torchs():
    mean, log_sd = torch.randn(2, 5, 7, generator=torch.Generator().manual_seed(0))
    expected = kl_divergence(Normal(mean, log_sd.exp()), Normal(0, 1)).sum(1)
    torch.testing.assert_close(kl_from_prior(mean, log_sd), expected)


def test_the_written_gradients_equal_autograds(corpus):
    model = tt.NVDM(k=3, passes=2, softmax_sample=None).fit(corpus, "cpu")
    rows, random = corpus.counts[[0, 7, 25]], torch.Generator().manual_seed(0)
    batch = model.batch_maker()(rows)
    words, log_weights = batch.softmax_words(len(corpus.vocabulary), random)
    noise = torch.randn(3, 3, generator=random)
    settings = Bundle.of(words=words, log_weights=log_weights, kl_weight=torch.tensor(0.7))
    _, found = model.gradients(batch.documents, settings, noise, Scratch(model.device))
    words, found["decoder"] = words[: batch.n_softmax_words], found["decoder"][: batch.n_softmax_words]

    weights, counts = weights_of(model), torch.from_numpy(rows.toarray()).double()
    posterior, decode = plain_network(weights, model.log_frequency, counts, 3)
    fit = (decode(posterior.mean + posterior.stddev * noise) * counts).sum(1)
    loss = 0.7 * kl_divergence(posterior, Normal(0, 1)).sum(1) - fit
    (loss @ (counts.sum(1) / model.summary["median_length"]) ** -0.5).backward()
    for name, tensor in zip(model.trained, weights, strict=True):
        touched = {"embedding": batch.words, "decoder": words}.get(name, slice(None))
        torch.testing.assert_close(found[name], tensor.grad[touched].float(), atol=1e-4, rtol=1e-4)


def test_its_perplexity_bounds_the_one_found_by_integration(corpus):
    model = tt.NVDM(k=1).fit(corpus, "cpu")
    counts = torch.from_numpy(corpus.counts.toarray()).double()
    posterior, decode = plain_network(weights_of(model), model.log_frequency, counts, 1)
    grid, width = torch.linspace(-8, 8, 1601, dtype=torch.float64)[:, None], 0.01
    fit = decode(grid) @ counts.T  # (grid, documents)
    exact = (fit + Normal(0, 1).log_prob(grid) + math.log(width)).logsumexp(0)
    density = posterior.log_prob(grid[:, None])[..., 0].exp()
    bound = (fit * density).sum(0) * width - kl_divergence(posterior, Normal(0, 1))[:, 0]

    found, lengths = model.perplexity(corpus, samples=200), counts.sum(1)
    assert found.is_upper_bound and found.per_token > (-exact.sum() / lengths.sum()).exp()
    assert found.per_token == pytest.approx((-bound.sum() / lengths.sum()).exp().item(), rel=3e-3)
    assert found.per_document == pytest.approx((-bound / lengths).mean().exp().item(), rel=3e-3)


@given(st.lists(st.booleans(), min_size=1, max_size=30).filter(any), st.integers(1, 12))
def test_the_sampled_softmax_counts_every_word_once_on_average(present, others):
    counts = Csr.from_scipy(csr_matrix([present], dtype=int))
    batch, total = (
        Batch.of(counts, counts, torch.ones(1, 2), torch.ones(1, 1), others, torch.device("cpu")),
        np.zeros(len(present)),
    )
    n_absent = max(present.count(False), 1)
    for first in range(n_absent):  # every sample that can be drawn
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(torch, "randint", lambda *_, first=first, **__: first)
            words, log_weights = batch.softmax_words(len(present), None)
        real = words[: batch.n_softmax_words]
        assert len(real.unique()) == len(real) == sum(present) + min(others, present.count(False))
        np.add.at(total, words.numpy(), log_weights.exp().numpy())
    assert total / n_absent == pytest.approx(1)


def test_a_sampled_softmax_learns_as_well_as_the_whole_one(corpus):
    whole, sampled = (tt.NVDM(k=2, batch_size=3, softmax_sample=n).fit(corpus) for n in (None, 3))
    assert sampled.heldout(corpus) == pytest.approx(whole.heldout(corpus), rel=0.05)


def test_training_in_bfloat16_learns_as_well(corpus, monkeypatch):
    full = tt.NVDM(k=2, mixed_precision=False).fit(corpus)
    monkeypatch.setattr("topictorch.methods.nvdm.has_mixed_precision", lambda device: True)
    mixed = tt.NVDM(k=2).fit(corpus)
    assert not torch.equal(mixed.decoder, full.decoder)
    assert mixed.heldout(corpus) == pytest.approx(full.heldout(corpus), rel=0.02)


def test_with_the_papers_settings_decoder_and_encoder_take_turns(corpus):
    model, docs, moved = tt.NVDM(k=2, **PAPER), Documents(corpus.counts, torch.device("cpu")), []
    model.start(docs, torch.Generator().manual_seed(0))
    for number in range(3):
        before = {name: getattr(model, name).clone() for name in model.trained}
        model.run_pass(docs, number)
        moved.append({name for name in before if not torch.equal(before[name], getattr(model, name))})
    assert moved == [{"decoder"}, {"embedding", "intercepts", "heads"}, {"decoder"}]
    plain = tt.NVDM(k=2, passes=1, **PAPER | {"mixed_precision": False}).fit(corpus)
    assert "Unlike in the original" not in plain.describe()


def test_training_goes_on_until_the_encoder_has_had_its_turn(corpus):
    model = tt.NVDM(k=2, alternate=15, batch_size=6, start="random").fit(corpus)
    assert model.summary["passes"] >= 30
    assert model.heldout(corpus) < 20  # word frequencies give 30


def test_a_heavier_kl_term_draws_documents_towards_the_prior(corpus):
    counts = Csr.from_scipy(corpus.counts)
    light, heavy, warming = (
        kl_from_prior(*tt.NVDM(k=2, passes=8, **options).fit(corpus, "cpu").posterior(counts)).mean()
        for options in ({"kl_weight": 0.1}, {"kl_weight": 2}, {"kl_weight": 2, "kl_warmup": 100})
    )
    assert heavy < 0.8 * min(light, warming)


def test_counts_in_the_billions_give_finite_results(corpus):
    counts = corpus.counts.astype(np.int64).tolil()
    counts[0, 0] = counts[1, 1] = 1_500_000_000
    huge = tt.Corpus.from_counts(counts.tocsr(), corpus.vocabulary)
    assert tt.NVDM(k=2).fit(huge).transform(huge).isfinite().all()
