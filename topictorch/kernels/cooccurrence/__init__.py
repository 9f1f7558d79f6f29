"""How many sliding windows hold each pair of a topic's words.

Windows are numbered through the corpus. A token lies in a run of consecutive windows, so a word
covers a union of intervals, and a pair's count is the overlap of two such unions. No form of
the kernel visits a window, and none takes longer for a wider one.
"""

import torch
from torch import Tensor

from topictorch.kernels.backend import run
from topictorch.kernels.csr import Csr

WHOLE_DOCUMENT = 2**31 - 1  # a window that no document outgrows
# Bounds the working memory, and keeps a block's window numbers within int32.
BLOCK_TOKENS = 2**25


def cooccurrence(text: Csr, topics: Tensor, window: int) -> tuple[Tensor, int]:
    """Counts (K, n, n) of the windows that hold both of two words, and the number of windows.

    The column indices in a row of `text` are a document's words in order; its values are not read.
    `topics` is (K, n) word ids, where `text.n_columns` stands for a word that the text lacks.
    """
    counts = torch.zeros(*topics.shape, topics.shape[1], dtype=torch.int64, device=text.device)
    n_windows = 0
    for _, block in text.blocks():
        lengths = block.indptr.diff()
        # A short document is one window, and an empty one is none.
        windows = torch.maximum(lengths - (window - 1), lengths.clamp(max=1))
        first_window = torch.nn.functional.pad(windows.cumsum(0), (1, 0))
        n_windows += int(first_window[-1])
        counts += run("cooccurrence", text.device, block, first_window, topics, window)
    return counts, n_windows
