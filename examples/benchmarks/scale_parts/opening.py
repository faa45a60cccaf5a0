"""From a pinned config of many short videos to its first shuffled batch, with an empty user cache."""

import itertools
import os
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import NamedTuple

from scale_parts import inputs
from scale_parts.processes import in_new_process


class Start(NamedTuple):
    seconds: float
    cpu_seconds: float
    file_calls: int  # files opened, looked up or listed from Python
    peak_bytes: int  # above those after `import torch`


def _status_bytes(name: str) -> int:
    return int(Path("/proc/self/status").read_text().partition(f"{name}:")[2].split()[0]) * 1024


def _counted(function, calls):
    def call(*arguments, **options):
        next(calls)
        return function(*arguments, **options)

    return call


def first_batch(config: Path, warm_up: Path) -> Start:
    """A batch of `warm_up`, a tiny dataset, pays for all the imports."""
    import torch  # noqa: F401

    torch_bytes = _status_bytes("VmRSS")
    import vidlabel_data as vd

    warnings.simplefilter("error", vd.VidlabelWarning)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["VIDLABEL_DATA_CACHE"] = cache
        next(iter(vd.load_config(warm_up).loader()))
        calls = itertools.count()
        sys.addaudithook(lambda event, _: event in ("open", "os.scandir", "os.listdir") and next(calls))
        os.stat, os.lstat = _counted(os.stat, calls), _counted(os.lstat, calls)
        since, cpu_since = time.perf_counter(), time.process_time()
        next(iter(vd.load_config(config).loader()))
        times = time.perf_counter() - since, time.process_time() - cpu_since
        return Start(*times, next(calls), _status_bytes("VmHWM") - torch_bytes)


def main(work: Path, videos: int, make) -> None:
    warm_up = in_new_process(inputs.whole_dataset, work / "whole_dataset-1", 1)
    sizes = (videos // 10, videos)
    configs = [in_new_process(make, work / f"{make.__name__}-{size}", size) for size in sizes]
    print("| Videos | First batch | File calls | Memory above torch's | Lock |\n|--:|--:|--:|--:|--:|")
    starts = []
    for size, config in zip(sizes, configs, strict=True):
        starts.append(start := in_new_process(first_batch, config, warm_up))
        print(
            f"| {size:,} | {start.seconds:.2f} s ({start.cpu_seconds:.2f} s of CPU) | {start.file_calls} "
            f"| {start.peak_bytes / 1e9:.2f} GB | {config.with_suffix('.lock').stat().st_size:,} bytes |",
            flush=True,
        )
    small, large = starts
    print(f"| Growth | {large.seconds / small.seconds:.1f}x ({large.cpu_seconds / small.cpu_seconds:.1f}x) | | | |")
