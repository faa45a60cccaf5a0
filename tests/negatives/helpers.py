"""Datasets without video files, and what they serve."""

import json
from pathlib import Path

import vidlabel_data as vd
from tests.interchange.helpers import dataset_of

LEFT, RIGHT = (4, 20, 24, 40), (100, 20, 120, 40)


def labelled(folder, rows=(), labels=("cat", "dog", "groom", "sing"), videos="v", frames=16):
    dataset = dataset_of(folder, *videos, size=(128, 64), frames=frames)
    dataset.add_labels(labels)
    if rows:
        dataset.add_annotations(rows, video_id="v")
    return dataset


def frames_of(dataset, release="latest", **options):
    return vd.FrameDataset(dataset, release=release, pixels="none", **options)


def empty(samples):
    """The frames that are served as known to hold nothing."""
    return [int(x["frame_index"]) for x in samples if x["annotated"] and not len(x["boxes"]) + x["frame_labels"].sum()]


def negatives(dataset, release="latest", **options):
    return empty(frames_of(dataset, release, **{"frames": "all"} | options))


def coco(path, frames, without=(), box=(10, 10, 20, 20)):
    images = [{"id": n, "file_name": f"{n}.png", "seq_id": "v", "frame_num": n} for n in [*frames, *without]]
    boxes = [{"id": n, "image_id": n, "category_id": 1, "bbox": box} for n in frames]
    path.write_text(json.dumps({"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "cat"}]}))
    return path


def without_table(release):
    """As the first releases of this package built it."""
    info = Path(release.location, "release.json")
    values = json.loads(info.read_text())
    del values["files"]["videos.parquet"]
    info.write_text(json.dumps(values))
    Path(release.location, "videos.parquet").unlink()
    return release.release_id
