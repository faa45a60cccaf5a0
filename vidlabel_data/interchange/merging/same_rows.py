"""Telling whether a file's rows are among those that a video has."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import xxhash
from numpy.typing import NDArray

from vidlabel_data.interchange.geometry.pixel_centres import HALF_PIXEL
from vidlabel_data.interchange.rows import DRAFT_SCHEMA, as_extra
from vidlabel_data.intervals import Bools, Ints, slices
from vidlabel_data.spec.ignored import read_ignored
from vidlabel_data.spec.keypoints import read_field
from vidlabel_data.spec.table import BOX_COLUMNS
from vidlabel_data.store.held_rows import taken

# The versions that read some files otherwise wrote only the first ten digits.
_DIGITS, _OLD_DIGITS = 12, 10
_ROWS_AT_ONCE = 1 << 15
COMPARED_COLUMNS = ["start_frame", "end_frame", "label", *BOX_COLUMNS]  # by `count_present`
_ORDER = ["start_frame", "end_frame", "kind", "track_id", "label", *BOX_COLUMNS]
_NEAR = HALF_PIXEL + 0.01  # float32 rounds


def digest_of(draft: pa.Table) -> str:
    """Of the rows, not of the file, so that saving it in another way changes nothing."""
    digest = xxhash.xxh3_64()
    for batch in draft.drop_columns("mask").to_batches(_ROWS_AT_ONCE):
        # Rows that were imported without this default must still be recognised.
        members = pc.replace_substring_regex(batch["members"], r'(^|,)"occluded":false$', "")
        rows = batch.set_column(batch.schema.get_field_index("members"), "members", members)
        pyarrow.csv.write_csv(rows, text := pa.BufferOutputStream(), pyarrow.csv.WriteOptions(include_header=False))
        digest.update(text.getvalue())
    for mask in draft["mask"].drop_null().to_pylist():
        digest.update(mask)
    return digest.hexdigest()[:_DIGITS]


def is_old(digest: str) -> bool:
    return len(digest) == _OLD_DIGITS


def is_same_digest(stored: str, digest: str) -> bool:
    return stored in (digest, digest[:_OLD_DIGITS])


def count_present(draft: pa.Table, stored: pa.Table) -> int:
    """How many draft rows have the frames and box of a stored row, or are markers with its frames and label."""
    keys = COMPARED_COLUMNS
    schema = pa.schema([DRAFT_SCHEMA.field(name) for name in keys])

    def comparable(rows: pa.Table) -> pa.Table:  # in a join, a marker's null box would equal nothing
        rows = rows.select(keys).cast(schema)
        columns = {name: rows[name].fill_null(0) if name in BOX_COLUMNS else rows[name] for name in keys}
        return pa.table(columns | {"label": pc.if_else(rows["x1"].is_null(), rows["label"], "")})

    # Few boxes pass this, and the join is what takes time.
    near = pc.is_in(stored["x1"].fill_null(0), draft["x1"].fill_null(0).unique())
    if not len(stored := stored.select(keys).filter(near)):
        return 0
    return len(comparable(draft).join(comparable(stored), keys, join_type="left semi", use_threads=False))


class _Outline(NamedTuple):
    """Rows in a fixed order."""

    positions: Ints
    frames: Ints
    tracks: Ints
    boxes: NDArray[np.float32]

    @property
    def is_shape(self) -> Bools:
        return self.boxes[:, 2] > self.boxes[:, 0]


class Geometry:
    """What every version has read alike in a file's rows for a video, but for half a pixel.

    Scores, attributes and objects to ignore are no part of it, since old versions left some out.
    """

    def __init__(self, table: pa.Table, positions: Ints | None = None) -> None:
        """Of the stored or draft rows at `positions`, by default all. Nothing is read until it is compared."""
        self._table, self._positions = table, positions

    @cached_property
    def _outline(self) -> _Outline:
        at = np.arange(len(self._table)) if self._positions is None else self._positions
        parts = (at[part] for part in slices(len(at), _ROWS_AT_ONCE))
        at = np.concatenate([at[:0], *(x[~read_ignored(_extra(taken(self._table, x)))] for x in parts)])
        rows = taken(self._table.select(_ORDER), at)
        order = np.asarray(pc.sort_indices(rows, [(name, "ascending") for name in _ORDER]), np.int64)
        frames, tracks, *box = (
            np.asarray(rows[x].fill_null(-1))[order] for x in ("start_frame", "track_id", *BOX_COLUMNS)
        )
        return _Outline(at[order], frames, tracks, np.column_stack(box))

    @property
    def key(self) -> tuple[int, int]:
        """The number of rows, and the first one's left edge. That of an equal geometry is among `near_keys`."""
        boxes = self._outline.boxes
        return len(boxes), int(np.floor(boxes[0, 0])) if len(boxes) else 0

    @property
    def near_keys(self) -> list[tuple[int, int]]:
        count, left = self.key
        return [(count, left + step) for step in (-1, 0, 1)]

    def equals(self, other: "Geometry") -> bool:
        ours, theirs = self._outline, other._outline
        # The first box alone rules out nearly all others.
        if not len(ours.boxes) or not all(_are_near(ours.boxes[:end], theirs.boxes[:end]) for end in (1, None)):
            return False
        # Ids that were in use have moved, but all alike.
        if len(np.unique((ours.tracks - theirs.tracks)[ours.is_shape & (ours.tracks >= 0)])) > 1:
            return False
        return all(
            _have_same_details(taken(self._table, ours.positions[part]), taken(other._table, theirs.positions[part]))
            for part in slices(len(ours.positions), _ROWS_AT_ONCE)
        )

    def places(self, shift: float = 0.0) -> Ints:
        """A hash of each shape's frame and box, to an eighth of a pixel."""
        outline = self._outline
        numbers = np.column_stack([outline.frames, np.floor((outline.boxes + shift) * 8)]).astype(np.int64)
        return np.asarray(numbers[outline.is_shape] @ 1_000_003 ** np.arange(5))


def _have_same_details(one: pa.Table, other: pa.Table) -> bool:
    exact = ("start_frame", "end_frame", "kind", "label", "mask")
    if not all(one[name].equals(other[name].cast(one[name].type)) for name in exact):
        return False
    return _are_near(_keypoint_numbers(one), _keypoint_numbers(other))


def _extra(rows: pa.Table) -> pa.ChunkedArray:
    return rows["extra"] if "extra" in rows.column_names else as_extra(rows["members"])


def _keypoint_numbers(rows: pa.Table) -> NDArray[np.float32]:
    lists = read_field(_extra(rows), "keypoints", pa.list_(pa.list_(pa.float32())))
    return np.asarray(lists.flatten().flatten())


def _are_near(one: NDArray[np.float32], other: NDArray[np.float32]) -> bool:
    return one.shape == other.shape and bool((np.abs(one - other) <= _NEAR).all())
