"""Files as editors hand them back: written anew from what a person sees, without our ids."""

import csv
import json
from itertools import groupby
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import vidlabel_data as vd
from tests.interchange.helpers import dataset_of, write

SIZE, FRAMES, LABELS, POINTS = (160, 120), 8, ["cat", "dog"], ["nose", "tail"]
BEHAVIOURS = ["groom", "sing"]


class Thing(NamedTuple):
    frame: int
    label: str
    track: int | None
    box: tuple
    points: tuple = ()  # of (x, y)
    mask: tuple = ()  # a rectangle of whole pixels

    def row(self, **more):
        row = {"start_frame": self.frame, "label": self.label, "track_id": self.track, "origin": "model"} | more
        rows = [row | {"box": self.box, "confidence": more.get("confidence", 0.8)}]
        if self.points:
            rows[0]["keypoints"] = [(*point, 2) for point in self.points]
        return rows + ([row | {"mask": self.pixels()}] if self.mask else [])

    def pixels(self):
        pixels = np.zeros(SIZE[::-1], bool)
        pixels[self.mask[1] : self.mask[3], self.mask[0] : self.mask[2]] = True
        return pixels


class Bout(NamedTuple):
    first: int
    last: int
    label: str
    track: int | None

    def row(self, **more):
        row = {"start_frame": self.first, "end_frame": self.last, "label": self.label, "track_id": self.track}
        return [row | {"origin": "model", "confidence": 0.8} | more]


def predicted(folder, items, videos="v", frames=FRAMES, **more):
    dataset = dataset_of(folder, *videos, size=SIZE, frames=frames)
    is_posed = any(getattr(item, "points", ()) for item in items)
    dataset.add_labels([*(vd.Skeleton.named(POINTS).on(x) if is_posed else x for x in LABELS), *BEHAVIOURS])
    dataset.add_annotations([row for item in items for row in item.row(**more)], video_id="v")
    return dataset


def xywh(box):
    return [round(x, 2) for x in (box[0], box[1], box[2] - box[0], box[3] - box[1])]


def runs(pixels):
    flat = pixels.ravel()
    return np.diff([0, *np.flatnonzero(np.diff(flat, prepend=False)), flat.size]).tolist()


def coco(things, path, frames=range(FRAMES), labels=LABELS):
    images = [{"id": n + 1, "file_name": f"frames/v/frame_{n:06}.png"} for n in frames]
    posed = {"keypoints": POINTS} if any(x.points for x in things) else {}
    categories = [{"id": 7 + at, "name": name} | posed for at, name in enumerate(labels)]
    annotations = [
        {"id": at, "image_id": x.frame + 1, "category_id": 7 + labels.index(x.label), "bbox": xywh(x.box)}
        | ({} if x.track is None else {"attributes": {"track_id": x.track}})
        | ({"keypoints": [round(v, 2) for point in x.points for v in (*point, 2)]} if x.points else {})
        | ({"segmentation": {"size": SIZE[::-1], "counts": runs(x.pixels().T)}} if x.mask else {})
        for at, x in enumerate(things)
    ]
    return write(path.with_suffix(".json"), {"images": images, "annotations": annotations, "categories": categories})


def cvat_video(things, path):
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    task = SubElement(SubElement(root, "meta"), "task")
    for name, text in {"name": "v", "mode": "interpolation", "start_frame": 0, "stop_frame": FRAMES - 1}.items():
        SubElement(task, name).text = str(text)
    ordered = sorted(things, key=lambda x: (x.track, x.label, x.frame))
    for number, ((_, label), own) in enumerate(groupby(ordered, key=lambda x: (x.track, x.label))):
        track, boxes = SubElement(root, "track", id=str(number), label=label), {x.frame: x.box for x in own}
        for frame in sorted({*boxes, *(n + 1 for n in boxes if n + 1 < FRAMES)}):
            corners = zip(("xtl", "ytl", "xbr", "ybr"), boxes.get(frame) or boxes[frame - 1], strict=True)
            flags = {"frame": str(frame), "outside": str(int(frame not in boxes)), "keyframe": "1"}
            SubElement(track, "box", flags | {name: f"{value:.2f}" for name, value in corners})
    return write(path.with_suffix(".xml"), tostring(root, "unicode"))


def mot(things, path):
    lines = [[x.frame + 1, x.track + 1, *xywh(x.box), 1, LABELS.index(x.label) + 1, 1] for x in things]
    write(path / "v/gt/labels.txt", "\n".join(LABELS))
    return write(path / "v/gt/gt.txt", "".join(",".join(map(str, line)) + "\n" for line in lines))


def sleap_slp(things, path, frames=range(FRAMES)):
    import sleap_io as sio

    skeletons, video = {x: sio.Skeleton([*POINTS], name=x) for x in LABELS}, sio.Video("v.mp4", open_backend=False)
    tracks = {number: sio.Track(f"animal {number}") for number in sorted({x.track for x in things} - {None})}

    def instance(x):
        return sio.Instance.from_numpy(np.array(x.points) - 0.5, skeletons[x.label], track=tracks.get(x.track))

    labelled = [sio.LabeledFrame(video, n, [instance(x) for x in things if x.frame == n]) for n in frames]
    project = sio.Labels(labelled, videos=[video], skeletons=list(skeletons.values()), tracks=list(tracks.values()))
    sio.save_slp(project, str(path := path.with_suffix(".slp")), embed=False)
    return path


def pose_annotations(things, path):
    def objects(frame):
        for x in things:
            if x.frame == frame:
                shape = {"keypoints": [(*point, 2) for point in x.points], "bbox": xywh(x.box)}
                yield {"pose": LABELS.index(x.label), "track_id": None if x.track is None else str(x.track)} | shape

    about = {"width": SIZE[0], "height": SIZE[1], "usable": True, "sequence": "v"}
    frames = [about | {"image": f"{n}.png", "frame_index": n, "objects": list(objects(n))} for n in range(FRAMES)]
    poses = [{"id": at, "name": name, "keypoints": POINTS} for at, name in enumerate(LABELS)]
    document = {"format": "mosaic-pose-annotations", "version": 1, "bbox_policy": {}, "poses": poses, "frames": frames}
    return write(path.with_suffix(".json"), document)


def mosaic_tracks(things, path):
    """In the place of the exported table, which the index lists."""
    (table,) = path.parent.glob("out/tracks/*/v.parquet")
    rows = [
        {"frame": x.frame, "time": x.frame / 25, "id": x.track, "group": "", "sequence": "v", "X": 1.0, "Y": 1.0}
        | dict(zip(("bbox_x1", "bbox_y1", "bbox_x2", "bbox_y2"), x.box, strict=True))
        | {f"pose{axis}{k}": v for k, point in enumerate(x.points) for axis, v in zip("XY", point, strict=True)}
        | {"det_cls": LABELS.index(x.label)}
        for x in things
    ]
    pq.write_table(pa.Table.from_pylist(rows).replace_schema_metadata(pq.read_schema(table).metadata), table)
    return table


def bouts_csv(bouts, path):
    with (path := path.with_suffix(".csv")).open("w", newline="") as file:
        lines = [("v", x.track, x.label, x.first, x.last) for x in bouts] or [("v",)]
        csv.writer(file).writerows([("video", "track", "behaviour", "start_frame", "end_frame"), *lines])
    return path


def mosaic_labels(bouts, path):
    (file,) = path.parent.glob("out/labels/behavior/*/v.npz")
    with np.load(file) as stored:
        arrays = dict(stored)
    names = arrays["label_names"].tolist()
    events = [
        (frame, names.index(x.label), -1 if x.track is None else x.track, -1)
        for x in bouts
        for frame in range(x.first, x.last + 1)
    ]
    table = np.array(sorted(events), np.int32).reshape(-1, 4)
    np.savez(file, **arrays | {"frames": table[:, 0], "labels": table[:, 1], "individual_ids": table[:, 2:]})
    return file


def edit_json(path, change):
    change(document := json.loads(path.read_text()))
    return write(path, document)
