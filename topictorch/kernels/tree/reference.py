"""DocNADE's walk in plain torch, with its gradient by autograd."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import embedding, logsigmoid, pad

from topictorch.kernels import examples
from topictorch.kernels.self_test import Launch
from topictorch.kernels.tree import PATH_PADDING, Sequences, Tree, Walk


def launch(walk: Walk) -> Tensor:
    if walk.slots is None or walk.gradient is None:
        return _log_probabilities(walk, walk.table, walk.starts)
    with torch.enable_grad():
        table = walk.table.detach().requires_grad_()
        loss = -_log_probabilities(walk, table, table[-1].expand_as(walk.starts)).sum()
        (whole,) = torch.autograd.grad(loss, table)
    tokens = walk.text.tokens
    rows = torch.cat(
        [tokens, walk.tree.paths[tokens].flatten(), tokens.new_full((1,), len(table) - 1)]
    ).unique()
    gradient = walk.gradient.zero_()
    gradient[walk.slots[rows]] = whole[rows]
    return gradient


def _log_probabilities(walk: Walk, table: Tensor, starts: Tensor) -> Tensor:
    k, tree, offsets, tokens = walk.k, walk.tree, walk.text.offsets, walk.text.tokens
    document = torch.repeat_interleave(offsets.diff(), output_size=len(tokens))
    sums = starts[document, :k]
    if walk.advance:
        # In float64, since these are small differences of one long running sum.
        words = _rows(table, tokens)[:, :k].double()
        before = words.cumsum(0) - words
        sums = sums + (before - before[offsets[document]]).float()
    nodes = _rows(table, tree.paths[tokens])  # (tokens, depth, width)
    logits = tree.odds[tokens] + nodes[..., k] + (nodes[..., :k] * (sums.sigmoid() - 0.5)[:, None]).sum(2)
    turns = tree.turns[tokens]
    return (logsigmoid(turns * logits) * turns.abs()).sum(1)


def _rows(table: Tensor, numbers: Tensor) -> Tensor:
    """By whichever look-up sums its gradient in a fixed order on this device."""
    return embedding(numbers, table) if table.is_cpu else table[numbers.long()]


def example(launch: Launch, width: int, device: torch.device) -> list[Tensor]:
    """Three words: the first turns left at the root, which is row 3, and the others part at row 4."""
    table, odds = examples.dense(device, (6, width), (3, PATH_PADDING))
    spare = 0, PATH_PADDING - 2
    paths = pad(torch.tensor([[3, 5], [3, 4], [3, 4]], dtype=torch.int32, device=device), spare, value=5)
    turns = pad(torch.tensor([[1, 0], [-1, 1], [-1, -1]], dtype=torch.float32, device=device), spare)
    numbers = torch.arange(70, dtype=torch.int32, device=device)
    text = Sequences(torch.tensor([0, 3, 3, 70], device=device), numbers % 3)
    table = (table - 0.5) / 8
    scoring = Walk(table, width - 1, Tree(paths, turns, odds), text, table[-1].repeat(3, 1), advance=True)
    return [launch(scoring), launch(replace(scoring, slots=numbers[:6], gradient=torch.empty_like(table)))]
