"""The JSON documents of a dataset. Fields stand in the order in which they are written."""

from collections import Counter
from datetime import datetime
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, field_validator, model_validator

from vidlabel_data.errors import some
from vidlabel_data.spec.base import SPEC_VERSION, Document, Hash, Id, Ids, Size


class Rational(Document):
    num: int
    den: PositiveInt

    def __float__(self) -> float:
        return self.num / self.den


class Manifest(Document):
    """`manifest.json`: its presence makes a folder a dataset."""

    spec_version: str = SPEC_VERSION
    videos: Ids = []
    views: Ids = []
    vocab_version: str | None = None
    extra: dict[str, Any] = {}


class Label(Document):
    name: str
    parent: str | None = None
    description: str | None = None
    extra: dict[str, Any] = {}


class Vocabulary(Document):
    """`vocab.json`: a label's position in the list is its class index."""

    version: str = "0"
    labels: list[Label] = []

    @property
    def names(self) -> list[str]:
        return [label.name for label in self.labels]

    @model_validator(mode="after")
    def _names_are_unique_and_parents_exist(self) -> Self:
        counts = Counter(self.names)
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise ValueError(f"label names must be unique, but {some(repeated)} repeat")
        if unknown := [x.parent for x in self.labels if x.parent is not None and x.parent not in counts]:
            raise ValueError(f"a parent must be a label of the list, but {some(unknown)} is not")
        return self


class VideoSource(Document):
    uri: str
    note: str | None = None


class VideoMetadata(Document):
    """`metadata.json`. Width and height are the stored size; `rotation` turns it clockwise for display."""

    writes_nulls = False

    video_id: Id
    content_hash: Hash | None = None
    duration_s: NonNegativeFloat | None = None
    frame_count: NonNegativeInt
    fps: Rational
    timebase: Rational | None = None
    is_vfr: bool = False
    width: Size
    height: Size
    rotation: int = Field(0, json_schema_extra={"enum": [0, 90, 180, 270]})
    codec: str | None = None
    pix_fmt: str | None = None
    bit_rate: NonNegativeInt | None = None
    sources: list[VideoSource] = []
    ingested_at: datetime | None = None
    extra: dict[str, Any] = {}

    @field_validator("rotation")
    @classmethod
    def _is_a_quarter_turn(cls, rotation: int) -> int:
        if rotation not in (0, 90, 180, 270):
            raise ValueError("it must be 0, 90, 180 or 270")
        return rotation

    @property
    def display_size(self) -> tuple[int, int]:
        """(width, height) after rotation: the pixels in which all geometry is given."""
        return (self.height, self.width) if self.rotation % 180 else (self.width, self.height)


class FrameIndex(Document):
    """`frame_index.json`: each frame's timestamp, and the numbers of the keyframes."""

    writes_nulls = False
    indent = None

    content_hash: Hash | None = None
    timebase: Rational
    pts: list[int] = Field(min_length=1)
    keyframes: list[int] = []

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        for name, values in (("pts", self.pts), ("keyframes", self.keyframes)):
            if (np.diff(values) <= 0).any():
                raise ValueError(f"{name} must be strictly rising")
        if self.keyframes and not (self.keyframes[0] >= 0 and self.keyframes[-1] < len(self.pts)):
            raise ValueError(f"keyframes must be frame numbers from 0 to {len(self.pts) - 1}")
        return self


class ReleaseInfo(Document):
    """`release.json`: counts, file hashes, and in `extra` the filters of the build."""

    release_id: str
    spec_version: str
    created_at: datetime
    n_rows: int
    n_videos: int
    row_group_size: int
    files: dict[str, str]
    extra: dict[str, Any] = {}


Kind = Literal["marker", "box", "mask"]
Status = Literal["unreviewed", "approved", "rejected"]
