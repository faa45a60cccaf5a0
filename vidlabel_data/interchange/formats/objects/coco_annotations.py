"""COCO's annotations, with the fields that its dialects add, held in columns."""

import json
import math
import re
from array import array
from collections.abc import Iterable
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field, field_validator

from vidlabel_data.interchange.geometry.masks import Drawn, RunLengths, Segmentation
from vidlabel_data.interchange.geometry.turning import upright
from vidlabel_data.interchange.mosaic.pose_document import ORIGINS
from vidlabel_data.interchange.parsing.fields import Fields
from vidlabel_data.interchange.rows import members
from vidlabel_data.spec.table import ORIGIN_PATTERN

Key = int | str
FIELDS = Fields(
    "annotations",
    "id|image_id|category_id|bbox|bbox_mode|keypoints|keypoint_scores|scores|segmentation|iscrowd|ignore|score"
    "|track_id|instance_id|origin|attributes|vidlabel_id|area|num_keypoints",
    "video_id|status|conf|visibility|occluded|truncated|mot_instance_id|mot_conf|mot_class_id|is_vid_train_frame"
    "|bbox_head|person_id|center|scale|_scale_uuid|scale_category|color|isbbox|metadata|width|height",
)
ATTRIBUTES = Fields(
    "attributes",
    "rotation|occluded|outside|track_id|alias|is_crowd|ignore|ignored|vidlabel_id",
    "keyframe|bbox_source|alias_id|source_ref",
)
_KNOWN_ATTRIBUTES = frozenset(f"{ATTRIBUTES.read}|{ATTRIBUTES.harmless}".split("|"))
_NO_BOX = (math.nan,) * 4


def _nan_for_null(values: Any) -> Any:
    return [math.nan if x is None else x for x in values] if isinstance(values, list) and None in values else values


def _named(attributes: Any) -> Any:
    return attributes if isinstance(attributes, dict) else {"value": attributes or None}


Numbers = Annotated[list[float] | None, BeforeValidator(_nan_for_null)]


class Annotation(BaseModel):
    image_id: Key
    category_id: Key
    bbox: Numbers = None
    bbox_mode: Literal[0, 1] = 1  # of Detectron2, where 0 means two corners
    keypoints: Numbers = None
    keypoint_scores: Numbers = None
    scores: Any = None  # PoseTrack's name for those
    segmentation: Segmentation = None
    iscrowd: bool | None = None
    ignore: bool | None = None  # of MMDetection and the tracking datasets
    score: float | None = None
    track_id: Key | None = None
    instance_id: Key | None = None
    origin: Any = None
    vidlabel_id: Any = None
    attributes: Annotated[dict[str, Any], BeforeValidator(_named)] = Field(default_factory=dict)

    @field_validator("keypoints", mode="before")
    @classmethod
    def _may_be_triples(cls, points: Any) -> Any:
        is_nested = isinstance(points, list) and points and all(isinstance(x, list) and len(x) == 3 for x in points)
        return [value for point in points for value in point] if is_nested else points

    @field_validator("bbox")
    @classmethod
    def _has_four_numbers(cls, box: list[float] | None) -> list[float] | None:
        if box and len(box) != 4:
            raise ValueError("it is not [x, y, width, height]")
        return box


class Traits(NamedTuple):
    """What many annotations have in common, and is held once for them."""

    category: str
    track: str | None = None
    name: str | None = None
    origin: str | None = None
    is_ignored: bool = False
    is_outside: bool = False
    is_cvats_mask: bool = False  # which CVAT marks `iscrowd`, though it is one object
    details: str | None = None


class Columns:
    """Row n's keypoint values are `points[point_ends[n] : point_ends[n + 1]]`, and its scores likewise."""

    def __init__(self, *, keeps_ids: bool = False) -> None:
        self.image_numbers: dict[str, int] = {}
        self.distinct_traits: list[Traits] = []
        self._trait_numbers: dict[Traits, int] = {}
        self.images, self.traits = array("q"), array("q")
        self.boxes, self.confidence = array("d"), array("d")
        self.points, self.point_ends = array("f"), array("q", [0])  # most of a file, and stored as float32 anyway
        self.scores, self.score_ends = array("d"), array("q", [0])
        self.drawn: dict[int, Drawn] = {}
        self.ids: dict[int, str] = {}
        self.field_names: set[str] = set()
        self.attribute_names: set[str] = set()  # of those that are not kept
        self._keeps_ids = keeps_ids

    def append(self, item: Annotation, field_names: Iterable[str] = ()) -> int:
        """Returns its row."""
        row = len(self.images)
        self.field_names.update(field_names)
        self.attribute_names.update(item.attributes.keys() & _KNOWN_ATTRIBUTES)
        self.images.append(self.image_numbers.setdefault(str(item.image_id), len(self.image_numbers)))
        if (traits := _traits(item)) not in self._trait_numbers:
            self._trait_numbers[traits] = len(self.distinct_traits)
            self.distinct_traits.append(traits)
        self.traits.append(self._trait_numbers[traits])
        self.boxes.extend(_corners(item))
        self.confidence.append(math.nan if item.score is None else item.score)
        self.points.fromlist(item.keypoints or [])
        self.point_ends.append(len(self.points))
        self.scores.fromlist(_keypoint_scores(item))
        self.score_ends.append(len(self.scores))
        if item.segmentation:
            self.drawn[row] = item.segmentation
        if self._keeps_ids and (row_id := item.vidlabel_id or item.attributes.get("vidlabel_id")):
            self.ids[row] = str(row_id)
        return row


def _keypoint_scores(item: Annotation) -> list[float]:
    if item.keypoint_scores or not item.keypoints or not isinstance(item.scores, list):
        return item.keypoint_scores or []
    is_one_each = 3 * len(item.scores) == len(item.keypoints) and all(isinstance(x, int | float) for x in item.scores)
    return item.scores if is_one_each else []


def _corners(item: Annotation) -> tuple[float, ...]:
    if not item.bbox:
        return _NO_BOX
    if item.bbox_mode == 0:
        return tuple(item.bbox)
    x, y, width, height = item.bbox
    # CVAT writes a rectangle as it was before it was turned. The box of a mask is already its bounds.
    degrees = item.attributes.get("rotation")
    if isinstance(degrees, int | float) and degrees % 180 and not item.segmentation and min(width, height) > 0:
        half = np.array([width, height]) / 2
        return tuple(upright(np.array([x, y]) + half, half, degrees))
    return x, y, x + width, y + height


def _origin(stated: Any) -> str | None:
    if not isinstance(stated, str):
        return None
    if re.match(ORIGIN_PATTERN, stated):
        return stated
    return next((origin for name, origin in ORIGINS.items() if name == stated), None)


def _traits(item: Annotation) -> Traits:
    given = item.attributes
    stated = (item.track_id, item.instance_id, given.get("track_id"))
    track = next((str(key) for key in stated if key not in (None, "", -1, "-1")), None)
    origin = _origin(item.origin)
    if item.vidlabel_id or "bbox_source" in given:  # else an attribute of that name is the project's own
        given = dict(given)
        origin = _origin(given.pop("origin", None)) or origin
    if not given:
        return Traits(str(item.category_id), track, None, origin, bool(item.iscrowd or item.ignore))
    # Through JSON, so that NaN, which `extra` cannot hold, becomes null.
    own = {key: value for key, value in given.items() if key not in _KNOWN_ATTRIBUTES and value not in (None, "")}
    own = json.loads(json.dumps(own), parse_constant=lambda _: None) if own else own
    details = {key: x for key, x in (("attributes", own), ("occluded", given.get("occluded") is True)) if x}
    is_cvats_mask = bool(item.iscrowd) and isinstance(item.segmentation, RunLengths) and "occluded" in given
    is_marked = item.ignore or any(given.get(key) is True for key in ("is_crowd", "ignore", "ignored"))
    return Traits(
        str(item.category_id),
        track,
        str(given["alias"]) if given.get("alias") else None,
        origin,
        is_ignored=bool(is_marked or (item.iscrowd and not is_cvats_mask)),
        is_outside=given.get("outside") is True,
        is_cvats_mask=is_cvats_mask and not is_marked,
        details=members(details),
    )
