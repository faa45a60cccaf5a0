"""Search for videos that the reader gets wrong. Prints each failing recipe, then the counts.

python -m tests.generated --seeds 0 2000
python -m tests.generated --seeds 17 18 --shrink --keep FOLDER
"""

import argparse
import signal
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from tests.generated.judging import FAILURES, Verdict, judge_recipe
from tests.generated.making import make
from tests.generated.recipes import Recipe, recipe_for

_TIME_LIMIT_S = 60
_WITH_A_TABLE = ("mp4", "mov", "mkv", "webm")


def _judge_in_time(recipe: Recipe) -> Verdict:
    signal.alarm(_TIME_LIMIT_S)  # ends the process
    try:
        return judge_recipe(recipe)
    except Exception as error:  # the reader may raise nothing but `VideoError`
        return Verdict("crash", repr(error))
    finally:
        signal.alarm(0)


def _is_made(recipe: Recipe) -> bool:
    """Some encoders and muxers abort on what they are given, which says nothing about the reader."""
    with tempfile.TemporaryDirectory() as folder:
        return make(recipe, Path(folder)).exists()


class Judge:
    """Works in another process, so that a crash or a hang costs one verdict."""

    def __init__(self) -> None:
        self._pool = ProcessPoolExecutor(1)

    def __call__(self, recipe: Recipe) -> Verdict:
        if verdict := self._apart(_judge_in_time, recipe):
            return verdict
        return Verdict("crash" if self._apart(_is_made, recipe) else "not made", "the process died or hung")

    def _apart(self, function, recipe: Recipe):
        try:
            return self._pool.submit(function, recipe).result()
        except BrokenProcessPool:
            self._pool = ProcessPoolExecutor(1)
            return None

    def shrink(self, recipe: Recipe, verdict: Verdict) -> tuple[Recipe, Verdict]:
        """Leave ingredients out for as long as it fails in the same way."""
        for simpler in recipe.simpler():
            if (other := self(simpler)).kind == verdict.kind:
                return self.shrink(simpler, other)
        return recipe, verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 100), metavar=("FIRST", "END"))
    parser.add_argument("--shrink", action="store_true", help="reduce each failing recipe to what it needs to fail")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="write the failing videos there")
    arguments = parser.parse_args()

    judge, kinds, slow, failures = Judge(), Counter(), Counter(), 0
    for seed in range(*arguments.seeds):
        recipe = recipe_for(seed)
        verdict = judge(recipe)
        kinds[verdict.kind] += 1
        if recipe.suffix in _WITH_A_TABLE and verdict.kind not in ("not made", "no picture"):
            slow[verdict.is_slow] += 1
        if verdict.kind in (*FAILURES, "crash"):
            failures += 1
            if arguments.shrink:
                recipe, verdict = judge.shrink(recipe, verdict)
            print(f"{seed} {verdict.kind}{' (slow path)' * verdict.is_slow}: {verdict.detail}\n  {recipe}", flush=True)
            if arguments.keep and verdict.kind != "crash":
                (folder := arguments.keep / str(seed)).mkdir(parents=True, exist_ok=True)
                make(recipe, folder)
    print(", ".join(f"{count} {kind}" for kind, count in kinds.most_common()))
    print(f"On the slow path: {slow[True]} of {slow.total()} MP4, MOV, Matroska and WebM files")
    return int(failures > 0)


if __name__ == "__main__":
    raise SystemExit(main())
