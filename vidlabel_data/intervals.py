"""Sets and ranges of integers, as arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
K = TypeVar("K", bound=Ints)  # plain integers, or one kind of frame keys


def expand(starts: NDArray[Any], counts: NDArray[Any]) -> tuple[Ints, Ints]:
    """Lay ranges end to end: which range each item is from, and its value.

    `expand([5, 20], [2, 1])` gives `[0, 0, 1]` and `[5, 6, 20]`.
    """
    which = np.repeat(np.arange(len(counts)), counts)
    return which, np.arange(len(which)) + (starts - (np.cumsum(counts) - counts))[which]


def group_starts(*columns: NDArray[Any]) -> Ints:
    """The positions at which a new stretch of equal rows begins."""
    changes = np.zeros(len(columns[0]), bool)
    changes[:1] = True
    for column in columns:
        changes[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(changes)


def distinct_rows(rows: Ints) -> tuple[Ints, Ints]:
    """The distinct rows, and each row's position among them. `np.unique` takes ten times as long for this."""
    order = np.lexsort(rows.T)
    firsts, position = group_starts(*rows[order].T), np.empty(len(rows), np.int64)
    position[order] = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(rows)))
    return rows[order[firsts]], position


def narrowed(values: NDArray[Any]) -> NDArray[Any]:
    """Integers in the smallest signed type that holds them, for long arrays that are kept."""
    bound = max(-int(values.min(initial=0)), int(values.max(initial=0)) + 1)
    return values.astype(np.min_scalar_type(-bound), copy=False)


def slices(count: int, size: int) -> list[slice]:
    """`range(count)` in pieces of `size`, for work whose temporary arrays would be too large all at once."""
    size = max(size, 1)
    return [slice(begin, min(begin + size, count)) for begin in range(0, count, size)]


@dataclass(frozen=True)
class Intervals(Generic[K]):
    """Disjoint intervals in rising order. Both ends are included."""

    first: K
    last: K

    @staticmethod
    def union(first: K, last: K, *, bridge: int = 0) -> "Intervals[K]":
        """Merge intervals that overlap, touch, or leave at most `bridge` values between them."""
        low, high = cast(Ints, first), cast(Ints, last)
        if (low > high).any() or (low[1:] < low[:-1]).any():
            order = np.argsort(low, kind="stable")
            order = order[low[order] <= high[order]]
            low, high = low[order], high[order]
        reach = np.maximum.accumulate(high)
        breaks = np.flatnonzero(low[1:] > reach[:-1] + (1 + bridge))
        return _of_any_kind(np.append(low[:1], low[breaks + 1]), np.append(reach[breaks], reach[-1:]))

    def __len__(self) -> int:
        return len(self.first)

    @property
    def sizes(self) -> Ints:
        return self.last - self.first + 1

    def equals(self, other: "Intervals[K]") -> bool:
        return np.array_equal(self.first, other.first) and np.array_equal(self.last, other.last)

    def take(self, which: Ints | Bools) -> "Intervals[K]":
        return _of_any_kind(self.first[which], self.last[which])

    def index_of(self, keys: K) -> Ints:
        """The interval that holds each key, or else the one before it (-1 if there is none)."""
        return np.searchsorted(self.first, keys, side="right") - 1

    def contains(self, keys: K) -> Bools:
        return np.searchsorted(self.first, keys, side="right") > np.searchsorted(self.last, keys)

    def cut(self, first: K, last: K) -> "tuple[Ints, Intervals[K]]":
        """The parts of the given ranges that lie inside, and the range that each is from. They overlap if those do."""
        begin = np.searchsorted(self.last, first)
        which, own = expand(begin, np.maximum(np.searchsorted(self.first, last, side="right") - begin, 0))
        return which, _of_any_kind(np.maximum(first[which], self.first[own]), np.minimum(last[which], self.last[own]))

    def intersection(self, other: "Intervals[K]") -> "Intervals[K]":
        return self.cut(other.first, other.last)[1]

    def followed_by(self, other: "Intervals[K]") -> "Intervals[K]":
        return _of_any_kind(np.append(self.first, other.first), np.append(self.last, other.last))

    def union_with(self, other: "Intervals[K]") -> "Intervals[K]":
        both = self.followed_by(other)
        return Intervals.union(both.first, both.last)

    def without(self, other: "Intervals[K]") -> "Intervals[K]":
        gaps = _of_any_kind(np.append(-1, other.last + 1), np.append(other.first - 1, 2**62))
        return self.intersection(gaps.take(gaps.sizes > 0))

    def members(self) -> K:
        return cast(K, expand(self.first, self.sizes)[1])

    @cached_property
    def _ranks(self) -> Ints:
        return np.append(0, np.cumsum(self.sizes))

    def rank(self, keys: K) -> Ints:
        """How many of the set's keys are below each key."""
        index = np.maximum(self.index_of(keys), 0)
        inside: Ints = np.clip(keys - self.first[index], 0, self.last[index] - self.first[index] + 1)
        return self._ranks[index] + inside

    def at_rank(self, ranks: Ints) -> K:
        """The inverse of `rank`, for keys in the set."""
        index = np.searchsorted(self._ranks, ranks, side="right") - 1
        return cast(K, self.first[index] + ranks - self._ranks[index])


def _of_any_kind(first: Ints, last: Ints) -> Intervals[Any]:
    return Intervals(first, last)
