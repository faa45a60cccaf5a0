import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidlabel_data.errors import DatasetError
from vidlabel_data.spec import keypoints
from vidlabel_data.spec.documents import Label
from vidlabel_data.spec.keypoints import Skeleton, read_keypoints, read_track_names, track_names

coordinate = st.floats(-1e4, 1e4, width=32)
points = st.lists(st.tuples(coordinate, coordinate, st.integers(0, 2)), max_size=4)
FOREIGN = [None, "{}", '{"a": NaN}', '{"other": {"vidlabel_data": 1, "keypoints": "x"}}']


@given(st.lists(points | st.sampled_from(FOREIGN), max_size=12), st.sampled_from([None, 2]))
def test_keypoints_equal_a_row_by_row_parse(rows, indent):
    expected, texts = np.zeros((len(rows), 4, 3), np.float32), []
    for at, row in enumerate(rows):
        is_ours = isinstance(row, list)
        texts.append(json.dumps({"vidlabel_data": {"keypoints": row}}, indent=indent) if is_ours else row)
        if is_ours and row:
            expected[at, : len(row)] = row
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(keypoints, "_ROWS_PER_PARSE", 5)
        found = read_keypoints(pa.chunked_array([texts[:3], texts[3:]], pa.string()), 4)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    "value", ["[[1, 2]]", "[1, 2, 3]", '[["a", 1, 2]]', "[[NaN, 1, 2]]", "[null]", "[[1,1,2],[1,1,2]]"]
)
def test_malformed_keypoints_are_refused(value):
    with pytest.raises(DatasetError, match="keypoint"):
        read_keypoints(pa.array([f'{{"vidlabel_data": {{"keypoints": {value}}}}}']), 1)


@pytest.mark.parametrize(
    "pair",
    ["left_ear right_ear", "wingL wingR", "legR2 legL2", "leftear rightear", "LHip RHip", "Ear_left Ear_right"],
)
def test_sides_are_paired_by_name(pair):
    skeleton = Skeleton.named(["tail", *pair.split(), "left_only", "collar"])
    assert (skeleton.symmetries, skeleton.flip_order) == (((1, 2),), [0, 2, 1, 3, 4])


def test_a_label_carries_a_skeleton_beside_its_other_fields():
    skeleton = Skeleton.named("abc", [(0, 1)], [(1, 2)])
    label = skeleton.on(Label(name="fly", description="small", extra={"theirs": 1}))
    assert Skeleton.of(Label.model_validate_json(label.to_json())) == skeleton
    assert (label.description, label.extra["theirs"], Skeleton.of(Label(name="car"))) == ("small", 1, None)
    with pytest.raises(DatasetError, match="from 0 to 1"):
        Skeleton.named("ab", [(0, 2)])


def test_names_by_row_and_by_track():
    named = json.dumps({"vidlabel_data": {"name": "Zoë"}})
    rows = pa.table({"video_id": ["a"] * 4, "track_id": [3, 3, 4, None], "extra": [named, named, None, named]})
    assert read_track_names(rows["extra"]) == ["Zoë", "Zoë", None, "Zoë"]
    assert track_names(rows) == {"a": {3: "Zoë"}}
