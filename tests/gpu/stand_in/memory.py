"""The card's memory: how much is in use, and when it runs out."""

from weakref import WeakValueDictionary

import torch


class Block:
    """One allocation. The card's tensors that view it keep it alive."""

    def __init__(self, memory, storage):
        self.memory, self.storage, self.size = memory, storage, 0
        self.is_pooled = False  # made in a capture, so that its graph keeps the address

    def __del__(self):
        self.memory.used -= self.size


class Memory:
    def __init__(self, size, before_allocating):
        self.size, self.used, self.peak = size, 0, 0
        self._before_allocating = before_allocating
        self._blocks = WeakValueDictionary()

    def block_of(self, contents):
        """The block behind a host tensor that holds a card tensor's numbers, allocated if it is new."""
        storage = (contents if contents.layout == torch.strided else contents.values()).untyped_storage()
        if (block := self._blocks.get(storage._cdata)) is None:
            block = self._blocks[storage._cdata] = Block(self, storage)
        if (more := storage.nbytes() - block.size) > 0:
            self._before_allocating()
            if self.used + more > self.size:
                raise out_of_memory(f"Tried to allocate {more:,} bytes, with {self.size - self.used:,} free.")
            block.size += more
            self.used += more
            self.peak = max(self.peak, self.used)
        return block


def out_of_memory(detail):
    return torch.OutOfMemoryError(f"CUDA out of memory. {detail}")


def spoil(contents):
    """Fill with NaN, or -1 for whole numbers, so that reading a result before it is there shows."""
    contents.untyped_storage().fill_(0xFF)
