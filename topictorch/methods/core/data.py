"""A corpus as the methods read it: sparse rows on a device."""

from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from topictorch import kernels
from topictorch.corpus import Corpus
from topictorch.corpus.folds import hold_out
from topictorch.corpus.tokens import column_sums
from topictorch.errors import InputError
from topictorch.kernels import Csr
from topictorch.kernels.csr import take_rows
from topictorch.methods.core.options import whole_number
from topictorch.settings import require

T = TypeVar("T")

_CACHED_ENTRIES = 30_000_000
_uploaded: WeakKeyDictionary[Corpus, dict[torch.device, "Documents"]] = WeakKeyDictionary()


class Documents:
    """The documents of a corpus that have words. Each form is made on first use, and then kept."""

    def __init__(self, counts: Any, device: torch.device, block_entries: int | None = None) -> None:
        has_words = np.diff(counts.indptr) > 0
        if not has_words.any():
            raise InputError("No document has a word of the vocabulary, so there is nothing to fit.")
        self.host = counts  # scipy
        if not has_words.all():  # the entries stay as they are, and are shared
            indptr = counts.indptr[np.r_[True, has_words]]
            self.host = type(counts)(
                (counts.data, counts.indices, indptr), (len(indptr) - 1, counts.shape[1])
            )
        self.device = device
        self.block_entries = block_entries
        self._shared: dict[Hashable, Any] = {}

    @classmethod
    def of(cls, corpus: Corpus, device: torch.device) -> "Documents":
        """One upload serves every fit to `corpus`, for as long as the corpus lives."""
        by_device = _uploaded.setdefault(corpus, {})
        if device not in by_device:
            by_device[device] = cls(corpus.counts, device, kernels.block_entries(device, corpus.counts.nnz))
        return by_device[device]

    def release(self, corpus: Corpus) -> None:
        """After a fit: a large corpus's copies would crowd out what comes next, and are quick to make."""
        if self.host.nnz > _CACHED_ENTRIES:
            _uploaded[corpus].pop(self.device, None)

    @property
    def stays_on_host(self) -> bool:
        return self.device.type == "cpu" or self.block_entries is not None

    def require_cooccurrence(self) -> None:
        """Topics are words that occur together. A stray text in a thousand does not make up for the rest."""
        together = np.count_nonzero(np.diff(self.host.indptr) > 1)
        if together <= len(self) // 1000:
            where = " in nearly all the documents" if together else ""
            raise InputError(
                f"No two words occur together{where}, so there are no topics to find; "
                "check data.text, or join the texts with data.pool."
            )

    def __len__(self) -> int:
        return self.host.shape[0]

    @property
    def n_words(self) -> int:
        return self.host.shape[1]

    def upload(self, matrix: Any) -> Csr:
        """Put a scipy matrix where this corpus is."""
        return Csr.from_scipy(matrix, self.device, self.block_entries)

    def subset(self, rows: Tensor) -> "Documents":
        """These documents alone, kept or streamed as the whole is."""
        return Documents(self.host[rows.numpy()], self.device, self.block_entries)

    def take(self, rows: Tensor) -> Csr:
        """A copy of these rows, in this order. On the host, that needs no copy of all the others first."""
        if not self.stays_on_host:
            return take_rows(self.counts, rows)
        part = Csr.from_scipy(self.host[rows.cpu().numpy()])
        return replace(part, device=self.device, block_entries=self.block_entries)

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """Compute `make()` once for all the fits to these documents that ask for `key`."""
        if key not in self._shared:
            self._shared[key] = make()
        return cast(T, self._shared[key])

    def latest(self, name: str, key: Hashable, make: Callable[[], T]) -> T:
        """As `shared`, for what is too large to keep for every key: a new one under `name` drops the last."""
        if self._shared.get(name, (None,))[0] != key:
            self._shared.pop(name, None)  # its memory is needed
            self._shared[name] = key, make()
        return cast(T, self._shared[name][1])

    @cached_property
    def counts(self) -> Csr:
        return self.upload(self.host)

    @cached_property
    def word_counts(self) -> Tensor:
        """Each word's tokens, (V,) in float64."""
        if self.stays_on_host:
            return torch.from_numpy(column_sums(self.host)[1]).to(self.device, torch.float64)
        totals = torch.zeros(self.n_words, dtype=torch.float64, device=self.device)
        # Whole numbers, so the order of the additions does not matter.
        return totals.index_add_(0, self.counts.indices, self.counts.values.double())

    @cached_property
    def n_tokens(self) -> int:
        return int(self.word_counts.sum())


class CorpusDataModule(pl.LightningDataModule):
    """Hands a corpus to a Lightning Trainer, and sets a share `holdout` of it aside for validation.

    An epoch is one step over the whole corpus. Methods cut their own batches inside it, since
    Lightning's work per step would outweigh a batch's on a GPU.
    """

    def __init__(self, corpus: Corpus | Iterable[str], holdout: float = 0, seed: int = 0) -> None:
        super().__init__()
        require(isinstance(holdout, int | float) and 0 <= holdout <= 0.5, "holdout", holdout, "from 0 to 0.5")
        self.corpus = corpus if isinstance(corpus, Corpus) else Corpus.from_texts(corpus)
        self.training, self.test = hold_out(self.corpus, holdout, whole_number("seed", seed, 0))

    def train_dataloader(self) -> Any:
        return _one_batch(self.training)

    def val_dataloader(self) -> Any:
        return _one_batch((self.test, self.corpus))

    def predict_dataloader(self) -> Any:
        return _one_batch(self.corpus)

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch  # documents go to the device as counts, once they are encoded


def _one_batch(batch: Any) -> Collection[Any]:
    return {0: batch}.values()  # Lightning would take a list for several loaders


def corpus_of(trainer: Any) -> Corpus:
    if not isinstance(trainer.datamodule, CorpusDataModule):
        raise InputError("Pass the corpus as trainer.fit(model, tt.CorpusDataModule(corpus)).")
    if trainer.world_size > 1:
        raise InputError("One fit runs on one device; pass devices=1 to the Trainer.")
    if trainer.precision != "32-true":
        raise InputError("The methods choose their own precision; leave precision out of the Trainer.")
    return trainer.datamodule.training
