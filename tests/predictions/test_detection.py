import numpy as np
import pytest
import torch

import vidlabel_data as vd
from tests.datasets import box, make_dataset, mask


@pytest.mark.parametrize("style", ["torchvision", "detr"])
@pytest.mark.parametrize(
    "options",
    [{"output_size": (50, 50)}, {"views": "right", "short_side": 33}, {"follow": True, "output_size": (20, 30)}],
)
def test_targets_come_back_to_their_source_boxes(street, style, options):
    clips = vd.ClipDataset(street, release="latest", videos="a", length=2, stride=2, step=1, **options)
    batch = vd.collate([clips[50], clips[55]])
    images, targets = vd.to_detection(batch, style)
    assert len(images) == 4 and images[0].dtype == torch.float32 and images[0].max() <= 1
    assert targets[0]["labels"].tolist() == [1 if style == "torchvision" else 0]
    results = vd.to_source(batch, targets, style)
    assert [result["frame_index"] for result in results] == [50, 52, 55, 57]
    for result in results:
        assert (result["video_id"], result["labels"]) == ("a", ["car"])
        assert result["boxes"][0].tolist() == pytest.approx([result["frame_index"], 36, result["frame_index"] + 20, 56])


def test_detr_boxes_are_normalised_centres(street):
    batch = vd.collate([vd.FrameDataset(street, release="latest")[14]])
    assert vd.to_detection(batch, "detr")[1][0]["boxes"][0].tolist() == pytest.approx([0.25, 46 / 64, 20 / 96, 20 / 64])


@pytest.mark.filterwarnings("ignore::vidlabel_data.VidlabelWarning")
def test_masks_come_back_and_boxes_without_area_are_left_out(tmp_path):
    pixels = np.zeros((64, 96), bool)
    pixels[40:50, 50:61] = True
    dataset = make_dataset(tmp_path, {"a": [mask(0, pixels), box(0, (100, 0, 110, 5))]}, frames=1)
    batch = vd.collate([vd.FrameDataset(dataset, release="latest", masks=True, short_side=128)[0]])
    (result,) = vd.to_source(batch, vd.to_detection(batch)[1])
    assert np.array_equal(result["masks"], pixels[None])


def test_an_object_without_a_class_is_no_target(street):
    crops = vd.FrameDataset(street, release="latest", follow=True, classes="markers", output_size=(8, 8))
    with pytest.raises(vd.ConfigError, match="has no class"):
        vd.to_detection(vd.collate([crops[0]]))


def test_a_wrong_style_is_caught(street):
    batch = vd.collate([vd.FrameDataset(street, release="latest")[0]])
    with pytest.raises(vd.ConfigError, match="count from 1"):
        vd.to_source(batch, vd.to_detection(batch, "detr")[1])


@pytest.mark.parametrize(
    ("prediction", "message"),
    [
        (torch.ones(1, 4), "a dict with `boxes` and `labels`"),
        ({"boxes": torch.ones(1, 4)}, r"has the keys \['boxes'\]"),
        ({"boxes": torch.ones(2, 4), "labels": torch.ones(1)}, "four numbers for each label"),
        ({"boxes": torch.ones(1, 4), "labels": torch.ones(1), "masks": torch.ones(1, 16, 24)}, "Resize them"),
    ],
)
def test_a_malformed_prediction_is_named(street, prediction, message):
    with pytest.raises(vd.ConfigError, match=message):
        vd.to_source(vd.collate([vd.FrameDataset(street, release="latest")[0]]), [prediction])


def test_predictions_may_be_arrays_or_empty(street):
    batch = vd.collate([vd.FrameDataset(street, release="latest")[0]] * 2)
    found = {"boxes": np.array([[1, 2, 3, 4]]), "labels": np.array([1.0])}
    one, none = vd.to_source(batch, [found, {"boxes": [], "labels": []}])
    assert (one["boxes"].tolist(), one["labels"]) == ([[1, 2, 3, 4]], ["car"])
    assert (none["boxes"].shape, none["labels"]) == ((0, 4), [])
