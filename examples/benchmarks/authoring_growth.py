"""How `add-video`, `validate` and `build` grow with the number of videos: at a size, and at a tenth of it.

    python examples/benchmarks/authoring_growth.py --videos 100000 --work data/benchmark

The videos are tiny and have no rows, so this shows the cost of each video, not of its length. They are made once in the
work folder. Each command runs as a user would run it, start included, on a new dataset and with an empty cache.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

STEPS = ("add-video", "validate", "build")
FRAMES, SIDE = 8, 32
PER_FOLDER = 1000
BYTES_PER_VIDEO = 6 * 4096  # a block each: the file, its folder and two documents in the dataset, two cache entries
# Linux counts a parent's memory into its child's `ru_maxrss`, so the command says its own peak.
COMMAND = """
import atexit, pathlib, sys
from vidlabel_data.cli import main
if (status := pathlib.Path("/proc/self/status")).exists():
    atexit.register(lambda: print(status.read_text().partition("VmHWM:")[2].split()[0], file=sys.stderr))
main()
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # of the command and its workers
    peak_mib: float  # of the command's own process, where the system tells (Linux)


def model_video(path: Path) -> bytes:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=25, width=SIDE, height=SIDE)
        for number in range(FRAMES):
            pixels = np.full((SIDE, SIDE, 3), 30 * number, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    return path.read_bytes()


def make_footage(work: Path, videos: int) -> Path:
    """Copies of one video. Each ends in an MP4 `free` box with its number, which gives it a hash of its own."""
    folder = work / f"footage-{videos}"
    if not folder.exists():
        data, unfinished = model_video(work / "model.mp4"), folder.with_suffix(".tmp")
        for number in range(videos):
            path = unfinished / f"{number // PER_FOLDER:04}" / f"clip{number:07}.mp4"
            if number % PER_FOLDER == 0:
                path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data + (12).to_bytes(4) + b"free" + number.to_bytes(4))
        unfinished.rename(folder)
    return folder


def run(cache: Path, *arguments: object) -> Cost:
    environment = os.environ | {"VIDLABEL_DATA_CACHE": str(cache)}
    command, before, start = [sys.executable, "-c", COMMAND, *map(str, arguments)], os.times(), time.perf_counter()
    done = subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    seconds, after = time.perf_counter() - start, os.times()
    if done.returncode:
        raise SystemExit(f"{arguments[0]} failed:\n{done.stderr}")
    cpu_seconds = after.children_user + after.children_system - before.children_user - before.children_system
    last = done.stderr.split()[-1:]
    return Cost(seconds, cpu_seconds, int(last[0]) / 1024 if last and last[0].isdecimal() else float("nan"))


def measure(work: Path, videos: int) -> dict[str, Cost]:
    """Each step's cost. The built dataset stays in `work`, as `dataset-<videos>`."""
    dataset, cache = work / f"dataset-{videos}", work / f"cache-{videos}"
    work.mkdir(parents=True, exist_ok=True)
    for folder in (dataset, cache):
        shutil.rmtree(folder, ignore_errors=True)
    if shutil.disk_usage(work).free < 2 * videos * BYTES_PER_VIDEO:
        raise SystemExit(f"{videos:,} videos take {videos * BYTES_PER_VIDEO / 1e9:.1f} GB. {work} has too little room.")
    footage = make_footage(work, videos)
    run(cache, "init", dataset)
    costs = {step: run(cache, step, dataset, *([footage] if step == "add-video" else [])) for step in STEPS}
    assert len(json.loads((dataset / "manifest.json").read_bytes())["videos"]) == videos
    return costs


def main(work: Path, videos: int) -> None:
    print(f"| Videos | {' | '.join(STEPS)} |\n|--:|--:|--:|--:|", flush=True)
    measured = []
    for size in (max(1, videos // 10), videos):
        measured.append(costs := measure(work, size).values())
        cells = (f"{x.seconds:.1f} s ({x.cpu_seconds:.1f} s of CPU), {x.peak_mib:.0f} MiB" for x in costs)
        print(f"| {size:,} | {' | '.join(cells)} |", flush=True)
    growth = (
        f"{large.seconds / small.seconds:.1f}x ({large.cpu_seconds / (small.cpu_seconds or float('nan')):.1f}x)"
        for small, large in zip(*measured, strict=True)
    )
    print(f"| Growth | {' | '.join(growth)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--videos", type=int, default=100_000)
    parser.add_argument("--work", type=Path, help="a folder to keep the videos in; by default a temporary one")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(options.work or Path(temporary), options.videos)
