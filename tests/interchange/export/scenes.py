"""Small datasets to export. Their videos are 96x64 and 12 frames long, and have no files."""

import json

import numpy as np

import vidlabel_data as vd
from tests.datasets import box, mask
from tests.interchange.helpers import dataset_of
from vidlabel_data.spec.keypoints import Skeleton

FLY = Skeleton(("head", "left", "right"), ((0, 1), (0, 2)), ((1, 2),))
POINTS = [[10.5, 20.25, 2], [14, 22, 1], [0, 0, 0]]
MODEL = {"origin": "model", "tool": "net"}


def empty(folder, *video_ids):
    return dataset_of(folder, *video_ids or ["v"], size=(96, 64), frames=12)


def scene(folder, rows, *, labels=("car", "person"), videos=("v",), views=()):
    dataset = empty(folder, *videos)
    dataset.add_labels([FLY.on(label) if label == "fly" else label for label in labels])
    for view in views:
        dataset.add_view(vd.View(view_id=view, video_id="v", region=vd.Region(x=0, y=0, width=96, height=64)))
    dataset.add_annotations([{"video_id": "v"} | row for row in rows])
    return dataset


def fly(frame, *, name=None, scores=None, points=POINTS, **columns):
    ours = {"keypoints": points} | ({"name": name} if name else {}) | ({"scores": scores} if scores else {})
    return box(frame, (8, 18, 16, 24), "fly", extra={"vidlabel_data": ours}, **columns)


def blob():
    pixels = np.zeros((64, 96), bool)
    pixels[40:50, 12:28] = True
    pixels[40:43, 12:15] = pixels[45, 20] = False
    return pixels


def segmented(frame, **columns):
    """One object in two rows. As in an import, only its box has the confidence."""
    return [box(frame, **columns), mask(frame, blob(), **columns | {"confidence": None})]


def as_coco(dataset, folder, **options):
    """The summary, the document, and the count of objects in each frame."""
    path = folder / f"out{len(list(folder.glob('out*.json')))}.json"
    summary = vd.export_labels(dataset, path, images=False, **options)
    coco = json.loads(path.read_text())
    counts = {x.get("frame_num", x["file_name"]): 0 for x in coco["images"]}
    for item in coco["annotations"]:
        counts[list(counts)[item["image_id"] - 1]] += 1
    return summary, coco, counts
