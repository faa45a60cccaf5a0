"""Arrays that spawned workers share with their parent, as forked ones do, in place of getting a copy each."""

import pickle
from itertools import accumulate
from multiprocessing.reduction import ForkingPickler
from typing import Any, Generic, TypeVar

import numpy as np
import torch

from vidlabel_data.batches.sizes import free_shared_memory

T = TypeVar("T")
_ALIGNMENT = 64


class Shared(Generic[T]):
    """A value that never changes. When it is first sent to another process, it moves to one block of shared memory.

    `pickle` and `copy` treat it as any other value.
    """

    def __init__(self, value: T) -> None:
        self.value = value
        self._block: tuple[torch.Tensor, list[slice]] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Shared, (self.value,)

    def _for_another_process(self) -> tuple[Any, ...]:
        if self._block is None:
            buffers: list[pickle.PickleBuffer] = []
            parts = [memoryview(pickle.dumps(self.value, 5, buffer_callback=buffers.append))]
            parts += [buffer.raw() for buffer in buffers]
            *begins, size = accumulate((part.nbytes + -part.nbytes % _ALIGNMENT for part in parts), initial=0)
            if size > free_shared_memory() / 2:  # batches need it more, and a container may have only 64 MiB
                return self.__reduce__()
            block = shared_tensor(size)
            spans = [slice(begin, begin + part.nbytes) for begin, part in zip(begins, parts, strict=True)]
            memory = block.numpy()
            for span, part in zip(spans, parts, strict=True):
                memory[span] = np.frombuffer(part, np.uint8)
            vars(self).update(vars(_attached(block, spans)))  # so this process's own copy is freed too
        return _attached, self._block or ()


def shared_tensor(size: int) -> torch.Tensor:
    """Bytes in shared memory. `share_memory_()` would allocate them twice."""
    return torch.empty(0, dtype=torch.uint8).set_(torch.UntypedStorage._new_shared(size))


def _attached(block: torch.Tensor, spans: list[slice]) -> Shared[Any]:
    memory = block.numpy().data.toreadonly()
    pickled, *buffers = (memory[span] for span in spans)
    shared = Shared(pickle.loads(pickled, buffers=buffers))
    shared._block = block, spans
    return shared


ForkingPickler.register(Shared, Shared._for_another_process)
