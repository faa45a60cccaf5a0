"""Which samples an epoch draws. Each function returns indices in rising order."""

import math
from itertools import count as counting
from typing import NamedTuple

import numpy as np

from vidlabel_data.intervals import Floats, Ints
from vidlabel_data.sampling.chance import derive_seed, permutation, uniform
from vidlabel_data.sampling.samples import Jitter


class Pieces(NamedTuple):
    """The samples' jitter ranges, cut so that all starts of one piece give the same class."""

    sample: Ints  # rising
    jitter: Jitter
    share: Floats  # of its sample's starts
    classes: Ints


class Weights(NamedTuple):
    values: Floats
    classes: Ints | None = None  # each class, too, is drawn its expected number of times
    by_piece: "tuple[Pieces, Weights] | None" = None  # where jitter can change a sample's class


def evenly(size: int, count: int) -> Ints:
    return np.arange(count) * size // count


def in_turns(size: int, count: int, epoch: int) -> Ints:
    """Without chance: each epoch is spread evenly over the dataset, and none of it repeats before all is seen.

    Steps of the golden ratio spread evenly however many are taken. One that has no factor in common with `size`
    comes to every sample, and cannot fall in with a number of views.
    """
    step = next(x for x in counting((math.isqrt(5 * size * size) - size) // 2) if math.gcd(x, size) == 1)
    return np.sort((epoch * count % size + np.arange(count)) * step % size)


def in_rounds(size: int, count: int, seed: int, epoch: int) -> Ints:
    """Epochs take turns along shuffled rounds of the dataset, so that none of it repeats before all is seen."""
    begin, end = epoch * count, (epoch + 1) * count
    whole_rounds = end // size - -(-begin // size)
    times = np.full(size, max(whole_rounds, 0))
    for number in {begin // size, (end - 1) // size}:
        part = slice(max(begin - number * size, 0), min(end - number * size, size))
        if part != slice(0, size):
            times[permutation(derive_seed("round", seed, number), size)[part]] += 1
    return np.repeat(np.arange(size), times)


def by_weight(weights: Weights, count: int, seed: int) -> Ints:
    """Systematic sampling: each sample is drawn its expected number of times, rounded up or down."""
    order = permutation(derive_seed("weights", seed), len(weights.values))
    if weights.classes is not None:
        order = order[np.argsort(weights.classes[order], kind="stable")]
    total = np.cumsum(weights.values[order])
    points = (np.arange(count) + uniform(seed, np.zeros(1, np.int64))) * (total[-1] / count)
    return np.sort(order[np.searchsorted(total, np.minimum(points, np.nextafter(total[-1], 0)), side="right")])
