"""Start-up time, memory and mixing on a large dataset, and the cost of planning an epoch for many machines.

    python examples/benchmarks/scale.py [--videos 10000] [--epoch-seconds 600] [--start-method spawn]

Each video has 1,000 frames of 64x48 with a box in each. It needs psutil (the `bench` extra) and Linux.
"""

import argparse
import multiprocessing
import resource
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
from footage import distinct_copy, encode

import vidlabel_data as vd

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


def load(folder: Path, epoch_seconds: float, start_method: str) -> None:
    open_frames = vd.FrameDataset  # imports torch, which is not timed
    since = time.perf_counter()
    frames = open_frames(folder, release="latest")
    loader = vd.make_loader(frames, batch_size=32, num_workers=2, shuffle=True, multiprocessing_context=start_method)
    for step, _ in enumerate(loader):
        elapsed = time.perf_counter() - since
        if step == 0:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            print(f"{len(frames):,} rows: first batch after {elapsed:.1f} s; peak memory {peak:.2f} GiB", flush=True)
        elif step % (len(loader) // 10) == 0:
            worker = next(x for x in psutil.Process().children() if "resource_tracker" not in str(x.cmdline()))
            private = worker.memory_full_info().uss / 2**20
            print(
                f"  {step / len(loader):.0%} after {elapsed:.0f} s: a worker has {private:.0f} MiB of its own", end=""
            )
            print(f" and {worker.num_fds()} open files", flush=True)
        if elapsed > epoch_seconds:
            break
    print(f"  main process: peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")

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


def in_new_process(function, *arguments) -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--videos", type=int, default=10_000)
    parser.add_argument("--epoch-seconds", type=float, default=600, help="stop an epoch after this long")
    parser.add_argument("--start-method", choices=["fork", "spawn"], default="fork", help="of the workers")
    parser.add_argument("--work", type=Path, default=Path("data/benchmark"))
    arguments = parser.parse_args()
    for videos in (arguments.videos // 10, arguments.videos):
        folder = arguments.work / f"scale-{videos}"
        in_new_process(make_dataset, folder, videos)
        in_new_process(load, folder, arguments.epoch_seconds, arguments.start_method)
    in_new_process(mixing, folder)


if __name__ == "__main__":
    main()
