"""Window counts by sorting and binary search."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from topictorch.kernels.csr import Csr

SEARCHES_AT_ONCE = 2**23


def launch(text: Csr, first_window: Tensor, topics: Tensor, window: int) -> Tensor:
    words, members = topics.unique(return_inverse=True)
    # Word i's window numbers are moved up by i * span, so that one sorted array holds every word's.
    span = int(first_window[-1]) + 1
    starts, ends = _intervals(text, first_window, words, window, span)
    first = torch.searchsorted(starts, torch.arange(len(words) + 1, device=text.device) * span)
    sizes = first.diff()
    covered = pad((ends - starts).cumsum(0), (1, 0))
    starts = pad(starts, (0, 1), value=len(words) * span)

    def covered_below(number: Tensor) -> Tensor:
        interval = torch.searchsorted(ends, number)
        return covered[interval] + (number - starts[interval]).clamp_(min=0)

    # Each distinct pair is counted once, by looking up the rarer word's intervals among the other's.
    left, right = members[:, :, None], members[:, None, :]
    keys = torch.minimum(left, right) * len(words) + torch.maximum(left, right)
    keys, pair_of_cell = keys.unique(return_inverse=True)
    left, right = keys // len(words), keys % len(words)
    rarer = torch.where(sizes[left] <= sizes[right], left, right)
    shifts = (left + right - 2 * rarer) * span
    bounds = pad(sizes[rarer].cumsum(0), (1, 0))
    to_interval = first[rarer] - bounds[:-1]

    counts, n_searches = torch.zeros_like(keys), int(bounds[-1])
    for begin in range(0, n_searches, SEARCHES_AT_ONCE):
        search = torch.arange(begin, min(begin + SEARCHES_AT_ONCE, n_searches), device=text.device)
        pair = torch.searchsorted(bounds, search, right=True) - 1
        interval, shift = search + to_interval[pair], shifts[pair]
        overlaps = covered_below(ends[interval] + shift) - covered_below(starts[interval] + shift)
        counts += pad(overlaps.cumsum(0), (1, 0))[(bounds - begin).clamp_(0, len(search))].diff()
    return counts[pair_of_cell]


def _intervals(
    text: Csr, first_window: Tensor, words: Tensor, window: int, span: int
) -> tuple[Tensor, Tensor]:
    """The windows that hold each of `words`, as sorted, disjoint, half-open intervals."""
    number_of = torch.full((text.n_columns + 1,), -1, dtype=torch.int32, device=text.device)
    number_of[words] = torch.arange(len(words), dtype=torch.int32, device=text.device)
    numbers = number_of.index_select(0, text.indices)
    position = (numbers >= 0).nonzero().flatten()
    word, order = numbers[position].sort(stable=True)
    position = position[order]
    document = torch.searchsorted(text.indptr, position, right=True) - 1
    opening = first_window[document]
    after = opening + (position - text.indptr[document]) + 1
    starts = torch.maximum(after - window, opening) + word.long() * span
    ends = torch.minimum(after, first_window[document + 1]) + word.long() * span
    starts[1:] = torch.maximum(starts[1:], ends[:-1])  # an earlier copy of the word covers the rest
    adds = starts < ends
    return starts[adds], ends[adds]
