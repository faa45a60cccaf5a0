"""What goes out, what is counted, and which frames pass for fully labelled."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vidlabel_data as vd
from tests.datasets import box, marker, mask
from tests.interchange.export.scenes import MODEL, as_coco, blob, empty, fly, scene, segmented
from tests.interchange.helpers import files_of, write
from vidlabel_data.cli import main
from vidlabel_data.interchange.export import record
from vidlabel_data.interchange.export.record import export_records, sent_rows

OTHER = (50, 10, 70, 30)


def incomplete(coco):
    return [image["frame_num"] for image in coco["images"] if image.get("is_labeled") is False]


def test_an_object_is_filtered_with_its_mask(tmp_path):
    rows = [*segmented(0, track_id=0, confidence=0.7, **MODEL), *segmented(1, track_id=0, confidence=0.1, **MODEL)]
    dataset = scene(tmp_path, rows)
    summary, coco, counts = as_coco(dataset, tmp_path, min_confidence=0.7)  # as float32, 0.7 is a little less
    assert (counts, summary.left_out) == ({0: 1}, {"below the least confidence": 2})
    assert coco["annotations"][0]["area"] == blob().sum()


def test_a_filter_never_makes_a_frame_look_empty_or_complete(tmp_path):
    sure, guess = {"status": "approved", **MODEL}, {"corners": OTHER, **MODEL}
    rows = [box(0, **sure), box(1, **sure), box(1, **guess), box(2, **guess), box(3, status="rejected", **MODEL)]
    dataset = scene(tmp_path, [*rows, box(4, status="approved"), box(4, **guess)])
    dataset.mark_labelled("v", range(6))
    summary, coco, counts = as_coco(dataset, tmp_path, statuses="approved")
    assert (counts, incomplete(coco)) == ({0: 1, 3: 0, 4: 1, 5: 0}, [])
    assert summary.left_out == {"of another status": 3, "rejected": 1, "in a frame that lost an object": 1}
    summary, coco, counts = as_coco(dataset, tmp_path, statuses="approved", frames="0-2", incomplete=True)
    assert (counts, incomplete(coco)) == ({0: 1, 1: 1, 2: 0}, [1, 2])
    assert "not fit to train on: 2." in str(summary)
    assert incomplete(as_coco(dataset, tmp_path, origins=["model"])[1]) == [4]


def test_a_frame_is_left_out_if_the_format_cannot_hold_one_of_its_objects(tmp_path):
    dataset = scene(tmp_path, [box(0), mask(0, blob(), "person"), box(1), box(1, OTHER, ignore=True)])
    summary = vd.export_labels(dataset, tmp_path / "m", images=False)
    assert (summary.frames, summary.objects, summary.lost) == (1, 2, {"masks": 1})
    assert summary.left_out == {'marked "ignore"': 1, "in a frame that lost an object": 1}
    revision = vd.export_labels(dataset, tmp_path / "m", images=False, frames="0-2", incomplete=True).path
    frames = json.loads((revision / "annotations.mosaic.json").read_text())["frames"]
    assert [(x["usable"], len(x["objects"])) for x in frames] == [(True, 2), (False, 1), (False, 0)]


def coco_of(names, boxes, **image):
    """`boxes` are pairs of a picture's place and a width. One of no width is lost on import."""
    images = [
        {"id": at, "file_name": name, **image} | ({"frame_num": at} if image else {}) for at, name in enumerate(names)
    ]
    objects = [
        {"id": n, "image_id": at, "category_id": 1, "bbox": [5, 5, width, 9]} for n, (at, width) in enumerate(boxes)
    ]
    return {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "car"}]}


@pytest.mark.parametrize("stills", [True, False])
@pytest.mark.parametrize("release", [None, "latest"])
def test_a_picture_that_lost_an_object_on_import_stays_behind(tmp_path, stills, release):
    names, dataset = ["whole.png", "empty.png", "emptied.png", "halved.png"], empty(tmp_path)
    for at, name in enumerate(names):
        Image.new("L", (96, 64), at).save(tmp_path / name)
    document = coco_of(names, [(0, 9), (2, 0), (3, 9), (3, 0)], **{} if stills else {"seq_id": "v"})
    vd.import_labels(dataset, write(tmp_path / "in.json", document))
    dataset.build()
    summary, _, counts = as_coco(dataset, tmp_path, release=release)
    assert counts == ({"whole.png": 1, "empty.png": 0} if stills else {0: 1, 1: 0})
    assert summary.left_out == {"in a frame that lost an object": 1}


def test_stills_that_lost_nothing_are_all_complete(tmp_path):
    for at, name in enumerate(names := ["whole.png", "empty.png"]):
        Image.new("L", (96, 64), at).save(tmp_path / name)
    vd.import_labels(dataset := empty(tmp_path), write(tmp_path / "in.json", coco_of(names, [(0, 9)])))
    assert as_coco(dataset, tmp_path)[2] == {"whole.png": 1, "empty.png": 0}


@pytest.mark.parametrize(
    ("options", "frames"),
    [
        ({"every": 4}, [0, 4, 8]),
        ({"frames": "1, 7-99"}, [1, 7, 8, 9]),
        ({"frames": [(3, 8)], "every": 2}, [4, 6, 8]),
        ({"frames": np.array([5, 2, 11])}, [2, 5]),
        ({"frames": range(7, 99), "every": 5, "incomplete": True}, [10]),
    ],
)
def test_frames_are_chosen(tmp_path, options, frames):
    dataset = scene(tmp_path, [box(frame) for frame in range(8)])
    dataset.mark_labelled("v", [8, 9])
    summary, coco, counts = as_coco(dataset, tmp_path, **options)
    assert (counts, incomplete(coco)) == ({n: int(n < 8) for n in frames}, [n for n in frames if n > 9])
    assert summary.objects + summary.left_out["in another frame"] == 8


def test_rows_of_views_go_out_once_and_on_tracks_of_their_own(tmp_path):
    rows = [box(0, track_id=1, annotation_id=2**62 + 1), box(0, OTHER, track_id=1, view_id="a")]
    rows += [box(0, track_id=1, view_id="b", extra={"derived_from": 2**62 + 1}), box(1, track_id=5, view_id="b")]
    summary, coco, _ = as_coco(scene(tmp_path, rows, views="ab"), tmp_path)
    assert [(x["track_id"], x["bbox"][0]) for x in coco["annotations"]] == [("1", 10), ("6", 50), ("5", 10)]
    assert summary.left_out == {"copy of another row in a view": 1}


def test_every_file_of_a_dataset_has_the_same_categories(tmp_path):
    rows = [marker(0, 3), box(0, label="person"), box(0, video_id="w")]
    dataset = scene(tmp_path, rows, labels=("car", "jump", "person"), videos="vw")
    for video in "vw":
        categories = as_coco(dataset, tmp_path, videos=[video])[1]["categories"]
        assert [(x["id"], x["name"]) for x in categories] == [(1, "car"), (3, "person")]


def test_a_release_is_exported_after_its_video_was_removed(tmp_path):
    dataset = scene(tmp_path, [box(3)])
    release = dataset.build().release_id
    dataset.remove_video("v")
    assert as_coco(dataset, tmp_path, release=release)[2] == {3: 1}


def test_an_export_is_recorded_and_changes_nothing_else(tmp_path):
    dataset = scene(tmp_path, [*segmented(2, track_id=0, **MODEL), box(2, OTHER), box(3, **MODEL), box(9)])
    release, before = dataset.build().release_id, files_of(dataset)
    summary = vd.export_labels(dataset, tmp_path / "v.txt", origins="model")
    (found,) = export_records(dataset)
    assert (found.export_id, found.format, found.file_name) == (summary.record, "mot", "v.txt")
    assert (found.videos["v"].frames, found.videos["v"].shown, "mask" in found.holds) == ([(2, 3)], [(0, 11)], False)
    boxes, masks = (dataset.annotations(origin="model", kind=x)["annotation_id"].to_pylist() for x in ("box", "mask"))
    sent = sent_rows(dataset, found).to_pydict()
    assert (sent["annotation_id"], sent["mask_id"]) == (boxes, [*masks, None])
    assert (sent["track_id"], sent["file_track"]) == ([0, None], [1, 2])
    assert [path.parent.name for path in files_of(dataset).keys() - before.keys()] == ["export-records"]
    assert (dataset.validate(), dataset.build().release_id) == ([], release)
    assert vd.export_labels(dataset, tmp_path / "again/v.txt", origins="model").record == summary.record
    assert vd.export_labels(dataset, tmp_path / "all/v.txt", record=False).record is None
    write(Path(dataset.root, "export-records/cut.parquet"), "PAR1")
    with pytest.warns(vd.VidlabelWarning, match="cut.parquet"):
        assert len(export_records(dataset)) == 1


def test_a_read_only_dataset_is_exported_without_a_record(tmp_path, monkeypatch):
    def refuse(path):
        raise PermissionError(13, "Permission denied", str(path))

    monkeypatch.setattr(record, "atomic_writer", refuse)  # permissions do not bind root
    summary, _, counts = as_coco(scene(tmp_path, [box(0)]), tmp_path)
    assert (counts, summary.record) == ({0: 1}, None)
    assert "Not recorded, since the dataset cannot be written to (Permission denied)" in str(summary)


def test_a_remote_dataset_is_exported_without_a_record(tmp_path):
    import fsspec

    store, url = fsspec.filesystem("memory"), f"memory://{tmp_path.name}"
    store.put(scene(tmp_path, [box(0)]).root, url, recursive=True)
    summary, _, counts = as_coco(url, tmp_path)
    store.rm(url, recursive=True)
    assert (counts, summary.record, "Not recorded" in str(summary)) == ({0: 1}, None, True)


@pytest.mark.parametrize(
    ("out", "options", "cause"),
    [
        ("a.json", {"frames": "9-3"}, "does not name frames"),
        ("a.json", {"frames": "x"}, "does not name frames"),
        ("a.json", {"frames": (0, 5)}, "does not name frames"),
        ("a.json", {"every": 0}, "whole number"),
        ("a.json", {"min_confidence": 50}, "from 0 to 1"),
        ("a.json", {"origins": "modle"}, "Did you mean 'model'"),
        ("a.json", {"statuses": "approved"}, "2 of another status"),
        ("a.json", {"cm_per_pixel": 1}, "not in centimetres"),
        ("a", {"format": "mosaic_cm_v1"}, "--cm-per-pixel"),
        ("a", {"cm_per_pixel": float("nan")}, "above 0"),
        ("a.csv", {}, "no bouts"),
        ("a.csv", {"every": 2}, "cannot thin out"),
        ("a.slp", {}, "no keypoints"),
        ("a.xml", {}, "holds one video.*--video"),
        ("a.txt", {}, "holds one video"),
        ("taken.txt", {}, "already exists"),
        ("taken.txt/a.json", {"images": False}, "cannot be written"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(tmp_path, out, options, cause):
    dataset = scene(tmp_path, [box(0), box(0, video_id="w")], videos="vw")
    write(tmp_path / "taken.txt", "corrections")
    before = set(tmp_path.rglob("*"))
    with pytest.raises(vd.VidlabelError, match=cause):
        vd.export_labels(dataset, tmp_path / out, **options)
    assert set(tmp_path.rglob("*")) == before


def test_a_mosaic_folder_stays_one_whatever_its_name(tmp_path):
    (tmp_path / "tanks.csv").mkdir()
    summary = vd.export_labels(scene(tmp_path, [box(0)]), tmp_path / "tanks.csv", images=False)
    assert (summary.format, summary.path.name) == ("mosaic-pose-annotations", "rev1")


def test_the_command_takes_the_filters(tmp_path, capsys):
    rows = [fly(n, confidence=n / 10, **MODEL) for n in range(10)]
    dataset = scene(tmp_path, [*rows, fly(8)], labels=["fly"])
    flags = ["--origin", "model", "--status", "unreviewed", "--min-confidence", "0.3", "--every", "2"]
    with pytest.raises(SystemExit):
        main(["export", dataset.root, str(tmp_path / "v.txt"), *flags, "--frames", "2-4", "--frames", "8", "--json"])
    summary = json.loads(capsys.readouterr().out)
    assert (summary["objects"], summary["lost"]) == (2, {"sets of keypoints": 2})
    assert [line.split(",")[0] for line in (tmp_path / "v.txt").read_text().splitlines()] == ["5", "9"]
