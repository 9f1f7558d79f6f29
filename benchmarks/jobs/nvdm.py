"""NVDM: a pass against plain dense torch at the same sizes and batch, then a whole fit."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn import Linear, ModuleList

import topictorch as tt
from benchmarks import neural
from benchmarks.bench import Bench, Row
from topictorch.kernels.devices import has_mixed_precision

PEERS = ()


def rows(bench: Bench) -> Iterator[Row]:
    return neural.rows(bench, tt.NVDM, _plain_step)


def _plain_step(model: Any, counts: Any) -> Callable[[], None]:
    n_words, hidden, device = counts.shape[1], len(model.heads), model.device
    layers = ModuleList([Linear(n_words, hidden), Linear(hidden, 2 * model.k), Linear(model.k, n_words)])
    encoder, heads, decoder = layers.to(device)
    # So slow that repeating one batch does not drive its gradients into the subnormal numbers.
    adam = torch.optim.Adam(layers.parameters(), lr=1e-6, fused=True)
    dense = torch.from_numpy(counts.toarray()).to(device)

    def step() -> None:
        with torch.autocast(device.type, torch.bfloat16, enabled=has_mixed_precision(device)):
            mean, log_sd = heads(encoder(dense).tanh()).chunk(2, 1)
            fit = decoder(mean + log_sd.exp() * torch.randn_like(mean)).log_softmax(1) * dense
            loss = (mean**2 + (2 * log_sd).exp() - 2 * log_sd).sum() / 2 - fit.sum()
        adam.zero_grad()
        loss.backward()
        adam.step()

    return step
