"""From YOLO's lines to rows: boxes, keypoints, and a mask for each polygon."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count

import numpy as np

from vidlabel_data.errors import LabelFileError
from vidlabel_data.interchange.formats.yolo.description import Description
from vidlabel_data.interchange.formats.yolo.lines import Layout, Line
from vidlabel_data.interchange.geometry.masks import encoded_mask
from vidlabel_data.interchange.parsing.class_names import unnamed_class
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.rows import NO_TRACK, Shape
from vidlabel_data.intervals import Floats
from vidlabel_data.limits import MADE_UP_NAMES


def declare_labels(
    reading: Reading,
    classes: Mapping[int, str] | None,
    lines: Iterable[Line],
    layout: Layout,
    description: Description | None,
) -> dict[int, str]:
    """The label of each class number."""
    if classes is None:
        classes = {number: unnamed_class(number) for number in sorted({line.number for line in lines})}
        if label := reading.options.label:
            classes = dict.fromkeys(classes, label)
        else:
            reading.summary.note("Nothing names the classes. --classes FILE gives their names, and keeps their order.")
    elif reading.options.classes is None:
        reading.declare_classes(classes.values())
    if layout.pose:
        finding = f"{reading.path} has {len(classes):,} classes of {layout.pose[0]:,} keypoints each"
        MADE_UP_NAMES.check(len(classes) * layout.pose[0], finding, "Check kpt_shape.", LabelFileError)
    described = description or Description()
    return {
        number: reading.label(name, layout.pose and described.skeleton(reading, number, name, layout.pose[0]))
        for number, name in classes.items()
    }


def add_lines(
    reading: Reading,
    video_id: str,
    lines_by_frame: Mapping[int, Sequence[Line]],
    layout: Layout,
    label_of: Mapping[int, str],
    *,
    is_prediction: bool,
) -> None:
    size, shapes = reading.whole_picture(video_id), []
    free_tracks = count(1 + max((x.track or 0 for lines in lines_by_frame.values() for x in lines), default=0))
    for frame, lines in lines_by_frame.items():
        distinct = {(line.number, line.shape.tobytes(), line.track): line for line in lines}
        reading.leave_out("listed twice", len(lines) - len(distinct))
        for line in distinct.values():
            shape = Shape(frame, label_of[line.number], line.track or NO_TRACK, confidence=line.score)
            shape.origin = "model" if is_prediction or layout.has_score else None
            if layout.has_polygons and len(line.shape) > 4:
                corners = line.shape.reshape(-1, 2) * size
                shape.box = [*corners.min(axis=0), *corners.max(axis=0)]
                shape.mask = encoded_mask([corners.ravel().tolist()], size)
                if shape.mask:
                    shape.track = line.track or next(free_tracks)
                else:
                    reading.leave_out("mask of a polygon that covers no pixel")
            else:
                centre, sides = line.shape[:2] * size, line.shape[2:4] * size
                shape.box = [*(centre - sides / 2), *(centre + sides / 2)]
                if layout.pose:
                    _set_keypoints(shape, line.shape[4:].reshape(layout.pose), size)
            shapes.append(shape)
    reading.add_shapes(video_id, shapes)


def _set_keypoints(shape: Shape, points: Floats, size: tuple[int, int]) -> None:
    """A third number is a person's visibility flag, or a model's score."""
    visibility = np.where((points[:, :2] < 0).any(axis=1) | ~points[:, :2].any(axis=1), 0, 2)
    if points.shape[1] == 3:
        third = points[:, 2]
        if third.max() <= 1 and (shape.origin == "model" or (third % 1).any()):
            visibility, shape.scores = np.full(len(points), 2), third
        else:
            visibility = np.ceil(third).clip(0, 2)
    shape.keypoints = np.column_stack([points[:, :2] * size, visibility])
