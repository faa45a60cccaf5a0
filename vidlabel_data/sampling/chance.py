"""Randomness as a pure function of integers (SplitMix64).

NumPy does not promise that a generator's stream survives an upgrade; a pinned run's order has to.
"""

import hashlib

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.intervals import Ints


def derive_seed(*parts: int | str) -> int:
    return int.from_bytes(hashlib.blake2b(" ".join(map(str, parts)).encode(), digest_size=8).digest())


def random_bits(seed: int, counters: Ints) -> NDArray[np.uint64]:
    """64 bits for each counter. Distinct counters give distinct values."""
    bits: NDArray[np.uint64] = counters.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


def uniform(seed: int, counters: Ints) -> NDArray[np.float64]:
    """A number in [0, 1) for each counter."""
    return (random_bits(seed, counters) >> np.uint64(11)) * 2.0**-53


def permutation(seed: int, count: int) -> Ints:
    return np.argsort(random_bits(seed, np.arange(count)))
