"""One key's values as arrays, which workers share, and how the key gets its type."""

import json
import sys
from array import array
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

from vidlabel_data.intervals import Bools, Floats, Ints, expand, narrowed, slices
from vidlabel_data.spec.table import EXTRA_KEY

MISSING = 0  # the entry of whatever lacks the key
Shape = tuple[int, ...]
_PARSED_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class ExtraColumn:
    """A value for each video, marker or object. Row -1 stands for none of them."""

    entry: NDArray[Any]  # for each row, and for row -1
    numbers: Floats | None  # by entry, if the key holds numbers
    texts: NDArray[np.uint8]  # otherwise each entry's JSON and a comma, end to end
    bounds: Ints

    def has(self, rows: Ints) -> Bools:
        return np.asarray(self.entry[rows] != MISSING)

    def take(self, rows: Ints) -> NDArray[Any]:
        """float64 with NaN, or else an array of Python values with None."""
        entries = self.entry[rows].astype(np.int64)
        if self.numbers is not None:
            return self.numbers[entries]
        begins = self.bounds[entries]
        values = _parsed(self.texts[expand(begins, self.bounds[entries + 1] - begins)[1]].tobytes())
        return np.fromiter(values, object, len(values))

    def digest(self) -> str:
        values = self.texts if self.numbers is None else self.numbers
        return xxh3_64_hexdigest(self.entry.tobytes() + values.tobytes())

    @property
    def bytes_each(self) -> float:
        return len(self.texts) / (len(self.bounds) - 1) if self.numbers is None else self.numbers[MISSING].nbytes


class ColumnMaker:
    """It is shown all of a release's values, so that every split gets the same type, and keeps the ones in use."""

    def __init__(self, key: str, count: int) -> None:
        self.key, self.entry = key, np.full(count + 1, MISSING, np.int64)
        self.shapes: set[Shape | None] = set()
        self._texts, self._bounds = bytearray(b"null,"), array("q", [0, len(b"null,")])

    def see(self, extra: Any, is_used: bool) -> int:
        """Note the key's value in one parsed `extra`, and return its entry."""
        if (value := value_in(extra, self.key)) is None:
            return MISSING
        self.shapes.add(_shape_of(value))
        if not is_used:
            return MISSING
        self._texts += f"{json.dumps(value)},".encode()
        self._bounds.append(len(self._texts))
        return len(self._bounds) - 2

    def column(self) -> ExtraColumn:
        texts, bounds = np.frombuffer(self._texts, np.uint8), np.array(self._bounds, np.int64)
        shape, *others = self.shapes
        if shape is None or others:
            return ExtraColumn(narrowed(self.entry), None, texts, bounds)
        numbers = np.full((len(bounds) - 1, *shape), np.nan)
        for part in slices(len(numbers) - 1, _PARSED_AT_ONCE):
            numbers[1:][part] = _parsed(self._texts[bounds[part.start + 1] : bounds[part.stop + 1]])
        return ExtraColumn(narrowed(self.entry), numbers, texts[:0].copy(), bounds[:0].copy())


def value_in(extra: Any, key: str) -> Any:
    """The key's own value, else the one that an importer stored. In `camera.lens`, the dot may lead into an object."""
    value = _at(extra, key)
    return _at(extra.get(EXTRA_KEY), key) if value is None and isinstance(extra, dict) else value


def _at(extra: Any, key: str) -> Any:
    if not isinstance(extra, dict):
        return None
    outer, dot, inner = key.partition(".")
    return extra.get(key) if key in extra or not dot else _at(extra.get(outer), inner)


def _shape_of(value: Any) -> Shape | None:
    """Of a number or a list of numbers. JSON has no NaN, so null stands for one in a list."""
    if isinstance(value, list):
        return (len(value),) if all(item is None or _is_number(item) for item in value) else None
    return () if _is_number(value) else None


def _is_number(value: Any) -> bool:
    return isinstance(value, float) or (isinstance(value, int) and abs(value) <= sys.float_info.max)


def _parsed(texts: bytes | bytearray) -> list[Any]:
    values: list[Any] = json.loads(b"[" + texts[:-1] + b"]")
    return values
