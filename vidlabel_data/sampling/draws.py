"""Which samples an epoch draws. Each function returns indices in rising order."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.sampling.chance import derive_seed, permutation, uniform
from vidlabel_data.selection.intervals import Ints


class Weights(NamedTuple):
    values: NDArray[np.float64]
    classes: Ints | None = None  # each class, too, is drawn its expected number of times


def evenly(size: int, count: int) -> Ints:
    return np.arange(count) * size // count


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


def balancing_weights(classes: Ints) -> NDArray[np.float64]:
    """Weights under which every value of `classes` is drawn equally often."""
    _, group, counts = np.unique(classes, return_inverse=True, return_counts=True)
    return 1 / counts[group]
