"""The recipes for segments, captions, crowds and AVA, each run from its config on videos that show their frames."""

import json

import numpy as np
import pytest

import vidlabel_data as vd
from tests.datasets import box, make_dataset, marker, recipe, shown
from vidlabel_data.cli import main

BOUTS = {1: ("jump", 10, 29), 2: ("rest", 20, 119), 3: ("jump", 141, 141)}  # by id; the video has 150 frames


@pytest.fixture(scope="module")
def bouts(tmp_path_factory):
    rows = [
        {"label": label, "start_s": first / 25, "end_s": (last + 1) / 25, "origin": "human"}
        | {"annotation_id": number, "extra": {"caption": f"{label} from {first}"}}
        for number, (label, first, last) in BOUTS.items()
    ]
    return make_dataset(tmp_path_factory.mktemp("bouts"), {"a": rows}, frames=150)


def test_temporal_localisation(bouts, tmp_path):
    (batch,) = vd.load_config(recipe("temporal_localisation", bouts, tmp_path)).loader()
    starts = [shown(clip[0]) for clip in batch["video"]]
    expected = [
        (at, number, batch["class_names"].index(label), (first - start) / 25, (last + 1 - start) / 25)
        for at, start in enumerate(starts)
        for number, (label, first, last) in BOUTS.items()
        if first <= start + 60 and last >= start
    ]
    keys = ("segment_sample_index", "segment_ids", "segment_labels", "segments")
    np.testing.assert_allclose(np.column_stack([batch[key] for key in keys]), expected, atol=1e-6)
    assert sorted(starts) == [0, 32, 64, 89]


def test_video_and_text(bouts, tmp_path):
    (batch,) = vd.load_config(recipe("video_and_text", bouts, tmp_path)).loader()
    assert sorted(batch["marker_id"].tolist()) == [*BOUTS]
    for clip, number, caption in zip(batch["video"], batch["marker_id"].tolist(), batch["marker.caption"], strict=True):
        label, first, last = BOUTS[number]
        assert caption == f"{label} from {first}" and all(first <= shown(image) <= last for image in clip)


def test_ava(tmp_path):
    people = {1: [0, 1], 20: [1], 22: [0, 1, 2], 39: [0]}  # by key frame
    actions = [(0, "stand", 0, 25), (0, "talk", 22, 22), (1, "talk", 2, 21), (1, "sit", 20, 39), (None, "sit", 0, 5)]
    rows = [box(n, (9 * track, 40, 9 * track + 8, 60), "person", track_id=track) for n in people for track in people[n]]
    rows += [marker(first, last, label, track_id=track) for track, label, first, last in actions]
    dataset = make_dataset(tmp_path, {"a": rows}, labels=["person", "stand", "talk", "sit"], frames=40)
    (batch,) = vd.load_config(recipe("ava", dataset, tmp_path)).loader()
    names, keys = batch["class_names"], [shown(clip[4]) for clip in batch["video"]]
    assert sorted(keys) == [*people] and names == ("stand", "talk", "sit")
    for at, frame in enumerate(keys):
        own, now = batch["sample_index"] == at, [x[:2] for x in actions if x[2] <= frame <= x[3]]
        tracks = batch["track_ids"][own].tolist()
        assert sorted(tracks) == people[frame] and batch["boxes"][own, 0].tolist() == [9 * x for x in tracks]
        assert batch["track_labels"][own].tolist() == [[(track, name) in now for name in names] for track in tracks]
        assert batch["label"][at] == min(names.index(name) for _, name in now)
    assert set(batch["labels"].tolist()) == {-1} and set(batch["clip_position"].tolist()) == {4}


def test_crowds_of_an_import(tmp_path):
    pytest.importorskip("torchvision")
    dataset, one, crowd = make_dataset(tmp_path, {"a": [box(11)]}, frames=12), [40, 24, 16, 16], [30, 20, 36, 24]
    objects = [(n, one, {"iscrowd": 0}) for n in (0, 4)] + [(4, crowd, {"iscrowd": 1}), (8, crowd, {"ignore": 1})]
    coco = {
        "images": [{"id": n, "file_name": f"{n}.png", "frame_num": n} for n in (0, 4, 8)],
        "annotations": [{"image_id": n, "category_id": 1, "bbox": place} | flag for n, place, flag in objects],
        "categories": [{"id": 1, "name": "person"}],
    }
    (tmp_path / "coco.json").write_text(json.dumps(coco))
    assert vd.import_labels(dataset, tmp_path / "coco.json", video="a").negative_frames == 0
    dataset.build()
    config = vd.load_config(recipe("crowds", dataset, tmp_path))
    (batch,) = config.loader(step=1)
    found = {
        frame: (len(target["boxes"]), len(target["ignored_boxes"]))
        for frame, target in zip(batch["frame_index"].tolist(), vd.to_detection(batch)[1], strict=True)
        if frame < 11
    }
    assert found == {0: (1, 0), 4: (1, 1), 8: (0, 1)}
    without = config.dataset(ignored=False, augment=[], step=1)
    assert {shown(x["image"]): len(x["boxes"]) for x in without} == {0: 1, 4: 1, 11: 1}


def test_a_pinned_recipe_is_checked_and_drawn(bouts, tmp_path):
    path = str(recipe("video_and_text", bouts, tmp_path))
    for command in (["pin", path], ["check", path], ["preview", path, "--out", str(tmp_path / "sheet.png")]):
        with pytest.raises(SystemExit, match=r"^0$"):
            main(command)
    with pytest.raises(vd.ConfigError, match="segments was the default and is now True"):
        vd.load_config(path).dataset(segments=True)
