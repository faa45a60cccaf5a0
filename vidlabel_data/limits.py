"""Every limit of size. A size is computed and checked here before anything of that size is allocated."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ByteSize

from vidlabel_data.errors import ConfigError


@dataclass(frozen=True)
class Limit:
    what: str
    """Its row in the docs' table."""
    most: int
    unit: str

    def check(self, size: int, finding: str, fix: str, error: type[Exception] = ConfigError) -> None:
        """Raise "{finding}, over the limit of 10,000 tiles. {fix}" if `size` is over it."""
        if size > self.most:
            raise error(f"{finding}, over the limit of {self.most:,} {self.unit}. {fix}")


PICTURE_PIXELS = Limit("A video's picture", 8192 * 8192, "pixels")
IMAGE_SIDE = Limit("A side of a resized image", 16384, "pixels")
SAMPLES = Limit("A dataset, and an epoch", 200_000_000, "samples")


def check_fits_in_memory(size: int, what: str, fix: str) -> None:
    """For arrays whose only limit is the machine."""
    if size > (total := total_memory()):
        raise ConfigError(f"{what} would take {readable(size)}, and this machine has {readable(total)}. {fix}")


def total_memory() -> float:
    limits = [float("inf")]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)


def readable(size: float) -> str:
    return ByteSize(size).human_readable(separator=" ")
