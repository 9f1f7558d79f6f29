"""The stand-in itself: it refuses what CUDA does, counts rightly, and leaves nothing behind."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from topictorch import kernels
from topictorch.kernels import Csr, backend
from topictorch.kernels.devices import send


def ones(*shape, **options):
    return torch.ones(shape, device="cuda", **options)


def identity(device="cuda"):
    return Csr.from_scipy(sp.eye(3, format="csr"), device)


def counted(card):
    return card.launches.total(), card.waits.total()


MIX_UPS = {
    "sum": lambda: ones(3) + torch.ones(3),
    "product": lambda: torch.ones(3, 3) @ ones(3, 3),
    "list": lambda: torch.cat([ones(3), torch.ones(3)]),
    "stacked numbers": lambda: torch.stack([ones(), torch.ones(())]),
    "host total": lambda: torch.zeros(()).add_(ones()),
    "host result": lambda: torch.mul(ones(3), 2, out=torch.empty(3)),
    "host indexed by card": lambda: torch.ones(3)[ones(2, dtype=torch.long)],
    "host values put": lambda: ones(3).index_put_([ones(2, dtype=torch.long)], torch.ones(2)),
    "host index selected": lambda: ones(3).index_select(0, torch.arange(2)),
    "sparse": lambda: torch.sparse_csr_tensor(torch.arange(2), torch.arange(1), ones(1)),
}


@pytest.mark.parametrize("mix_up", MIX_UPS.values(), ids=MIX_UPS)
def test_operands_on_two_devices_are_refused(card, mix_up):
    with pytest.raises(RuntimeError, match="on the same device"):
        mix_up()


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: ones(3).numpy(), TypeError, "to numpy"),
        (lambda: np.asarray(ones(3)), TypeError, "to numpy"),
        (lambda: ones(3).pin_memory(), RuntimeError, "cannot pin"),
        (lambda: ones(3).normal_(generator=torch.Generator()), RuntimeError, "'cuda' device type for gen"),
        (
            lambda: torch.randn(3, generator=torch.Generator("cuda")),
            RuntimeError,
            "'cpu' device type for gen",
        ),
        (lambda: ones(3, 3).long() @ ones(3, 3).long(), RuntimeError, "not implemented"),
        (lambda: ones(3, 3).bfloat16() @ ones(3, 3), RuntimeError, "same dtype"),
        (lambda: torch.ones(3, device="cuda:1"), RuntimeError, "invalid device ordinal"),
        (lambda: kernels.spmm(identity("cpu"), ones(3, 2)), ValueError, "cannot be accessed from Triton"),
    ],
)
def test_other_mistakes_are_refused(card, mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()


@pytest.mark.parametrize(
    ("use", "launches", "waits"),
    [
        (lambda x: x[1:].view(-1).T.detach().new_empty(5), 0, 0),
        (lambda x: (x * torch.tensor(2.0)).sum(), 2, 0),
        (lambda x: float(x.sum()), 1, 1),
        (lambda x: bool(x[0, 0]), 0, 1),
        (lambda x: x.tolist(), 1, 1),
        (lambda x: torch.tensor([1.0], device="cuda"), 1, 1),
        (lambda x: send(torch.ones(3), x.device), 1, 0),
        (lambda x: x.copy_(torch.ones(3, pin_memory=True), non_blocking=True), 1, 0),
        (lambda x: x[x > 0], 2, 1),
        (lambda x: x[torch.arange(2)], 1, 1),
        (lambda x: x.__setitem__(x > 0, 2.0), 2, 0),
        (lambda x: x.__setitem__(0, 2.0), 1, 0),
        (lambda x: x.__setitem__((0, 0), 2.0), 1, 1),
        (lambda x: x.nonzero(), 1, 1),
        (lambda x: torch.repeat_interleave(x[0].long()), 2, 1),
        (lambda x: torch.repeat_interleave(x[0].long(), output_size=3), 2, 0),
        (lambda x: torch.linalg.eigh(x), 1, 1),
        (lambda x: torch.cuda.synchronize(), 0, 1),
    ],
)
@pytest.mark.filterwarnings("ignore:The use of `x.T`")
def test_launches_and_waits_are_counted(card, use, launches, waits):
    x = ones(3, 3)
    card.reset_counts()
    use(x)
    assert counted(card) == (launches, waits)


def test_counts_name_their_lines_of_topictorch(card):
    sparse, dense = identity(), ones(3, 2)
    card.reset_counts()
    for _ in range(3):
        sparse.to_scipy()
    assert card.waits.worst().split()[:2] == ["3", "download"]
    assert "kernels/csr.py:" in card.waits.worst()
    card.reset_counts()
    assert kernels.spmm(sparse, dense).tolist() == [[1, 1]] * 3
    assert "kernels/spmm/gpu.py:" in card.launches.worst()
    assert [count for (what, _), count in card.launches.items() if what.startswith("spmm.gpu.")] == [1]


def test_triton_variants_follow_what_triton_specialises_on(card):
    sparse = identity()
    for dense in (ones(3, 16), ones(3, 16), ones(3, 64), ones(49)[1:].view(3, 16)):  # the last is unaligned
        kernels.spmm(sparse, dense)
    assert [len(variants) for variants in card.variants.values()] == [3]


def test_views_share_their_numbers_and_results_can_be_resized(card):
    buffer = torch.zeros(64, dtype=torch.uint8, device="cuda")
    halves = buffer[16:24].view(torch.bfloat16).view(2, 2)
    torch.mm(ones(2, 1).bfloat16(), ones(1, 2).bfloat16(), out=halves)
    assert buffer.view(torch.bfloat16)[7:13].tolist() == [0, 1, 1, 1, 1, 0]
    assert halves.data_ptr() == buffer.data_ptr() + 16
    assert torch.add(ones(2, 3), 1, out=ones(0)).unsqueeze_(0).shape == (1, 2, 3)


def test_the_cards_generator_repeats_but_is_not_the_hosts(card):
    random = torch.Generator(device="cuda").manual_seed(1)
    assert isinstance(random, torch.Generator)
    state, drawn = random.get_state(), torch.randn(5, device="cuda", generator=random)
    assert torch.equal(ones(5).normal_(generator=random.set_state(state)), drawn)
    assert not torch.equal(torch.randn(5, generator=torch.Generator().manual_seed(1)), drawn.cpu())


def test_a_download_that_does_not_block_arrives_at_the_next_wait(card):
    host = ones(3).to("cpu", non_blocking=True)
    assert host.isnan().all()
    torch.cuda.current_stream().synchronize()
    assert host.tolist() == [1, 1, 1]


def test_overwriting_pinned_memory_during_its_upload_is_caught(card):
    pinned = torch.ones(3).pin_memory()
    pinned.to("cuda", non_blocking=True)
    torch.cuda.synchronize()
    pinned.zero_().to("cuda", non_blocking=True)
    pinned.numpy()[0] = 5
    with pytest.raises(RuntimeError, match="overwritten"):
        torch.cuda.synchronize()


def test_memory_is_held_by_views_and_runs_out(plug_in):
    with plug_in(size=1000):
        view = ones(200)[:1]
        assert kernels.free_memory(view.device) == 200
        with pytest.raises(torch.OutOfMemoryError):
            ones(200)
        del view
        ones(200)
        assert (torch.cuda.memory_allocated(), torch.cuda.max_memory_allocated()) == (0, 800)


@pytest.mark.parametrize(("event", "survives"), [("allocation", 2), ("launch", 1)])
def test_a_planned_fault_comes_once(card, event, survives):
    made = []
    card.fail_at(**{event: 3})
    with pytest.raises(torch.OutOfMemoryError):
        made.extend(ones(3).mul_(2) for _ in range(5))
    assert len(made) == survives
    assert ones(3).sum() == 3


def test_a_card_too_old_for_torch_is_available_but_cannot_launch(plug_in):
    with plug_in(capability=(6, 1)):
        assert torch.cuda.is_available()
        with pytest.raises(RuntimeError, match="no kernel image"):
            ones(3)


def test_each_new_card_is_tested_afresh_unless_it_is_proven(plug_in):
    def launches(**traits):
        with plug_in(**traits) as card:
            kernels.spmm(identity(kernels.resolve_device()), ones(3, 2))
        return card.launches.total()

    assert launches() == launches() > launches(proven=True) > 0


def test_nothing_is_left_behind_even_after_an_error(plug_in):
    def state():
        patched = vars(torch.cuda), vars(torch.Tensor), vars(backend), {"Generator": torch.Generator}
        return [dict(names) for names in patched], torch._C._only_lift_cpu_tensors()

    with plug_in():  # so that what loads on first use has loaded
        kernels.spmm(identity(), ones(3, 2))
    before = state()
    with pytest.raises(ZeroDivisionError), plug_in():
        kernels.spmm(identity(), ones(3, 2)), 1 / 0
    assert state() == before
    assert kernels.resolve_device().type == "cpu"
    with pytest.raises((AssertionError, RuntimeError)):
        ones(3)
