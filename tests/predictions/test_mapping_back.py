"""Crops, bars and skeletons on the way back. The stand-in model answers with its targets, unless given another."""

import numpy as np
import pytest
import torch

import vidlabel_data as vd
from tests.datasets import box, make_dataset
from vidlabel_data.spec.masks import read_mask_header

FLY = vd.Skeleton.named(["head", "tail"]).on("fly")


def strip(name, x, width):
    return {"view_id": name, "video_id": "a", "region": {"x": x, "y": 0, "width": width, "height": 64}}


def predict(tmp_path, rows, model=lambda batch, targets: targets, stored=(), labels=("car",), **options):
    folder = make_dataset(tmp_path, {"a": rows}, views=stored, labels=labels, frames=2)
    samples, results = vd.FrameDataset(folder, release="latest", **options), []
    for batch in vd.make_loader(samples, batch_size=4):
        results += vd.to_source(batch, model(batch, vd.to_detection(batch)[1]))
    return vd.to_rows(results, samples, tool="stand-in")


def boxes(rows):
    return sorted(tuple(round(x) for x in row["box"]) for row in rows)


@pytest.mark.parametrize("tracks", [(0, 1), (None, None)])
@pytest.mark.parametrize("sees_both", [False, True])
def test_two_followed_animals_that_overlap_stay_two_rows(tmp_path, tracks, sees_both):
    both = [(40, 10, 80, 50), (46, 14, 86, 54)]

    def model(batch, targets):
        corners = torch.cat([torch.tensor(both).reshape(4, 2), torch.ones(4, 1)], dim=1)
        seen = [(corners @ matrix.inverse().T)[:, :2].reshape(2, 4) for matrix in batch["source_matrix"]]
        return [{"boxes": x, "labels": torch.ones(2)} for x in seen] if sees_both else targets

    rows = [box(0, corners, track_id=track) for corners, track in zip(both, tracks, strict=True)]
    assert boxes(predict(tmp_path, rows, model, follow=True, output_size=(60, 60))) == both


def test_nothing_on_a_views_black_bars_is_written(tmp_path):
    found = {
        "boxes": torch.tensor([[8.0, 10, 28, 30], [50, 40, 62, 60]]),
        "labels": torch.tensor([1, 1]),
        "masks": torch.ones(2, 64, 64),
        "keypoints": torch.tensor([[[10.0, 20, 2], [20, 20, 2]]] * 2),
    }
    options = {"views": ["lane"], "output_size": (64, 64)}  # bars of 16 pixels
    rows = [box(0, (50, 10, 60, 30), "fly")]
    [row] = predict(tmp_path, rows, lambda *_: [found], [strip("lane", 48, 32)], [FLY], **options)
    assert boxes([row]) == [(48, 10, 60, 30)]
    assert read_mask_header(row["mask"]).box == (48, 0, 80, 64)
    assert row["keypoints"] == [[0, 0, 0], [52, 20, 2]]


def test_a_tile_that_cuts_an_object_does_not_win_over_one_that_shows_it_whole(tmp_path):
    corners, points = (42, 10, 72, 30), [[44, 20, 2], [71, 20, 2]]
    tiles = [strip("left", 0, 70), strip("right", 26, 70)]
    rows = [box(0, corners, "fly", keypoints=points)]
    [row] = predict(tmp_path, rows, stored=tiles, labels=[FLY], views=["*"], keypoints=True)
    assert (boxes([row]), row["keypoints"]) == ([corners], points)


def test_the_crops_of_a_group_are_merged_by_what_each_shows(tmp_path):
    options = {"output_size": (64, 64), "fit": "crop", "together": {"by": "crop", "count": 2}, "min_visibility": 0}
    assert boxes(predict(tmp_path, [box(0, (2, 10, 94, 30))], **options)) == [(2, 10, 94, 30)]


def test_each_row_has_the_keypoints_of_its_own_label(tmp_path):
    bee, fly = [[12, 12, 2], [20, 20, 2], [28, 28, 2]], [[62, 12, 2], [78, 28, 2]]
    labels = [vd.Skeleton.named(["head", "thorax", "tail"]).on("bee"), FLY, "food"]
    rows = [box(0, (10, 10, 30, 30), "bee", keypoints=bee), box(0, (60, 10, 80, 30), "fly", keypoints=fly)]
    found = predict(tmp_path, [*rows, box(0, label="food")], labels=labels, keypoints=True)
    assert [row.get("keypoints") for row in found] == [bee, fly, None]


def test_keypoints_keep_their_scores(tmp_path):
    def model(batch, targets):
        return [targets[0] | {"keypoints": torch.tensor([[[12, 12, 0.99], [28, 28, 0.01]]])}]

    [row] = predict(tmp_path, [box(0, (10, 10, 30, 30), "fly")], model, labels=[FLY])
    assert np.allclose(row["keypoints"], [[12, 12, 2], [28, 28, 2]])
    assert row["extra"] == {"vidlabel_data": {"scores": [0.99, 0.01]}}


def test_pixels_are_not_taken_for_shares(tmp_path):
    batch = vd.collate([vd.FrameDataset(make_dataset(tmp_path, {"a": [box(0)]}, frames=2), release="latest")[0]])
    with pytest.raises(vd.ConfigError, match="shares of the image"):
        vd.to_source(batch, [{"boxes": torch.tensor([[60.0, 20, 90, 50]]), "labels": torch.tensor([0])}], "detr")
