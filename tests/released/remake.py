"""Write `stored/` anew with the code of the first release. From the repository's root, under PyAV 18:

    git worktree add ../first-release 6739c84
    python -m tests.released.remake ../first-release

This keeps the dataset and the lock, and records what that code does with them: run it after adding a case.
`--all` makes the videos, the dataset and the lock too. A test that fails is never mended by either.
`--topic corrections_2` takes a checkout of b4bebf5, the release with the second order version.
"""

import argparse
import importlib
import json
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

COMMIT, SECOND_COMMIT = "6739c84", "b4bebf5"
TOPICS = ["names", "dataset", "labels", "config", "orders", "samples", "states", "corrections", "cache"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path, help=f"a checkout of {COMMIT}")
    parser.add_argument("--all", action="store_true", help="make the videos, the dataset and the lock too")
    parser.add_argument("--topic", choices=[*TOPICS, "corrections_2"], help="record only this")
    arguments = parser.parse_args()
    checkout, commit = arguments.checkout.resolve(), SECOND_COMMIT if arguments.topic == "corrections_2" else COMMIT
    if subprocess.run(["git", "-C", checkout, "diff", "--quiet", commit, "--", "vidlabel_data"]).returncode:
        parser.error(f"{checkout} does not hold the code of {commit}")

    sys.path.insert(0, str(checkout))
    from tests.released.make_dataset import make_config, make_dataset
    from tests.released.stored_files import STORED

    if arguments.all:
        shutil.rmtree(STORED, ignore_errors=True)
        make_dataset(runpy.run_path(str(checkout / "tests" / "videos.py"))["write_video"])
        make_config()
    for topic in [arguments.topic] if arguments.topic else TOPICS:
        module = importlib.import_module(f"tests.released.test_{topic.removesuffix('_2')}")
        values = module.record(module.OF_VERSION_2) if commit == SECOND_COMMIT else module.record()
        lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in values.items()]
        (STORED / f"{topic}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as user_cache:
        os.environ["VIDLABEL_DATA_CACHE"] = user_cache
        main()
