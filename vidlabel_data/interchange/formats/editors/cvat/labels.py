"""The labels that a file declares or uses, and the keypoints of each."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from vidlabel_data.interchange.formats.editors.cvat.document import text_of
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.limits import check_unpacked
from vidlabel_data.spec.keypoints import Skeleton

Keypoints = dict[str, dict[str, int]]  # by label, the place of each name
_BYTES_PER_POINT = 24


def declare_labels(reading: Reading, root: Element) -> Keypoints:
    """A label's keypoints are a skeleton's parts, else 1, 2, ... for its longest `<points>`."""
    drawings: dict[str, str] = {}
    parts: dict[str, dict[str, None]] = defaultdict(dict)
    for label in root.iterfind("meta//labels/label"):
        if parent := text_of(label, "parent"):
            parts[parent][text_of(label, "name")] = None
        else:
            drawings[text_of(label, "name")] = text_of(label, "svg")
    for name, shape in _shapes(root):
        drawings.setdefault(name, "")
        if shape.tag == "skeleton":
            parts[name] |= dict.fromkeys(point.attrib["label"].strip() for point in shape.iterfind("points"))
        elif shape.tag == "points":
            parts[name] |= dict.fromkeys(str(at + 1) for at in range(shape.attrib["points"].count(",")))
    names = {name: {part: at for at, part in enumerate(parts[name])} for name in drawings}
    check_unpacked(sum(_BYTES_PER_POINT * len(names[name]) for name, _ in _shapes(root)), reading.path)  # each has all
    drawings.pop("", None)  # Datumaro writes shapes without a label
    for name, svg in drawings.items():
        reading.label(name, Skeleton.named(names[name], _edges(svg, names[name])) if names[name] else None)
    return names


def _shapes(root: Element) -> Iterator[tuple[str, Element]]:
    for track in root.iterfind("track"):
        yield from ((track.attrib["label"].strip(), shape) for shape in track)
    yield from ((shape.attrib["label"].strip(), shape) for shape in root.iterfind("image/*[@label]"))


def _edges(svg: str, names: dict[str, int]) -> list[tuple[int, int]]:
    """From the drawing of a skeleton. CVAT pastes names into it unescaped, so it need not be valid XML."""
    items = [dict(re.findall(r'data-([a-z-]+)="([^"]*)"', item)) for item in svg.split("<")]
    named = {item.get("node-id"): html.unescape(item["label-name"]).strip() for item in items if "label-name" in item}
    index = {node: names[name] for node, name in named.items() if name in names}
    ends = [(item["node-from"], item.get("node-to")) for item in items if "node-from" in item]
    return [(index[a], index[b]) for a, b in ends if a in index and b in index]
