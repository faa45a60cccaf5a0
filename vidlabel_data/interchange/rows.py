"""Draft rows: what a format's reader found, as a table that still lacks ids and provenance."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vidlabel_data.interchange.geometry.pixel_centres import HALF_PIXEL, SHIFTED
from vidlabel_data.intervals import Bools, Floats, Ints
from vidlabel_data.limits import check_fits_in_memory
from vidlabel_data.spec.ignored import IGNORE
from vidlabel_data.spec.masks import read_mask_header
from vidlabel_data.spec.table import BOX_COLUMNS, EXTRA_KEY

NO_TRACK = -1
DRAFT_SCHEMA = pa.schema(
    {
        "start_frame": pa.int64(),
        "end_frame": pa.int64(),
        "kind": pa.string(),
        "label": pa.string(),
        "track_id": pa.int64(),
        **dict.fromkeys(BOX_COLUMNS, pa.float32()),
        "mask": pa.large_binary(),
        "origin": pa.string(),
        "confidence": pa.float32(),
        "members": pa.string(),  # the inside of the JSON object that goes under our key of `extra`
    }
)


@dataclass(slots=True)
class Shape:
    """One row of `Objects`, for formats that list their objects one by one."""

    frame: int
    label: str
    track: int = NO_TRACK
    box: Sequence[float] | None = None
    keypoints: Any = ()
    scores: Any = None
    confidence: float | None = None
    origin: str | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    is_ignored: bool = False
    mask: bytes | None = None  # encoded. It and the box are one object only if the shape has a track


@dataclass
class Objects:
    """The n objects of one video, in columns. Pixels are the displayed frame's; NaN is missing."""

    frames: Ints
    labels: Sequence[str]
    tracks: Ints
    boxes: Floats | None = None  # (n, 4) as x0, y0, x1, y1
    centres: Floats | None = None  # (n, 2)
    keypoints: Floats | None = None  # (n, K, 3) as x, y, COCO visibility; a label may use only the first few
    scores: Floats | None = None  # (n, K)
    confidence: Floats | None = None
    origins: Sequence[str | None] | None = None
    details: Sequence[str | None] | None = None  # from `members`
    is_ignored: Bools | None = None

    @classmethod
    def of(cls, shapes: Sequence[Shape]) -> Self:
        most = max((len(shape.keypoints) for shape in shapes), default=0)
        padded = f"{len(shapes):,} objects of up to {most:,} keypoints"
        check_fits_in_memory(32 * len(shapes) * most, padded, "Import each kind from its own file", ValueError)
        keypoints, scores = np.full((len(shapes), most, 3), np.nan), np.full((len(shapes), most), np.nan)
        for row, shape in enumerate(shapes):
            if count := len(shape.keypoints):
                keypoints[row, :count] = shape.keypoints
                scores[row, :count] = np.nan if shape.scores is None else shape.scores
        return cls(
            frames=np.array([shape.frame for shape in shapes], np.int64),
            labels=[shape.label for shape in shapes],
            tracks=np.array([shape.track for shape in shapes], np.int64),
            boxes=np.array([shape.box or [np.nan] * 4 for shape in shapes], np.float64).reshape(-1, 4),
            keypoints=keypoints if most else None,
            scores=scores,
            confidence=np.array([shape.confidence for shape in shapes], np.float64),
            origins=[shape.origin for shape in shapes],
            details=[members(shape.details) for shape in shapes],
            is_ignored=np.array([shape.is_ignored for shape in shapes], bool),
        )

    def part(self, rows: slice | Ints) -> Self:
        def taken(column: Any) -> Any:
            is_indexable = isinstance(rows, slice) or isinstance(column, np.ndarray)
            return column[rows] if is_indexable else [column[at] for at in np.asarray(rows).tolist()]

        columns = {x.name: getattr(self, x.name) for x in fields(self)}
        return replace(self, **{name: taken(column) for name, column in columns.items() if column is not None})

    def placed_points(self, min_score: float | None) -> Floats:
        """(n, K, 2), with NaN in both coordinates of each point that is missing or scores too low."""
        if self.keypoints is None:
            return np.zeros((len(self.frames), 0, 2))
        points = self.keypoints[..., :2]
        missing = ~np.isfinite(points).all(axis=2) | ~(self.keypoints[..., 2] > 0)
        if self.scores is not None:
            # Models write exactly (0, 0) for a point that they did not find.
            missing |= (points == 0).all(axis=2) & np.isfinite(self.scores)
            missing |= self.scores < (-np.inf if min_score is None else min_score)
        return np.where(missing[..., None], np.nan, points)

    def table(self, boxes: Floats, points: Floats, counts: Ints, is_shifted: bool) -> pa.Table:
        """Draft rows with these boxes, and the first `counts` of each row's `points`."""
        placed = ~np.isnan(points[..., 0])
        confidence = np.full(len(boxes), np.nan) if self.confidence is None else self.confidence
        parts = [pa.array(self.details or [None] * len(boxes), pa.string())]
        if self.is_ignored is not None and self.is_ignored.any():
            parts.append(pa.array([members({IGNORE: True})] * len(boxes), mask=~self.is_ignored))
        if is_shifted:
            parts.append(pa.repeat(members({SHIFTED: HALF_PIXEL}), len(boxes)))
        if self.keypoints is not None:
            triples = np.where(placed[..., None], np.dstack([points, self.keypoints[..., 2]]), 0)
            parts.append(_list_member("keypoints", triples, counts))
        if self.scores is not None and (scored := np.isfinite(self.scores) & placed).any():
            scores, scored_counts = np.where(scored, self.scores, 0), scored.sum(axis=1)
            parts.append(_list_member("scores", scores.round(3), np.where(scored_counts, counts, 0)))
            mean = scores.sum(axis=1) / np.where(scored_counts, scored_counts, np.nan)
            confidence = np.where(np.isfinite(confidence), confidence, mean)
        # Arrow's null_handling="skip" drops a row whose parts are all null, so each gets its own comma.
        joined = concatenated(*(concatenated(part, ",").fill_null("") for part in parts))
        columns = {
            "start_frame": self.frames,
            "end_frame": self.frames,
            "kind": pa.repeat("box", len(boxes)),
            "label": self.labels,
            "track_id": pa.array(self.tracks, mask=self.tracks < 0),
            **dict(zip(BOX_COLUMNS, boxes.astype(np.float32).T, strict=True)),
            "mask": pa.nulls(len(boxes)),
            "origin": self.origins or pa.nulls(len(boxes)),
            "confidence": pa.array(confidence.clip(0, 1).astype(np.float32), from_pandas=True),
            "members": pc.utf8_rtrim(joined, ","),
        }
        return pa.table(columns, DRAFT_SCHEMA)


def members(details: Mapping[str, Any]) -> str | None:
    """The inside of a JSON object."""
    return json.dumps(details, separators=(",", ":"), allow_nan=False)[1:-1] if details else None


def marker(label: str, first: int, last: int, track: int | None = None, **details: Any) -> dict[str, Any]:
    """A draft row that spans `first` to `last`, both included. Empty details are dropped."""
    kept = members({key: value for key, value in details.items() if value})
    return {
        "kind": "marker",
        "label": label,
        "start_frame": first,
        "end_frame": last,
        "track_id": track,
        "members": kept,
    }


def mask_row(shape: Shape, mask: bytes) -> dict[str, Any]:
    """The draft row for the encoded mask of `shape`. The shared track makes the two rows one object."""
    row = {
        "kind": "mask",
        "label": shape.label,
        "start_frame": shape.frame,
        "end_frame": shape.frame,
        "track_id": shape.track,
        "origin": shape.origin,
        "members": members({IGNORE: True}) if shape.is_ignored else None,
    }
    return with_mask(row, mask)


def with_mask(row: Mapping[str, Any], mask: bytes) -> dict[str, Any]:
    return {**row, "mask": mask, **dict(zip(BOX_COLUMNS, read_mask_header(mask).box, strict=True))}


def track_numbers(keys: Iterable[object]) -> dict[object, int]:
    """A track id for each key. A key that is a number stays that number; None has no track."""
    distinct = [key for key in dict.fromkeys(keys) if key is not None]
    numbers: dict[object, int] = {
        key: int(text)
        for key in distinct
        if (text := str(key)).isdecimal() and len(text) < 10 and str(int(text)) == text
    }
    others = [key for key in distinct if key not in numbers]
    first_free = max(numbers.values(), default=-1) + 1
    return numbers | {key: first_free + at for at, key in enumerate(others)} | {None: NO_TRACK}


def concatenated(*parts: pa.Array | pa.ChunkedArray | str) -> Any:
    """Join texts row by row. A null part makes the row null."""
    return pc.binary_join_element_wise(*parts, "")


def as_extra(*parts: pa.Array | pa.ChunkedArray | str) -> Any:
    """The `extra` that has these texts, joined, as the members under our key."""
    return concatenated(f'{{"{EXTRA_KEY}":{{', *parts, "}}")


def _list_member(key: str, values: Floats, counts: Ints) -> pa.Array:
    """`"key":[...]` of each row's first `counts` items, or null. Arrow writes the numbers, for speed."""
    if (lacking := counts.max(initial=0) - values.shape[1]) > 0:  # no row here has points for the longest skeleton
        values = np.pad(values, [(0, 0), (0, lacking), (0, 0)][: values.ndim])
    items = values[np.arange(values.shape[1]) < counts[:, None]].astype(np.float32)
    texts = pa.array(items.ravel()).cast(pa.string())
    if items.ndim == 2:
        texts = concatenated("[", _joined(texts, np.full(len(items), items.shape[1])), "]")
    return concatenated(f'"{key}":[', _joined(texts, counts), "]")


def _joined(texts: pa.Array, counts: Ints) -> pa.Array:
    """Each row's texts with commas between them, and null for a row without any."""
    offsets = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, texts, mask=pa.array(counts == 0)), ",")
