"""Turning what users hand to `add_annotations` into the format's columns."""

import json
import os
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from vidlabel_data.errors import DatasetError, brief, suggest
from vidlabel_data.limits import check_nesting
from vidlabel_data.spec.documents import Label
from vidlabel_data.spec.ignored import IGNORE
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.spec.masks import MASK_CODEC, encode_mask, read_mask_header
from vidlabel_data.spec.table import ANNOTATION_COLUMNS, BOX_COLUMNS, EXTRA_KEY
from vidlabel_data.store.held_rows import in_long_chunks
from vidlabel_data.store.parquet import NULLABLE_SCHEMA, convert_column
from vidlabel_data.store.row_times import TIME_KEYS

NewRows: TypeAlias = Iterable[Mapping[str, Any]] | pa.Table
Columns = dict[str, Any]  # name -> Arrow array
_OTHER_COLUMNS = {**dict.fromkeys(TIME_KEYS, pa.float64()), IGNORE: pa.bool_()}
_ROW_KEYS = frozenset({*ANNOTATION_COLUMNS, *_OTHER_COLUMNS, "box", "keypoints"})


def as_table(rows: NewRows, labels: Iterable[Label]) -> pa.Table:
    """All 21 columns, null where not given, and the times if any row has one.

    Boxes stay float64, so that mapping them rounds only once.
    """
    if isinstance(rows, pa.Table | pa.RecordBatch):
        # pandas adds the index of a data frame that was filtered or sorted.
        rows = rows.select([name for name in rows.column_names if not name.startswith("__index_level_")])
        _check_names(rows.column_names, [*ANNOTATION_COLUMNS, *_OTHER_COLUMNS], "column")
        count, given = len(rows), dict(zip(rows.column_names, rows.columns, strict=True))
    elif isinstance(rows, Mapping | str) or not isinstance(rows, Iterable) or hasattr(rows, "columns"):
        raise DatasetError(
            f"Rows are a list of dicts or a pyarrow.Table, not a {type(rows).__name__}. "
            "Put one row in a list; convert a data frame with pyarrow.table(frame)."
        )
    else:
        count, given = _dicts_to_columns(rows, {label.name: label for label in labels})
    columns = {}
    for field in NULLABLE_SCHEMA:
        kind = pa.float64() if field.name in BOX_COLUMNS else field.type
        columns[field.name] = convert_column(field.name, given.get(field.name, pa.nulls(count)), kind)
    if IGNORE in given:
        columns["extra"] = _with_ignored(columns, convert_column(IGNORE, given[IGNORE], pa.bool_()))
    if given.keys() & TIME_KEYS:
        columns |= {key: convert_column(key, given.get(key, pa.nulls(count)), pa.float64()) for key in TIME_KEYS}
    return in_long_chunks(pa.table(columns))


def _with_ignored(columns: Columns, flags: pa.Array) -> pa.Array:
    texts = columns["extra"].to_pylist()
    is_marker = np.asarray(pc.and_(columns["x0"].is_null(), columns["mask"].is_null()))
    for row in np.flatnonzero(np.asarray(flags.fill_null(False))).tolist():
        if is_marker[row]:
            raise DatasetError(f"Row {row} is a marker, but {IGNORE!r} is for boxes and masks.")
        try:
            extra = json.loads(texts[row] or "{}")
            texts[row] = extra_text(extra | {EXTRA_KEY: extra.get(EXTRA_KEY, {}) | {IGNORE: True}})
        except (ValueError, TypeError, AttributeError, RecursionError):
            raise DatasetError(f"Row {row} is not valid: its 'extra' must be a JSON object.") from None
    return pa.array(texts, pa.string())


def with_defaults(table: pa.Table) -> pa.Table:
    """Fill in what follows from the rest of a row, and round to the format's types."""
    columns: Columns = dict(zip(table.column_names, table.columns, strict=True))
    has_mask = table["mask"].is_valid()
    kinds = pc.if_else(has_mask, "mask", pc.if_else(table["x0"].is_valid(), "box", "marker"))
    random_ids = np.frombuffer(os.urandom(8 * len(table)), np.int64) & (2**63 - 1)
    defaults = {
        "annotation_id": pa.array(random_ids),
        "end_frame": table["start_frame"],
        "kind": kinds,
        "mask_codec": pc.if_else(has_mask, MASK_CODEC, None),
        "status": "unreviewed",
    }
    for name, default in defaults.items():
        if table[name].null_count:
            columns[name] = pc.coalesce(table[name], default)
    if table["mask"].null_count < len(table):
        bounds = _mask_bounds(table["mask"])
        for name, values in zip(BOX_COLUMNS, bounds.T, strict=True):
            columns[name] = pc.if_else(has_mask, values, table[name])
    return pa.table(columns).cast(NULLABLE_SCHEMA)


def extra_text(extra: Mapping[str, Any]) -> str:
    return json.dumps(extra, sort_keys=True, allow_nan=False, default=_plain)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"'extra' holds a {type(value).__name__}, which JSON cannot store")


def _mask_bounds(masks: pa.ChunkedArray) -> NDArray[np.float64]:
    bounds = np.zeros((len(masks), 4))
    for row, data in enumerate(masks.to_pylist()):
        if data is not None:
            header = read_mask_header(data)
            if not header.width or not header.height:
                raise DatasetError("A mask has no pixel set, which the format cannot store. Leave its row out.")
            bounds[row] = header.box
    return bounds


def _check_names(names: Iterable[str], known: Iterable[str], noun: str) -> None:
    for name in names:
        if name not in known:
            raise DatasetError(
                f"Unknown {noun} {name!r}. {suggest(str(name), sorted(known))} Custom data belongs in 'extra'."
            )


def _dicts_to_columns(rows: Iterable[Mapping[str, Any]], labels: Mapping[str, Label]) -> tuple[int, Columns]:
    flat = []
    skeleton_of = cache(lambda name: Skeleton.of(labels[name]) if name in labels else None)
    for number, row in enumerate(rows):
        try:
            flat.append(_flattened(row))
            points = row.get("keypoints")
            if points is not None and (named := skeleton_of(row.get("label"))) and len(points) != len(named.names):
                raise ValueError(
                    f"it has {len(points)} keypoints, but {row['label']!r} names {len(named.names)}. "
                    "Give a missing point the visibility 0"
                )
        except (TypeError, ValueError, RecursionError) as error:
            raise DatasetError(f"Row {number} is not valid: {str(error).rstrip('.')}.") from None
    columns = {}
    # NaN is pandas' missing value. In a box it stays, to be refused: without its box the row would be a marker.
    for name in set().union(*flat):
        try:
            columns[name] = pa.array([_scalar(row.get(name)) for row in flat], from_pandas=name not in BOX_COLUMNS)
        except (pa.ArrowException, OverflowError) as error:
            wanted = _OTHER_COLUMNS.get(name) or NULLABLE_SCHEMA.field(name).type
            raise DatasetError(f"{name!r} must hold {wanted} in every row: {error}.") from None
    return len(flat), columns


def _scalar(value: Any) -> Any:
    """Arrow does not know a model's outputs, which are tensors without axes."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _flattened(given: Mapping[str, Any]) -> dict[str, Any]:
    """One row with its box, mask, keypoints and extra in the form of their columns."""
    if not isinstance(given, Mapping):
        raise TypeError(f"it must be a dict, not {brief(given)}")
    if not _ROW_KEYS.issuperset(given):
        _check_names(given, _ROW_KEYS, "key")
    row = dict(given)
    if (flag := _scalar(row.get(IGNORE))) in (0, 1):
        row[IGNORE] = bool(flag)
    if (box := row.pop("box", None)) is not None:
        if isinstance(box, str) or np.shape(box) != (4,):
            raise ValueError(f"'box' must be (x0, y0, x1, y1), not {brief(box)}")
        row.update(zip(BOX_COLUMNS, map(float, box), strict=True))
    if (mask := row.get("mask")) is not None and not isinstance(mask, bytes):
        row["mask"] = _encoded(np.asarray(mask))
    if isinstance(extra := row.get("extra"), Mapping):
        check_nesting(dict(extra), "its 'extra'", ValueError)
    if (keypoints := row.pop("keypoints", None)) is not None:
        extra = dict(json.loads(extra) if isinstance(extra, str) else extra or {})
        extra[EXTRA_KEY] = {**extra.get(EXTRA_KEY, {}), "keypoints": _points(keypoints)}
    if isinstance(extra, Mapping):
        row["extra"] = extra_text(dict(extra)) if extra else None
    return row


def _encoded(mask: NDArray[Any]) -> bytes:
    if mask.ndim != 2 or mask.dtype.kind not in "biuf":
        raise ValueError(f"'mask' must be a (height, width) array of numbers, not {mask.dtype} {mask.shape}")
    if mask.dtype.kind == "f" and not np.isin(mask, (0, 1)).all():
        raise ValueError("'mask' holds scores, not 0 and 1. Threshold it first, as in `mask > 0.5`")
    return encode_mask(mask)


def _points(keypoints: Any) -> list[list[float]]:
    points = np.asarray(keypoints, np.float64)
    if points.ndim != 2 or points.shape[1] != 3:
        raise ValueError(f"'keypoints' must have the shape (K, 3), as x, y, visibility, not {points.shape}")
    points = np.where(np.isfinite(points).all(axis=1, keepdims=True), points, 0)  # NaN is a missing point
    if not {0, 1, 2}.issuperset(points[:, 2].tolist()):
        raise ValueError("a keypoint's visibility must be 0 (missing), 1 (occluded) or 2 (visible)")
    return [[x, y, int(visibility)] for x, y, visibility in points.tolist()]
