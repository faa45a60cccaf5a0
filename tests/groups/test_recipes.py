"""The recipes with groups, each run from its config on videos that show their frames."""

import shutil

import numpy as np
import pytest
import torch

import vidlabel_data as vd
from tests.datasets import RECIPES, make_dataset, marker, recipe, shown
from tests.videos import draw_frame


def distance(image, number, matrix):
    """From what frame `number` of a first video shows where `matrix` says that the image is from, at any brightness."""
    y, x = np.mgrid[: image.shape[1], : image.shape[2]] + 0.5
    across, down, _ = np.einsum("ij,jhw->ihw", matrix.numpy(), np.stack([x, y, np.ones_like(x)])).astype(int)
    return -np.corrcoef(image.permute(1, 2, 0).flatten(), draw_frame(number)[down, across].ravel())[0, 1]


def nearest_frame(image, matrix, about):
    return min(range(max(about - 3, 0), about + 4), key=lambda number: distance(image, number, matrix))


@pytest.fixture(scope="module")
def jumps(tmp_path_factory):
    return make_dataset(tmp_path_factory.mktemp("jumps"), {"a": [marker(5, 24), marker(30, 49, "rest")]}, frames=70)


def test_kinetics(jumps, tmp_path):
    loader = vd.load_config(recipe("kinetics_test", jumps, tmp_path)).loader()
    (batch,) = loader
    expected = [(round(clip * (70 - 29) / 4), left) for clip in range(5) for left in (0, 16, 32)]
    for video, (first, left) in zip(batch["video"], expected, strict=True):
        for image, number in zip(video, range(first, first + 32, 4), strict=True):
            assert nearest_frame(image, torch.tensor([[1.0, 0, left], [0, 1, 0], [0, 0, 1]]), number) == number
    assert loader.report()["measured"]["frames_decoded"] <= 70


def test_contrastive_pairs(jumps, tmp_path):
    pytest.importorskip("torchvision")
    (batch,) = vd.load_config(recipe("contrastive_pairs", jumps, tmp_path)).loader()
    first, second = batch["frame_index"][:, 0].view(-1, 2).T
    assert sorted((first // 8).tolist()) == [0, 1, 2, 3, 4, 5, 6, 7, 7]
    assert ((first < second) & (second <= first + 10) | (first == 63) & (second == 63)).all()
    for video, numbers, matrices in zip(batch["video"], batch["frame_index"], batch["source_matrix"], strict=True):
        assert nearest_frame(video[-1], matrices[-1], int(numbers[0]) + 6) == numbers[0] + 6
    assert len(batch["source_matrix"][:, 0].unique(dim=0)) == 18


def test_repeated_augmentation(jumps, tmp_path):
    pytest.importorskip("torchvision")
    (batch,) = vd.load_config(recipe("repeated_augmentation", jumps, tmp_path)).loader()
    for at, (video, matrices) in enumerate(zip(batch["video"], batch["source_matrix"], strict=True)):
        first = int(batch["frame_index"][at // 3 * 3, 0])
        assert nearest_frame(video[0], matrices[0], first) == first
        assert batch["class_names"][batch["label"][at]] == ("jump" if first < 25 else "rest")
    assert len(batch["source_matrix"][:, 0].unique(dim=0)) == 6


def test_cameras(tmp_path):
    actions = [marker(n, n, extra={"action": [n, -n / 2]}) for n in range(12)]
    views = [
        {"view_id": "left-0", "video_id": "a"},
        {"view_id": "right-0", "video_id": "b", "frame_range": (5, 19)},  # this camera began earlier
    ]
    source = make_dataset(tmp_path, {"a": actions, "b": []}, views=views, frames=20, size=(64, 64))
    (batch,) = vd.load_config(recipe("cameras", source, tmp_path)).loader()
    keys = batch["frame_index"][::2, -1].tolist()
    assert sorted(keys) == [*range(12)]
    expected = [[max(key - back, 0) + offset for back in (2, 1, 0)] for key in keys for offset in (0, 5)]
    assert [[shown(x) for x in video] for video in batch["video"]] == expected
    assert batch["valid"].tolist() == [[key >= back for back in (2, 1, 0)] for key in keys for _ in range(2)]
    assert batch["frame.action"][batch["member"] == 0, -1].tolist() == [[key, -key / 2] for key in keys]


def test_the_demo_has_cameras_and_actions(beside_demo):
    shutil.copytree(RECIPES, "configs/recipes")
    batch = next(iter(vd.load_config("configs/recipes/cameras.yaml").loader()))
    assert {tuple(x) for x in batch["frame.action"][:, -1].tolist()} == {(0, 0), (2, 0), (0, 2)}
