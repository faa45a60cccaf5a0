"""From nothing to batches: footage, a dataset, a release, a pinned config and a loader."""

import time
from collections.abc import Iterator
from pathlib import Path

from vidlabel_data.config.text import ConfigText
from vidlabel_data.errors import DatasetError
from vidlabel_data.selection.pinning import pin
from vidlabel_data.spec.view import Region, View
from vidlabel_data.store import Dataset
from vidlabel_data.tools.demo_footage import ACTIONS, OBJECTS, SIDE, write_scene

_VIDEOS = 8
_CONFIG = """\
# Clips through the two views of each video. `vidlabel-data pin` wrote the release's id and demo.lock.
dataset: dataset
release: latest
roots: [videos]                 # finds the videos when this folder has moved
views: ["left-*", "right-*"]
output_size: [64, 64]
masks: true
clip: {length: 8}
loader: {batch_size: 8, num_workers: 2, seed: 0}
splits:
  train: {videos: ["scene-[0-5]"], jitter: true, loader: {shuffle: true}}
  val: {videos: ["scene-[67]"]}
"""


def make_demo(folder: Path) -> Path:
    """Make the demo's dataset in `folder`, unless it is there already. Returns the pinned config."""
    config = folder / "demo.yaml"
    if config.with_suffix(".lock").exists():
        return config
    if folder.exists() and any(folder.iterdir()):
        raise DatasetError(f"{folder} is not empty, and holds no finished demo. Give a new folder, or delete it.")
    dataset = Dataset.create(folder / "dataset")
    dataset.add_labels([*OBJECTS, *ACTIONS])
    for number in range(_VIDEOS):
        video_id = f"scene-{number}"
        path = folder / "videos" / f"{video_id}.mp4"
        rows = write_scene(path, seed=number)
        dataset.add_video(path, video_id=video_id)
        dataset.add_annotations(rows, video_id=video_id)
        for side, x in (("left", 0), ("right", SIDE)):
            region = Region(x=x, y=0, width=SIDE, height=SIDE)
            dataset.add_view(View(view_id=f"{side}-{number}", video_id=video_id, region=region))
    dataset.build()
    config.write_text(_CONFIG, encoding="utf-8")
    pin(ConfigText(config))
    return config


def run_demo(folder: Path) -> Iterator[str]:
    """Make the demo and load an epoch of it. Yields the lines to print, as the work goes on."""
    yield f"Making {_VIDEOS} labelled videos, a release and a pinned config ..."
    path = make_demo(folder)

    from vidlabel_data.loading.config import load_config
    from vidlabel_data.tools.preview import preview

    loader = load_config(path).loader("train")
    dataset = loader.dataset
    yield f"\n{dataset!r}\nclasses: {', '.join(dataset.class_names)}\n\nA batch:"
    since = time.perf_counter()
    for step, batch in enumerate(loader):
        if step == 0:
            for key in ("video", "boxes", "masks", "labels", "frame_labels", "label"):
                yield f"  {key:<13}{tuple(batch[key].shape)!s:<20}{str(batch[key].dtype).removeprefix('torch.')}"
    seconds, frames = time.perf_counter() - since, loader.report()["measured"]["frames_used"]
    yield (
        f"\nOne shuffled epoch with {loader.num_workers} workers: {len(dataset)} clips in {seconds:.1f} s "
        f"({len(dataset) / seconds:,.0f} clips/s, {frames / seconds:,.0f} frames/s)."
    )
    preview(dataset, count=4).save(folder / "preview.png")
    yield f"\nThe files are in {folder}: dataset/, videos/, demo.yaml, demo.lock and preview.png."
    yield f"Next: vidlabel-data check {path}"
