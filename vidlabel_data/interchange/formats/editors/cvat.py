"""CVAT for video 1.1 (XML). Frame numbers are the video's own, also where a task takes every n-th frame."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from vidlabel_data.errors import require
from vidlabel_data.interchange.format import Format
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.rows import Objects, Shape, track_numbers
from vidlabel_data.interchange.text import check_document_size


class Stretch(NamedTuple):
    """A listed box, and the frames on which it moves evenly towards `target`, which it reaches at `end`."""

    box: Element
    target: Element
    frame: int
    between: range
    end: int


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
    stretches = [list(_stretches(reading, track, step, last, length)) for track in tracks]
    reading.check_frames(video_id, [stretch.frame for found in stretches for stretch in found])
    reading.check_rows(sum(1 + len(stretch.between) for found in stretches for stretch in found))
    shapes: list[Shape] = []
    for track, key, own in zip(tracks, keys, stretches, strict=True):
        label = reading.label(track.attrib["label"])
        shapes += (shape for stretch in own for shape in _shapes(reading, stretch, label, number_of[key]))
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


def _stretches(reading: Reading, track: Element, step: int, last: int | None, length: int) -> Iterator[Stretch]:
    """One for each listed frame on which the object is in view."""
    for other in track:
        if other.tag not in ("box", "attribute"):
            reading.leave_out(f"{other.tag} shape (only boxes are read)")
    boxes = sorted(track.findall("box"), key=lambda box: int(box.attrib["frame"]))
    for box, following in zip(boxes, [*boxes[1:], None], strict=False):
        if _is_set(box, "outside"):
            reading.leave_out("outside (the object is not in view)")
            continue
        frame = int(box.attrib["frame"])
        # As in CVAT, a box moves evenly to the next one, and the last one stays until the task ends.
        if following is None:
            end, target = frame if last is None or not _is_set(box, "keyframe") else last + 1, box
        else:
            end, target = int(following.attrib["frame"]), following
        yield Stretch(box, target, frame, range(frame + step, min(end, length), step), end)


def _shapes(reading: Reading, stretch: Stretch, label: str, number: int) -> Iterator[Shape]:
    box, frame = stretch.box, stretch.frame
    corners, target = _corners(box), _corners(stretch.target)
    attributes = {item.get("name", ""): item.text or "" for item in box.findall("attribute")}
    details = {"attributes": attributes, "occluded": _is_set(box, "occluded")}
    details = {key: value for key, value in details.items() if value}
    yield Shape(frame, label, number, _upright(corners), details=details)
    target[4] = corners[4] + (target[4] - corners[4] + 180) % 360 - 180
    for between in stretch.between:
        moved = corners + (target - corners) * (between - frame) / (stretch.end - frame)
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
