"""The labels that a CVAT task needs before annotations can be uploaded to it."""

import math
from collections import defaultdict
from typing import Any
from xml.etree.ElementTree import Element, tostring

from vidlabel_data.interchange.export.items import Item
from vidlabel_data.interchange.export.writer import Export
from vidlabel_data.spec.keypoints import Skeleton

IGNORED = "ignored"  # CVAT's own name for MOT's flag


def is_mask(item: Item) -> bool:
    return bool(item.mask) and not item.points


def attributes_of(item: Item) -> dict[str, str]:
    """An upload keeps only the first shape of a track of masks, so each mask stands alone and names its track."""
    listed = item.attributes | ({IGNORED: True} if item.is_ignored else {})
    listed |= {"track_id": item.file_track} if is_mask(item) else {}
    return {name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in listed.items()}


def label_specs(export: Export) -> list[dict[str, Any]]:
    """As CVAT's "Raw" editor of labels takes them."""
    names: dict[str, set[str]] = defaultdict(set)
    for item in export.items:
        names[item.label].update(attributes_of(item))
    specs = []
    for label in export.labels:
        spec = {"name": label.name, "type": "any", "attributes": list(map(_attribute, sorted(names[label.name])))}
        if skeleton := export.source.skeletons.get(label.name):
            points = [{"name": name, "type": "points", "attributes": []} for name in skeleton.names]
            spec |= {"type": "skeleton", "sublabels": points, "svg": _drawing(skeleton)}
        specs.append(spec)
    return specs


def _attribute(name: str) -> dict[str, Any]:
    kind, default = ("checkbox", "false") if name == IGNORED else ("text", "")
    return {"name": name, "mutable": True, "input_type": kind, "default_value": default, "values": [default]}


def _drawing(skeleton: Skeleton) -> str:
    """The template from which CVAT draws a new skeleton: here, its points on a circle."""
    angles = [2 * math.pi * at / len(skeleton.names) for at in range(len(skeleton.names))]
    xs, ys = ([f"{50 + 40 * wave(angle):.1f}" for angle in angles] for wave in (math.sin, math.cos))
    parts = []
    for a, b in skeleton.edges:
        ends = {"data-type": "edge", "data-node-from": str(a + 1), "data-node-to": str(b + 1)}
        parts.append(Element("line", {"x1": xs[a], "y1": ys[a], "x2": xs[b], "y2": ys[b]} | ends))
    for at, name in enumerate(skeleton.names):
        node = {"data-type": "element node", "data-element-id": str(at + 1), "data-node-id": str(at + 1)}
        parts.append(Element("circle", {"r": "0.75", "cx": xs[at], "cy": ys[at], **node, "data-label-name": name}))
    return "\n".join(tostring(part, "unicode", short_empty_elements=False) for part in parts)
