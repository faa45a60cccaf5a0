"""One shape on one frame, and how CVAT moves it towards the next key shape."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self
from xml.etree.ElementTree import Element

import numpy as np

from vidlabel_data.interchange.formats.editors.cvat.document import is_set
from vidlabel_data.interchange.formats.editors.cvat.morphing import morphed
from vidlabel_data.interchange.geometry.turning import turned_towards
from vidlabel_data.interchange.parsing.fields import Fields
from vidlabel_data.intervals import Floats

_CUBOID = "|".join(f"{axis}{corner}{face}" for axis in "xy" for corner in ("tl", "bl", "tr", "br") for face in "12")
FIELDS = Fields(
    "shapes",
    read="label|source|frame|keyframe|outside|occluded|rotation|xtl|ytl|xbr|ybr|cx|cy|rx|ry|points|"
    "rle|left|top|width|height|group_id",
    harmless=f"id|z_order|{_CUBOID}",
)
_NUMBERS = {
    "box": ("xtl", "ytl", "xbr", "ybr"),
    "ellipse": ("cx", "cy", "rx", "ry"),
    "mask": ("left", "top", "width", "height"),
}
_OCCLUDED, _VISIBLE = 1, 2


@dataclass(slots=True)
class Figure:
    element: Element
    frame: int
    values: Floats  # those of `_NUMBERS`, a polygon's (n, 2) corners, or (K, 3) keypoints with NaN for missing
    rotation: float  # in degrees, clockwise about the centre
    is_outside: bool

    @classmethod
    def of(cls, element: Element, frame: int, keypoints: Mapping[str, int]) -> Self:
        values, is_outside = _values(element, keypoints), is_set(element, "outside")
        if element.tag == "skeleton":
            is_outside = is_outside or not (values[:, 2] > 0).any()
        return cls(element, frame, values, float(element.get("rotation", 0)), is_outside)

    @property
    def kind(self) -> str:
        return self.element.tag

    @property
    def is_key(self) -> bool:
        return is_set(self.element, "keyframe", "1")

    @property
    def details(self) -> dict[str, Any]:
        attributes = attributes_of(self.element)
        is_occluded = is_set(self.element, "occluded")
        if self.kind == "skeleton":  # it has no flag of its own
            is_occluded = is_occluded or not (self.values[:, 2] == _VISIBLE).any()
        return ({"attributes": attributes} if attributes else {}) | {"occluded": is_occluded}

    def towards(self, target: Self | None, frame: int) -> Self:
        """On a later frame. Masks and groups of points stay until the next key shape, as all do after the last."""
        if target is None or target.kind != self.kind:
            return replace(self, frame=frame)
        done, whole, values = frame - self.frame, target.frame - self.frame, self.values
        if self.kind == "polygon":
            values = morphed(values, target.values, done / whole)
        elif self.kind in ("box", "ellipse"):
            values = values + (target.values - values) * done / whole
        elif self.kind == "skeleton" or (self.kind == "points" and self._is_one_point and target._is_one_point):
            values = values + np.nan_to_num(target.values - values) * (1, 1, 0) * done / whole
        rotation = turned_towards(self.rotation, target.rotation, done, whole)
        return replace(self, frame=frame, values=values, rotation=rotation)

    @property
    def _is_one_point(self) -> bool:
        return bool(np.isnan(self.values[1:]).all())


def attributes_of(element: Element) -> dict[str, str]:
    return {item.get("name", ""): item.text or "" for item in element.iterfind("attribute")}


def _values(element: Element, keypoints: Mapping[str, int]) -> Floats:
    if element.tag in _NUMBERS:
        return np.array([element.attrib[name] for name in _NUMBERS[element.tag]], float)
    if element.tag == "polygon":
        return _points(element)
    values = np.full((len(keypoints), 3), np.nan)
    if element.tag == "points":
        for at, point in enumerate(_points(element)):
            values[keypoints[str(at + 1)]] = *point, _visibility(element)
    elif element.tag == "skeleton":
        for part in element.iterfind("points"):
            visibility = 0 if is_set(part, "outside") else _visibility(part)
            values[keypoints[part.attrib["label"].strip()]] = *_points(part)[0], visibility
    return values


def _visibility(element: Element) -> int:
    return _OCCLUDED if is_set(element, "occluded") else _VISIBLE


def _points(element: Element) -> Floats:
    pairs = [pair.split(",") for pair in re.split(";+", element.attrib["points"].strip("; "))]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"the points {element.attrib['points']!r:.60} are not of the form x,y;x,y")
    return np.array(pairs, float)
