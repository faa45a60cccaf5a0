"""Predictions on tiles come back as the objects that were labelled on the whole frame."""

import numpy as np
import pytest
import torch

import vidlabel_data as vd
from tests.datasets import box, make_dataset, mask
from vidlabel_data.spec.masks import decode_mask
from vidlabel_data.spec.tiles import tile_views

FRAMES = 30
Y, X = np.mgrid[:64, :96]
DISC = (X - 47) ** 2 + (Y - 30) ** 2 < 24**2


def scattered(frame):
    """Boxes from tiny to larger than a tile, which do not touch each other."""
    rng, boxes = np.random.default_rng(frame), []
    for _ in range(20):
        size = rng.integers(4, [75, 50] if rng.random() < 0.3 else 20, 2)
        corner = rng.integers(0, [96, 64] - size)
        new = (*corner.tolist(), *(corner + size).tolist())
        if not any(new[0] - 5 < x[2] and x[0] < new[2] + 5 and new[1] - 5 < x[3] and x[1] < new[3] + 5 for x in boxes):
            boxes.append(new)
    return boxes


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    rows = {"a": [box(frame, corners) for frame in range(FRAMES) for corners in scattered(frame)], "b": [mask(0, DISC)]}
    whole = vd.Region(x=0, y=0, width=96, height=64)
    layouts = [("lapped", "a", (40, 40), 0.25), ("touching", "a", (48, 32), 0), ("round", "b", (40, 40), 0.25)]
    views = [
        tile.model_dump()
        for name, video, size, overlap in layouts
        for tile in tile_views(vd.View(view_id=name, video_id=video, region=whole), size, overlap=overlap)
    ]
    return make_dataset(tmp_path_factory.mktemp("field"), rows, views=views, frames=FRAMES)


def tiles_of(field, views, **options):
    return vd.FrameDataset(field, release="latest", views=views, min_visibility=0, **options)


def perfect_results(dataset, noise=0.0):
    generator, results = torch.Generator().manual_seed(0), []
    for batch in vd.make_loader(dataset, batch_size=7):
        targets = vd.to_detection(batch)[1]
        for target in targets:
            target["scores"] = 0.6 + 0.4 * torch.rand(len(target["boxes"]), generator=generator)
            target["boxes"] += noise * (torch.rand(target["boxes"].shape, generator=generator) - 0.5)
        results += vd.to_source(batch, targets)
    return results


def result(view, *boxes, **more):
    where = {"video_id": "a", "view_id": view, "frame_index": 0, "is_padding": False}
    return where | {"boxes": torch.tensor(boxes).reshape(-1, 4), "labels": ["car"] * len(boxes)} | more


@pytest.mark.parametrize("views", ["lapped-*", "touching-*"])
@pytest.mark.parametrize("options", [{}, {"output_size": (90, 50)}])
def test_tiles_give_each_object_once_and_whole(field, views, options):
    tiles = tiles_of(field, views, **options)
    results = perfect_results(tiles, noise=0.8)
    rows = vd.to_rows(results, tiles, tool="oracle")
    assert sum(len(x["boxes"]) for x in results) > 1.3 * len(rows)
    for frame in range(FRAMES):
        found = np.array([row["box"] for row in rows if row["start_frame"] == frame])
        assert len(found) == len(scattered(frame))
        assert all(np.abs(found - corners).max(axis=1).min() < 2.5 for corners in scattered(frame))
    assert vd.to_rows(reversed(results), tiles, tool="oracle") == rows


def test_the_pieces_of_a_mask_are_joined_and_stored(field, tmp_path):
    tiles = tiles_of(field, "round-*", masks=True)
    rows = vd.to_rows(perfect_results(tiles), tiles, tool="oracle", tool_version="2")
    target = make_dataset(tmp_path, {"b": [box(0)]}, frames=1)
    target.add_annotations(rows)
    (stored,) = target.annotations(origin="model").to_pylist()
    assert (stored["kind"], stored["tool"], stored["tool_version"], stored["view_id"]) == ("mask", "oracle", "2", None)
    assert stored["confidence"] > 0.6 and np.array_equal(decode_mask(stored["mask"]), DISC)
    assert not target.validate(deep=True)


def test_objects_that_overlap_stay_apart(field):
    pair = [(29, 4, 39, 20), (29, 6, 39, 22)]
    results = [result("lapped-r0c0", *pair), result("lapped-r0c1", *pair[::-1])]
    results.append(result("lapped-r0c1", pair[0], labels=["person"]))
    rows = vd.to_rows(results, tiles_of(field, "lapped-*"), tool="t")
    assert [(row["label"], row["box"]) for row in rows] == [("car", pair[0]), ("car", pair[1]), ("person", pair[0])]
    assert len(vd.to_rows(results, tool="t", merge_iou=None)) == 5


def test_the_whole_box_wins_over_a_surer_piece(field):
    piece = result("lapped-r0c0", (30, 4, 40, 12), scores=torch.tensor([1.0]))
    whole = result("lapped-r0c1", (29, 2, 66, 30), scores=torch.tensor([0.6]))
    (row,) = vd.to_rows([piece, whole], tiles_of(field, "lapped-*"), tool="t")
    assert (row["box"], row["confidence"]) == ((29, 2, 66, 30), 1)


def test_keypoints_come_from_the_piece_that_has_them(field):
    left = result("lapped-r0c0", (10, 4, 40, 20), keypoints=torch.tensor([[[12, 9, 1], [0, 0, 0], [0, 0, 0]]]))
    right = result("lapped-r0c1", (28, 4, 60, 20), keypoints=torch.tensor([[[0, 0, 0], [55, 9, 0.7], [0, 0, 0]]]))
    (row,) = vd.to_rows([left, right], tiles_of(field, "lapped-*"), tool="t")
    assert row["box"] == (10, 4, 60, 20) and row["keypoints"] == [[12, 9, 2], [55, 9, 2], [0, 0, 0]]


def test_padding_low_scores_and_empty_boxes_are_left_out():
    boxes = (0, 0, 5, 5), (9, 9, 20, 20), (30, 30, 30, 40), (float("nan"), 0, 5, 5)
    results = [result(None, *boxes, scores=torch.tensor([0.25, 0.5, 1, 1])), result(None, boxes[0], is_padding=True)]
    assert [row["box"] for row in vd.to_rows([*results, result(None)], tool="t")] == [boxes[1]]
    assert len(vd.to_rows(results, tool="t", min_score=0)) == 2


def test_overlapping_clips_give_each_frame_once(street):
    clips = vd.ClipDataset(street, release="latest", videos="a", length=4, step=2)
    assert [row["start_frame"] for row in vd.to_rows(perfect_results(clips), tool="t")] == list(range(60))


@pytest.mark.parametrize(
    ("results", "options", "message"),
    [
        ([[result(None)]], {}, "one flat list"),
        ([result(None, (0, 0, 5, 5), scores=torch.tensor([3.2]))], {}, "sigmoid"),
        ([result("left", (0, 0, 5, 5)), result("right", (0, 0, 5, 5))], {}, "must know where they lie"),
        ([], {"min_score": 50}, "min_score"),
        ([], {"dataset": "folder"}, "FrameDataset"),
    ],
)
def test_mistakes_are_named(results, options, message):
    with pytest.raises(vd.ConfigError, match=message):
        vd.to_rows(results, tool="t", **options)
