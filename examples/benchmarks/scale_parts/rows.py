"""Start-up time, memory and mixing with many rows: each video has 1,000 frames of 64x48 with a box in each."""

import time
import tracemalloc
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
from footage import distinct_copy, encode
from torch.utils.data import DataLoader

import vidlabel_data as vd
from scale_parts.processes import in_new_process

FRAMES = 1000


def make_dataset(folder: Path, videos: int) -> None:
    if (folder / "compiled/LATEST").exists():
        return
    dataset, files = vd.Dataset.create(folder), folder / "files"
    files.mkdir()
    encode(0, files / "source.mp4", FRAMES, (64, 48), 250)
    dataset.add_labels(["thing"])
    dataset.add_videos([distinct_copy(files / "source.mp4", files / f"{number:05}.mp4") for number in range(videos)])
    x = np.random.default_rng(0).uniform(0, 30, FRAMES)
    same = {"label": ["thing"] * FRAMES, "origin": ["other"] * FRAMES, "track_id": [0] * FRAMES}
    rows = pa.table({"start_frame": np.arange(FRAMES), "x0": x, "y0": x, "x1": x + 9, "y1": x + 9} | same)
    with dataset.transaction() as change:
        for video_id in dataset.video_ids:
            change.add_annotations(rows, video_id)
    dataset.build()


def memory_of_all() -> int:
    """The proportional set size of this process and all below it, so that shared pages count once."""
    return sum(x.memory_full_info().pss for x in [psutil.Process(), *psutil.Process().children(recursive=True)])


def torch_alone(workers: int, start_method: str) -> int:
    """The memory of as many processes that only run a DataLoader."""
    loader = DataLoader(range(1000), num_workers=workers, multiprocessing_context=start_method)
    return next(memory_of_all() for step, _ in enumerate(loader) if step == workers)


def load(folder: Path, epoch_seconds: float, workers: int, start_method: str, torch_bytes: int) -> None:
    open_frames = vd.FrameDataset  # its imports are not timed
    since, most, next_look = time.perf_counter(), 0, 0.0
    frames = open_frames(folder, release="latest")
    loader = vd.make_loader(
        frames, batch_size=32, num_workers=workers, shuffle=True, multiprocessing_context=start_method
    )
    for step, _ in enumerate(loader):
        elapsed = time.perf_counter() - since
        if step == 0:
            print(f"{len(frames):,} rows: first batch after {elapsed:.1f} s", flush=True)
        if elapsed > next_look:
            most, next_look = max(most, memory_of_all()), elapsed + 2
        if elapsed > epoch_seconds:
            break
    held = workers * loader.report()["measured"]["held_bytes"]
    print(f"  all processes, at most, in {(step + 1) * 32:,} samples: {(most - torch_bytes) / 1e9:.2f} GB", end="")
    print(f" above torch's {torch_bytes / 1e9:.2f} GB; held frames are up to {held / 1e9:.2f} GB of that")

    order = vd.BatchSampler(frames, batch_size=32, num_workers=1, shuffle=True, rank=300, world_size=512)
    tracemalloc.start()
    since = time.perf_counter()
    next(iter(order))
    seconds, peak = time.perf_counter() - since, tracemalloc.get_traced_memory()[1]
    print(f"  planning one of 512 lanes: {seconds:.2f} s, {peak / len(frames):.0f} bytes a sample", flush=True)


def mixing(folder: Path) -> None:
    videos = vd.Dataset.open(folder).video_ids[:500]
    frames = vd.FrameDataset(folder, release="latest", videos=videos, output_size=(224, 224))
    planned = vd.make_loader(frames, batch_size=32, num_workers=2, shuffle=True).report()["planned"]
    print(f"{4 * len(videos):,} runs at 224x224, with the default budget: {planned}", flush=True)


def main(work: Path, videos: int, epoch_seconds: float, workers: int, start_method: str) -> None:
    torch_bytes = in_new_process(torch_alone, workers, start_method)
    for size in (videos // 10, videos):
        folder = work / f"scale-{size}"
        in_new_process(make_dataset, folder, size)
        in_new_process(load, folder, epoch_seconds, workers, start_method, torch_bytes)
    in_new_process(mixing, folder)
