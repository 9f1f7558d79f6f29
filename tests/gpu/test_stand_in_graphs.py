"""The stand-in's CUDA graphs."""

from contextlib import contextmanager

import pytest
import scipy.sparse as sp
import torch

from topictorch import kernels

pytestmark = pytest.mark.usefixtures("card")


@contextmanager
def captured(graph=None, pool=None):
    graph, stream = graph or torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        graph.capture_begin(pool=pool, capture_error_mode="thread_local")
        try:
            yield graph
        finally:
            graph.capture_end()


def test_a_capture_does_nothing_and_a_replay_is_one_launch(card):
    doubling = kernels.Csr.from_scipy(2 * sp.eye(3, format="csr"), "cuda")
    total, step = torch.ones(3, 1, device="cuda"), torch.tensor(1.0)
    card.reset_counts()
    with captured() as graph:
        doubled = kernels.spmm(doubling, total.add_(step))
        largest, _ = (doubled[:, 0] @ doubled.double().float()).max(0)
    assert not card.launches
    assert total.tolist() == [[1]] * 3
    assert largest.isnan()

    step += 100  # a number on the host was passed by value
    card.reset_counts()
    graph.replay()
    graph.replay()
    assert (card.launches.total(), card.waits.total()) == (2, 0)
    assert (total.tolist(), doubled.tolist(), largest.item()) == ([[3]] * 3, [[6]] * 3, 108)


def test_a_capture_does_not_read_its_inputs():
    table, rows = torch.arange(3.0, device="cuda"), torch.full((2,), 99, device="cuda")
    with captured() as graph:
        taken = table[rows] + torch.zeros(2, device="cuda")
    rows.fill_(2)
    graph.replay()
    assert taken.tolist() == [2, 2]


def test_a_replay_reads_pinned_memory_afresh():
    pinned = torch.zeros(2).pin_memory()
    with captured() as graph:
        uploaded = pinned.to("cuda", non_blocking=True)
    pinned += 7
    graph.replay()
    assert uploaded.tolist() == [7, 7]


@pytest.mark.parametrize(
    "forbidden",
    [
        lambda x: x.sum().item(),
        lambda x: x[x > 0],
        lambda x: torch.cuda.synchronize(),
        lambda x: torch.ones(3).to("cuda"),
        lambda x: x.copy_(torch.ones(3), non_blocking=True),
    ],
)
def test_waits_and_pageable_copies_spoil_a_capture(forbidden):
    x = torch.ones(3, device="cuda")
    with pytest.raises(RuntimeError, match="previous error during capture"), captured():  # noqa: SIM117
        with pytest.raises(RuntimeError, match="not permitted when stream is capturing"):
            forbidden(x)


def test_a_capture_needs_a_stream_of_its_own():
    with pytest.raises(RuntimeError, match="non-default stream"):
        torch.cuda.CUDAGraph().capture_begin()


def test_a_registered_generator_goes_on_at_each_replay():
    random, twin = (torch.Generator(device="cuda").manual_seed(3) for _ in range(2))
    with pytest.raises(RuntimeError, match="register_generator_state"), captured():
        torch.randn(4, device="cuda", generator=random)
    graph = torch.cuda.CUDAGraph()
    graph.register_generator_state(random)
    with captured(graph):
        noise = torch.randn(4, device="cuda", generator=random)
    for _ in range(2):
        graph.replay()
        assert torch.equal(noise, torch.randn(4, device="cuda", generator=twin))


def test_a_graph_keeps_its_own_memory_but_not_its_inputs():
    x, pool = torch.ones(3, device="cuda"), torch.cuda.graph_pool_handle()
    with captured(pool=pool) as graph:
        total = (x[1:] * 2).sum()
    graph.replay()
    assert (total.item(), graph.pool()) == (4, pool)
    del x
    with pytest.raises(RuntimeError, match="freed"):
        graph.replay()
