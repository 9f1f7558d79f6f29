"""What a card does in its own way: replayed graphs, bundles, and the nearest orthogonal matrix."""

from dataclasses import replace
from functools import partial

import pytest
import scipy.linalg
import torch
from hypothesis import given
from hypothesis import strategies as st

import topictorch as tt
from benchmarks import planted
from topictorch.kernels.devices import Scratch
from topictorch.kernels.graphs import Bundle, Replayed, steady_size
from topictorch.kernels.polar import nearest_orthogonal

pytestmark = [pytest.mark.cuda, pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning")]
CPU = torch.device("cpu")


@given(
    st.lists(
        st.tuples(st.integers(1, 9), st.sampled_from([torch.uint8, torch.int32, torch.float64])), min_size=1
    )
)
def test_a_bundle_comes_through_a_copy_whole_and_aligned(kinds):
    tensors = {
        f"t{n}": torch.arange(n, n + 3 * rows, dtype=dtype).view(rows, 3)
        for n, (rows, dtype) in enumerate(kinds)
    }
    copy = Bundle.of(**tensors).copied_to(CPU)
    for name, tensor in tensors.items():
        torch.testing.assert_close(copy[name], tensor)
        assert copy[name].data_ptr() % 16 == 0 and copy[name].data_ptr() != tensor.data_ptr()


def test_a_replay_reads_new_arguments_and_is_recorded_once_for_each_shape(gpu):
    weights, calls = torch.ones(3, device=gpu), []
    function = Replayed(lambda given: calls.append(1) or given["rows"] @ weights * given["scale"], gpu)
    for step, length in enumerate((2, 5, 2, 5, 2)):
        weights += 1
        given = Bundle.of(scale=torch.tensor(float(step)), rows=torch.full((length, 3), float(step)))
        result = function(given.to(gpu) if step % 2 else given)
        assert result.tolist() == [3 * (step + 2) * step**2] * length
    assert len(calls) == 4  # a trial and a recording


def test_sizes_are_padded_to_few_and_by_little():
    card = torch.device("cuda")
    assert all(size <= steady_size(size, card) <= 1.25 * size for size in range(1, 3000))
    assert len({steady_size(size, card) for size in range(1025, 2049)}) == 4


def test_nvdms_padded_and_replayed_gradients_are_the_cpus(gpu):
    corpus = planted.draw(200, 400, 3, mean_length=30).corpus
    model = tt.NVDM(k=3, passes=2, softmax_sample=9, mixed_precision=False).fit(corpus, "cpu")
    found = []
    for device in (CPU, gpu):
        model.to(device)
        noise = torch.empty(6, 3, device=device)
        gradients = Replayed(partial(model.gradients, noise=noise, scratch=Scratch(device)), device)
        random = torch.Generator().manual_seed(0)
        for first in range(0, 60, 6):
            batch = model.batch_maker()(corpus.counts[first : first + 6])
            words, log_weights = batch.softmax_words(400, random)
            loss = Bundle.of(words=words, log_weights=log_weights, kl_weight=torch.tensor(first / 60))
            noise.copy_(torch.randn(6, 3, generator=random))
            _, result = gradients(batch.documents, loss)
            real = {"embedding": len(batch.words), "decoder": batch.n_softmax_words}
            found.append(
                {name: tensor[: real.get(name)].to(CPU, copy=True) for name, tensor in result.items()}
            )
    torch.testing.assert_close(found[10:], found[:10], atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("method", [tt.DocNADE, tt.NVDM])
def test_fits_share_their_batches_and_end_as_they_would_alone(method, gpu, monkeypatch):
    corpus, made, maker = planted.draw(200, 100, 3, mean_length=30).corpus, [], method.batch_maker
    monkeypatch.setattr(method, "batch_maker", lambda self: lambda rows: made.append(1) or maker(self)(rows))
    method(k=2, passes=2).fit(corpus)
    for options, shares in (({}, True), ({"seed": 1}, False), ({"seed": 1, "batch_size": 9}, False)):
        made.clear()
        after = method(k=3, passes=2, **options).fit(corpus)
        assert bool(made) != shares
        assert torch.equal(after.topic_word, method(k=3, passes=2, **options).fit(replace(corpus)).topic_word)


@pytest.mark.parametrize(
    ("size", "smallest"), [(1, 1), (7, 0.5), (70, 1e-3), (70, 1e-7), (70, 1e-14), (70, 0)]
)
def test_the_nearest_orthogonal_matrix_is_scipys(size, smallest, gpu):
    random = torch.Generator().manual_seed(size)
    left, right = torch.linalg.qr(torch.randn(2, size, size, generator=random, dtype=torch.float64)).Q
    square = 50 * left * torch.linspace(smallest**0.25, 1, size, dtype=torch.float64) ** 4 @ right
    found = nearest_orthogonal(square.to(gpu)).cpu()
    torch.testing.assert_close(found.T @ found, torch.eye(size, dtype=torch.float64), atol=1e-6, rtol=0)
    best = torch.from_numpy(scipy.linalg.polar(square.numpy())[0])
    assert float((found * square).sum()) == pytest.approx(float((best * square).sum()), rel=1e-9)


def test_a_matrix_of_zeros_has_an_orthogonal_one_too(gpu):
    found = nearest_orthogonal(torch.zeros(70, 70, device=gpu)).cpu()
    torch.testing.assert_close(found.T @ found, torch.eye(70))
