"""The stored dataset and its config: a little of everything that the format holds."""

import contextlib
import shutil

import numpy as np

import vidlabel_data as vd
from tests.released.stored_files import DATASET, STORED
from vidlabel_data.cli import main

VIDEOS = {
    "ann_1.mp4": {"frames": 96, "gop": 12},
    "ann_2.mp4": {"frames": 72, "gop": 24, "params": "open-gop=1"},
    "bob_1.mp4": {"frames": 60, "gop": 10, "pts": np.cumsum([0, *[1, 1, 3, 1, 2] * 12])},
    "bob_2.mp4": {"frames": 50, "gop": 16, "size": (32, 48), "rotation": 90},
    "cat_1.webm": {"frames": 40, "gop": 20, "codec": "libvpx-vp9", "rate": 30, "options": {"b": "20k"}},
    "cat_2.avi": {"frames": 24, "gop": 9, "codec": "mpeg4", "options": {"qmin": "8"}},
    "dan_1.ts": {"frames": 20, "gop": 5},
    "long_1.mp4": {"frames": 480, "gop": 6, "size": (16, 16), "options": {"crf": "45"}},
    "long_2.mp4": {"frames": 360, "gop": 90, "size": (16, 16), "options": {"crf": "45"}},
}
VIEWS = [
    {"view_id": "left", "video_id": "ann_1", "region": (0, 0, 24, 32)},
    {"view_id": "right", "video_id": "ann_1", "region": (17, 3, 31, 25), "frame_ranges": [(0, 40), (60, 62), (70, 95)]},
    {"view_id": "zoom", "video_id": "ann_2", "region": (4, 4, 30, 20), "output_size": (20, 20)},
    {"view_id": "late", "video_id": "bob_1", "frame_range": (15, 54), "allowed_labels": ["fly", "rest"]},
    {"view_id": "turned", "video_id": "bob_2", "region": (5, 2, 36, 27), "name": "Caméra 2"},
]
CONFIG = """\
dataset: dataset
release: latest  # pinning replaces this
output_size: [16, 12]
clip: {length: 4, stride: 2}
loader: {batch_size: 4, seed: 5}
group_by: "^[a-z]+"
splits:
  train: {fraction: 0.6, exclude: ["long_*"], jitter: true, augment: [RandomHorizontalFlip], loader: {shuffle: true}}
  val: {fraction: 0.4, exclude: ["long_*"], clip: {fps: 10}}
  views: {views: ["*"], labels: [car, fly], class_map: {car: vehicle}, masks: true, keypoints: true, clip: null}
  tracks: {videos: ["ann_*"], follow: {scale: 2, max_gap: 2}, anchor: marker, count: 2, classes: markers}
"""


def make_dataset(write_video):
    dataset = vd.Dataset.create(DATASET)
    fly = vd.Skeleton.named(["head", "wing_left", "wing_right"], [(0, 1), (0, 2)]).on("fly")
    dataset.add_labels([fly, "car", "jump", vd.Label(name="rest", description="Für später"), "groom"])
    for number, (name, options) in enumerate(VIDEOS.items()):
        options = {"size": (48, 32), "options": {"crf": "30"}, "first": 100 * number} | options
        dataset.add_video(write_video(DATASET / "footage" / name, **options))
    dataset.add_video(shutil.copy(DATASET / "footage" / "cat_1.webm", DATASET / "footage" / "eve_1.webm"))
    for view in VIEWS:
        region = view.get("region") and vd.Region(
            **dict(zip(("x", "y", "width", "height"), view["region"], strict=True))
        )
        dataset.add_view(vd.View(**view | {"region": region}))

    for number, video_id in enumerate(dataset.video_ids):
        count = dataset.metadata(video_id).frame_count
        rows = [*_markers(count, number), *(_objects(count, number) if video_id[:3] in ("ann", "bob") else [])]
        if video_id == "ann_2":
            rows.append({"label": "groom", "start_frame": 16, "end_frame": 27, "track_id": 1})
        if video_id == "bob_2":
            rows += [{"label": "car", "start_frame": x, "box": (8, 6, 20, 18), "view_id": "turned"} for x in (3, 30)]
        ids = [{"annotation_id": 2**62 + 1000 * number + at, "origin": "imported"} for at in range(len(rows))]
        dataset.add_annotations([x | row for x, row in zip(ids, rows, strict=True)], video_id)
    dataset.build(kinds=["box"], video_ids=["ann_1", "bob_1"])
    dataset.build()

    # As if the dataset had come from another machine: its videos are found by name.
    for path in DATASET.glob("videos/*/metadata.json"):
        path.write_text(path.read_text().replace(str(DATASET.resolve()), "/elsewhere"))
    (DATASET / ".writer.lock").unlink(missing_ok=True)


def make_config():
    (STORED / "run.yaml").write_text(CONFIG)
    with contextlib.suppress(SystemExit):
        main(["pin", str(STORED / "run.yaml")])


def _markers(count, number):
    spans = [("jump", 2 + number, 4 + number), ("rest", count // 2, count * 3 // 4), ("groom", count - 7, count - 7)]
    spans += [("jump", count // 2 - 2, count // 2 + 1)] * (number % 2 == 0)
    return [{"label": label, "start_frame": first, "end_frame": last} for label, first, last in spans]


def _objects(count, number):
    """A fly with keypoints and gaps in its track, a car with masks, and doubtful boxes without a track."""
    for frame in range(number, count - 8):
        x, y = 1 + frame * 0.375, 3 + frame % 7 * 1.25
        if frame % 30 not in (10, 11, 12, 13, 14) and not 40 <= frame < 46:
            points = [(x + 5, y + 1, 2), (x + 1, y + 6, 1), (x + 9, y + 6, 2 * (frame % 4 > 0))]
            box = (x, y, x + 10 + frame % 3, y + 8.5)
            extra = {"vidlabel_data": {"name": "resident"}}
            yield {"label": "fly", "start_frame": frame, "track_id": 0, "box": box, "keypoints": points, "extra": extra}
        if frame % 4 == 0 and frame < 36:
            down, across = np.mgrid[:32, :48]
            mask = abs(across - 40 + frame // 2) + abs(down - 22) * 2 < 8
            yield {"label": "car", "start_frame": frame, "track_id": 1, "mask": mask, "status": "approved"}
        if frame % 11 == 0:
            status = "rejected" if frame == 22 else "unreviewed"
            doubt = {"origin": "model", "confidence": frame / 100, "status": status}
            yield {"label": "car", "start_frame": frame, "box": (frame % 7 + 18, 1, 38, 9)} | doubt
