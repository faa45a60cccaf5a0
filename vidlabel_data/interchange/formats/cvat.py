"""CVAT for video 1.1 (XML). Frame numbers are the video's own, also where a task takes every n-th frame."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from vidlabel_data.errors import require
from vidlabel_data.interchange.reading import Format, Reading
from vidlabel_data.interchange.rows import Objects, Shape, track_numbers
from vidlabel_data.interchange.text import check_document_size


def read(reading: Reading) -> None:
    root = _parse(reading)
    if root.tag != "annotations" or (root.find("image") is not None and root.find("track") is None):
        raise reading.error("it has no tracks. Export it from CVAT as 'CVAT for video 1.1', or as COCO.")
    if len(root.findall("meta/project/tasks/task")) > 1:
        raise reading.error("it is a project of several tasks, which share frame numbers. Export each task.")

    def meta(name: str) -> str:
        return (root.findtext(f"meta//{name}") or "").strip()

    size = [int(text) for side in ("width", "height") if (text := meta(f"original_size/{side}"))]
    video_id = reading.video(meta("source"), meta("task/name"), size=size if len(size) == 2 else None)
    step = max(1, int(found[1])) if (found := re.search(r"step\s*=\s*(\d+)", meta("frame_filter"))) else 1
    length = reading.videos.length(video_id) - reading.options.frame_offset
    last = min(int(meta("stop_frame")), length - 1) if meta("stop_frame") else None
    for declared in root.findall("meta//labels/label/name"):
        reading.label(declared.text or "")
    tracks = root.findall("track")
    ids = [track.get("id") for track in tracks]
    keys = ids if None not in ids and len(set(ids)) == len(ids) else list(map(str, range(len(ids))))
    number_of = track_numbers(keys)
    shapes = [
        shape
        for track, key in zip(tracks, keys, strict=True)
        for shape in _track(reading, track, number_of[key], step, last, length)
    ]
    reading.add_objects(video_id, Objects.of(shapes))
    if last is not None and all(shape.tag in ("box", "attribute") for shape in root.iterfind("track/*")):
        reading.mark_inspected(video_id, range(int(meta("start_frame") or 0), last + 1, step))


def _parse(reading: Reading) -> Element:
    check_document_size(reading.path)
    try:
        root: Element = require("defusedxml.ElementTree", "import").parse(reading.path).getroot()
    except require("defusedxml", "import").DefusedXmlException:
        raise reading.error("it declares XML entities, which are never expanded. Export it again.") from None
    return root


def _track(reading: Reading, track: Element, number: int, step: int, last: int | None, length: int) -> Iterator[Shape]:
    """A box for each listed frame on which the object is in view, and for the frames between those."""
    for other in track:
        if other.tag not in ("box", "attribute"):
            reading.leave_out(f"{other.tag} shape (only boxes are read)")
    boxes = sorted(track.findall("box"), key=lambda box: int(box.attrib["frame"]))
    label = reading.label(track.attrib["label"])
    for box, following in zip(boxes, [*boxes[1:], None], strict=False):
        if _is_set(box, "outside"):
            reading.leave_out("outside (the object is not in view)")
            continue
        frame, corners = int(box.attrib["frame"]), _corners(box)
        attributes = {item.get("name", ""): item.text or "" for item in box.findall("attribute")}
        details = {"attributes": attributes, "occluded": _is_set(box, "occluded")}
        details = {key: value for key, value in details.items() if value}
        yield Shape(frame, label, number, _upright(corners), details=details)
        # As in CVAT, a box moves evenly to the next one, and the last one stays until the task ends.
        if following is None:
            end, target = frame if last is None or not _is_set(box, "keyframe") else last + 1, corners
        else:
            end, target = int(following.attrib["frame"]), _corners(following)
        target[4] = corners[4] + (target[4] - corners[4] + 180) % 360 - 180
        for between in range(frame + step, min(end, length), step):
            moved = corners + (target - corners) * (between - frame) / (end - frame)
            yield Shape(between, label, number, _upright(moved), details=details)
            reading.summary.note("Boxes between a track's listed frames were interpolated, as CVAT shows them.")


def _is_set(box: Element, flag: str) -> bool:
    return box.get(flag, "0").strip().lower() in ("1", "true")


def _corners(box: Element) -> np.ndarray:
    """x0, y0, x1, y1 and the rotation in degrees."""
    return np.array([*(box.attrib[key] for key in ("xtl", "ytl", "xbr", "ybr")), box.get("rotation", 0)], float)


def _upright(corners: np.ndarray) -> list[float]:
    """The box around a rectangle that is turned about its centre."""
    if not corners[4]:
        return list(corners[:4])
    centre, half = (corners[:2] + corners[2:4]) / 2, (corners[2:4] - corners[:2]) / 2
    angle = np.radians(corners[4])
    reach = half * abs(np.cos(angle)) + half[::-1] * abs(np.sin(angle))
    return [*(centre - reach), *(centre + reach)]


CVAT_VIDEO = Format("cvat_video", "cvat", lambda file: file.has_suffix(".xml"), read)
