"""How plans travel through any DataLoader as lists of indices, and find their iterator's reader at the other end."""

import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from vidlabel_data.batches.reader import BatchReader
from vidlabel_data.sampling.plan import BatchPlan


@dataclass(frozen=True)
class Pass:
    """One iterator's way through the data, as far as its readers need to know it."""

    id: int
    process: int
    memory: int
    skips_errors: bool = False


NO_PASS = Pass(0, 0, 0)  # of plain indices


class DrawIndex(int):
    """A sample's index that also names one draw of it. It is an `int`, so code that expects plain indices takes it."""

    of_pass: Pass
    plan: BatchPlan
    row: int

    @property
    def is_padding(self) -> bool:
        return bool(self.plan.is_padding[self.row])


class Request(list[int]):
    """A batch of indices from `Loader`, which wants a `Delivery` back."""

    def __init__(self, indices: Sequence[int] = (), wants_samples: bool = False) -> None:
        super().__init__(indices)
        self.wants_samples = wants_samples  # the user's own collate function follows


def as_indices(plan: BatchPlan, of_pass: Pass) -> list[int]:
    indices = [DrawIndex(index) for index in plan.index.tolist()]
    for row, index in enumerate(indices):
        index.of_pass, index.plan, index.row = of_pass, plan, row
    return list(indices)


def as_plan(indices: Sequence[int]) -> tuple[BatchPlan, Pass] | None:
    """The inverse of `as_indices`, also for indices that were batched anew. None for plain ones."""
    draws = [index for index in indices if isinstance(index, DrawIndex)]
    if not draws or len(draws) < len(indices):
        return None
    plan = draws[0].plan
    if len(draws) != len(plan) or any(x.plan is not plan or x.row != row for row, x in enumerate(draws)):
        plan = BatchPlan.of_rows([(x.plan, x.row) for x in draws])
    return plan, draws[0].of_pass


class Readers(threading.local):
    """A dataset's readers in this thread and process, one for each pass. They are never pickled.

    A reader lives as long as its pass. A worker never hears of that end, so it keeps the newest pass alone.
    """

    _source: tuple[int, object] = (0, None)

    def get(self, of_pass: Pass, tables: object, make: Callable[[Pass], BatchReader]) -> BatchReader:
        """`tables` are what the readers read from. They are replaced when they move to shared memory."""
        process, known = self._source
        if process != os.getpid() or known is not tables:
            self._source, self._readers = (os.getpid(), tables), WeakKeyDictionary[Pass, BatchReader]()
        if of_pass not in self._readers:
            if of_pass.process not in (os.getpid(), NO_PASS.process):
                self._newest = of_pass
            self._readers[of_pass] = make(of_pass)
        return self._readers[of_pass]

    def __reduce__(self) -> tuple[Any, ...]:
        return Readers, ()
