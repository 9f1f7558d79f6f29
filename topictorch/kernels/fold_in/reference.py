"""The fold-in in plain torch."""

from dataclasses import replace

import torch
from torch import Tensor

from topictorch.kernels import examples
from topictorch.kernels.csr import Csr
from topictorch.kernels.fold_in import LEAST_EVIDENCE, REACTION, TINY, Mode, mean_field_weights
from topictorch.kernels.self_test import Launch

_CELLS = 1 << 24  # of the entries x topics arrays, at a time


def launch(
    sparse: Csr,
    own: Tensor,
    other: Tensor,
    alpha: Tensor,
    unit: Tensor,
    out: Tensor,
    evidence: Tensor,
    mode: Mode,
    rounds: int,
    tolerance: float,
    accumulate: bool,
) -> None:
    for rows, block in replace(sparse, block_entries=_CELLS // len(alpha)).blocks():
        row, theirs = block.entry_rows(), other[block.indices.long()]
        current, divisor = own[rows], torch.ones_like(block.values)
        moving = torch.ones(len(block), dtype=torch.bool, device=own.device)
        for _ in range(rounds):
            mine = (mean_field_weights(current) if mode == Mode.MEAN_FIELD else current)[row]
            p = mine * theirs
            whole = p.sum(1, keepdim=True) + TINY
            q = p / whole
            if mode == Mode.LEAVE_OUT:
                p = theirs * torch.maximum(mine - q, alpha)
            elif mode == Mode.LEAVE_OUT_BY_WORD:
                p = mine * torch.maximum(theirs - q, alpha)
            elif mode >= Mode.COLLAPSED:
                g, b = (mine, theirs) if mode == Mode.COLLAPSED else (theirs, mine)
                z = torch.maximum(whole - REACTION * (b * q).sum(1, keepdim=True), LEAST_EVIDENCE * whole)
                p = p / (1 + b / z + block.values[:, None] * g * unit / whole)
            divisor = torch.where(moving[row], p.sum(1) + TINY, divisor)
            p *= (block.values / divisor)[:, None]
            counts = torch.segment_reduce(p, "sum", offsets=block.indptr, unsafe=True)
            new = torch.where(moving[:, None], counts + (out[rows] if accumulate else alpha), current)
            moving &= (new - current).abs().sum(1) > tolerance * counts.sum(1)
            current = new
            if not moving.any():
                break
        out[rows] = current
        if len(evidence):
            evidence[sparse.indptr[rows.start] : sparse.indptr[rows.stop]] = divisor


def example(launch: Launch, width: int, device: torch.device) -> list[Tensor]:
    sparse, results = examples.sparse(device), []
    shapes = (examples.ROWS, width), (examples.COLUMNS, width), (width,), (examples.ROWS, width)
    for mode, rounds in zip(Mode, (1, 2, 2, 1, 2, 1), strict=True):
        accumulate = mode in (Mode.LEAVE_OUT_BY_WORD, Mode.COLLAPSED_BY_WORD)
        own, other, alpha, out, evidence = examples.dense(device, *shapes, (sparse.nnz,))
        launch(sparse, own + alpha, other, alpha / 8, alpha, out, evidence, mode, rounds, 0.0, accumulate)
        results += [out, evidence]
    return results
