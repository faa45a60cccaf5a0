"""Small inputs for the benchmarks' formats."""

import numpy as np
from PIL import Image

WIDTH, HEIGHT = 16, 12


def save_pictures(folder, numbers, pattern="{:06}.jpg"):
    """No two folders get the same pictures."""
    folder.mkdir(parents=True)
    rng = np.random.default_rng(list(str(folder).encode()))
    for number in numbers:
        Image.fromarray(rng.integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)).save(folder / pattern.format(number))
    return folder


def patch(top, left, height=3, width=4):
    pixels = np.zeros((HEIGHT, WIDTH), np.uint8)
    pixels[top : top + height, left : left + width] = 1
    return pixels


def splits_of(dataset):
    return {name: dataset.metadata(name).extra.get("split") for name in dataset.video_ids}


def labelled_in(dataset, video_id):
    return [
        frame for first, last in dataset.views()[f"{video_id}.labelled"].windows for frame in range(first, last + 1)
    ]
