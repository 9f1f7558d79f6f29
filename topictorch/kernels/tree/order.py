"""The random order in which DocNADE reads each document. It is drawn on the host, so that devices agree."""

from typing import Any

import numpy as np
import torch

from topictorch.kernels.simd import inline_jit, jit
from topictorch.kernels.transfer import send
from topictorch.kernels.tree import Sequences


def random_order(counts: Any, seed: int, device: torch.device, longest: int = 2**62) -> Sequences:
    """The first `longest` of each scipy row's shuffled tokens. They depend on `seed` and that row alone."""
    arrays = counts.indptr.astype(np.int64), counts.indices.astype(np.int32), counts.data.astype(np.int64)
    offsets, tokens = _deal(*arrays, np.uint64(seed % 2**64), longest)
    return Sequences(send(torch.from_numpy(offsets), device), send(torch.from_numpy(tokens), device))


@inline_jit
def _mix(state: np.uint64) -> np.uint64:
    """SplitMix64's output function (Steele, Lea and Flood 2014)."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@jit
def _deal(
    indptr: np.ndarray, words: np.ndarray, counts: np.ndarray, seed: np.uint64, longest: int
) -> tuple[np.ndarray, np.ndarray]:
    offsets, tokens = np.zeros(len(indptr), np.int64), np.empty(counts.sum(), np.int32)
    for row in range(len(indptr) - 1):
        state, start, dealt = _mix(seed), offsets[row], 0
        for entry in range(indptr[row], indptr[row + 1]):
            state += np.uint64(words[entry] * counts[entry])
        state = _mix(state)
        # Fisher and Yates's shuffle, from the inside out.
        for entry in range(indptr[row], indptr[row + 1]):
            for _ in range(counts[entry]):
                state += np.uint64(0x9E3779B97F4A7C15)
                place = np.int64((_mix(state) >> np.uint64(32)) * np.uint64(dealt + 1) >> np.uint64(32))
                tokens[start + dealt] = tokens[start + place]
                tokens[start + place] = words[entry]
                dealt += 1
        offsets[row + 1] = start + min(dealt, longest)
    return offsets, tokens[: offsets[-1]]
