"""DocNADE's walk in plain torch, with its gradient by autograd."""

import torch
from torch import Tensor
from torch.nn.functional import embedding, logsigmoid

from topictorch.kernels.tree import Walk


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
        words = embedding(tokens, table)[:, :k].double()
        before = words.cumsum(0) - words
        sums = sums + (before - before[offsets[document]]).float()
    nodes = embedding(tree.paths[tokens], table)  # (tokens, depth, width)
    logits = tree.odds[tokens] + nodes[..., k] + (nodes[..., :k] * (sums.sigmoid() - 0.5)[:, None]).sum(2)
    turns = tree.turns[tokens]
    return (logsigmoid(turns * logits) * turns.abs()).sum(1)
