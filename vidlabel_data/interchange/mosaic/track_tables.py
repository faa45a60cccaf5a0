"""mosaic's track tables: one row per individual per frame. Every tracker's output passes through one."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.errors import LabelFileError, some, suggest, warn
from vidlabel_data.interchange.geometry.pixel_centres import counts_from_centre
from vidlabel_data.interchange.reading import DEFAULT_LABEL, Reading
from vidlabel_data.interchange.rows import Objects, members
from vidlabel_data.intervals import Floats, Ints
from vidlabel_data.spec.keypoints import Skeleton

Columns = dict[str, NDArray[Any]]
CORE = ("frame", "time", "id", "group", "sequence")
DERIVED = (
    *("VX", "VY", "AX", "AY", "SPEED", "SPEED#centroid", "SPEED#pcentroid", "SPEED#wcentroid"),
    *("ANGLE", "ANGULAR_V", "ANGULAR_A", "ANGULAR_V#centroid", "ANGULAR_A#centroid"),
    *("X#wcentroid", "Y#wcentroid"),
)
BOX = ("bbox_x1", "bbox_y1", "bbox_x2", "bbox_y2")
_ABSENT = -1  # the score, and the x and y, that DeepLabCut 3 gives to an animal that it did not find


@dataclass(frozen=True)
class TrackSchema:
    name: str
    family: str
    unit: Literal["px", "cm", "unknown"]  # of X and Y; keypoints are pixels in every schema
    required: tuple[str, ...] = (*CORE, "X", "Y")  # a final * stands for any ending
    forbidden: tuple[str, ...] = ()
    recommended: tuple[str, ...] = ()

    def validate(self, columns: Collection[str], where: str, *, strict: bool = False) -> None:
        """Look at names only. A missing column is an error when `strict`, and otherwise a warning."""
        if present := [name for name in self.forbidden if name in columns]:
            raise LabelFileError(
                f"{where}: the schema {self.name} forbids the columns {some(present)}. "
                "State the table's real schema with --schema."
            )
        if missing := [name for name in self.required if not _has(columns, name)]:
            problem = f"{where}: the schema {self.name} requires the columns {some(missing)}, which are missing."
            if strict:
                raise LabelFileError(problem)
            warn(problem)
        if absent := [name for name in self.recommended if name not in columns]:
            warn(f"{where}: a {self.name} table usually has the columns {some(absent)}, but this one does not.")


def _has(columns: Collection[str], name: str) -> bool:
    return any(column.startswith(name[:-1]) for column in columns) if name[-1] == "*" else name in columns


SCHEMAS = {
    schema.name: schema
    for schema in (
        TrackSchema("mosaic_v1", "mosaic_v1", "px", forbidden=DERIVED),
        TrackSchema("trex_v2", "mosaic_v1", "px"),
        TrackSchema("mosaic_cm_v1", "mosaic_cm_v1", "cm"),
        TrackSchema(
            "trex_v1",
            "trex_v1",
            "unknown",
            required=(*CORE, "poseX*", "poseY*"),
            recommended=("X#wcentroid", "Y#wcentroid", "SPEED", "ANGLE"),
        ),
    )
}


def schema_named(name: str) -> TrackSchema:
    if name not in SCHEMAS:
        raise LabelFileError(f"There is no track schema {name!r}. {suggest(name, SCHEMAS)}")
    return SCHEMAS[name]


def use_schema(reading: Reading, name: str, columns: Collection[str]) -> TrackSchema:
    """Validate a table's columns, and that the import's other tables are of its family."""
    schema, used = schema_named(name), reading.summary.track_schemas
    schema.validate(columns, str(reading.path), strict=reading.options.strict_schema)
    if others := [other for other in used if SCHEMAS[other].family != schema.family]:
        raise reading.error(
            f"a {schema.name} table cannot be used together with {others[0]}: they are of different "
            "families, whose columns mean different things. Import them separately."
        )
    if schema.name not in used:
        used.append(schema.name)
    return schema


def track_table(
    frames: NDArray[Any], ids: NDArray[Any], sequence: str, points: Floats, scores: Floats | None = None
) -> Columns:
    """A table of (n, K, 2) keypoints, centred on their mean. `time` is NaN: rows are placed by `frame`."""
    finite = np.isfinite(points)
    totals, counts = np.where(finite, points, 0).sum(axis=1), finite.sum(axis=1)
    centres = totals / np.where(counts, counts, np.nan)
    shared: dict[str, Any] = {"time": np.nan, "group": "", "sequence": sequence}
    columns = {name: np.broadcast_to(value, len(frames)) for name, value in shared.items()}
    columns |= {"frame": frames, "id": ids, "X": centres[:, 0], "Y": centres[:, 1]}
    for k in range(points.shape[1]):
        columns |= {f"poseX{k}": points[:, k, 0], f"poseY{k}": points[:, k, 1]}
        if scores is not None:
            columns[f"poseP{k}"] = scores[:, k]
    return columns


def pose_columns(columns: Mapping[str, Any], x: str, y: str, p: str) -> tuple[list[str], Floats, Floats | None]:
    """The suffixes, (n, K, 2) points and (n, K) scores of the columns that start with `x`, `y` and `p`."""
    suffixes = _suffixes(columns, x, y)
    points = np.dstack([stacked(columns, [axis + suffix for suffix in suffixes]) for axis in (x, y)])
    has_scores = suffixes and all(p + suffix in columns for suffix in suffixes)
    return suffixes, points, stacked(columns, [p + suffix for suffix in suffixes]) if has_scores else None


def numbered_skeleton(columns: Collection[str]) -> Skeleton | None:
    """For a table's keypoints, which have no names."""
    suffixes = _suffixes(columns, "poseX", "poseY")
    return Skeleton.named(f"point{suffix}" for suffix in suffixes) if suffixes else None


def _suffixes(columns: Collection[str], x: str, y: str) -> list[str]:
    return sorted(
        (name[len(x) :] for name in columns if name.startswith(x) and y + name[len(x) :] in columns),
        key=lambda suffix: (0, int(suffix), "") if re.fullmatch("[0-9]+", suffix) else (1, 0, suffix),
    )


def add_tracks(
    reading: Reading,
    video_id: str,
    columns: Columns,
    *,
    schema: TrackSchema | None = None,
    skeleton: Skeleton | None = None,
    names: Mapping[int, str] | None = None,
    label: str | None = None,
    classes: Mapping[int, str] | None = None,
    producer: str | None = None,
) -> None:
    """Add the rows of a table, or of a piece of one. Without a `schema` it must fit the one its converter declares.

    `classes` has the declared label of each `det_cls`. `producer` placed the points: by default the format's tool.
    """
    schema = schema or use_schema(reading, reading.format.schema or "", columns)
    frames, ids = (whole_numbers(reading, columns, name) for name in ("frame", "id"))
    suffixes, points, scores = pose_columns(columns, "poseX", "poseY", "poseP")
    if scores is not None:
        points[scores == _ABSENT] = np.nan
    skeleton = (skeleton or numbered_skeleton(columns)) if suffixes else None
    if classes is not None:
        labels = [classes[number] for number in whole_numbers(reading, columns, "det_cls").tolist()]
    else:
        labels = [reading.label(label or reading.options.label or DEFAULT_LABEL, skeleton)] * len(frames)
    if names is None and "source_track_id" in columns:
        names = dict(zip(ids.tolist(), map(str, columns["source_track_id"].tolist()), strict=True))
    details = {track: members({"name": names[track]}) for track in set(ids.tolist()) if names and track in names}
    confidence = next((columns[name] for name in ("det_conf", "detection_p") if name in columns), None)
    objects = Objects(
        frames,
        labels,
        ids,
        boxes=stacked(columns, BOX) if all(name in columns for name in BOX) else None,
        # In mosaic_v1 the centre is the keypoints' mean: it must not bring back points that count as missing.
        centres=None if suffixes and schema.name == "mosaic_v1" else _centres(reading, columns, schema),
        keypoints=np.dstack([points, np.full(points.shape[:2], 2.0)]) if suffixes else None,
        scores=scores if suffixes else None,
        confidence=None if confidence is None else confidence.astype(np.float64),
        details=[details.get(track) for track in ids.tolist()],
    )
    reading.add_objects(video_id, objects, from_pixel_centre=counts_from_centre(producer or reading.format.tool))


def scale_of(reading: Reading, columns: Mapping[str, Any]) -> float:
    """Centimetres per pixel, as the file records it or the user states it. 1 is never assumed."""
    stated, values = reading.options.cm_per_pixel, np.ravel(columns.get("cm_per_pixel", [])).astype(float)
    if not len(values := values[np.isfinite(values)]):
        if stated is None:
            raise reading.error(
                "its positions are in centimetres, and it records no scale. Pass --cm-per-pixel "
                "with the value that tracking used (1 if the tracker was never calibrated)."
            )
        return stated
    if (recorded := float(values[0])) <= 0:
        raise reading.error(f"it records a cm_per_pixel of {recorded:g}, which must be above 0.")
    if stated is not None and not np.isclose(stated, recorded, rtol=1e-6, atol=0):  # recorded as float32
        raise reading.error(f"it records a cm_per_pixel of {recorded:.7g}, but --cm-per-pixel is {stated:.7g}.")
    return recorded


def _centres(reading: Reading, columns: Columns, schema: TrackSchema) -> Floats | None:
    if schema.unit == "unknown" and reading.options.cm_per_pixel is None:
        reading.summary.note(f"X and Y of {schema.name} have no dependable unit, so only keypoints were used.")
        return None
    scale = 1 if schema.unit == "px" else scale_of(reading, columns)
    # In the legacy schema, X and Y may be the head.
    names = ("X#wcentroid", "Y#wcentroid") if schema.unit == "unknown" and "X#wcentroid" in columns else ("X", "Y")
    return stacked(columns, names) / scale if all(name in columns for name in names) else None


def whole_numbers(reading: Reading, columns: Columns, name: str) -> Ints:
    if name not in columns:
        raise reading.error(f"the column {name!r} is missing. It has {some(columns, 10)}.")
    values = columns[name].astype(np.float64)
    if len(wrong := values[~(np.abs(values) < 2**31) | (values != values.round())]):
        raise reading.error(f"the column {name!r} holds {wrong[0]}, where a whole number is needed.")
    return values.astype(np.int64)


def stacked(columns: Mapping[str, Any], names: Sequence[str]) -> Floats:
    """(n, len(names)). Infinity, which TRex writes for a missing value, becomes NaN."""
    values = np.array([columns[name] for name in names], np.float64).reshape(len(names), len(columns["frame"]))
    return np.where(np.isfinite(values), values, np.nan).T
