"""Left out is not empty: a frame that shows an object is never served as known to show none."""

import itertools
import json

import numpy as np
import pytest

import vidlabel_data as vd
from tests.datasets import box, make_dataset, marker, mask
from tests.negatives.helpers import LEFT, RIGHT, coco, frames_of, labelled, negatives

HALVES = {"left": 0, "right": 64}


def add_halves(dataset, **fields):
    for name, x in HALVES.items():
        dataset.add_view(vd.View(view_id=name, video_id="v", region=vd.Region(x=x, y=0, width=64, height=64), **fields))


def pixels_at(corners):
    pixels = np.zeros((64, 128), bool)
    pixels[corners[1] : corners[3], corners[0] : corners[2]] = True
    return pixels


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Frames 0 to 49 were searched. Each object lies in one half."""
    dataset, chance, rows = labelled(tmp_path_factory.mktemp("mixed"), frames=60), np.random.default_rng(0), []
    add_halves(dataset)
    for frame, (side, corners) in itertools.product(range(60), zip(HALVES, (LEFT, RIGHT), strict=True)):
        if chance.random() < 0.45:
            label = str(chance.choice(["cat", "dog"]))
            row = mask(frame, pixels_at(corners), label) if chance.random() < 0.3 else box(frame, corners, label)
            row |= {"origin": str(chance.choice(["human", "model"])), "confidence": chance.random()}
            row |= {"status": str(chance.choice(["approved", "unreviewed"])), "ignore": chance.random() < 0.1}
            rows.append((side, row | {"view_id": side if chance.random() < 0.2 else None}))
    dataset.add_annotations([row for _, row in rows], video_id="v")
    dataset.mark_labelled("v", range(50))
    dataset.build()
    return dataset, rows


@pytest.mark.parametrize("labels", [None, ["dog"]])
@pytest.mark.parametrize(
    "filters", [{}, {"origins": "human"}, {"statuses": "approved"}, {"min_confidence": 0.5}, {"kinds": "box"}]
)
@pytest.mark.parametrize(
    ("view", "inherit"), [(None, "auto"), ("v.labelled", False), ("left", True), ("right", "auto")]
)
def test_the_negatives_are_the_searched_frames_that_show_no_class(mixed, view, inherit, filters, labels):
    dataset, rows = mixed
    inside = [row for side, row in rows if view not in HALVES or side == view]
    showing = {row["start_frame"] for row in inside if row["ignore"] or row["label"] in (labels or [row["label"]])}
    found = set(negatives(dataset, views=view, inherit=inherit, labels=labels, **filters))
    assert not found & showing
    assert found >= set(range(50)) - showing


def test_a_tile_is_no_negative_where_a_filter_took_its_object(tmp_path):
    rows = [box(0, LEFT, "cat"), box(1, LEFT, "cat"), box(1, RIGHT, "cat", origin="model")]
    dataset = labelled(tmp_path, rows, videos="uvw")
    add_halves(dataset)
    dataset.build()
    assert negatives(dataset, views="right", origins="human") == [0]
    dataset.add_annotations([box(0, LEFT, "dog", origin="model")], video_id="v")
    dataset.build(origins="human")
    assert (negatives(dataset, views="right"), negatives(dataset, labels="dog", exclude="w")) == ([0], [1])


def test_a_class_that_a_view_does_not_allow_is_not_known_to_be_absent(tmp_path):
    dataset = labelled(tmp_path, [box(0, LEFT, "cat"), box(1, LEFT, "dog"), box(2, RIGHT, "dog")])
    add_halves(dataset, allowed_labels=["cat"])
    dataset.build()
    assert negatives(dataset, views="left") == [2]
    assert negatives(dataset, views="left", labels=["cat"]) == [1, 2]


def test_markers_do_not_vouch_for_objects_in_a_split_without_any(tmp_path):
    dataset = labelled(tmp_path, [marker(0, 5, "groom")], videos="vw")
    dataset.add_annotations([box(0, LEFT, "cat")], video_id="w")
    dataset.build()
    assert negatives(dataset, videos="v", classes="objects") == negatives(dataset, videos="v", labels="cat") == []


def test_a_filtered_marker_is_no_background(tmp_path):
    rows = [marker(0, 1, "groom"), marker(4, 13, "groom", origin="model")]
    dataset = labelled(tmp_path, [*rows, *(box(n, LEFT, "cat", track_id=0) for n in range(16))])
    dataset.build()
    options, gaps = {"classes": "markers", "origins": "human"}, {2, 3, 14, 15}
    samples = frames_of(dataset, anchor="marker", background=0.8, **options)
    assert {int(x["frame_index"]) for x in samples if x["label"] < 0} == gaps
    followed = frames_of(dataset, follow=True, output_size=(8, 8), **options)
    assert {int(x["frame_index"]) for x in followed} == {0, 1, *gaps}
    dataset.build(origins="human")
    samples = frames_of(dataset, anchor="marker", background=0.8, classes="markers")
    assert {int(x["frame_index"]) for x in samples if x["label"] < 0} == gaps
    dataset.mark_labelled("v", range(16))
    dataset.build()
    assert set(negatives(dataset, **options)) == gaps


@pytest.mark.h5py
def test_frames_with_only_predictions_are_no_negatives_of_the_human_rows(tmp_path):
    import sleap_io as sio

    dataset, points = labelled(tmp_path, labels=()), np.array([[30.0, 20], [60, 40]])
    skeleton, video = sio.Skeleton(["head", "tail"]), sio.Video("v.mp4", open_backend=False)
    instances = [sio.Instance.from_numpy(points, skeleton)], [], [sio.PredictedInstance.from_numpy(points, skeleton)]
    frames = [sio.LabeledFrame(video, n, each, is_negative=not each) for n, each in enumerate(instances)]
    sio.save_slp(sio.Labels(frames), str(tmp_path / "v.slp"), embed=False)
    vd.import_labels(dataset, tmp_path / "v.slp")
    dataset.build()
    assert negatives(dataset, views="*.labelled", origins="human") == [1]


def test_an_object_lost_on_the_way_in_leaves_no_negative(tmp_path):
    dataset = labelled(tmp_path, [box(0, LEFT, "cat"), mask(5, pixels_at(LEFT), "cat")])
    summary = vd.import_labels(dataset, coco(tmp_path / "a.json", [2], [3], box=(10, 10, 0, 0)))
    dataset.mark_labelled("v", [5, 6])
    dataset.mark_labelled("v", [7], ["groom"])
    dataset.add_annotations([marker(7, 7, "groom")], video_id="v")
    dataset.build()
    assert (summary.negative_frames, negatives(dataset, views="*.labelled")) == (1, [3, 6])
    vd.export_labels(dataset, tmp_path / "out.json", images=False)
    names = [image["file_name"] for image in json.loads((tmp_path / "out.json").read_text())["images"]]
    assert [int(name[-10:-4]) for name in names] == [0, 3, 5, 6]  # 5 with its mask


def test_an_old_state_ends_its_epoch_on_the_old_negatives(tmp_path):
    dataset = labelled(tmp_path, [box(0, LEFT, "cat")])
    vd.import_labels(dataset, coco(tmp_path / "a.json", [2, 3], [1]), origin="model")
    dataset.build()
    samples = frames_of(dataset, views="*.labelled", origins="human")
    old, new = vd.make_loader(samples, order_version=1), vd.make_loader(samples)
    next(iter(old))
    new.load_state_dict(old.state_dict())
    assert [[int(batch["frame_index"]) for batch in new] for _ in range(2)] == [[2, 3], [1]]


@pytest.mark.parametrize("style", ["torchvision", "detr"])
def test_to_detection_does_not_pass_off_unlabelled_frames_as_empty(tmp_path, style):
    dataset = make_dataset(tmp_path, {"v": [box(2)]}, frames=4)
    dataset.mark_labelled("v", [0])
    dataset.build()
    batch = vd.collate([vd.ClipDataset(dataset, release="latest", length=4)[0]])
    with pytest.warns(vd.VidlabelWarning, match='unlabelled="drop"'):
        every, targets = vd.to_detection(batch, style)
    assert [bool(x["annotated"]) for x in targets] == [True, False, True, False]
    images, targets = vd.to_detection(batch, style, unlabelled="drop")
    assert [len(x["boxes"]) for x in targets] == [0, 1] and images[1].equal(every[2]) and len(images) == 2
