"""Which rows are one object."""

import pyarrow as pa
import pytest

from vidlabel_data.spec.objects import object_heads
from vidlabel_data.spec.table import ANNOTATION_SCHEMA

BOX = {"video_id": "v", "start_frame": 0, "track_id": 1, "label": "a", "kind": "box", "origin": "model"}
BOX |= {"status": "unreviewed", "x0": 0, "y0": 0, "x1": 10, "y1": 10}
MASK, REJECTED, HUMAN = BOX | {"kind": "mask"}, {"status": "rejected"}, {"origin": "human"}


def heads(*rows):
    return object_heads(pa.Table.from_pylist(list(rows), ANNOTATION_SCHEMA)).tolist()


def test_a_box_speaks_for_its_mask():
    assert heads(MASK, BOX | {"kind": "marker"}, BOX) == [2, 1, 2]
    assert heads(BOX | HUMAN, MASK) == [0, 0]
    assert heads() == []


@pytest.mark.parametrize(
    "other",
    [{"video_id": "w"}, {"view_id": "x"}, {"start_frame": 1}, {"track_id": 2}, {"label": "b"}, {"x0": 10, "x1": 20}],
)
def test_a_mask_elsewhere_is_an_object_of_its_own(other):
    assert heads(BOX, MASK | other) == [0, 1]


def test_rows_without_a_track_are_apart():
    assert heads(BOX | {"track_id": None}, MASK | {"track_id": None}) == [0, 1]


def test_replaced_objects_of_one_track_keep_their_own_masks():
    old, new = [BOX | REJECTED, MASK | REJECTED], [BOX | HUMAN, MASK | HUMAN]
    assert heads(*old, *new, *old) == [0, 0, 2, 2, 4, 4]
    assert heads(BOX | REJECTED, MASK) == [0, 0]
    assert heads(BOX | REJECTED, MASK | HUMAN) == [0, 1]
    assert heads(BOX | REJECTED, MASK, BOX | HUMAN) == [0, 2, 2]
