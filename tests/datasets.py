"""Small datasets for tests. Their videos show their frame numbers (see `tests.videos`)."""

from pathlib import Path

import torch

import vidlabel_data as vd
from tests.videos import frame_number, write_video

RECIPES = Path(__file__).parents[1] / "configs/recipes"


def box(frame, corners=(10, 36, 30, 56), label="car", **columns):
    return {"kind": "box", "label": label, "start_frame": frame, "box": corners, "origin": "human"} | columns


def mask(frame, pixels, label="car", **columns):
    return {"kind": "mask", "label": label, "start_frame": frame, "mask": pixels, "origin": "human"} | columns


def marker(first, last, label="jump", **columns):
    return {"kind": "marker", "label": label, "start_frame": first, "end_frame": last, "origin": "human"} | columns


def make_dataset(folder, rows, *, views=(), labels=("car", "person", "jump", "rest"), frames=60, **video):
    """One video for each key of `rows`, and a release. Video k shows the numbers from 1000 * (k % 4) + k // 4 on."""
    dataset = vd.Dataset.create(folder / "dataset")
    dataset.add_labels(labels)
    for position, video_id in enumerate(rows):
        first = 1000 * (position % 4) + position // 4
        count = frames[video_id] if isinstance(frames, dict) else frames
        dataset.add_video(
            write_video(folder / "videos" / f"{video_id}.mp4", count, first=first, **video), video_id=video_id
        )
    for view in views:
        dataset.add_view(vd.View(**view))
    for video_id, video_rows in rows.items():
        if video_rows:
            dataset.add_annotations(video_rows, video_id=video_id)
    dataset.build()
    return dataset


def recipe(name, dataset, folder):
    """A config of `configs/recipes` as it is, but for its dataset."""
    lines = (RECIPES / f"{name}.yaml").read_text().splitlines()
    path = folder / f"{name}.yaml"
    path.write_text("\n".join(f"dataset: {dataset.root}" if x.startswith("dataset:") else x for x in lines))
    return path


def shown(image):
    """The frame number drawn in a (3, H, W) whole-frame image."""
    return frame_number(image.permute(1, 2, 0).numpy()) % 1000


def assert_same(one, other):
    assert one.keys() == other.keys()
    for key, value in one.items():
        if isinstance(value, torch.Tensor):
            assert value.dtype == other[key].dtype and torch.equal(value, other[key]), key
        else:
            assert value == other[key], key


def visited(batches, padding=False):
    """(video, view, first frame) of each sample, in order."""
    return [
        (video, view, int(frames.flatten()[0]))
        for batch in batches
        for video, view, frames, is_padding in zip(
            batch["video_id"], batch["view_id"], batch["frame_index"], batch["is_padding"], strict=True
        )
        if padding or not is_padding
    ]
