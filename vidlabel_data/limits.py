"""Every limit of size. A size is computed and checked here before anything of that size is allocated."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import ByteSize

from vidlabel_data.errors import ConfigError, LabelFileError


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


# In the order of the docs' table.
PICTURE_PIXELS = Limit("A video's picture", 8192 * 8192, "pixels")
FRAMES = Limit("A video's length", 2**31 - 1, "frames")
ROWS = Limit("The rows of one video, which are held in memory together", 50_000_000, "rows")
MASK_PIXELS = Limit("A mask's frame", 16384 * 8192, "pixels")
ID_LENGTH = Limit("The id of a new video or view", 200, "characters")
TILES = Limit("The tiles of one view", 10_000, "tiles")

IMAGE_SIDE = Limit("A side of a resized image", 16384, "pixels")
COMPACT_SIDE = Limit("A side of an image in a compact cache", 8192, "pixels")
CLIP_FRAMES = Limit("A clip's `length`, and its `stride`", 100_000, "frames")
SAMPLES_EACH = Limit("`count`, for each video or marker", 1_000_000, "samples")
SAMPLES = Limit("A dataset, and an epoch", 200_000_000, "samples")
PREVIEW_SAMPLES = Limit("A preview", 200, "samples")

CONFIG_BYTES = Limit("A config", 4 * 2**20, "bytes")
LIST_BYTES = Limit("A local list file of video ids", 256 * 2**20, "bytes")
DEPTH = Limit("Nesting in YAML, in options and in a new `extra`", 100, "levels")
REPEATS = Limit("What aliases, merge keys or shared Python objects repeat there", 2_000_000, "values")
PATTERN_SECONDS = Limit("Matching `group_by` or `pattern` against 10,000 ids", 5, "seconds")

DOCUMENT_BYTES = Limit("A label file in JSON, XML or MOT text", 2 * 2**30, "bytes")
UNPACKED_RATIO = Limit("A label file's arrays at 8 bytes a number, past 64 MiB", 5_000, "times the file's size")
LABELLED_FRAMES = Limit("The labelled frames of one video, in an import or export", 50_000_000, "frames")
OUTLINE_PIXELS = Limit("The outline of an imported polygon mask", 4_000_000, "pixels")
MADE_UP_NAMES = Limit("The classes or keypoints that a YOLO dataset counts without listing them", 100_000, "names")
MASK_OBJECTS = Limit("The objects in one picture of numbered masks", 1000, "objects")
HEADER_ROW = Limit("How far down a label table's header may be", 30, "rows")

_CHARACTERS_PER_VALUE = 100  # a long text counts as several values


def check_fits_in_memory(size: int, what: str, fix: str, error: type[Exception] = ConfigError) -> None:
    """For arrays whose only limit is the machine."""
    if size > (total := total_memory()):
        raise error(f"{what} would take {readable(size)}, and this machine has {readable(total)}. {fix}")


def check_unpacked(size: int, path: Path) -> None:
    """For the bytes that a label file declares. Deflate packs 1,032 to 1 at best, even an array of NaN."""
    if size > 64 * 2**20:
        stored = path.stat().st_size
        finding = f"{path} has {readable(stored)}, but declares arrays of {readable(size)}"
        UNPACKED_RATIO.check(size // max(stored, 1), finding, "Export it again.", LabelFileError)
        check_fits_in_memory(size, f"{path}: its arrays", "Export it in parts.", LabelFileError)


def check_nesting(
    value: object, what: str, error: type[Exception] = ConfigError, content: Callable[[Any], Any] = lambda x: x
) -> None:
    """Refuse a value that could not be spelt out: it is too deep, holds itself, or repeats its parts too often.

    `content` gives the text or the collection that an item stands for.
    """
    level, seen, repeats = [value], set(), 0
    for depth in count(1):
        below: list[object] = []
        for item in level:
            if isinstance(inner := content(item), str | bytes):
                size = len(inner) // _CHARACTERS_PER_VALUE
            elif isinstance(inner, dict | list | tuple | set | frozenset):
                DEPTH.check(depth, f"{what} holds itself or is nested too deeply", "Flatten it.", error)
                below += [*inner, *inner.values()] if isinstance(inner, dict) else inner
                size = len(inner)
            else:
                continue
            if size and id(item) in seen:
                repeats += size
                REPEATS.check(repeats, f"{what} repeats its own parts", "Use fewer aliases of aliases.", error)
            elif size:
                seen.add(id(item))
        if not (level := below):
            return


def total_memory() -> float:
    limits = [float("inf")]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)


def readable(size: float) -> str:
    return ByteSize(size).human_readable(separator=" ")
