"""How plans travel through any DataLoader as lists of indices, and find their iterator's reader at the other end."""

import operator
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from vidlabel_data.batches.reader import BatchReader
from vidlabel_data.batches.sharing import Shared
from vidlabel_data.intervals import Ints
from vidlabel_data.sampling.plan import BatchPlan
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.selection.selection import Selection


@dataclass(frozen=True)
class ReaderKey:
    """Names one iteration's readers, and holds all that they need to know of it."""

    id: int
    process: int  # in which the iteration runs
    memory: int
    skips_errors: bool = False
    as_released: bool = False  # its indices are those of the samples before their corrections


PLAIN = ReaderKey(0, 0, 0)  # for plain indices


class DrawIndex(int):
    """A sample's index that also names one draw of it. It is an `int`, so code that expects plain indices takes it."""

    reader_key: ReaderKey
    plan: BatchPlan
    row: int


class Request(list[int]):
    """A batch of indices from `Loader`, which wants a `Delivery` back."""

    def __init__(self, indices: Sequence[int] = (), wants_samples: bool = False, leaves_tail: bool = False) -> None:
        super().__init__(indices)
        self.wants_samples = wants_samples  # the user's own collate function follows
        self.leaves_tail = leaves_tail  # the augmentation's tail is to run on the loader's device


def from_zero(indices: Sequence[int], size: int) -> Ints:
    """Checked indices into a dataset of this size. Negative ones count from its end."""
    index = np.array([operator.index(x) for x in indices], np.int64)
    if (outside := index[(index < -size) | (index >= size)]).size:
        raise IndexError(f"index {outside[0]} is outside this dataset of {size} samples")
    return index % size


def as_indices(plan: BatchPlan, reader_key: ReaderKey) -> list[int]:
    indices = [DrawIndex(index) for index in plan.index.tolist()]
    for row, index in enumerate(indices):
        index.reader_key, index.plan, index.row = reader_key, plan, row
    return list(indices)


def as_plan(indices: Sequence[int]) -> tuple[BatchPlan, ReaderKey] | None:
    """The inverse of `as_indices`, also for indices that were batched anew. None for plain ones."""
    draws = [index for index in indices if isinstance(index, DrawIndex)]
    if not draws or len(draws) < len(indices):
        return None
    plan = draws[0].plan
    if len(draws) != len(plan) or any(x.plan is not plan or x.row != row for row, x in enumerate(draws)):
        plan = BatchPlan.of_rows([(x.plan, x.row) for x in draws])
    return plan, draws[0].reader_key


Tables = Shared[tuple[Selection, Samples]]


class Readers(threading.local):
    """A dataset's readers in this thread and process, one for each iteration. They are never pickled.

    A reader lives as long as its key. A worker never hears that an iteration has ended, so it keeps the newest alone.
    """

    def __init__(self, tables: Tables, is_clip: bool, cache: Path | None, released: Tables | None) -> None:
        self._arguments = tables, is_clip, cache, released
        self._made_for: tuple[int, object] = (0, None)

    def __getitem__(self, key: ReaderKey) -> BatchReader:
        self._drop_outdated()
        if key not in self._readers:
            if key.process not in (os.getpid(), PLAIN.process):
                self._newest = key
            tables, is_clip, cache, released = self._arguments
            tables = released if released and key.as_released else tables
            self._readers[key] = BatchReader(*tables.value, is_clip, cache, key.memory, key.skips_errors)
        return self._readers[key]

    def __reduce__(self) -> tuple[Any, ...]:
        self._drop_outdated()  # the tables may just have moved, and a reader would keep their old copy alive
        return Readers, self._arguments

    def _drop_outdated(self) -> None:
        """Readers that came through a fork, or that were made before the tables moved to shared memory."""
        (process, tables), now = self._made_for, self._arguments[0].value
        if process != os.getpid() or tables is not now:
            self._made_for, self._readers = (os.getpid(), now), WeakKeyDictionary[ReaderKey, BatchReader]()
