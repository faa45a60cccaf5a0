"""Work on a dataset's runs in parallel."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

from torch.utils.data import DataLoader, Dataset

Result = TypeVar("Result")
OnProgress = Callable[[int, int], None]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_workers(
    job: Callable[[int], Result], runs: Sequence[int], workers: int | None, progress: OnProgress
) -> Iterator[Result]:
    """Yield `job(run)` for each run, in any order. `job` must pickle."""
    workers = min(usable_cores() if workers is None else workers, len(runs))
    results = DataLoader(_Jobs(job, runs), num_workers=workers, collate_fn=list, in_order=False)
    progress(0, len(runs))
    for done, (result,) in enumerate(results, 1):
        progress(done, len(runs))
        yield result


class _Jobs(Dataset[Result], Generic[Result]):
    def __init__(self, job: Callable[[int], Result], runs: Sequence[int]) -> None:
        self._job, self._runs = job, runs

    def __len__(self) -> int:
        return len(self._runs)

    def __getitem__(self, index: int) -> Result:
        return self._job(self._runs[index])
