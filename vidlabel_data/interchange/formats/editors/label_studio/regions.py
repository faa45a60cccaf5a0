"""From one annotation's results to rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import numpy as np

from vidlabel_data.errors import some
from vidlabel_data.interchange.formats.editors.label_studio import records
from vidlabel_data.interchange.formats.editors.label_studio.clock import Clock
from vidlabel_data.interchange.formats.editors.label_studio.records import Annotation, Key, Value
from vidlabel_data.interchange.geometry.turning import rotation_matrix, turned_towards, upright
from vidlabel_data.interchange.parsing.documents import validated
from vidlabel_data.interchange.parsing.fields import extra_names
from vidlabel_data.interchange.parsing.text import inert
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.rows import Shape, marker

_PLACED = ("videorectangle", "timelinelabels", "labels")
_ORIGINS = {"prediction": "model", "prediction-changed": "human", "manual": "human"}
_UNNAMED = "object"


@dataclass
class Region:
    """A track of boxes, a stretch of time, or the whole video."""

    value: Value
    control: str  # the name of the tag that made it
    origin: str | None
    score: float | None
    labels: list[str] = field(default_factory=list)
    attributes: dict[str, str] = field(default_factory=dict)  # the choices about it


def regions_of(reading: Reading, video_id: str, annotation: Annotation, is_predicted: bool) -> list[Region]:
    results = annotation.result or []
    reading.check_fields(records.RESULTS, extra_names(results))
    regions: list[Region] = []
    by_id: dict[object, Region] = {}
    for result in sorted(results, key=lambda result: result.type not in _PLACED):
        kind, is_placed = result.type, not result.value.keys().isdisjoint(("sequence", "ranges", "start"))
        if kind != "choices" and not (kind in _PLACED and is_placed):
            reading.leave_out(f"{inert(kind, 40)} (no row can hold one)")
            continue
        value = _value(reading, video_id, result.value)
        names = value.choices if kind == "choices" else value.timelinelabels or value.labels or []
        region = by_id.get(result.id) if is_placed or kind == "choices" else None
        if region and kind == "choices":
            region.attributes[result.from_name] = ", ".join(names)
            continue
        if region is None or (region.value.sequence, region.value.ranges) != (value.sequence, value.ranges):
            origin = "model" if is_predicted else _ORIGINS.get(result.origin or "")
            scores = (result.score, value.score, annotation.score) if origin == "model" else ()
            regions.append(region := Region(value, result.from_name, origin, _first(scores)))
            if result.id is not None and is_placed:
                by_id[result.id] = region
        known = set(region.labels)
        region.labels += [name for name in names if name not in known]
    return regions


def _value(reading: Reading, video_id: str, written: dict[str, Any]) -> Value:
    value = validated(reading.path, written, Value, f"{records.KIND}: in a region of {video_id!r}")
    reading.check_fields(records.VALUES, value.model_extra or ())
    reading.check_fields(records.KEYS, extra_names(value.sequence))
    if any(key.frame == 0 for key in value.sequence) and not reading.options.frame_offset:
        advice = "If the program that wrote it counts from 0, pass --frame-offset 1."
        reading.doubt("frames from 0", f"it has a frame 0, which Label Studio never shows. {advice}")
    return value


def _first(scores: Sequence[float | None]) -> float | None:
    return next((min(max(score, 0), 1) for score in scores if score is not None), None)


def add_boxes(reading: Reading, video_id: str, regions: Sequence[Region], clock: Clock) -> None:
    stretches = [list(_stretches(region.value, clock)) for region in regions]
    reading.check_rows(sum(len(frames) for own in stretches for *_, frames in own))
    percent, shapes = np.tile(reading.whole_picture(video_id), 2) / 100, []
    for track, (region, own) in enumerate(zip(regions, stretches, strict=True)):
        label = reading.label(next(iter(region.labels), reading.options.label or _UNNAMED))
        details: dict[str, Any] = {"attributes": region.attributes} if region.attributes else {}
        if len(region.labels) > 1:
            details["labels"] = region.labels
            reading.doubt("boxes with several labels", f"a box is {some(region.labels)}, and gets the first as label.")
        for key, start, target, end, frames in own:
            score = _first([key.score, region.score]) if region.origin == "model" else None
            first, last = (np.array([x.x, x.y, x.width, x.height]) * percent for x in (key, target))
            for frame in frames:
                x, y, width, height = moved = first + (last - first) * (frame - start) / (end - start)
                box = [min(x, x + width), min(y, y + height), max(x, x + width), max(y, y + height)]
                if angle := turned_towards(key.rotation or 0, target.rotation or 0, frame - start, end - start):
                    box = upright(moved[:2] + moved[2:] / 2 @ rotation_matrix(angle), np.abs(moved[2:]) / 2, angle)
                box = [round(float(side), 6) for side in box]  # else one at the picture's edge overhangs it by 1e-15
                shapes.append(Shape(frame, label, track, box, confidence=score, origin=region.origin, details=details))
        reading.leave_out("key frame outside the video", sum(not frames for *_, frames in own))
    reading.add_shapes(video_id, shapes)


def _stretches(value: Value, clock: Clock) -> Iterator[tuple[Key, int, Key, int, range]]:
    """Each key and its frame, those of the key towards which it moves, and the frames on which it does."""
    # Where the project's rate is the higher, several keys are on one picture. The last says how it goes on.
    keys = list({clock.frame(key.frame): key for key in sorted(value.sequence, key=lambda key: key.frame)}.items())
    for (start, key), following in zip_longest(keys, keys[1:]):
        end, target = following or (start + 1, key)
        last = end - 1 if key.enabled else start
        if key.enabled and following is None:
            stated = clock.last_frame(value.frames_count) if value.frames_count else clock.frames[-1]
            last = max(start, min(stated, clock.frames[-1]))
        yield key, start, target, end, clock.inside(start, last)


def add_markers(reading: Reading, video_id: str, regions: Sequence[Region], clock: Clock) -> None:
    reading.check_rows(sum(len(region.labels) * len(region.value.ranges) for region in regions))
    rows = []
    for region in regions:
        for frames in _spans(region.value, clock):
            if not frames or not region.labels:
                reading.leave_out("region outside the video" if region.labels else "region without a label")
                continue
            rows += [
                marker(reading.label(name), frames[0], frames[-1], control=region.control, attributes=region.attributes)
                | {"origin": region.origin, "confidence": region.score}
                for name in region.labels
            ]
    reading.add_rows(video_id, rows)


def _spans(value: Value, clock: Clock) -> Iterator[range]:
    if value.start is not None and value.end is not None:
        first = clock.frame_at(value.start)
        yield clock.inside(first, max(first, clock.frame_at(value.end - 1e-6)))
    elif value.choices and not value.ranges:
        yield clock.frames
    for span in value.ranges:
        if span.start is not None and span.end is not None:
            start, end = sorted((span.start, span.end))
            first = clock.frame(start)
            if start < 1:  # the editor lets a range be dragged past the video's start
                first = max(first, clock.frames.start)
            yield clock.inside(first, clock.last_frame(end))
        elif span.start is not None:  # the editor draws it to the end
            first = clock.frame(span.start)
            yield clock.inside(first, max(first, clock.frames[-1]))
        elif span.end is not None:
            yield clock.inside(clock.frame(span.end), clock.last_frame(span.end))
