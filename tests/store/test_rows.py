import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from tests.store.datasets import box, files_in
from vidlabel_data.errors import DatasetError, VidlabelWarning
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.spec.masks import HEADER, decode_mask, encode_mask
from vidlabel_data.spec.table import ANNOTATION_SCHEMA


def test_rows_are_completed_and_stored_in_the_exact_schema(ds):
    mask = np.zeros((64, 96), bool)
    mask[10:13, 20:27] = True
    ids = ds.add_annotations(
        [
            box(9, track_id=np.int64(3), extra={"b": np.float32(0.5), "a": "é"}),
            {"label": "bus", "start_frame": 2, "mask": mask, "origin": "model", "confidence": 1},
            {"label": "bus", "start_frame": 1, "end_frame": 5, "origin": "x-lab"},
        ],
        video_id="a",
    )
    table = pq.read_table(ds.location("videos/a/annotations.parquet"))
    assert table.schema.equals(ANNOTATION_SCHEMA, check_metadata=True)
    marker, masked, boxed = table.to_pylist()
    assert ids == [boxed["annotation_id"], masked["annotation_id"], marker["annotation_id"]]
    assert [row["kind"] for row in (marker, masked, boxed)] == ["marker", "mask", "box"]
    assert [masked[name] for name in ("x0", "y0", "x1", "y1", "mask_codec")] == [20, 10, 27, 13, "bitpack_zstd"]
    np.testing.assert_array_equal(decode_mask(masked["mask"]), mask)
    assert (boxed["end_frame"], boxed["status"]) == (9, "unreviewed")
    assert boxed["extra"] == '{"a": "\\u00e9", "b": 0.5}'
    assert ds.validate(deep=True) == []


def test_a_table_may_span_videos_and_use_other_types(ds):
    table = pa.table(
        {
            "video_id": pa.array(["b", "a", "b"]).dictionary_encode(),
            "label": pa.array(["car", "bus", "bus"], pa.large_string()),
            "start_frame": [3.0, 2.0, 1.0],
            "origin": ["model"] * 3,
            "track_id": pa.nulls(3),
        }
    )
    ids = ds.add_annotations(table)
    assert ds.annotations()["annotation_id"].to_pylist() == [ids[1], ids[2], ids[0]]
    assert ds.add_annotations(table.slice(0, 0)) == ds.add_annotations([]) == []


def test_view_pixels_become_source_pixels(ds):
    mask = np.zeros((10, 20), np.uint8)
    mask[2:4, 5:6] = 255
    points = [(1, 2, 2), (np.nan, np.nan, 0), (3.5, 4, 1)]
    rows = [box(0, box=(1, 2, 5, 6), keypoints=points, extra={"own": 1}), box(1, box=None, mask=mask)]
    ds.add_annotations(rows, view_id="lane", coords="view")
    boxed, masked = ds.annotations(view_id="lane").to_pylist()
    assert [boxed[name] for name in ("video_id", "x0", "y0", "x1", "y1")] == ["a", 13, 11, 21, 19]
    points = [[13, 11, 2], [0, 0, 0], [18, 15, 1]]
    assert json.loads(boxed["extra"]) == {"own": 1, "vidlabel_data": {"keypoints": points}}
    whole = np.zeros((64, 96), np.uint8)
    whole[11:15, 21:23] = 1
    np.testing.assert_array_equal(decode_mask(masked["mask"]), whole)


FULL = np.ones((64, 96))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": "cra"}, "unknown_label.*'a' has 1 row.*'cra'.*Did you mean 'car'"),
        ({"start_frame": 30}, "last frame, 29"),
        ({"start_frame": 1.5}, "'start_frame' must hold int32"),
        ({"start_frame": "3"}, "'start_frame' must hold int32"),
        ({"start_frame": 2**40}, "'start_frame' must hold int32"),
        ({"annotation_id": 2.0**60}, "'annotation_id' must hold int64"),
        ({"annotation_id": 2**70}, "'annotation_id' must hold int64"),
        ({"track_id": True}, "'track_id' must hold int32"),
        ({"origin": None}, "no origin"),
        ({"lable": "car"}, "Row 1.*'lable'.*Did you mean 'label'"),
        ({"box": (1, 2, 3)}, "Row 1.*x0, y0, x1, y1"),
        ({"box": (5, 5, 5, 9)}, "bad_box"),
        ({"box": (0, 0, float("nan"), 9)}, "bad_box"),
        ({"box": (0, 0, 1e300, 9)}, "bad_box"),
        ({"mask": FULL.T}, "96x64 frame"),
        ({"mask": FULL * 0}, "no pixel set"),
        ({"mask": FULL * 0.3}, "Threshold"),
        ({"mask": FULL[None]}, "height, width"),
        ({"mask": encode_mask(FULL)[:-4]}, "mask_undecodable"),
        ({"mask": HEADER.pack(1, 2**31, 2**31, 0, 0, 2**31, 2**31)}, "over the limit"),
        ({"extra": {"x": float("nan")}}, "Row 1.*JSON"),
        ({"extra": {"x": object()}}, "Row 1.*JSON cannot store"),
        ({"extra": "[1]"}, "bad_extra"),
        ({"keypoints": [(1, 2)]}, r"\(K, 3\)"),
        ({"keypoints": [(1, 2, 0.9)]}, "visibility"),
        ({"view_id": "lanes"}, "Did you mean 'lane'"),
        ({"view_id": "lane"}, "box_outside_view"),
        ({"video_id": "b"}, "video_id is 'a', but some rows name 'b'"),
        ({"track_id": 7}, "duplicate_track_in_frame"),
        ({"annotation_id": 42}, "ids 42 are already in use"),
    ],
)
def test_one_bad_row_writes_nothing(ds, change, message):
    ds.add_annotations([box(track_id=7, video_id="a"), box(annotation_id=42, video_id="b")])
    before = files_in(ds)
    with pytest.raises(DatasetError, match=message):
        ds.add_annotations([box(5), box(**change)], video_id="a")
    assert files_in(ds) == before


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (box(), {"video_id": "a"}, "Put one row in a list"),
        ([box()], {}, "which video"),
        ([box()], {"video_id": "../a"}, "no video '../a'"),
        ([box()], {"video_id": "a", "coords": "view"}, "every row needs a view_id"),
        ([box(mask=FULL)], {"view_id": "lane", "coords": "view"}, "mask is 96x64, but the view 'lane' is 20x10"),
        (pa.table({"frame": [1]}), {"video_id": "a"}, "Unknown column 'frame'"),
    ],
)
def test_bad_calls(ds, rows, options, message):
    with pytest.raises(DatasetError, match=message):
        ds.add_annotations(rows, **options)


def test_an_overhanging_box_only_warns(ds):
    with pytest.warns(VidlabelWarning, match="outside the 96x64 frame"):
        ds.add_annotations([box(box=(-2, 0, 9, 9))], "a")
    assert len(ds.annotations()) == 1


def test_filters(ds):
    rows = [box(0), box(5, label="bus"), box(9, box=(12, 8, 20, 20), view_id="lane")]
    first, second, third = ds.add_annotations(rows, "a")
    (span,) = ds.add_annotations([box(2, end_frame=6, box=None)], "b")

    def ids(**filters):
        return ds.annotations(**filters)["annotation_id"].to_pylist()

    assert ids(view_id=None) == ids(view_id=[None, "lane"]) == [first, second, third, span]
    assert ids(video_id="a", view_id=[None]) == [first, second]
    assert ids(frames=(5, 5)) == [second, span]
    assert ids(label="car", kind=["box"]) == ids(annotation_id=np.array([third, first])) == [first, third]
    assert ids(video_id=[]) == []
    for misspelt in ({"label": "cars"}, {"video_id": "aa"}, {"status": "aproved"}, {"labels": "car"}):
        with pytest.raises(DatasetError, match="Did you mean"):
            ds.annotations(**misspelt)


def test_delete_and_review(ds):
    first, second, _ = ds.add_annotations([box(0, track_id=1), box(1), box(2, origin="model")], "a")
    assert ds.delete_annotations(origin="model") == 1
    assert ds.set_status("rejected", annotation_id=first) == 1
    ds.add_annotations([box(0, track_id=1)], "a")
    with pytest.raises(DatasetError, match="duplicate_track_in_frame"):
        ds.set_status("approved", annotation_id=[first, second])
    assert ds.set_status("approved", status="unreviewed") == 2
    with pytest.raises(DatasetError, match="Say which rows"):
        ds.delete_annotations(annotation_id=None)
    assert ds.delete_annotations(annotation_id=[]) == 0
    assert ds.delete_annotations(video_id="a") == 3
    assert len(ds.annotations()) == 0
    assert ds.validate() == []


def test_the_index_that_pandas_adds_to_a_table_is_ignored(ds):
    table = pa.table({"start_frame": [1], "label": ["bus"], "origin": ["model"], "__index_level_0__": [7]})
    assert len(ds.add_annotations(table, video_id="a")) == 1


@pytest.mark.parametrize("frames", [3, range(10), "0-9"])
def test_frames_must_be_a_pair(ds, frames):
    with pytest.raises(DatasetError, match="first, last"):
        ds.annotations(frames=frames)


@pytest.mark.parametrize("count", [1, 3])
def test_a_row_has_as_many_keypoints_as_its_label_names(ds, count):
    ds.add_labels([Skeleton.named(["head", "tail"]).on("fish")])
    with pytest.raises(DatasetError, match=f"{count} keypoints, but 'fish' names 2"):
        ds.add_annotations([box(0, label="fish", keypoints=[(1, 2, 2)] * count)], video_id="a")


def test_rows_may_hold_tensors_and_the_missing_values_of_pandas(ds):
    row = {"label": "bus", "origin": "model", "box": torch.tensor([1, 2, 8, 9]), "confidence": torch.tensor(0.5)}
    rows = [row | {"start_frame": torch.tensor(1), "track_id": 4.0}, row | {"start_frame": 2, "track_id": np.nan}]
    ds.add_annotations(rows, video_id="a")
    stored = ds.annotations(video_id="a", label="bus").sort_by("start_frame").to_pydict()
    assert (stored["start_frame"], stored["track_id"], stored["confidence"]) == ([1, 2], [4, None], [0.5, 0.5])
