"""Sets of frames as sorted intervals.

A *frame key* is `owner << 32 | frame`, the owner being a video or a stream. Keys put the frames of all owners
on one line, far enough apart that plain arithmetic never crosses from one owner into another.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
_Keys = TypeVar("_Keys", int, Ints)


def frame_key(owner: ArrayLike, frame: ArrayLike) -> Ints:
    keys: Ints = (np.asarray(owner, np.int64) << 32) + np.asarray(frame, np.int64)
    return keys


def owner_of(keys: _Keys) -> _Keys:
    return keys >> 32


def frame_of(keys: _Keys) -> _Keys:
    return keys & 0xFFFFFFFF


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


@dataclass(frozen=True)
class Intervals:
    """Disjoint intervals of frame keys in rising order. Both ends are included."""

    first: Ints
    last: Ints

    @classmethod
    def union(cls, first: Ints, last: Ints, *, bridge: int = 0) -> Self:
        """Merge intervals that overlap, touch, or leave at most `bridge` frames between them."""
        if (first > last).any() or (first[1:] < first[:-1]).any():
            order = np.argsort(first, kind="stable")
            order = order[first[order] <= last[order]]
            first, last = first[order], last[order]
        reach = np.maximum.accumulate(last)
        breaks = np.flatnonzero(first[1:] > reach[:-1] + (1 + bridge))
        return cls(np.append(first[:1], first[breaks + 1]), np.append(reach[breaks], reach[-1:]))

    def __len__(self) -> int:
        return len(self.first)

    @property
    def sizes(self) -> Ints:
        return self.last - self.first + 1

    def take(self, which: Ints | Bools) -> "Intervals":
        return Intervals(self.first[which], self.last[which])

    def index_of(self, keys: Ints) -> Ints:
        """The interval that holds each key, or else the one before it (-1 if there is none)."""
        return np.searchsorted(self.first, keys, side="right") - 1

    def contains(self, keys: Ints) -> Bools:
        return np.searchsorted(self.first, keys, side="right") > np.searchsorted(self.last, keys)

    def cut(self, first: Ints, last: Ints) -> tuple[Ints, Ints, Ints]:
        """The parts of the given ranges that lie inside: the range each is from, its first and last key."""
        begin = np.searchsorted(self.last, first)
        which, own = expand(begin, np.maximum(np.searchsorted(self.first, last, side="right") - begin, 0))
        return which, np.maximum(first[which], self.first[own]), np.minimum(last[which], self.last[own])

    def intersection(self, other: "Intervals") -> "Intervals":
        return Intervals(*self.cut(other.first, other.last)[1:])

    def without(self, other: "Intervals") -> "Intervals":
        gaps = Intervals(np.append(-1, other.last + 1), np.append(other.first - 1, 2**62))
        return self.intersection(gaps.take(gaps.sizes > 0))

    @cached_property
    def _ranks(self) -> Ints:
        return np.append(0, np.cumsum(self.sizes))

    def rank(self, keys: Ints) -> Ints:
        """How many of the set's keys are below each key."""
        index = np.maximum(self.index_of(keys), 0)
        inside: Ints = np.clip(keys - self.first[index], 0, self.last[index] - self.first[index] + 1)
        return self._ranks[index] + inside

    def at_rank(self, ranks: Ints) -> Ints:
        """The inverse of `rank`, for keys in the set."""
        index = np.searchsorted(self._ranks, ranks, side="right") - 1
        return self.first[index] + ranks - self._ranks[index]
