"""The numbers that torch's generator would give each of many samples, all at once and without touching it.

torchvision draws from the global generator, one small tensor at a time. A visit's first batch needs the crops of
hundreds of later draws, and must leave that generator alone. Each of its draws is a function of one 32-bit word.
"""

from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray

from vidlabel_data.intervals import Bools, Ints

Singles = NDArray[np.float32]


class Chance:
    def __init__(self, pairs: torch.Tensor) -> None:
        """Each row has a generator's next words, two in each int64."""
        high, low = np.divmod(pairs.numpy().view(np.uint64), np.uint64(2**32))
        self._words = np.stack([high, low], axis=-1).reshape(len(pairs), -1).astype(np.int64)
        self._rows = np.arange(len(pairs))
        self.used: Ints = np.zeros(len(pairs), np.int64)

    @classmethod
    def of_seeds(cls, seeds: NDArray[np.uint64], words: int) -> Self:
        generator, pairs = torch.Generator(), _room(len(seeds), words)
        for seed, row in zip(seeds.tolist(), pairs, strict=True) if words else ():
            row.random_(-(2**63), None, generator=generator.manual_seed(seed))
        return cls(pairs)

    @classmethod
    def ahead(cls, words: int) -> Self:
        """What the global generator will give next."""
        generator = torch.Generator().set_state(torch.get_rng_state())
        return cls(_room(1, words).random_(-(2**63), None, generator=generator))

    def peek(self, count: int) -> Singles:
        """(n, count), as from `torch.rand`. Add to `used` those that were taken."""
        words = self._words[self._rows[:, None], self.used[:, None] + np.arange(count)]
        return np.asarray((words % 2**24) / 2**24, np.float32)

    def share(self) -> Singles:
        """As `torch.rand(1)`."""
        share = self.peek(1)[:, 0]
        self.used += 1
        return share

    def below(self, limit: Ints | int, where: Bools | bool = True) -> Ints:
        """As `torch.randint(limit)`. Elsewhere it is 0 and takes no word."""
        number = self._words[self._rows, self.used] % np.maximum(limit, 1) * where
        self.used += where
        return np.asarray(number)


def between(shares: Singles, low: float, high: float) -> Singles:
    """As `uniform_(low, high)`, which works in float32 and rounds once after its multiplication and addition."""
    first, last = np.float32(low), np.float32(high)
    return np.asarray(shares.astype(np.float64) * float(last - first) + float(first), np.float32)


def skip(words: int) -> None:
    """Move the global generator past draws that were made here."""
    if words:
        torch.rand(words, dtype=torch.float32, device="cpu")


def _room(rows: int, words: int) -> torch.Tensor:
    return torch.zeros((rows, words // 2 + 1), dtype=torch.int64, device="cpu")
