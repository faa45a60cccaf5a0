"""Samples against those that pyvidlabel gives for the reference dataset."""

import json
import warnings

import numpy as np
import pyarrow.parquet as pq
import pytest

import vidlabel_data as vd


@pytest.fixture(scope="module")
def cases(shared):
    """Each expected case, with our sample, its rows and its arrays."""
    root, found = shared / "conformance", []
    for case in json.loads((root / "expected/samples.json").read_text()):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", vd.VidlabelWarning)
            dataset = vd.FrameDataset(
                root / "dataset",
                release=case["release"],
                roots=[root / "videos"],
                videos=[case["video_id"]],
                views=case["view_id"],
                inherit=False,
                frames="all",
                masks=True,
            )
        sample = dataset[(dataset.samples.start & 0xFFFFFFFF).tolist().index(case["frame"])]
        table = pq.read_table(root / "dataset/compiled" / case["release"] / "annotations.parquet")
        rows = {row["annotation_id"]: row for row in table.to_pylist()}
        found.append((case, sample, rows, np.load(root / "expected" / f"{case['case']}.npz")))
    return found


def expected_objects(case, rows, masks):
    """pyvidlabel's objects, less copied rows, and with a track's box and mask as one."""
    columns = zip(case["annotation_ids"], case["boxes"], case["labels"], case["track_ids"], masks, strict=True)
    objects = {
        id_: {"box": box, "label": label, "track": track, "mask": mask, "has_mask": rows[id_]["kind"] == "mask"}
        for id_, box, label, track, mask in columns
        if case["view_id"] or json.loads(rows[id_]["extra"] or "{}").get("derived_from") not in case["annotation_ids"]
    }
    boxes = {
        (rows[id_]["view_id"], x["track"]): x for id_, x in objects.items() if not x["has_mask"] and x["track"] >= 0
    }
    for id_, item in list(objects.items()):
        if rows[id_]["kind"] == "mask" and (owner := boxes.get((rows[id_]["view_id"], item["track"]))):
            owner.update(mask=objects.pop(id_)["mask"], has_mask=True)
    return objects


def test_labels_match_exactly(cases):
    assert len(cases) > 20
    for case, sample, rows, arrays in cases:
        objects = expected_objects(case, rows, arrays["masks"])
        assert list(sample["class_names"]) == case["class_names"]
        assert sample["frame_labels"].tolist() == case["frame_labels"], case["case"]
        assert sample["annotation_ids"].tolist() == list(objects), case["case"]
        for key, name in [("boxes", "box"), ("labels", "label"), ("track_ids", "track"), ("has_mask", "has_mask")]:
            assert sample[key].tolist() == [item[name] for item in objects.values()], (case["case"], key)
        for ours, item in zip(sample["masks"].numpy(), objects.values(), strict=True):
            assert np.array_equal(ours, item["mask"]), case["case"]


def test_pixels_match_and_are_not_shifted(cases):
    for case, sample, _, arrays in cases:
        ours, expected = sample["image"].permute(1, 2, 0).numpy().astype(int), arrays["image"].astype(int)
        errors = {
            (down, across): np.abs(np.roll(ours, (down, across), (0, 1)) - expected)[1:-1, 1:-1].mean()
            for down in (-1, 0, 1)
            for across in (-1, 0, 1)
        }
        assert errors[0, 0] < 6, (case["case"], errors[0, 0])
        assert min(errors, key=errors.get) == (0, 0), case["case"]
