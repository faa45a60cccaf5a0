"""What large imports cost: the memory of many poses, and the time of a long Kinetics list.

    python examples/benchmarks/importing.py --objects 1000000 --lines 240000

The poses have 12 scored keypoints at random places, which is the worst case for their text. Of a list's videos one in
a hundred is there, or all with --present 1, and the others are skipped. Each import runs as a user would run it.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from authoring_growth import Cost, make_footage, run

from vidlabel_data.spec.documents import Manifest, VideoMetadata

ANIMALS, KEYPOINTS, SIDE, CLASSES = 4, 12, 640, 400


def write_poses(work: Path, frames: int) -> dict[str, Path]:
    values = np.random.default_rng(0).random((frames, ANIMALS, KEYPOINTS, 3)) * [SIDE, SIDE, 1]
    animals, parts = [f"animal{x}" for x in range(ANIMALS)], [f"part{x}" for x in range(KEYPOINTS)]
    levels = {"scorer": ["DLC"], "individuals": animals, "bodyparts": parts, "coords": ["x", "y", "likelihood"]}
    columns = pd.MultiIndex.from_product(list(levels.values()), names=list(levels))
    table = pd.DataFrame(values.reshape(frames, -1), columns=columns)
    table.to_csv(work / "v.csv", float_format="%.6f")
    table.to_hdf(work / "v.h5", key="df_with_missing", format="table")
    with h5py.File(work / "v.analysis.h5", "w") as file:
        file["tracks"] = values[..., :2].transpose(1, 3, 2, 0)
        file["point_scores"] = values[..., 2].transpose(1, 2, 0)
        file["track_names"], file["node_names"] = np.array(animals, "S"), np.array(parts, "S")
    names = {"DeepLabCut CSV": "v.csv", "DeepLabCut .h5": "v.h5", "SLEAP analysis": "v.analysis.h5"}
    return {kind: work / name for kind, name in names.items()}


def import_into_new_dataset(work: Path, path: Path, *flags: str, frames: int = 0) -> Cost:
    """With `frames`, the dataset lists a video of that length. Importing poses needs no footage."""
    dataset, cache = work / "dataset", work / "cache"
    for folder in (dataset, cache):
        shutil.rmtree(folder, ignore_errors=True)
    run(cache, "init", dataset)
    if frames:
        video = VideoMetadata(video_id="v", frame_count=frames, fps={"num": 25, "den": 1}, width=SIDE, height=SIDE)
        (dataset / "videos" / "v").mkdir(parents=True)
        (dataset / "videos" / "v" / "metadata.json").write_bytes(video.to_json())
        (dataset / "manifest.json").write_bytes(Manifest(videos=["v"]).to_json())
    return run(cache, "import", dataset, path, *flags)


def write_kinetics(work: Path, lines: int, present: float) -> Path:
    folder = work / f"download-{lines}" / "k400"  # videos are looked for one folder up too
    (folder / "train").mkdir(parents=True)
    for number, video in enumerate(sorted(make_footage(work, max(1, round(lines * present))).rglob("*.mp4"))):
        (folder / "train" / f"{number:011}_000000_000010.mp4").hardlink_to(video)
    rows = (f"class {number % CLASSES},{number:011},0,10,train,0\n" for number in range(lines))
    (folder / "train.csv").write_text("label,youtube_id,time_start,time_end,split,is_cc\n" + "".join(rows))
    return folder / "train.csv"


def main(work: Path, objects: int, lines: int, present: float) -> None:
    def show(what: str, cost: Cost) -> None:
        print(f"| {what} | {cost.cpu_seconds:.1f} s | {cost.peak_mib * 2**20 / 1e6:.0f} MB |", flush=True)

    print("| Import | CPU time | Peak memory |\n|---|--:|--:|")
    for kind, path in write_poses(work, frames).items() if (frames := objects // ANIMALS) else ():
        show(f"{frames * ANIMALS:,} poses, {kind}", import_into_new_dataset(work, path, frames=frames))
    for count in (lines // 10, lines) if lines else ():
        cost = import_into_new_dataset(work, write_kinetics(work, count, present), "--skip-unreadable")
        show(f"Kinetics, {count:,} lines, {round(count * present):,} videos there", cost)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--objects", type=int, default=1_000_000)
    parser.add_argument("--lines", type=int, default=240_000)
    parser.add_argument("--present", type=float, default=0.01, help="the share of a list's videos that are there")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), options.objects, options.lines, options.present)
