"""Choosing rows of an annotation table by their values."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from vidlabel_data.errors import DatasetError, suggest
from vidlabel_data.spec.objects import boxes_with_masks, made_together, settled
from vidlabel_data.spec.table import ANNOTATION_SCHEMA, KINDS, ORIGINS, STATUSES
from vidlabel_data.store.parquet import convert_column

Texts = str | Iterable[str | None] | None
Numbers = int | Iterable[int | None] | None
_VALUES_PER_ROW = 16  # Arrow hashes about so many in the time that Python looks up one


class RowFilter(TypedDict, total=False):
    """A row must meet every filter given. Each takes one value or several, and `None` filters nothing.

    `None` among several stands for null: `view_id=[None]` picks the rows that have no view.
    `frames=(first, last)` picks the rows that overlap those frames, both ends included.
    """

    annotation_id: Numbers
    video_id: Texts
    view_id: Texts
    kind: Texts
    label: Texts
    track_id: Numbers
    origin: Texts
    tool: Texts
    tool_version: Texts
    author: Texts
    status: Texts
    frames: tuple[int, int] | None


class RowSelector:
    """A `RowFilter`, checked once and then applied to any number of tables."""

    def __init__(self, filters: Mapping[str, Any]) -> None:
        for name in filters:
            if name not in RowFilter.__annotations__:
                raise DatasetError(f"Unknown filter {name!r}. {suggest(name, RowFilter.__annotations__)}")
        given = {name: value for name, value in filters.items() if value is not None}
        self.frames = _as_range(given.pop("frames")) if "frames" in given else None
        self.values = {name: _as_array(name, value) for name, value in given.items()}
        self._sets: dict[str, set[Any]] = {}
        self.check_names("kind", KINDS)
        self.check_names("status", STATUSES)
        custom = [origin for origin in self.listed("origin") or [] if str(origin).startswith("x-")]
        self.check_names("origin", [*ORIGINS, *custom])

    def listed(self, name: str) -> list[Any] | None:
        """The values that the filter on this column admits, or None if there is no such filter."""
        return list(dict.fromkeys(self.values[name].to_pylist())) if name in self.values else None

    def check_names(self, name: str, known: Iterable[str]) -> None:
        """Refuse a misspelt value, which would otherwise just select nothing."""
        names = dict.fromkeys(known)
        for value in self.listed(name) or []:
            if value is not None and value not in names:
                raise DatasetError(f"Unknown {name} {value!r}. {suggest(value, names)}")

    def matches(self, table: pa.Table, *, apart_from: str | None = None) -> NDArray[np.bool_]:
        chosen = np.ones(len(table), bool)
        for name in self.values.keys() - {apart_from}:
            chosen &= np.asarray(pc.is_in(table[name], self._values_for(name, table[name])), bool)
        if self.frames is not None:
            first, last = self.frames
            chosen &= (table["end_frame"].to_numpy() >= first) & (table["start_frame"].to_numpy() <= last)
        return chosen

    def matches_objects(self, table: pa.Table) -> NDArray[np.bool_]:
        """`matches`, where an id stands for the object's box and mask. A filter on `kind` asks for single rows."""
        if "kind" in self.values:
            return self.matches(table)
        chosen = self.matches(table := settled(table) if "status" in self.values else table)
        if "annotation_id" in self.values and chosen.any():
            box, mask = boxes_with_masks(table)
            chosen[mask] |= chosen[box]
            chosen[box] |= chosen[mask] & made_together(table, box, mask)
            chosen &= self.matches(table, apart_from="annotation_id")
        return chosen

    def select(self, table: pa.Table) -> pa.Table:
        chosen = self.matches(table)
        return table if chosen.all() else table.filter(chosen)

    def _values_for(self, name: str, column: pa.ChunkedArray) -> pa.Array:
        """Arrow hashes all the values at each call. For a short column, those that it holds are picked out first."""
        if len(values := self.values[name]) <= _VALUES_PER_ROW * (len(column) + 1):
            return values
        if name not in self._sets:
            self._sets[name] = set(values.to_pylist())
        return pa.array(self._sets[name].intersection(column.unique().to_pylist()), values.type)


def _as_range(frames: Any) -> tuple[int, int]:
    try:
        first, last = map(operator.index, frames)
    except (TypeError, ValueError):
        raise DatasetError(f"'frames' must be (first, last), both ends included, not {frames!r:.60}.") from None
    return first, last


def plain(value: Any) -> Any:
    """Tensors and their entries as lists and numbers."""
    return value.tolist() if hasattr(value, "tolist") else value


def _as_array(name: str, value: Any) -> pa.Array:
    several = isinstance(value := plain(value), Iterable) and not isinstance(value, str)
    try:
        values = pa.array(list(map(plain, value)) if several else [value])
    except (pa.ArrowException, OverflowError) as error:
        raise DatasetError(f"The filter {name!r} has values of mixed or unusable types: {error}.") from None
    return convert_column(name, values, ANNOTATION_SCHEMA.field(name).type)
