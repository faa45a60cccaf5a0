"""Work on a dataset's chunks in parallel."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

from torch.utils.data import DataLoader, Dataset

Result = TypeVar("Result")
OnProgress = Callable[[int, int], None]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_workers(
    job: Callable[[int], Result], chunks: Sequence[int], workers: int | None, progress: OnProgress
) -> Iterator[Result]:
    """Yield `job(chunk)` for each chunk, in any order. `job` must pickle."""
    workers = min(usable_cores() if workers is None else workers, len(chunks))
    results = DataLoader(_Jobs(job, chunks), num_workers=workers, collate_fn=list, in_order=False)
    progress(0, len(chunks))
    for done, (result,) in enumerate(results, 1):
        progress(done, len(chunks))
        yield result


class _Jobs(Dataset[Result], Generic[Result]):
    def __init__(self, job: Callable[[int], Result], chunks: Sequence[int]) -> None:
        self._job, self._chunks = job, chunks

    def __len__(self) -> int:
        return len(self._chunks)

    def __getitem__(self, index: int) -> Result:
        return self._job(self._chunks[index])
