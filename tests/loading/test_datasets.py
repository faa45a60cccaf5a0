import inspect
import json
import pickle

import numpy as np
import pytest
import torch
from torch.utils.data import ConcatDataset, DataLoader, Subset

import vidlabel_data as vd
from tests.datasets import assert_same, box, make_dataset, marker, mask, shown

REGION = {"x": 40, "y": 32, "width": 40, "height": 32}


def frames(dataset, **options):
    return vd.FrameDataset(dataset, release="latest", **options)


def clips(dataset, **options):
    return vd.ClipDataset(dataset, release="latest", **options)


def starts(dataset):
    return [int(sample["frame_index"].flatten()[0]) for sample in dataset]


def test_a_frame_sample(street):
    sample = frames(street, videos="b")[23]
    assert shown(sample["image"]) == sample["frame_index"] == 23
    assert sample["image"].shape == (3, 64, 96) and sample["image"].dtype == torch.uint8
    assert (sample["video_id"], sample["view_id"]) == ("b", None)
    assert sample["time_s"].item() == pytest.approx(23 / 25)
    assert sample["boxes"].tolist() == [[23, 36, 43, 56]]
    assert (sample["labels"].tolist(), sample["track_ids"].tolist()) == ([0], [0])
    assert sample["frame_labels"].tolist() == [0, 0, 1, 0] and sample["label"] == 2


def test_clips_cover_the_tail(street):
    dataset = clips(street, videos="a", length=4, stride=4)
    assert starts(dataset) == [0, 16, 32, 47]
    sample = dataset[-1]
    assert [shown(image) for image in sample["video"]] == sample["frame_index"].tolist() == [47, 51, 55, 59]
    assert sample["clip_position"].tolist() == [0, 1, 2, 3]
    assert sample["boxes"][:, 0].tolist() == [47, 51, 55, 59]


def test_clips_stay_in_one_window_and_short_ones_are_padded_or_dropped(tmp_path):
    view = {"view_id": "v", "video_id": "a", "frame_ranges": [[2, 4], [5, 14], [55, 59]]}
    dataset = make_dataset(tmp_path, {"a": []}, views=[view])
    padded = clips(dataset, views="v", length=5, frames="all")
    assert starts(padded) == [2, 5, 10, 55]
    assert [shown(image) for image in padded[0]["video"]] == [2, 3, 4, 4, 4]
    assert padded[0]["valid"].tolist() == [True, True, True, False, False]
    assert starts(clips(dataset, views="v", length=5, frames="all", short="drop")) == [5, 10, 55]


def test_fps_follows_the_timestamps(tmp_path):
    dataset = make_dataset(tmp_path, {"a": []}, frames=30, pts=[*range(20), *range(20, 40, 2)])
    sample = clips(dataset, length=4, fps=25 / 4, step=12, frames="all")[1]
    assert sample["frame_index"].tolist() == [12, 16, 20, 22]


@pytest.mark.parametrize(
    ("options", "shape", "expected"),
    [
        ({"output_size": (48, 48)}, (48, 48), [5, 26, 15, 36]),
        ({"output_size": (48, 48), "fit": "stretch"}, (48, 48), [5, 27, 15, 42]),
        ({"output_size": (32, 32), "fit": "crop"}, (32, 32), [0, 18, 7, 28]),
        ({"short_side": 32}, (32, 48), [5, 18, 15, 28]),
    ],
)
def test_sizes_move_boxes_with_the_pixels(street, options, shape, expected):
    sample = frames(street, **options)[10]
    assert sample["image"].shape == (3, *shape)
    assert sample["boxes"].tolist() == [expected]


def test_letterbox_bars_are_black(street):
    image = frames(street, output_size=(48, 48))[10]["image"]
    assert not image[:, :8].any() and not image[:, 40:].any()
    assert shown(image[:, 8:40]) == 10


def test_a_view_inherits_rows_cut_to_its_region(street):
    right = frames(street, views="right")
    assert len(right) == 60 and right[0]["annotated"] and not len(right[0]["boxes"])
    assert not len(right[32]["boxes"])  # 4 of its 20 pixels are inside
    assert right[33]["boxes"].tolist() == [[0, 36, 5, 56]]
    assert len(frames(street, views="right", min_visibility=0.1)[32]["boxes"]) == 1


def test_copied_rows_are_not_doubled(tmp_path):
    rows = [
        box(0, (50, 40, 60, 50), annotation_id=2**62 + 1),
        box(0, (50, 40, 60, 50), annotation_id=2, view_id="v", extra={"derived_from": 2**62 + 1}),
        box(0, (35, 40, 50, 50), annotation_id=3),
        box(0, (50, 40, 60, 50), annotation_id=4, label="person"),
    ]
    view = {"view_id": "v", "video_id": "a", "region": REGION, "allowed_labels": ["car"]}
    dataset = make_dataset(tmp_path, {"a": rows}, views=[view], frames=2)
    assert frames(dataset)[0]["annotation_ids"].tolist() == [3, 4, 2**62 + 1]
    assert frames(dataset, views="v")[0]["annotation_ids"].tolist() == [2]
    assert frames(dataset, views="v", inherit=True)[0]["annotation_ids"].tolist() == [2, 3]


def test_a_box_and_a_mask_of_one_track_are_one_object(tmp_path):
    pixels = np.zeros((64, 96), bool)
    pixels[40:50, 50:60] = True
    rows = [box(1, (48, 38, 62, 52), track_id=7, annotation_id=1), mask(1, pixels, track_id=7), box(1, annotation_id=2)]
    dataset = make_dataset(tmp_path, {"a": rows}, frames=2)
    sample = frames(dataset, masks=True, output_size=(48, 48))[0]
    assert sample["annotation_ids"].tolist() == [1, 2] and sample["has_mask"].tolist() == [True, False]
    assert sample["masks"][0, 28:33, 25:30].all() and sample["masks"].sum() == 25
    assert_same(pickle.loads(pickle.dumps(frames(dataset, masks=True, output_size=(48, 48))))[0], sample)


def test_keypoints_go_through_views_and_collation(tmp_path):
    label = vd.Skeleton.named(["nose", "left_ear", "right_ear"]).on("mouse")
    rows = [box(frame, (42, 34, 70, 60), "mouse", keypoints=[[50, 40, 2], [10, 10, 2], [0, 0, 0]]) for frame in (0, 1)]
    view = {"view_id": "v", "video_id": "a", "region": REGION, "output_size": (20, 16)}
    dataset = make_dataset(tmp_path, {"a": rows}, views=[view], labels=[label], frames=2)
    loaded = clips(dataset, views="v", length=2, keypoints=True)
    batch = vd.collate([loaded[0], loaded[0]])
    assert batch["keypoints"].tolist() == [[[5, 4, 2], [0, 0, 0], [0, 0, 0]]] * 4
    assert batch["keypoint_flip"][0].tolist() == [0, 2, 1]
    assert loaded.skeletons["mouse"].names[0] == "nose"


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    rows = [
        box(3, label="person"),
        box(13, origin="model", confidence=0.7),
        box(23, origin="model", confidence=0.2, status="approved"),
        box(24),
        marker(40, 41),
    ]
    return make_dataset(tmp_path_factory.mktemp("mixed"), {"a": rows, "b": []})


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [3, 13, 23, 24]),
        ({"step": 5}, [3, 13, 23]),
        ({"labels": ["person"]}, [3, 13, 23, 24]),
        ({"origins": ["model"]}, [13, 23]),
        ({"min_confidence": 0.7}, [3, 13, 24]),
        ({"statuses": "approved"}, [23]),
        ({"kinds": ["marker"]}, [40, 41]),
        ({"classes": "markers"}, [40, 41]),
        ({"frames": "all", "step": 25, "exclude": "a"}, [0, 25, 50]),
    ],
)
def test_which_frames_are_samples(mixed, options, expected):
    assert starts(frames(mixed, **options)) == expected


def test_a_clip_needs_an_annotated_frame_among_its_own(mixed):
    assert starts(clips(mixed, length=2, stride=10, step=1)) == [3, 13, 14, 23, 24]


@pytest.mark.parametrize(
    ("options", "names", "labels"),
    [
        ({"labels": ["person", "car"]}, ["person", "car"], [[0], [1]]),
        ({"labels": ["car"]}, ["car"], [[], [0]]),
        ({"class_map": {"car": "thing", "person": "thing"}}, ["thing", "jump", "rest"], [[0], [0]]),
        ({"class_map": {"car": "thing"}, "labels": ["jump", "thing"]}, ["jump", "thing"], [[], [1]]),
        ({"classes": "objects"}, ["car", "person"], [[1], [0]]),
    ],
)
def test_classes(mixed, options, names, labels):
    dataset = frames(mixed, **options)
    assert dataset.class_names == names
    assert [dataset[index]["labels"].tolist() for index in (0, 1)] == labels


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"videos": ["A"]}, "videos: 'A' matches no video.*Did you mean 'a'"),
        ({"views": ["lfet"]}, "Did you mean 'left'"),
        ({"labels": ["cars"]}, "Did you mean 'car'"),
        ({"output_sise": (1, 1)}, "Did you mean 'output_size'"),
        ({"output_size": 224}, "'output_size' is 224"),
        ({"length": 4}, "option of ClipDataset"),
        ({"exclude": "*"}, "exclude .* removes every video"),
        ({"views": "left", "videos": "b"}, "none of the views"),
        ({"origins": ["model"]}, "no samples: frames is 'annotated'.*origins removed 183"),
        ({"keypoints": True}, "none of the classes"),
        ({"follow": True}, "follow needs output_size"),
        ({"count": 3}, "count needs anchor"),
    ],
)
def test_mistakes_are_named(street, options, message):
    with pytest.raises(vd.ConfigError, match=message):
        frames(street, **options)


def test_a_missing_video_says_where_it_was_sought(tmp_path):
    dataset = make_dataset(tmp_path, {"a": [box(0)]}, frames=2)
    (tmp_path / "videos").rename(tmp_path / "moved")
    with pytest.raises(vd.VideoError, match=r"videos/a\.mp4"):
        frames(dataset)
    assert len(frames(dataset, roots=[tmp_path / "moved"])) == 1


def test_the_folder_class_points_to_frame_dataset(street):
    with pytest.raises(Exception, match="FrameDataset"):
        next(iter(DataLoader(street)))


def test_stock_loaders_and_wrappers_work(street):
    dataset = frames(street, videos="a")
    wrapped = Subset(ConcatDataset([dataset, dataset]), [5, 70])
    batch = next(iter(DataLoader(wrapped, batch_size=2, num_workers=1, collate_fn=vd.collate)))
    assert [shown(image) for image in batch["image"]] == [5, 10]
    assert batch["sample_index"].tolist() == [0, 1] and not batch["is_padding"].any()


def test_a_batch_equals_its_samples_read_singly(street):
    dataset = clips(street, views=["left", "right"], length=3, stride=2, step=1)
    indices = [40, 3, 3, 41, 90]
    for index, sample in zip(indices, dataset.__getitems__(indices), strict=True):
        assert_same(sample, dataset[index])


def test_samples_of_different_sizes_are_refused(tmp_path):
    views = [{"view_id": "part", "video_id": "a", "region": REGION}, {"view_id": "whole", "video_id": "a"}]
    dataset = frames(make_dataset(tmp_path, {"a": [box(0)]}, views=views, frames=2), views="*")
    for read in (lambda: vd.collate(list(dataset)), lambda: list(vd.make_loader(dataset, batch_size=2))):
        with pytest.raises(vd.ConfigError, match=r"from 'part' and .* from 'whole'. Set output_size"):
            read()


def test_help_shows_the_options():
    parameters = inspect.signature(vd.ClipDataset).parameters
    assert (parameters["stride"].default, parameters["fit"].default) == (1, "letterbox")


def test_describe_is_json(street):
    described = json.loads(json.dumps(clips(street, length=4).describe()))
    assert described["counts"]["samples"] == 45 and described["release"] == street.release("latest").release_id
