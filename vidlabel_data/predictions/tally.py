"""Sums of scores by key, in memory that grows with the distinct keys alone."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.intervals import Ints, group_starts

Values = NDArray[np.float32]


class Sums(NamedTuple):
    keys: Ints  # (n, parts)
    totals: Values  # (n, classes)
    counts: Ints

    def take(self, entries: Ints) -> "Sums":
        return Sums(self.keys[entries], self.totals[entries], self.counts[entries])

    def by(self, keys: Ints) -> "Sums":
        """Added up under these keys, one for each entry, and sorted by them."""
        order = np.lexsort(keys.T[::-1])
        starts = group_starts(*keys[order].T)
        totals = np.add.reduceat(self.totals[order], starts, dtype=np.float64).astype(np.float32)
        return Sums(keys[order[starts]], totals, np.add.reduceat(self.counts[order], starts))


class Tally:
    def __init__(self, *parts: Sums) -> None:
        self._parts = list(parts)
        self._unmerged = 0

    def __bool__(self) -> bool:
        return bool(self._parts)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*self._parts, *other._parts)

    def add(self, keys: Ints, values: Values) -> None:
        if len(keys):
            self._parts.append(Sums(keys, values, np.ones(len(keys), np.int64)))
            self._unmerged += len(keys)
            if self._unmerged > max(len(self._parts[0].keys), 1 << 14):
                self.sums()

    def sums(self) -> Sums:
        joined = Sums(*map(np.concatenate, zip(*self._parts, strict=True)))
        self._parts, self._unmerged = [joined.by(joined.keys)], 0
        return self._parts[0]
