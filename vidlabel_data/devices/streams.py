"""Work on a GPU that runs beside the training step, and is handed to it without the CPU ever waiting."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from vidlabel_data.batches.nested import map_tensors

T = TypeVar("T")


class Queued(NamedTuple, Generic[T]):
    """A value whose tensors another stream may still be writing."""

    value: T
    done: Any  # a CUDA event, or None
    device: torch.device

    def take(self) -> T:
        """For the current stream, whose later work then waits until they are written."""
        if self.done is not None:
            stream = torch.cuda.current_stream(self.device)
            stream.wait_event(self.done)
            _used_by(stream, self.value)
        return self.value


class SideStream:
    """A CUDA stream. On other devices the same calls do the work in place.

    Keep one for long: torch reuses freed memory only on the stream that allocated it.
    """

    def __init__(self, device: torch.device) -> None:
        self.device = device
        # A high priority, or its short kernels would wait behind the model's long ones.
        self._stream = torch.cuda.Stream(device, priority=-1) if device.type == "cuda" else None

    @contextmanager
    def current(self) -> Iterator[None]:
        if self._stream is None:
            yield
        else:
            with torch.cuda.device(self.device), torch.cuda.stream(self._stream):
                yield

    def queued(self, value: T) -> Queued[T]:
        """`value` is ready when all that this stream has been given so far is."""
        return Queued(value, None if self._stream is None else self._stream.record_event(), self.device)

    def ahead(
        self, items: Generator[T, None, None], prepare: Callable[[T], T], is_users_code: bool
    ) -> Generator[T, None, None]:
        """`prepare` of each item, queued here one item before the caller needs it.

        A user's code may read what the training loop writes, and may hide tensors in objects of its own. So it starts
        only after what the loop has queued until then, which still leaves it the next step to overlap.
        """

        def prepared() -> Generator[Queued[T], None, None]:
            while True:
                loop = torch.cuda.current_stream(self.device) if self._stream and is_users_code else None
                if self._stream and loop:
                    self._stream.wait_stream(loop)
                with self.current():
                    if (item := next(items, None)) is None:
                        return
                    if loop:
                        _used_by(loop, item)
                    item = prepare(item)
                yield self.queued(item)

        with closing(items), closing(_one_ahead(prepared())) as queue:
            for each in queue:
                yield each.take()


def _one_ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """The first item comes at once, and each other after the next was made. An error keeps its turn."""
    if (first := next(items, None)) is None:
        return
    yield first
    del first
    waiting = next(items, None)
    while waiting is not None:
        try:
            following = next(items, None)
        except Exception:
            yield waiting
            raise
        yield waiting
        waiting = following


def _used_by(stream: torch.cuda.Stream, value: Any) -> None:
    """Keep the memory of `value`'s tensors from being reused while `stream` may read it."""

    def noted(tensor: Tensor) -> Tensor:
        if tensor.device == stream.device and tensor.layout == torch.strided:
            tensor.record_stream(stream)
        return tensor

    map_tensors(value, noted)
