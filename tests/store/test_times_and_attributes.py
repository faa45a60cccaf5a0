"""The row keys `start_s`, `end_s` and `ignore`, and a video's attributes."""

import json

import numpy as np
import pyarrow as pa
import pytest

import vidlabel_data as vd
from tests.datasets import box, make_dataset

TICKS = [10, 11, 12, 16, 17, 25, 26, 28]  # at 25 a second: 0, 0.04, 0.08, 0.24, 0.28, 0.6, 0.64 and 0.72 to 0.8 s
ROW = {"label": "jump", "origin": "human"}


@pytest.fixture
def uneven(tmp_path):
    return make_dataset(tmp_path, {"a": [box(0)]}, frames=8, pts=TICKS, bframes=0)


def spans(dataset, ids):
    rows = {row["annotation_id"]: row for row in dataset.annotations().to_pylist()}
    return [(rows[x]["start_frame"], rows[x]["end_frame"]) for x in ids]


@pytest.mark.parametrize("form", [list, pa.Table.from_pylist])
def test_a_row_takes_the_frames_shown_between_its_times(uneven, form, tmp_path):
    (tmp_path / "videos/a.mp4").unlink()  # the index is enough
    cases = {
        (0, 0.08): (0, 1),
        (0.2, 0.25): (2, 3),
        (float(np.float32(0.24)), 0.6004): (3, 4),
        (0.5, None): (4, 4),
        (0.6, 0.6): (5, 5),
        (0.72, 0.81): (7, 7),
    }
    rows = [ROW | {"start_s": start, "end_s": end, "start_frame": None} for start, end in cases]
    ids = uneven.add_annotations(form([*rows, ROW | {"start_frame": 1, "end_s": 0.3}]), "a")
    assert spans(uneven, ids) == [*cases.values(), (1, 4)]


def test_without_an_index_times_come_from_the_file(uneven, tmp_path):
    (tmp_path / "dataset/videos/a/frame_index.json").unlink()
    with pytest.warns(vd.VidlabelWarning, match=r"lasts 0\.8 s, so 1 rows were cut"):
        assert spans(uneven, uneven.add_annotations([ROW | {"start_s": 0.3, "end_s": 9}], "a")) == [(4, 7)]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"start_s": 0.8}, r"start_s 0\.8, but the video lasts 0\.8 s"),
        ({"start_s": -1}, "start_s -1"),
        ({"start_s": 0.5, "end_s": 0.4}, "before its start"),
        ({"start_s": 0.5, "start_frame": 2}, "and also start_frame"),
        ({"start_s": "soon"}, "start_s"),
        ({"start_frame": 1, "ignore": True}, "is a marker"),
        ({"start_frame": 1, "box": (0, 0, 5, 5), "ignore": "no"}, "ignore"),
    ],
)
def test_wrong_keys_add_nothing(uneven, keys, message):
    with pytest.raises(vd.DatasetError, match=message):
        uneven.add_annotations([ROW | keys], "a")
    assert len(uneven.annotations()) == 1


def test_ignore_keeps_the_rest_of_extra_and_stays_out_of_pose_annotations(uneven, tmp_path):
    uneven.add_annotations([box(1, ignore=1, extra={"own": 1}), box(2, ignore=False)], "a")
    extras = [json.loads(x or "{}") for x in uneven.annotations()["extra"].to_pylist()]
    assert extras == [{}, {"own": 1, "vidlabel_data": {"ignore": True}}, {}]
    summary = vd.export_labels(uneven, tmp_path / "mosaic", images=False)
    assert (summary.frames, summary.objects, summary.left_out) == (2, 2, {'marked "ignore"': 1})


def test_attributes_are_set_beside_the_others_or_not_at_all(uneven):
    before = uneven.metadata("a").extra
    uneven.set_video_extra("a", {"site": "north", "depth": 3})
    uneven.set_video_extra("a", {"depth": None, "tilt": np.array([1, 2])})
    wrong = {"not set: give a dict": ["site"], "own notes": {"vidlabel_data": 1}, "not set": {"depth": np.nan}}
    for message, attributes in wrong.items():
        with pytest.raises(vd.DatasetError, match=message), uneven.transaction() as change:
            change.set_video_extra("a", {"site": "south"})
            change.set_video_extra("a", attributes)
    assert uneven.metadata("a").extra == before | {"site": "north", "tilt": [1, 2]} and not uneven.validate()
    with pytest.raises(vd.DatasetError, match="'b'"):
        uneven.set_video_extra("b", {})
