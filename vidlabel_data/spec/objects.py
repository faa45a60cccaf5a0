"""Which rows are one object.

Keypoints lie in a row's `extra`, but a mask has a row of its own. A box row and a mask row are one object if they
share their video, view, frame, track and label, and touch. The box row speaks for it: samples give its id.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from vidlabel_data.intervals import Bools, Ints, group_starts
from vidlabel_data.spec.keypoints import read_field
from vidlabel_data.spec.table import BOX_COLUMNS

Table: TypeAlias = pa.Table | pa.RecordBatch
_PLACE = ("video_id", "view_id", "start_frame", "track_id", "label")
_MAKER = ("origin", "tool")
OWN_STATUS = "own_status"  # in our part of a row's `extra`: a review of its other row was not meant for it


def object_heads(rows: Table) -> Ints:
    """For each row, the position of the row that speaks for its object: a mask's box, else its own."""
    heads = np.arange(len(rows))
    box, mask = boxes_with_masks(rows)
    heads[mask] = box
    return heads


def boxes_with_masks(rows: Table) -> tuple[Ints, Ints]:
    """The positions of the box and of the mask of each object that has both."""
    is_mask = _is(rows, "kind", "mask")
    if not is_mask.any():
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    is_free = (is_mask | _is(rows, "kind", "box")) & np.asarray(rows["track_id"].is_valid())
    place, maker = ([_codes(rows[name]) for name in names] for names in (_PLACE, _MAKER))
    boxes = np.stack([np.asarray(rows[name]) for name in BOX_COLUMNS], axis=1)
    is_rejected, found = _is(rows, "status", "rejected"), []
    # A track may also hold rejected rows, of objects that were replaced. Those go with the rows made with them.
    for among, alike in ((~is_rejected, []), (is_rejected, maker), (np.True_, maker), (is_rejected, [])):
        box, mask = side_by_side(np.flatnonzero(is_free & among), is_mask, place + alike)
        is_one = touch(boxes[box], boxes[mask])
        found.append(pairs := np.stack([box[is_one], mask[is_one]]))
        is_free[pairs] = False
    box, mask = np.hstack(found)
    return box, mask


def made_together(rows: Table, box: Ints, mask: Ints) -> Bools:
    """Whether each pair has one origin and tool. A model's mask in a person's box has not."""
    return np.asarray(np.all([codes[box] == codes[mask] for codes in (_codes(rows[x]) for x in _MAKER)], axis=0))


def settled(rows: Table) -> Table:
    """The rows as filters must see them: of two made together, one without a confidence or a review has the other's.

    A box outlives a mask that was rejected alone.
    """
    box, mask = boxes_with_masks(rows)
    if not len(box):
        return rows
    is_one = made_together(rows, box, mask)
    other = np.arange(len(rows))
    other[box[is_one]], other[mask[is_one]] = mask[is_one], box[is_one]
    is_unreviewed = _is(rows, "status", "unreviewed")
    follows = is_unreviewed & ~is_unreviewed[other]
    follows[box] &= ~_is(rows, "status", "rejected")[mask]
    if len(at := np.flatnonzero(follows)):
        follows[at] = np.asarray(read_field(rows["extra"].take(at), OWN_STATUS, pa.bool_()).is_null())
    for name, takes in (("status", follows), ("confidence", np.asarray(rows["confidence"].is_null()))):
        at = rows.schema.get_field_index(name)
        rows = rows.set_column(at, rows.schema.field(at), rows[name].take(np.where(takes, other, np.arange(len(rows)))))
    return rows


def awaits_review(rows: Table) -> Bools:
    """A model's rows that nobody has approved. Among imported rows, a confidence gives a model's away."""
    is_scored = _is(rows, "origin", "imported") & np.asarray(rows["confidence"].is_valid())
    return np.asarray((_is(rows, "origin", "model") | is_scored) & ~_is(rows, "status", "approved"))


def side_by_side(rows: Ints, is_mask: Bools, columns: Sequence[NDArray[Any]]) -> tuple[Ints, Ints]:
    """Among the `rows` that agree in all columns, the first box with the first mask, and so on."""
    order = rows[np.lexsort([column[rows] for column in (is_mask, *columns)])]
    starts = group_starts(*(column[order] for column in (is_mask, *columns)))
    counts, firsts = np.diff(starts, append=len(order)), order[starts]
    is_pair = np.all([column[firsts[:-1]] == column[firsts[1:]] for column in columns], axis=0)
    room = np.repeat(np.append(np.where(is_pair, counts[1:], 0), 0)[: len(counts)], counts)
    at = np.flatnonzero(np.arange(len(order)) - np.repeat(starts, counts) < room)
    return order[at], order[at + np.repeat(counts, counts)[at]]


def touch(one: NDArray[Any], other: NDArray[Any]) -> Bools:
    """Whether they share some area, box by box."""
    return np.asarray((np.minimum(one[:, 2:], other[:, 2:]) > np.maximum(one[:, :2], other[:, :2])).all(axis=1))


def _is(rows: Table, name: str, value: str) -> Bools:
    return np.asarray(pc.equal(rows[name].cast(pa.string()), value).fill_null(False), bool)


def _codes(column: pa.Array | pa.ChunkedArray) -> NDArray[Any]:
    """Numbers that are equal where the values are."""
    if pa.types.is_integer(column.type):
        return np.asarray(column.fill_null(-1))
    texts = column.cast(pa.string())
    return np.asarray(pc.index_in(texts, texts.unique()))
