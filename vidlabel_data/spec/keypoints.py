"""Keypoints and the names of individuals. The format has no place for them, so they live in `extra`.

a label:  {"vidlabel_data": {"keypoints": [names], "skeleton": [[a, b]], "symmetries": [[a, b]]}}
a row:    {"vidlabel_data": {"keypoints": [[x, y, v], ...], "name": "resident"}}

Indices count from 0. Points are in source pixels; v is COCO's: 0 missing, 1 occluded, 2 visible.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from numpy.typing import NDArray

from vidlabel_data.errors import DatasetError, some
from vidlabel_data.spec.documents import Label
from vidlabel_data.spec.table import EXTRA_KEY

Pair = tuple[int, int]
_ROWS_PER_PARSE = 1 << 16
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_OTHER_SIDE = {"left": "right", "l": "r", "lf": "rf", "lh": "rh", "fl": "fr", "hl": "hr"}


@dataclass(frozen=True)
class Skeleton:
    """A label's keypoint names, the edges drawn between them, and the pairs that a horizontal flip swaps."""

    names: tuple[str, ...]
    edges: tuple[Pair, ...] = ()
    symmetries: tuple[Pair, ...] = ()

    def __post_init__(self) -> None:
        pairs = self.edges + self.symmetries
        if wrong := [pair for pair in pairs if not 0 <= min(pair) <= max(pair) < len(self.names)]:
            raise DatasetError(f"{some(wrong)} must be pairs of numbers from 0 to {len(self.names) - 1}")

    @classmethod
    def named(
        cls,
        names: Iterable[str],
        edges: Iterable[Sequence[int]] = (),
        symmetries: Iterable[Sequence[int]] | None = None,
    ) -> Self:
        """Make one from any sequences. Without `symmetries`, left and right are paired by their names."""
        listed = tuple(str(name) for name in names)
        return cls(listed, _pairs(edges), _mirrored(listed) if symmetries is None else _pairs(symmetries))

    @classmethod
    def of(cls, label: Label) -> Self | None:
        """The skeleton that `label` carries, if it has one."""
        ours = label.extra.get(EXTRA_KEY)
        if not isinstance(ours, dict) or not ours.get("keypoints"):
            return None
        try:
            return cls.named(ours["keypoints"], ours.get("skeleton", ()), ours.get("symmetries", ()))
        except (TypeError, ValueError) as error:
            raise DatasetError(f"The skeleton of the label {label.name!r} is not valid: {error}.") from None

    def on(self, label: Label | str) -> Label:
        """A label that carries this skeleton. All else in `label` is kept."""
        base = Label(name=label) if isinstance(label, str) else label
        ours = base.extra.get(EXTRA_KEY, {}) | {
            "keypoints": list(self.names),
            "skeleton": [list(edge) for edge in self.edges],
            "symmetries": [list(pair) for pair in self.symmetries],
        }
        return base.model_copy(update={"extra": base.extra | {EXTRA_KEY: ours}})

    @property
    def flip_order(self) -> list[int]:
        """For each keypoint, the one that takes its place in a mirrored picture."""
        partner = dict(self.symmetries) | {b: a for a, b in self.symmetries}
        return [partner.get(index, index) for index in range(len(self.names))]


def _pairs(pairs: Iterable[Sequence[int]]) -> tuple[Pair, ...]:
    return tuple((int(a), int(b)) for a, b in pairs)


def _mirrored(names: Sequence[str]) -> tuple[Pair, ...]:
    """Pair the names that differ only in their side: left_ear, wingL, forelegL1, leftear, LHip."""
    spaced = (re.sub("(?i)left|right", lambda side: f" {side[0].lower()} ", name) for name in names)
    index_of = {tuple(map(str.lower, _WORD.findall(name))): index for index, name in enumerate(spaced)}
    pairs: list[Pair] = []
    for words, index in index_of.items():
        for at, word in enumerate(words):
            other = index_of.get((*words[:at], _OTHER_SIDE.get(word, "?"), *words[at + 1 :]))
            if other is not None and not any(index in pair or other in pair for pair in pairs):
                pairs.append((min(index, other), max(index, other)))
    return tuple(sorted(pairs))


def read_keypoints(extra: pa.Array | pa.ChunkedArray, count: int) -> NDArray[np.float32]:
    """The (rows, count, 3) keypoints in a column of `extra` texts. Absent rows and points are zeros."""
    keypoints = np.zeros((len(extra), count, 3), np.float32)
    for rows, lists in _parse(extra, "keypoints", pa.list_(pa.list_(pa.float32()))):
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
        points = lists.flatten()
        values = points.flatten().to_numpy(zero_copy_only=False)
        if (pc.list_value_length(points).fill_null(0).to_numpy() != 3).any() or not np.isfinite(values).all():
            raise DatasetError("A row's `extra` holds a keypoint that is not three finite numbers [x, y, v].")
        if lengths.max() > count:
            raise DatasetError(f"A row has {lengths.max()} keypoints, but its label names at most {count}.")
        places = np.arange(len(points)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        keypoints[np.repeat(rows, lengths), places] = values.reshape(-1, 3)
    return keypoints


def read_field(extra: pa.Array | pa.ChunkedArray, key: str, kind: pa.DataType) -> pa.Array:
    """One of this package's values for each text in a column of `extra`; null where there is none."""
    parts, positions, found = [pa.nulls(1, kind)], np.zeros(len(extra), np.int64), 1
    for rows, values in _parse(extra, key, kind):
        positions[rows] = np.arange(found, found + len(rows))
        parts.append(values)
        found += len(rows)
    return pa.concat_arrays(parts).take(positions)


def read_track_names(extra: pa.Array | pa.ChunkedArray) -> list[str | None]:
    """For each row, the name of its individual or alias in the file that it was imported from."""
    return list(read_field(extra, "name", pa.string()).to_pylist())


def track_names(rows: pa.Table) -> dict[str, dict[int, str]]:
    """`{video_id: {track_id: name}}` for the named tracks in a table of annotations."""
    rows = rows.select(["video_id", "track_id", "extra"]).filter(pc.field("track_id").is_valid())
    named = rows.set_column(2, "name", read_field(rows["extra"], "name", pa.string())).drop_null()
    names: dict[str, dict[int, str]] = {}
    for track in named.group_by(named.column_names, use_threads=False).aggregate([]).to_pylist():
        names.setdefault(track["video_id"], {}).setdefault(track["track_id"], track["name"])
    return names


def _parse(
    extra: pa.Array | pa.ChunkedArray, key: str, kind: pa.DataType
) -> Iterator[tuple[NDArray[np.int64], pa.Array]]:
    """Yield (row numbers, values) in blocks, parsed by Arrow as JSON lines: no Python object per row."""
    options = pyarrow.json.ParseOptions(
        explicit_schema=pa.schema({EXTRA_KEY: pa.struct({key: kind})}), unexpected_field_behavior="ignore"
    )
    for start in range(0, len(extra), _ROWS_PER_PARSE):
        block = extra.slice(start, _ROWS_PER_PARSE).cast(pa.string())
        block = block.combine_chunks() if isinstance(block, pa.ChunkedArray) else block
        ours = pc.match_substring_regex(block, f'(?s)"{EXTRA_KEY}".*"{key}"').fill_null(False)
        if not len(texts := block.filter(ours)):
            continue
        lines = pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), "\n")[0].as_buffer()
        whole = pyarrow.json.ReadOptions(use_threads=False, block_size=lines.size + 1)
        try:
            parsed = pyarrow.json.read_json(pa.BufferReader(lines), whole, options)
        except pa.ArrowInvalid as error:
            raise DatasetError(f"A row's `extra` has no valid {EXTRA_KEY}.{key}: {error}") from None
        if len(parsed) != len(texts):
            raise DatasetError("A row's `extra` holds more than one JSON object.")
        rows = start + np.flatnonzero(ours.to_numpy(zero_copy_only=False))
        yield rows, pc.struct_field(parsed[EXTRA_KEY].combine_chunks(), key)
