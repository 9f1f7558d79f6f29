"""The tokens that every library is given."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import scipy.sparse

from topictorch.corpus import Corpus
from topictorch.corpus.tokens import Tokens as Sequences
from topictorch.errors import InputError
from topictorch.storage.files import atomic

HELD_OUT_DOCUMENTS = 3000  # or a fifth of a small corpus


@dataclass(frozen=True, eq=False)
class Tokens:
    """Document d is ids[offsets[d]:offsets[d + 1]], as positions in `words`."""

    ids: np.ndarray
    offsets: np.ndarray
    words: list[str]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def documents(self, start: int, stop: int) -> "Tokens":
        offsets = self.offsets[start : stop + 1]
        return Tokens(self.ids[offsets[0] : offsets[-1]], offsets - offsets[0], self.words)

    @cached_property
    def train(self) -> "Tokens":
        return self.documents(0, len(self) - min(HELD_OUT_DOCUMENTS, len(self) // 5))

    @cached_property
    def heldout(self) -> "Tokens":
        return self.documents(len(self.train), len(self))

    @cached_property
    def counts(self) -> scipy.sparse.csr_matrix:
        """(N, V) in float32."""
        return Sequences(self.ids, self.offsets).count(len(self.words)).astype(np.float32)

    def texts(self) -> list[list[str]]:
        """Lists of words, as most peers take them."""
        words = np.array(self.words, object)[self.ids]
        return [words[start:stop].tolist() for start, stop in pairwise(self.offsets)]

    def corpus(self) -> Corpus:
        """A new Corpus, with nothing cached for it yet, whose vocabulary is `words`."""
        # from_tokens would take seconds to spell every token out and look it up, and would sort the words.
        ordered = Sequences(self.ids, self.offsets)
        return replace(self._bags, _tokens=ordered, row_tokens=ordered)

    @cached_property
    def _bags(self) -> Corpus:
        return Corpus.from_counts(self.counts.astype(np.int32), self.words)

    def align(self, topic_word: Any, words: list[str]) -> np.ndarray:
        """Reorder the columns of a matrix over a peer's `words` to follow ours, with 0 where it lacks one."""
        position = {word: column for column, word in enumerate(self.words)}
        aligned = np.zeros((len(topic_word), len(self.words)))
        aligned[:, [position[word] for word in words]] = topic_word
        return aligned

    def save(self, path: Path) -> None:
        with atomic(path) as draft, draft.open("wb") as file:
            np.savez_compressed(file, tokens=self.ids, offsets=self.offsets, words=np.array(self.words))

    @classmethod
    def load(cls, path: Path) -> "Tokens":
        try:
            with np.load(path, allow_pickle=False) as file:
                ids, offsets, words = file["tokens"], file["offsets"], file["words"].tolist()
            # The kernels trust ids and offsets, so a damaged file must stop here.
            matrix = scipy.sparse.csr_matrix((ids, ids, offsets), (len(offsets) - 1, len(words)))
            matrix.check_format(full_check=True)
        except (KeyError, ValueError, EOFError, BadZipFile):
            raise InputError(f"{path} is not a token file; make one with --save-tokens.") from None
        return cls(ids.astype(np.int32), offsets.astype(np.int64), words)
