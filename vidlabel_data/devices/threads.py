"""Threads in the place of worker processes, for frames that are decoded on a GPU and stay there."""

import atexit
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, wait
from functools import partial
from itertools import cycle, islice
from queue import SimpleQueue
from typing import Any, TypeVar

import torch

from vidlabel_data.devices.streams import Queued, SideStream

In = TypeVar("In")
Out = TypeVar("Out")
_EXIT_WAIT_S = 10


class WorkerThreads:
    """They last as long as this object does, and so do their streams and what a decoder keeps for its thread."""

    def __init__(self, count: int, device: torch.device) -> None:
        self._device = device
        self._workers = [_Worker(number, SideStream(device)) for number in range(count)]
        self._stop = weakref.finalize(self, _stop, self._workers)

    def can_serve(self, count: int, device: torch.device) -> bool:
        """Not after a timeout, nor in a forked process."""
        is_running = self._stop.alive and all(worker.is_alive() for worker in self._workers)
        return is_running and (len(self._workers), self._device) == (count, device)

    def map(
        self, function: Callable[[In], Out], requests: Iterator[In], prefetch: int, timeout: float
    ) -> Generator[Out, None, None]:
        """The results in order, for the current stream. The threads take turns, as a DataLoader's workers do.

        Each is at most `prefetch` requests ahead. When this is closed, they drop those that they have not begun.
        """
        turns = zip(cycle(self._workers), requests, strict=False)
        asked = (worker.submit(partial(function, request)) for worker, request in turns)
        pending: deque[Future[Queued[Out]]] = deque()
        try:
            pending.extend(islice(asked, prefetch * len(self._workers)))
            while pending:
                if not wait([pending[0]], timeout or None).done:
                    self._stop()  # a thread cannot be ended, but no other epoch shall wait behind it
                    raise RuntimeError(f"DataLoader timed out after {timeout} seconds")
                pending.extend(islice(asked, 1))
                yield pending.popleft().result().take()
        finally:
            for future in pending:
                future.cancel()

    def on_each(self, function: Callable[[], object]) -> None:
        """Have each thread call this after its present work. Nothing waits for it."""
        for worker in self._workers:
            worker.submit(function)


class _Worker(threading.Thread):
    """Unlike an executor's threads it is a daemon, so a read that hangs cannot keep the program from ending."""

    def __init__(self, number: int, stream: SideStream) -> None:
        super().__init__(name=f"vidlabel-data worker {number}", daemon=True)
        self._stream, self._is_dismissed = stream, False
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self.start()

    def submit(self, job: Callable[[], Out]) -> Future[Queued[Out]]:
        future: Future[Queued[Out]] = Future()
        self._jobs.put((future, job))
        return future

    def dismiss(self) -> None:
        self._is_dismissed = True
        self._jobs.put(None)

    def run(self) -> None:
        while (entry := self._jobs.get()) and not self._is_dismissed:
            self._do(*entry)
            del entry  # or a batch would stay on the GPU until the next epoch

    def _do(self, future: Future[Any], job: Callable[[], Any]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                if self._stream.device.type == "cuda":
                    torch.cuda.set_device(self._stream.device)  # for good: going back would start CUDA on GPU 0
                with self._stream.current():
                    future.set_result(self._stream.queued(job()))
            except BaseException as error:
                future.set_exception(error)


def _stop(workers: Sequence[_Worker]) -> None:
    for worker in workers:
        worker.dismiss()


@atexit.register
def _join_all() -> None:
    """A daemon that is inside torch when the interpreter ends aborts the process."""
    workers = [thread for thread in threading.enumerate() if isinstance(thread, _Worker)]
    _stop(workers)
    deadline = time.monotonic() + _EXIT_WAIT_S
    for worker in workers:
        worker.join(max(deadline - time.monotonic(), 0))
