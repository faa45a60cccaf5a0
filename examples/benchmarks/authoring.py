"""Time writing, validating and building a dataset, and the peak memory of each step.

    python examples/benchmarks/authoring.py --rows 1000000 10000000

Each video has 10,000 tracked boxes, so more rows mean more videos. Each step runs in a process of its own.
"""

import argparse
import json
import multiprocessing
import os
import platform
import re
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa

from vidlabel_data.spec.documents import Manifest, Rational, VideoMetadata
from vidlabel_data.store import Dataset

FRAMES, TRACKS = 1000, 10
LABELS = ["car", "bus", "bicycle", "person", "dog"]


def make_dataset(root: Path, videos: int) -> None:
    """A dataset of videos that have metadata only: no step here opens a video."""
    Dataset.create(root).add_labels(LABELS)
    video_ids = [f"video-{number:05}" for number in range(videos)]
    for video_id in video_ids:
        metadata = VideoMetadata(
            video_id=video_id, frame_count=FRAMES, fps=Rational(num=25, den=1), width=1920, height=1080
        )
        (root / "videos" / video_id).mkdir(parents=True)
        (root / "videos" / video_id / "metadata.json").write_bytes(metadata.to_json())
    (root / "manifest.json").write_bytes(Manifest(videos=video_ids).to_json())


def make_rows(random: np.random.Generator) -> pa.Table:
    frames, tracks = np.divmod(np.arange(FRAMES * TRACKS), TRACKS)
    x, y, width, height = random.uniform(10, 500, (4, len(frames)))
    return pa.table(
        {
            "start_frame": frames,
            "track_id": tracks,
            "label": np.array(LABELS)[tracks % len(LABELS)],
            "origin": ["model"] * len(frames),
            "confidence": random.random(len(frames)),
            **{"x0": x, "y0": y, "x1": x + width, "y1": y + height},
        }
    )


def write(dataset: Dataset) -> float:
    """One call for each video. Making up the rows is not timed."""
    random, seconds = np.random.default_rng(0), 0.0
    for video_id in dataset.video_ids:
        rows = make_rows(random)
        start = time.perf_counter()
        dataset.add_annotations(rows, video_id)
        seconds += time.perf_counter() - start
    return seconds


def validate(dataset: Dataset) -> float:
    start = time.perf_counter()
    assert dataset.validate() == []
    return time.perf_counter() - start


def build(dataset: Dataset) -> float:
    """Includes the validation that every build does."""
    start = time.perf_counter()
    assert dataset.build().info.n_rows == len(dataset.video_ids) * FRAMES * TRACKS
    return time.perf_counter() - start


STEPS = {"write": write, "validate": validate, "build": build}


def measure(step: str, root: Path) -> tuple[float, float | None]:
    """The step's seconds, and this process's peak resident memory in MiB where the system tells (Linux)."""
    seconds = STEPS[step](Dataset.open(root))
    status = Path("/proc/self/status")
    peak = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return seconds, int(peak[1]) / 1024 if peak else None


def run(rows: int) -> list[dict]:
    results = []
    with tempfile.TemporaryDirectory() as folder:
        make_dataset(Path(folder), max(1, rows // (FRAMES * TRACKS)))
        for step in STEPS:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                seconds, peak_mib = process.submit(measure, step, Path(folder)).result()
            results.append({"rows": rows, "step": step, "seconds": seconds, "peak_mib": peak_mib})
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--json", type=Path, help="also write every measurement to this file")
    options = parser.parse_args()

    machine = f"{platform.machine()}, {os.cpu_count()} cores, PyArrow {pa.__version__}"
    print(f"{machine}\n\n| Rows | Step | Median seconds | Range | Peak MiB |\n|--:|---|--:|--:|--:|")
    results = []
    for rows in options.rows:
        runs = [result for _ in range(options.repeats) for result in run(rows)]
        for step in STEPS:
            times = [x["seconds"] for x in runs if x["step"] == step]
            peak = max(x["peak_mib"] or float("nan") for x in runs if x["step"] == step)
            spread = f"{min(times):.2f} to {max(times):.2f}"
            print(f"| {rows:,} | {step} | {statistics.median(times):.2f} | {spread} | {peak:.0f} |")
        results += runs
    if options.json:
        options.json.write_text(json.dumps({"machine": machine, "results": results}, indent=2))


if __name__ == "__main__":
    main()
