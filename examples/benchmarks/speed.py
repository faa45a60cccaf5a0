"""Loading speed beside bare decoding, TorchCodec, decord and OpenCV, as ratios within one run.

    python examples/benchmarks/speed.py [PART ...] --clips FOLDER [--pattern "*.mp4"] [--json results.json]

It needs the `bench` extra; TorchCodec also needs the system's FFmpeg libraries. Without --clips the footage is
synthetic. A time is the median of --repeats rounds, in which the contenders take turns, with its range. All parts but
`readers` use the CPU time of one process. To compare with an older checkout, put that on PYTHONPATH.
"""

import argparse
import json
import os
import platform
import time
from importlib.metadata import distributions
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from footage import source_clips
from speed_parts import clips, frames, mixing, pixels, readers, start
from speed_parts.setup import Setup

import vidlabel_data as vd

QUICK = [frames.plain, frames.recipe, frames.cache, clips.clips, mixing.mixing, start.start, pixels.pixels]
PARTS = {part.__name__: part for part in [*QUICK, readers.readers]}
LIBRARIES = ("av", "torch", "torchvision", "torchcodec", "decord", "opencv-python-headless")


def parse_arguments():
    parts = "parts:\n" + "\n".join(f"  {name:9}{part.__doc__}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=parts, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default all but `readers`")
    parser.add_argument("--clips", type=Path, help="a folder of videos to make the footage from")
    parser.add_argument("--pattern", default="*.mp4", help="which files of that folder")
    parser.add_argument("--work", type=Path, help="footage is kept here and used again; by default in data/benchmark")
    parser.add_argument("--videos", type=int, default=2, help="720p videos in a timed epoch; 16 times as many short")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="only the contenders whose table or name holds this text")
    parser.add_argument("--json", type=Path, help="write every round's figures here")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}. Choose from {', '.join(PARTS)}.")
    if min(arguments.videos, arguments.repeats) < 1:
        parser.error("--videos and --repeats must be 1 or more.")
    return arguments


def main():
    arguments = parse_arguments()
    torch.set_num_threads(1)
    sources = source_clips(arguments.clips, arguments.pattern)
    work = arguments.work or Path("data/benchmark", "clips" if arguments.clips else "synthetic")
    results = {
        "code": str(Path(vd.__file__).parent),
        "footage": str(work),
        "machine": f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}",
        "versions": {x.name: x.version for x in distributions() if x.name in LIBRARIES},
    }
    print(json.dumps(results))
    with TemporaryDirectory() as scratch:
        setup = Setup(work, Path(scratch), sources, arguments.videos)
        for part in [PARTS[name] for name in arguments.parts] or QUICK:
            since = time.perf_counter()
            for table in part(setup):
                if rounds := table.measure(arguments.repeats, arguments.only):
                    results[table.title] = rounds
                    print(f"\n{table.markdown(rounds)}", flush=True)
            print(f"\n`{part.__name__}` took {time.perf_counter() - since:.0f} s.", flush=True)
            if arguments.json:
                arguments.json.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
