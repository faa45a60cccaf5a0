"""Finding the ids that occur twice in a whole dataset, without holding them all in memory."""

import tempfile
from contextlib import ExitStack
from typing import IO

import numpy as np

from vidlabel_data.store.validation.rows import Integers, repeated

IDS_IN_MEMORY = 1 << 20
_BUCKETS = 61  # a prime, so that ids with a regular step spread evenly too


class RepeatFinder(ExitStack):
    """Collects ids. Beyond `IDS_IN_MEMORY` they go to temporary files, equal ids to the same file."""

    def __init__(self) -> None:
        super().__init__()
        self._held: list[Integers] = []
        self._count = 0
        self._buckets: list[IO[bytes]] = []

    def add(self, ids: Integers) -> None:
        self._held.append(ids)
        self._count += len(ids)
        if self._count > IDS_IN_MEMORY:
            self._spill()

    def repeats(self) -> Integers:
        if not self._buckets:
            ids = self._take_held()
            return np.unique(ids[repeated(ids)])
        self._spill()
        found = []
        for file in self._buckets:
            file.seek(0)
            ids = np.frombuffer(file.read(), np.int64)
            found.append(np.unique(ids[repeated(ids)]))
        return np.concatenate(found)

    def _take_held(self) -> Integers:
        ids = np.concatenate([np.zeros(0, np.int64), *self._held])
        self._held, self._count = [], 0
        return ids

    def _spill(self) -> None:
        while len(self._buckets) < _BUCKETS:
            self._buckets.append(self.enter_context(tempfile.TemporaryFile()))  # noqa: SIM115
        ids = self._take_held()
        buckets = (ids % _BUCKETS).astype(np.uint8)
        for bucket, file in enumerate(self._buckets):
            file.write(ids[buckets == bucket].tobytes())
