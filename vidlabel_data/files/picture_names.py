"""Which of a folder's files are its pictures, in which order, and whether they are one numbered series."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from vidlabel_data.errors import some

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")
_NUMBER = re.compile(r"([0-9]+)")


class SeriesError(Exception):
    """The names are not one numbered series. The message completes "Cannot read FOLDER: ..."."""


def is_picture(name: str) -> bool:
    """Hidden files are not: macOS puts a `._0001.jpg` beside each `0001.jpg` on other drives."""
    return not name.startswith(".") and name.lower().endswith(PICTURE_SUFFIXES)


def in_natural_order(names: Iterable[str]) -> list[str]:
    """`9.jpg` before `10.jpg`."""
    return sorted(names, key=lambda name: (_parts(name), name))


def numbers_in(names: Sequence[str]) -> list[int]:
    """The rising numbers of names in natural order, which may differ in nothing but one number and the suffix."""
    if not names:
        raise SeriesError(f"it holds no {', '.join(PICTURE_SUFFIXES)} file. Name the folder that the pictures are in.")
    parts = [_parts(name) for name in names]
    patterns = [tuple(part[::2]) for part in parts]
    usual = Counter(patterns).most_common(1)[0][0]
    if len(usual) == 1:
        raise SeriesError(f"its pictures ({some(names, 3)}) are not numbered. Name them 0001, 0002 and so on.")
    if others := [name for name, pattern in zip(names, patterns, strict=True) if pattern != usual]:
        raise _several_series(names[patterns.index(usual)], others)
    places = range(1, len(parts[0]), 2)
    counter = max(places, key=lambda place: (len({part[place] for part in parts}), place))
    rest = [part[:counter] + part[counter + 1 :] for part in parts]
    if others := [name for name, each in zip(names, rest, strict=True) if each != rest[0]]:
        raise _several_series(names[0], others)
    numbers = [int(part[counter]) for part in parts]
    for at, (one, other) in enumerate(pairwise(numbers)):
        if one == other:
            raise SeriesError(f"{names[at]!r} and {names[at + 1]!r} have the same number. Move one of them away.")
    return numbers


def usual_step(numbers: Sequence[int]) -> int:
    """The most frequent step from one number to the next, and of several such the smallest."""
    steps = Counter(other - one for one, other in pairwise(numbers))
    return min(steps, key=lambda step: (-steps[step], step), default=1)


def require_even_steps(names: Sequence[str], numbers: Sequence[int]) -> None:
    """Any one step will do: datasets often keep every fifth picture under its own number."""
    step = usual_step(numbers)
    if gaps := [at for at, (one, other) in enumerate(pairwise(numbers)) if other - one != step]:
        more = f" ({len(gaps)} such places in all)" if len(gaps) > 1 else ""
        raise SeriesError(
            f"its pictures are numbered in steps of {step}, but {names[gaps[0]]!r} is followed by "
            f"{names[gaps[0] + 1]!r}{more}, so later labels could land on the wrong frame. "
            "Restore what is missing, or split the folder there."
        )


def _parts(name: str) -> list[str | int]:
    """Text and numbers in turn, without the suffix."""
    return [int(part) if at % 2 else part for at, part in enumerate(_NUMBER.split(name.rpartition(".")[0]))]


def _several_series(example: str, others: Sequence[str]) -> SeriesError:
    return SeriesError(
        f"its pictures are not one numbered series: beside {example!r} it has {some(others, 3)}. "
        "Give each series a folder of its own."
    )
