"""Working through many files on a few threads."""

import os
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from queue import SimpleQueue
from typing import TypeVar

from vidlabel_data.errors import VideoError

Progress = Callable[[int, int], None]
T = TypeVar("T")
R = TypeVar("R")


def default_workers() -> int:
    return min(16, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


def in_parallel(
    work: Callable[[T], R], items: Sequence[T], workers: int | None, progress: Progress | None
) -> list[R | VideoError]:
    """Each item's result or error, in order. Any other exception ends all once the items under way are done."""
    results: dict[int, R | VideoError] = {}
    with closing(_as_finished(work, items, workers or default_workers())) as finished:
        for at, result in finished:
            results[at] = result
            if progress:
                progress(len(results), len(items))
    return [results[at] for at in range(len(items))]


def _as_finished(
    work: Callable[[T], R], items: Sequence[T], workers: int
) -> Generator[tuple[int, R | VideoError], None, None]:
    """Threads take the items in turn. A future for each item would take more memory than its result."""
    waiting, taking, stop = iter(range(len(items))), threading.Lock(), threading.Event()
    finished: SimpleQueue[tuple[int, R | VideoError] | BaseException] = SimpleQueue()

    def take() -> int | None:
        with taking:
            return None if stop.is_set() else next(waiting, None)

    def serve() -> None:
        while (at := take()) is not None:
            try:
                finished.put((at, work(items[at])))
            except VideoError as error:
                finished.put((at, error))
            except BaseException as error:
                stop.set()
                finished.put(error)

    with ThreadPoolExecutor(workers) as pool:
        try:
            for _ in range(min(workers, len(items))):
                pool.submit(serve)
            for _ in items:
                if isinstance(outcome := finished.get(), BaseException):
                    raise outcome
                yield outcome
        finally:
            stop.set()
