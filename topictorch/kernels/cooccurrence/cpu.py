"""Window counts on CPU, in one pass over the tokens and with no index.

Each slot (a word's place in a topic) remembers where its word's latest run of windows ends. A
token adds the windows from `start` to its own end; another word of the topic, whose latest token
came earlier, is in the first `its end - start` of them. So every shared window is counted once,
for the word that entered it second.
"""

from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.core import types
from torch import Tensor

from topictorch.kernels.csr import Csr
from topictorch.kernels.simd import intrinsic, jit, parallel_jit

LANES = 16
_STRETCH = 1024  # tokens sifted at a time


def launch(text: Csr, first_window: Tensor, topics: Tensor, window: int) -> Tensor:
    k, n = topics.shape
    width = -(-n // LANES) * LANES
    words = topics.flatten().numpy()
    order = np.argsort(words, kind="stable")
    topic, rank = np.divmod(order, n)
    # For each word, its slots: where the topic's ends, the slot's own end and its row of counts lie.
    slots = np.stack([topic * width, topic * width + rank, order * width, order], 1).astype(np.uint32)
    slots_per_word = np.bincount(words, minlength=text.n_columns + 1)
    first_slot = np.r_[0, slots_per_word.cumsum()].astype(np.uint32)

    cuts = text.even_cuts(numba.get_num_threads())
    shared = torch.zeros(len(cuts) - 1, k, n, width, dtype=torch.int32)  # torch aligns to a cache line
    own = torch.zeros(len(cuts) - 1, k, n, dtype=torch.int32)
    ends = torch.zeros(len(cuts) - 1, k, width, dtype=torch.int32)
    _count(
        (text.indptr.numpy(), text.indices.numpy().view(np.uint32), first_window.numpy()),
        ((slots_per_word > 0).view(np.uint8), first_slot, slots),
        *(state.flatten(1).numpy() for state in (ends, own, shared)),
        window,
        width,
        cuts,
    )
    second = shared[..., :n].sum(0)
    return second + second.mT + torch.diag_embed(own.sum(0))


@intrinsic
def _add_overlaps(typing: Any, counts: Any, row: Any, ends: Any, topic: Any, start: Any) -> Any:
    """counts[row:][:LANES] += max(ends[topic:][:LANES] - start, 0), which numba would leave scalar."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(32), LANES)
        zeros = ir.Constant(vector, None)

        def address(i: int) -> Any:
            data = context.make_array(signature.args[i])(context, builder, arguments[i]).data
            offset = context.cast(builder, arguments[i + 1], signature.args[i + 1], types.intp)
            return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())

        number = context.cast(builder, arguments[4], signature.args[4], types.int32)
        starts = builder.shuffle_vector(
            builder.insert_element(zeros, number, ir.IntType(32)(0)), zeros, zeros
        )
        overlaps = builder.sub(builder.load(address(2), align=4), starts)
        overlaps = builder.select(builder.icmp_signed(">", overlaps, zeros), overlaps, zeros)
        builder.store(builder.add(builder.load(address(0), align=4), overlaps), address(0), align=4)

    return types.void(counts, row, ends, topic, start), emit


@parallel_jit
def _count(
    text: Any,
    topics: Any,
    ends: np.ndarray,
    own: np.ndarray,
    shared: np.ndarray,
    window: int,
    width: int,
    cuts: np.ndarray,
) -> None:
    for part in numba.prange(len(cuts) - 1):
        _count_documents(
            text, topics, ends[part], own[part], shared[part], window, width, cuts[part : part + 2]
        )


@jit
def _count_documents(
    text: Any,
    topics: Any,
    ends: np.ndarray,
    own: np.ndarray,
    shared: np.ndarray,
    window: int,
    width: int,
    documents: np.ndarray,
) -> None:
    offsets, tokens, first_window = text
    is_wanted, first_slot, slots = topics
    positions = np.empty(_STRETCH, np.uint64)
    for document in range(documents[0], documents[1]):
        opening, closing = first_window[document], first_window[document + 1]
        begin, stop = offsets[document], offsets[document + 1]
        for stretch in range(begin, stop, _STRETCH):
            # Most tokens are in no topic. Sift them out without a branch, which could not be predicted.
            found = np.uint64(0)
            for position in range(np.uint64(stretch), np.uint64(min(stretch + _STRETCH, stop))):
                positions[found] = position
                found += is_wanted[tokens[position]]
            for i in range(found):
                word, after = tokens[positions[i]], opening + np.int64(positions[i]) - begin + 1
                first, end = first_slot[word], min(after, closing)
                start = max(after - window, opening, ends[slots[first, 1]])
                if start < end:
                    for slot in range(first, first_slot[word + np.uint32(1)]):
                        _add_overlaps(shared, slots[slot, 2], ends, slots[slot, 0], start)
                        for lane in range(LANES, width, LANES):
                            _add_overlaps(shared, slots[slot, 2] + lane, ends, slots[slot, 0] + lane, start)
                        ends[slots[slot, 1]] = end
                        own[slots[slot, 3]] += end - start
