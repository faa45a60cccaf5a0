"""One video's rows in the forms that the rules compute on, each derived once."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from vidlabel_data.errors import DatasetError
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.spec.masks import MASK_CODEC, MaskHeader, unpack_payload
from vidlabel_data.spec.table import BOX_COLUMNS
from vidlabel_data.spec.view import View

Flags = NDArray[np.bool_]
Integers = NDArray[np.int64]


def flags(values: pa.ChunkedArray | pa.Array) -> Flags:
    """An Arrow boolean column as NumPy, with null as false."""
    return np.asarray(values.fill_null(False), bool)


@dataclass
class Rows:
    """A table in the format's types, though any column may hold nulls, and what it is checked against."""

    table: pa.Table
    metadata: VideoMetadata
    labels: Collection[str] | None  # None: the vocabulary cannot be read
    views: Mapping[str, View]
    _codes: dict[str, tuple[Integers, list[str | None]]] = field(default_factory=dict, init=False)

    def none(self) -> Flags:
        return np.zeros(len(self.table), bool)

    def has(self, column: str) -> Flags:
        values = self.table[column]
        return flags(values.is_valid()) if values.null_count else ~self.none()

    def among(self, column: str, values: Collection[str]) -> Flags:
        return self.where_text(column, values.__contains__)

    def integers(self, column: str) -> Integers:
        return np.asarray(self.table[column].fill_null(0), np.int64)

    def floats(self, column: str) -> NDArray[np.float64]:
        return np.asarray(self.table[column], np.float64)

    def codes(self, column: str) -> tuple[Integers, list[str | None]]:
        """For each row, a position in the list of the column's distinct values."""
        if column not in self._codes:
            encoded = self.table[column].combine_chunks().dictionary_encode(null_encoding="encode")
            self._codes[column] = np.asarray(encoded.indices, np.int64), encoded.dictionary.to_pylist()
        return self._codes[column]

    def where_text(self, column: str, test: Callable[[str], bool]) -> Flags:
        """Rows whose text passes `test`, which runs once for each distinct text. Nulls do not pass."""
        codes, texts = self.codes(column)
        return np.array([text is not None and test(text) for text in texts], bool)[codes]

    @property
    def frame_count(self) -> int | Integers:
        return self.metadata.frame_count

    @property
    def display_size(self) -> tuple[int | Integers, int | Integers]:
        return self.metadata.display_size

    @property
    def track_spaces(self) -> Integers:
        """For each row, a number that it shares with those whose track ids mean the same tracks."""
        return self.codes("view_id")[0]

    @cached_property
    def start(self) -> Integers:
        return self.integers("start_frame")

    @cached_property
    def end(self) -> Integers:
        return self.integers("end_frame")

    @cached_property
    def is_box(self) -> Flags:
        return self.among("kind", ["box"])

    @cached_property
    def is_mask(self) -> Flags:
        return self.among("kind", ["mask"])

    @cached_property
    def is_shape(self) -> Flags:
        return self.is_box | self.is_mask

    @cached_property
    def box(self) -> NDArray[np.float64]:
        """(4, rows): x0, y0, x1, y1, with null as NaN."""
        return np.stack([self.floats(column) for column in BOX_COLUMNS])

    @cached_property
    def has_box(self) -> Flags:
        return self.has("x0") & self.has("y0") & self.has("x1") & self.has("y1")

    @cached_property
    def tracked(self) -> tuple[Integers, Integers]:
        """The row numbers of tracked shapes that are not rejected, and for each a number for its track."""
        rows = np.flatnonzero(self.is_shape & self.has("track_id") & ~self.among("status", ["rejected"]))
        tracks = (self.track_spaces[rows] << 32) + self.integers("track_id")[rows]
        return rows, np.unique(tracks, return_inverse=True)[1].astype(np.int64)

    @cached_property
    def by_view(self) -> list[tuple[View, Integers]]:
        """Each view of this video that is in use, with the numbers of its rows."""
        codes, view_ids = self.codes("view_id")
        used = zip((self.views.get(view_id or "") for view_id in view_ids), group_positions(codes), strict=True)
        return [(view, rows) for view, rows in used if view and view.video_id == self.metadata.video_id]

    @cached_property
    def mask_boxes(self) -> tuple[Flags, NDArray[np.float64]]:
        """Which masks cannot be decoded, and for the others the (4, rows) box in their header."""
        undecodable, boxes = self.none(), np.full((4, len(self.table)), np.nan)
        rows = np.flatnonzero(self.is_mask & self.has("mask") & self.among("mask_codec", [MASK_CODEC]))
        for row, data in zip(rows, self.table["mask"].take(rows).to_pylist(), strict=True):
            if (header := self._header_if_sound(data)) is None:
                undecodable[row] = True
            else:
                boxes[:, row] = header.box
        return undecodable, boxes

    def _header_if_sound(self, data: bytes) -> MaskHeader | None:
        try:
            header, _ = unpack_payload(data)
        except DatasetError:
            return None
        return header if (header.frame_width, header.frame_height) == self.metadata.display_size else None


def repeated(keys: NDArray[Any]) -> Flags:
    """Which entries share their value with another."""
    ordered = np.sort(keys)
    return np.isin(keys, ordered[1:][ordered[1:] == ordered[:-1]])


def positions_in(ordered: Integers, values: Integers) -> Integers:
    """Where the sorted, non-empty `ordered` has one of these values."""
    at = np.minimum(ordered.searchsorted(values), len(ordered) - 1)
    return np.asarray(at[ordered[at] == values], np.int64)


def group_positions(codes: Integers) -> list[Integers]:
    """For each code from 0 up, the positions that hold it."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
