"""A reference corpus, ready for counting on one device."""

from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from topictorch.corpus import Corpus
from topictorch.corpus.tokens import Tokens
from topictorch.errors import InputError
from topictorch.kernels import Csr
from topictorch.kernels.cooccurrence import BLOCK_TOKENS

# A longer text stays in host memory and is streamed, to leave the GPU to the models.
RESIDENT_TOKENS = 2**28

_prepared: WeakKeyDictionary[Corpus, dict[torch.device, "Reference"]] = WeakKeyDictionary()


class Reference:
    """The words' ids and the text. On CPU the text is the corpus's own array, not a copy.

    It is that of the input rows, so that fits to pools, to passages and to the rows themselves compare.
    """

    def __init__(self, corpus: Corpus, device: torch.device) -> None:
        self.has_order = corpus.row_tokens is not None
        rows = Tokens.of_entries(corpus.row_counts) if corpus.row_tokens is None else corpus.row_tokens
        tokens, offsets = rows.ids, rows.offsets
        if not len(tokens):
            raise InputError("The reference corpus has no words, so coherence cannot be counted on it.")
        home = device if len(tokens) <= RESIDENT_TOKENS else torch.device("cpu")
        self._ids = {word: number for number, word in enumerate(corpus.vocabulary)}
        self.text = Csr(
            torch.from_numpy(np.require(offsets, np.int64, ["C", "W"])).to(home),
            torch.from_numpy(np.require(tokens, np.int32, ["C", "W"])).to(home),
            torch.ones(1, device=home).expand(len(tokens)),
            len(corpus.vocabulary),
            device,
            BLOCK_TOKENS,
        )

    @classmethod
    def of(cls, corpus: Corpus, device: torch.device) -> "Reference":
        """One serves every call, for as long as the corpus lives."""
        if not isinstance(corpus, Corpus):
            raise InputError(
                f"Coherence is counted on a Corpus, not a {type(corpus).__name__}; see tt.Corpus.from_texts."
            )
        by_device = _prepared.setdefault(corpus, {})
        if device not in by_device:
            by_device[device] = cls(corpus, device)
        return by_device[device]

    def ids(self, topics: list[list[str]]) -> Tensor:
        """(K, n) for topics of one length; a word outside the vocabulary gets the id after the last."""
        unknown = self.text.n_columns
        ids = [[self._ids.get(word, unknown) for word in topic] for topic in topics]
        return torch.tensor(ids, device=self.text.device)
