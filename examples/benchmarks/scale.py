"""How the costs grow with a dataset. Each part runs at its size and at a tenth of it. It needs Linux.

    python examples/benchmarks/scale.py [PART ...] [--videos 100000] [--work data/benchmark]

open       a pinned release of short videos: time, file calls and memory up to the first shuffled batch; its lock
million    the same for ten times as many, with the release's table made directly
s3         the requests before that batch, to an S3-protocol server on loopback
authoring  `add-video`, `validate` and `build`
rows       only if named: a tenth as many videos with 1,000 rows each, over an epoch. It needs psutil

The inputs stay in the work folder, so a second run is quick.
"""

import argparse
import os
from importlib import import_module
from pathlib import Path

USUAL_PARTS = ["open", "million", "s3", "authoring"]


def run(part: str, options: argparse.Namespace) -> None:
    from scale_parts import inputs, opening, store

    work, videos = options.work.absolute(), options.videos
    if part == "open":
        opening.main(work, videos, inputs.whole_dataset)
    elif part == "million":
        opening.main(work, 10 * videos, inputs.table_alone)
    elif part == "s3":
        store.main(work, videos)
    elif part == "authoring":
        import_module("authoring_growth").main(work, videos)
    else:
        loading = options.epoch_seconds, options.workers, options.start_method
        import_module("scale_parts.rows").main(work, videos // 10, *loading)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--videos", type=int, default=100_000)
    parser.add_argument("--work", type=Path, default=Path("data/benchmark"))
    rows = parser.add_argument_group("for the part `rows`")
    rows.add_argument("--epoch-seconds", type=float, default=300, help="stop an epoch after this long")
    rows.add_argument("--start-method", choices=["fork", "forkserver", "spawn"], default="fork", help="of the workers")
    rows.add_argument("--workers", type=int, default=4)
    options = parser.parse_args()
    if unknown := set(options.parts) - {*USUAL_PARTS, "rows"}:
        parser.error(f"there is no part {min(unknown)!r}")
    os.environ["VIDLABEL_DATA_CACHE"] = str(options.work.absolute() / "user-cache")
    for part in options.parts or USUAL_PARTS:
        print(f"\n{part}", flush=True)
        run(part, options)


if __name__ == "__main__":
    main()
