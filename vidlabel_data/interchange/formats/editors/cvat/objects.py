"""From a video's shapes and tags to its rows."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from vidlabel_data.interchange.formats.editors.cvat import masks
from vidlabel_data.interchange.formats.editors.cvat.figures import Figure, attributes_of
from vidlabel_data.interchange.formats.editors.cvat.groups import Drawn, track_keys
from vidlabel_data.interchange.geometry.turning import upright
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.rows import NO_TRACK, Shape, marker, mask_row, track_numbers
from vidlabel_data.spec.keypoints import Skeleton


def add_drawn(reading: Reading, video_id: str, drawn: Sequence[Drawn], size: tuple[int, int] | None) -> None:
    keys = track_keys(drawn, ids_are_ours=bool(reading.export_ids))
    has_box = {(key, x.frame) for key, own in zip(keys, drawn, strict=True) if not own.is_mask for x in own.figures}
    number_of, size = track_numbers(keys), size or reading.picture_size(video_id)
    shapes: list[Shape] = []
    mask_rows: list[dict[str, Any]] = []
    for (element, _, figures), key in zip(drawn, keys, strict=True):
        if not element.attrib["label"].strip():
            reading.lose(video_id, [figure.frame for figure in figures], "shape without a label")
            continue
        label = reading.label(element.attrib["label"])
        skeleton = Skeleton.of(reading.labels[label])
        no_points = np.full((len(skeleton.names), 3), np.nan) if skeleton else ()
        for figure in figures:
            shape = Shape(figure.frame, label, number_of.get(key, NO_TRACK), keypoints=no_points)
            shape.origin, shape.details = _origin(element), figure.details
            shape.is_ignored = shape.details.get("attributes", {}).get("ignored", "").lower() == "true"
            if figure.kind == "box":
                low, high = figure.values[:2], figure.values[2:]
                is_turned = bool(figure.rotation)
                shape.box = upright((low + high) / 2, (high - low) / 2, figure.rotation) if is_turned else [*low, *high]
            elif figure.kind in ("points", "skeleton"):
                shape.keypoints = figure.values
            elif figure.kind not in masks.KINDS:
                reading.lose(video_id, [figure.frame], f"{figure.kind} (no row can hold one)")
                continue
            elif mask := _mask(reading, figure, size):
                mask_rows.append(row := mask_row(shape, mask))
                if (key, figure.frame) in has_box:
                    continue
                shape.box = row["x0"], row["y0"], row["x1"], row["y1"]
            else:
                reading.lose(video_id, [figure.frame], f"{figure.kind} that covers no pixel")
                continue
            shapes.append(shape)
    reading.add_shapes(video_id, shapes)
    reading.add_rows(video_id, mask_rows)


def add_tags(reading: Reading, video_id: str, tags: Sequence[tuple[int, Element]], step: int) -> None:
    """A tag is on one frame. Equal ones on frames that follow each other in the task make one marker."""
    runs: dict[tuple[str, str | None, str], list[list[int]]] = defaultdict(list)
    for frame, tag in sorted(tags, key=lambda tagged: tagged[0]):
        own = runs[reading.label(tag.attrib["label"]), _origin(tag), json.dumps(attributes_of(tag), sort_keys=True)]
        if own and frame - own[-1][1] <= step:
            own[-1][1] = frame
        else:
            own.append([frame, frame])
    rows = [
        marker(label, first, last, attributes=json.loads(attributes)) | {"origin": origin}
        for (label, origin, attributes), own in runs.items()
        for first, last in own
    ]
    reading.add_rows(video_id, rows)


def _origin(element: Element) -> str | None:
    """A model's shape that a person has moved is "semi-auto", and one that was uploaded is "file"."""
    return "model" if element.get("source") == "auto" else None


def _mask(reading: Reading, figure: Figure, size: tuple[int, int]) -> bytes | None:
    try:
        return masks.mask_of(figure, size)
    except ValueError as error:
        raise reading.error(f"a {figure.kind} on frame {figure.frame} is not valid: {error}.") from None
