"""Runs shared among lanes, for when a lane has too few of its own to mix.

Each block of the line is cut into stretches of time, and the line is laid anew in rounds, so that the stretches of one
block come to lanes that are far apart:

    before  | a1 a2 a3 b1 | b2 b3 c1 c2 | c3 d1 d2 d3 |
    after   | a1 b2 c3 d1 | a2 b3 c1 d2 | a3 b1 c2 d3 |

A stretch is decoded from its run's keyframe, so early ones cost less. Making those shorter buys more stretches.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from vidlabel_data.intervals import Ints, expand, group_starts

MAX_GROWTH = 8


@dataclass(frozen=True)
class Stretches:
    """Ranges of places on a line, in the order in which they make a new one."""

    begin: Ints
    size: Ints

    @classmethod
    def of_blocks(cls, begin: Ints, size: Ints, count: int, growth: int) -> Self:
        """Up to `count` of each block. They are equal at a `growth` of 0, and as 1 : 3 : 5 ... at `MAX_GROWTH`."""
        parts = np.minimum(size, count)
        block, part = expand(np.zeros_like(parts), parts)
        parts, size = parts[block], size[block]

        def edge(number: Ints) -> Ints:
            share = number * (growth * number + (MAX_GROWTH - growth) * parts)
            place: Ints = np.maximum(size * share // (MAX_GROWTH * parts * parts), number)
            return place

        # Neighbouring blocks begin with different parts, so each lane gets cheap and dear ones alike.
        place = ((part - block) % parts * len(begin) + block) / parts
        order = np.argsort(place, kind="stable")
        return cls((begin[block] + edge(part))[order], (edge(part + 1) - edge(part))[order])

    @property
    def starts(self) -> Ints:
        """Where each begins on the new line."""
        starts: Ints = np.cumsum(self.size) - self.size
        return starts

    def at(self, places: Ints) -> tuple[Ints, Ints]:
        """For places on the new line: their stretch, and their place on the old one."""
        starts = self.starts
        stretch = np.searchsorted(starts, places, side="right") - 1
        return stretch, places + (self.begin - starts)[stretch]

    def cut(self, places: Ints) -> "Stretches":
        """The same line, with stretches also beginning at these places on it."""
        starts = np.sort(np.append(self.starts, places), kind="stable")
        starts = starts[group_starts(starts)]
        return Stretches(self.at(starts)[1], np.diff(starts, append=self.size.sum()))
