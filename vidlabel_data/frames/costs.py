"""Counts of the work that reading took."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace


@dataclass
class Costs:
    frames_used: int = 0
    frames_decoded: int = 0
    """Packets that a decoder really decoded."""
    frames_from_cache: int = 0
    decode_s: float = 0
    """Opening, verifying, seeking and decoding."""
    resize_s: float = 0
    """Cropping, resizing and converting colour."""
    pixels_s: float = 0
    """All the time spent on pixels: the two above, the cache and copying."""
    labels_s: float = 0
    transform_s: float = 0
    sound_packets_decoded: int = 0
    sound_s: float = 0

    @contextmanager
    def transforming(self) -> Iterator[None]:
        since = time.perf_counter()
        yield
        self.transform_s += time.perf_counter() - since

    def take(self) -> "Costs":
        """The counts so far, which then begin again."""
        taken = replace(self)
        vars(self).update(vars(Costs()))
        return taken

    def __add__(self, other: "Costs") -> "Costs":
        return Costs(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))
