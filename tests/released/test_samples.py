"""Samples and batches have the first release's keys, types, shapes, labels and pixels."""

import json
import shutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

import vidlabel_data as vd
from tests.released.stored_files import DATASET, STORED, assert_holds, in_brief, open_samples, recorded

ANN = {"videos": ["ann_1"], "step": 16}
FULL = {"masks": True, "keypoints": True}
SMALL = {"output_size": (16, 12)}
CROP_AND_FLIP = [{"RandomResizedCrop": {"size": [12, 16], "scale": [0.3, 1]}}, "RandomHorizontalFlip"]
# The first shuffled batch of each is stored whole.
BATCHES = {
    "whole frames": ANN | FULL,
    "clips": ANN | FULL | SMALL | {"length": 2, "stride": 4},
    "every kind of video": SMALL | {"anchor": "video", "frames": "all", "fit": "stretch"},
    "letterbox": ANN | FULL | {"output_size": (15, 21)},
    "wide letterbox": ANN | {"output_size": (26, 9)},
    "crop": ANN | FULL | {"output_size": (11, 17), "fit": "crop"},
    "flat crop": ANN | {"output_size": (25, 9), "fit": "crop"},
    "short side": {"views": ["right"], "step": 30, "short_side": 12},
    "enlarged": {"views": ["zoom"], "anchor": "video", "output_size": (36, 36)},
    "views": FULL | SMALL | {"views": ["*"], "anchor": "video"},
    "view at its own size": FULL | {"views": ["right"], "step": 30},
    "short window": SMALL | {"views": ["right"], "length": 4, "step": 90, "frames": "all"},
    "follow": ANN | FULL | {"follow": True, "length": 2, "output_size": (12, 10)},
    "follow at a size": {"views": ["right"], "step": 9, "follow": {"size": 15}, "output_size": (12, 10)},
    "crop and flip": ANN | FULL | {"augment": CROP_AND_FLIP},
    "crop and flip clips": ANN | FULL | {"length": 2, "augment": CROP_AND_FLIP},
    "affine": ANN
    | FULL
    | SMALL
    | {"augment": [{"RandomAffine": {"degrees": 30, "translate": [0.2, 0.2], "interpolation": "bilinear"}}]},
    "colour": ANN
    | SMALL
    | {
        "augment": [
            {"RandomApply": {"transforms": [{"ColorJitter": {"brightness": 0.4, "contrast": 0.4}}], "p": 0.7}},
            {"RandomCrop": {"size": 10, "padding": 2}},
            "RandomVerticalFlip",
            {"ToDtype": {"dtype": "float32", "scale": True}},
        ]
    },
}
# Of these, the place and the labels of every sample.
FEW = {"videos": ["ann_2", "bob_1"], "output_size": (6, 4)}
PLACES = {
    "annotated frames": FEW,
    "thinned frames": FEW | {"step": 7},
    "marked frames": FEW | {"classes": "markers", "step": 2},
    "clips": FEW | {"length": 5, "stride": 2},
    "overlapping clips": FEW | {"length": 6, "step": 4, "frames": "all", "background_label": "none"},
    "centre rule": FEW | {"length": 6, "step": 3, "label_rule": "centre"},
    "tied classes": FEW | {"videos": ["bob_1"], "length": 9, "step": 5, "labels": ["rest", "jump"], "frames": "all"},
    "only rule": FEW | {"length": 6, "step": 3, "label_rule": "only"},
    "fps": FEW | {"length": 4, "fps": 10},
    "fps above the video's": FEW | {"length": 8, "fps": 50, "step": 11},
    "fps with ties": FEW | {"length": 4, "fps": 10, "step": 5, "frames": "all"},
    "in each video": FEW | {"length": 4, "anchor": "video", "count": 5},
    "spread": FEW | {"length": 7, "anchor": "video", "count": 3, "spread": True},
    "at markers": FEW | {"length": 6, "anchor": "marker", "count": 2, "background": 0.25},
    "spread at markers": FEW | {"length": 4, "anchor": "marker", "spread": True, "background": 0.4},
    "a little background": FEW | {"anchor": "marker", "background": 0.3},
    "windows": {"views": ["right", "late"], "length": 4, "stride": 2, "output_size": (6, 4)},
    "windows, dropping": {"views": ["right"], "length": 4, "short": "drop", "frames": "all"},
    "views": {"views": ["left", "turned", "zoom"], "step": 3, "output_size": (6, 4)},
    "inheriting": {"views": ["left", "turned"], "step": 3, "inherit": True, "min_visibility": 0.6} | SMALL,
    "follow": FEW | {"follow": True, "length": 4},
    "follow at markers": FEW | {"follow": True, "length": 2, "anchor": "marker", "classes": "markers"},
    "follow with short gaps": FEW | {"follow": {"labels": ["fly"], "max_gap": 4}, "length": 4},
    "classes": FEW | {"labels": ["rest", "car", "jump"], "class_map": {"rest": "act", "jump": "act"}, "step": 4},
    "rows": FEW | {"kinds": ["box"], "origins": ["model"], "min_confidence": 0.2},
    "statuses": FEW | {"statuses": ["approved"]},
}
PIXEL_KEYS = ("image", "video")


def first_batch(name, **options):
    loader = vd.make_loader(
        open_samples(**BATCHES[name]), batch_size=9 if "every" in name else 4, shuffle=True, **options
    )
    return next(iter(loader))


def outline(sample):
    """Each tensor's type and shape, and every other value."""
    return {
        key: f"{value.dtype} {list(value.shape)}" if isinstance(value, torch.Tensor) else repr(value)
        for key, value in sample.items()
    }


def places(name):
    dataset = open_samples(**PLACES[name])
    batch = vd.collate(dataset.__getitems__(range(len(dataset))))
    keys = ("frame_index", "valid", "label", "frame_labels", "labels", "annotation_ids", "track_ids", "sample_index")
    result = {key: in_brief(batch[key].tolist()) for key in keys if key in batch}
    result |= {key: in_brief(batch[key]) for key in ("video_id", "view_id")}
    result |= {key: float(batch[key].double().sum()) for key in ("boxes", "source_matrix")}
    return result | {"class_names": dataset.class_names, "sample_classes": in_brief(dataset.sample_classes.tolist())}


def reader_pixels():
    with vd.VideoReader(DATASET / "footage" / "bob_2.mp4") as video:
        return {
            "read whole": video.read([33]),
            "read a part": video.read([20, 3], region=(3, 5, 31, 20), size=(14, 10)),
        }


def detections():
    batch, result = first_batch("crop and flip"), {}
    for style in ("torchvision", "detr"):
        _, targets = vd.to_detection(batch, style)
        found = vd.to_source(batch, targets, style)
        result[style] = [outline(targets[0]), targets[0]["boxes"].sum().item(), targets[0]["labels"].tolist()]
        result[f"{style} as rows"] = {key: type(x).__name__ for key, x in vd.to_rows(found, tool="model")[0].items()}
        result[f"{style} in the source"] = [outline(found[0]), found[0]["boxes"].sum().item()]
    return result


def with_a_video_lost(folder):
    """With `on_error="skip"`: the samples that stand in, in batches that fail in part and as a whole."""
    copy = shutil.copytree(DATASET, folder / "dataset")
    shutil.copy(copy / "footage" / "ann_1.mp4", copy / "footage" / "ann_2.mp4")
    frames = vd.FrameDataset(copy, release="latest", videos=["ann_*"], frames="all", step=7, output_size=(6, 4))
    loader = vd.make_loader(frames, batch_size=4, on_error="skip", max_skipped=1)
    with pytest.warns(vd.VidlabelWarning, match="ann_2"):
        batches = [[batch["video_id"], batch["frame_index"].tolist(), batch["is_padding"].tolist()] for batch in loader]
    return {"batches": batches, "skipped": [[x.index, x.video_id, x.view_id, x.frame] for x in loader.skipped]}


def record():
    values, pictures, labels = {}, reader_pixels(), {}
    for name in BATCHES:
        batch = first_batch(name)
        values[f"batch: {name}"], pictures[name] = outline(batch), pixels_of(batch)
        labels[name] = {key: x.tolist() for key, x in batch.items() if torch.is_tensor(x) and key not in PIXEL_KEYS}
    for name in ("whole frames", "clips", "follow"):
        values[f"sample: {name}"] = outline(open_samples(**BATCHES[name])[-1])
    with tempfile.TemporaryDirectory() as folder:
        values["a video lost"] = with_a_video_lost(Path(folder))
    np.savez_compressed(STORED / "samples.npz", labels=json.dumps(labels).encode(), **pictures)
    return values | {f"places: {name}": places(name) for name in PLACES} | {"detections": detections()}


def pixels_of(batch):
    pixels = batch.get("video", batch.get("image"))
    return (pixels if pixels.dtype == torch.uint8 else (pixels * 255).round().byte()).numpy()


@cache
def recorded_arrays():
    with np.load(STORED / "samples.npz") as arrays:
        return dict(arrays) | {"labels": json.loads(arrays["labels"].item())}


def assert_same_picture(now, then, most=4, mean=1.5):
    """FFmpeg and torchvision round a level or two otherwise from one build or processor to the next."""
    assert now.shape == then.shape and now.dtype == then.dtype
    levels = abs(now.astype(int) - then)
    assert levels.max() <= most and levels.mean() <= mean


def assert_as_recorded(batch, name, is_cached=False):
    assert outline(batch) == recorded("samples")[f"batch: {name}"]
    is_folded = name.startswith("crop and flip") and not is_cached  # the crop is then FFmpeg's, not torchvision's
    assert_same_picture(pixels_of(batch), recorded_arrays()[name], *[40, 2.5] * is_folded)
    for key, then in recorded_arrays()["labels"][name].items():
        if batch[key].is_floating_point():
            np.testing.assert_allclose(batch[key].tolist(), then, atol=1e-4, err_msg=key)
        else:
            assert batch[key].tolist() == then, key


@pytest.mark.parametrize("name", BATCHES)
def test_a_batch_is_as_released(name):
    batch = first_batch(name)
    assert isinstance(batch, vd.Batch)
    assert_as_recorded(batch, name)


@pytest.mark.parametrize("name", ["clips", "crop and flip"])
def test_a_collate_function_gets_the_released_samples(name):
    assert_as_recorded(vd.collate(first_batch(name, collate_fn=list)), name)


def test_with_a_cache_the_augmented_pixels_are_the_released_ones(tmp_path):
    frames = open_samples(**BATCHES["crop and flip"], cache=tmp_path)
    assert_as_recorded(next(iter(vd.make_loader(frames, batch_size=4, shuffle=True))), "crop and flip", is_cached=True)


def test_transform_objects_draw_as_their_names_did():
    from torchvision.transforms import v2

    augment = vd.Augment([v2.RandomResizedCrop((12, 16), scale=(0.3, 1)), v2.RandomHorizontalFlip()])
    loader = vd.make_loader(open_samples(**ANN, **FULL, transform=augment), batch_size=4, shuffle=True)
    assert_as_recorded(next(iter(loader)), "crop and flip")


@pytest.mark.parametrize("name", ["whole frames", "clips", "follow"])
def test_a_sample_has_the_released_keys_and_types(name):
    assert outline(open_samples(**BATCHES[name])[-1]) == recorded("samples")[f"sample: {name}"]


@pytest.mark.parametrize("name", PLACES)
def test_each_index_is_the_released_sample(name):
    assert_holds(places(name), recorded("samples")[f"places: {name}"])


def test_the_reader_gives_the_released_pixels():
    for key, pixels in reader_pixels().items():
        assert_same_picture(pixels, recorded_arrays()[key])


def test_detection_targets_keep_their_conventions():
    assert_holds(detections(), recorded("samples")["detections"])


def test_the_released_samples_stand_in_for_those_that_cannot_be_read(tmp_path):
    assert with_a_video_lost(tmp_path) == recorded("samples")["a video lost"]
