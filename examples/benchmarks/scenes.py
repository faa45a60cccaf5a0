"""A classification task cut from real clips: which clip does this patch come from?

Each clip is a class. A video of the task is a small window that drifts over one clip, so its frames are alike and share
a label, as in real datasets. Training videos come from a clip's start, held-out ones from other windows of its end.
"""

import itertools
from collections import deque
from pathlib import Path

import av
import numpy as np
from footage import write_video

import vidlabel_data as vd

VIDEOS, FRAMES = {"train": 100, "val": 300}, {"train": 48, "val": 4}
HEIGHT, WINDOW, DRIFT = 360, 96, 24  # in pixels, of a clip as it is scaled


def make_scenes(folder: Path, clips: Path) -> None:
    """A dataset with the videos `train-*` and `val-*`, each class's side by side. A finished one is used again."""
    if (folder / "compiled/LATEST").exists():
        return
    if len(usable := [path for path in sorted(clips.glob("*")) if _is_long_enough(path)]) < 2:
        raise SystemExit(f"{clips} has {len(usable)} videos of {2 * FRAMES['train']} frames or more. Give about ten.")
    dataset, files, labels = vd.Dataset.create(folder), folder / "files", {}
    files.mkdir()
    random = np.random.default_rng(0)
    for number, clip in enumerate(usable):
        for split, pictures in _start_and_end(clip).items():
            for video in range(number, VIDEOS[split], len(usable)):
                path = files / f"{split}-{number:03}-{video:03}.mp4"
                write_video(_drifting_window(pictures, random), path, (WINDOW, WINDOW), FRAMES[split])
                labels[path] = {"label": f"clip {number}", "start_frame": 0, "end_frame": FRAMES[split] - 1}
    with dataset.transaction() as change:
        change.add_labels([f"clip {number}" for number in range(len(usable))])
        for video, marker in zip(change.add_videos(list(labels)), labels.values(), strict=True):
            change.add_annotations([marker | {"origin": "other"}], video.video_id)
    dataset.build()


def _is_long_enough(path: Path) -> bool:
    try:
        with av.open(str(path)) as container:
            return sum(packet.size > 0 for packet in container.demux(video=0)) >= 2 * FRAMES["train"]
    except (av.FFmpegError, IndexError):
        return False


def _start_and_end(clip: Path) -> dict[str, list[np.ndarray]]:
    """Of the first 300 frames."""
    with av.open(str(clip)) as container:
        frames = itertools.islice(container.decode(video=0), 300)
        start, end = list(itertools.islice(frames, FRAMES["train"])), list(deque(frames, 8 * FRAMES["val"]))[::8]
    scale = HEIGHT / min(start[0].width, start[0].height)
    size = {"width": round(start[0].width * scale), "height": round(start[0].height * scale)}
    parts = {"train": start, "val": end}
    return {split: [x.to_ndarray(format="rgb24", **size) for x in part] for split, part in parts.items()}


def _drifting_window(pictures, random):
    first = random.integers(DRIFT, np.subtract(pictures[0].shape[:2], WINDOW + DRIFT))
    corners = np.linspace(first, first + random.integers(-DRIFT, DRIFT, 2), len(pictures)).astype(int)
    for picture, (y, x) in zip(pictures, corners, strict=True):
        yield av.VideoFrame.from_ndarray(np.ascontiguousarray(picture[y : y + WINDOW, x : x + WINDOW]), format="rgb24")
