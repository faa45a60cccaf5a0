"""A track table in a Parquet file, which mosaic's own tables and its record of Ultralytics' output both are."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from pydantic import BaseModel

from vidlabel_data.errors import some
from vidlabel_data.interchange.formats.poses.pieces import rows_at_once
from vidlabel_data.interchange.mosaic.track_tables import (
    BOX,
    Columns,
    TrackSchema,
    add_tracks,
    numbered_skeleton,
    pose_columns,
    stacked,
    whole_numbers,
)
from vidlabel_data.interchange.parsing.class_names import unnamed_class
from vidlabel_data.interchange.parsing.declared_sizes import parquet_bytes
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.limits import check_unpacked
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.spec.table import EXTRA_KEY

USED = re.compile(
    r"frame|id|[XY](#wcentroid)?|pose[XYP].+|bbox_[xy][12]|det_conf|det_cls|detection_p|source_track_id|cm_per_pixel"
)


class _OwnLabel(BaseModel):
    name: str
    keypoints: list[str] = []
    skeleton: list[tuple[int, int]] = []
    symmetries: list[tuple[int, int]] = []


class _OwnMetadata(BaseModel):
    """What a table has no columns for, and this package's exports keep in the file's metadata."""

    export: str | None = None
    labels: list[_OwnLabel] = []  # by `det_cls`
    names: dict[int, str] | None = None  # by `id`


class ParquetTracks:
    def __init__(self, reading: Reading, path: Path, renamed: Mapping[str, str] | None = None) -> None:
        """`renamed` gives the schema's name for each column that the file calls otherwise."""
        self._reading, self._path = reading, path
        with pq.ParquetFile(path) as file:
            check_unpacked(parquet_bytes(file.metadata), path)
            reading.check_rows(file.metadata.num_rows)
            self._stored_as = {(renamed or {}).get(name, name): name for name in file.schema_arrow.names}
            own = (file.schema_arrow.metadata or {}).get(EXTRA_KEY.encode(), b"{}")
        self._own = _OwnMetadata.model_validate_json(own)
        self.names = list(self._stored_as)

    def pieces(self, names: Collection[str]) -> Iterator[Columns]:
        stored = [self._stored_as[name] for name in names]
        # Without a buffer, Arrow reads a whole row group at once, and pandas puts a million rows in one.
        with pq.ParquetFile(self._path, buffer_size=1 << 16, pre_buffer=False) as file:
            if not file.metadata.num_rows:
                yield {name: np.zeros(0) for name in names}
            for batch in file.iter_batches(rows_at_once(len(stored)), columns=stored, use_threads=False):
                yield {name: batch[self._stored_as[name]].to_numpy(zero_copy_only=False) for name in names}

    def distinct(self, name: str) -> np.ndarray:
        return np.unique(np.concatenate([np.unique(piece[name]) for piece in self.pieces([name])]))

    def add(self, video_id: str, schema: TrackSchema, producer: str | None = None) -> None:
        """What only the whole table can tell is settled first, so that all pieces are read alike."""
        reading, used = self._reading, list(filter(USED.fullmatch, self.names))
        if "frame" not in used or not ("id" in used or "source_track_id" in used):
            name = "id" if "frame" in used else "frame"
            raise reading.error(f"the column {name!r} is missing. It has {some(self.names, 10)}.")
        poses = [name for name in used if name.startswith("pose")]
        if not self._own.labels and self._has_made_up_point(poses):
            used = [name for name in used if name not in poses]
        scale = {"cm_per_pixel": self._scale()} if "cm_per_pixel" in used and schema.unit != "px" else {}
        classes = self._classes(numbered_skeleton(used)) if "det_cls" in used and not reading.options.label else None
        if self._own.export:
            reading.export_ids.add(self._own.export)
        tracks = None if "id" in used else self.distinct("source_track_id")
        for piece in self.pieces(used):
            if tracks is not None:
                piece["id"] = np.searchsorted(tracks, piece["source_track_id"])
            add_tracks(
                reading,
                video_id,
                piece | scale,
                schema=schema,
                names=self._own.names,
                classes=classes,
                producer=producer,
            )

    def _scale(self) -> np.ndarray:
        """mosaic records it in each individual's first row alone."""
        scales = self.distinct("cm_per_pixel").astype(np.float64)
        if len(scales := scales[np.isfinite(scales)]) > 1 and not np.allclose(scales, scales[0], rtol=1e-6, atol=0):
            raise self._reading.error(f"its rows differ in cm_per_pixel: {some(scales.tolist())}.")
        return scales

    def _classes(self, skeleton: Skeleton | None) -> dict[int, str]:
        """Declare the label of each class number."""
        reading, own = self._reading, self._own.labels
        numbers = whole_numbers(reading, {"det_cls": self.distinct("det_cls")}, "det_cls").tolist()
        names = reading.classes or {at: x.name for at, x in enumerate(own)} or {n: unnamed_class(n) for n in numbers}
        if unnamed := [number for number in numbers if number not in names]:
            raise reading.error(f"it has the classes {some(unnamed)}, which its list of classes does not name.")
        skeletons = {
            at: Skeleton.named(x.keypoints, x.skeleton, x.symmetries) if x.keypoints else None
            for at, x in enumerate(own)
        }
        count = len(skeleton.names) if skeleton else 0
        if count and any(len(own[n].keypoints) > count for n in numbers if n in skeletons):
            raise reading.error(f"it has columns for {count} keypoints, but one of its labels has more.")
        return {
            n: reading.label(names[n], skeletons.get(n, skeleton)) for n in sorted({*numbers, *skeletons} & {*names})
        }

    def _has_made_up_point(self, poses: list[str]) -> bool:
        """A box-only model's output is stored with one keypoint: the box's centre."""
        if sum(name.startswith("poseX") for name in poses) != 1 or not set(BOX) <= set(self.names):
            return False
        for piece in self.pieces(["frame", *BOX, *poses]):
            boxes, points = stacked(piece, BOX), pose_columns(piece, "poseX", "poseY", "poseP")[1]
            if not np.allclose(points, ((boxes[:, :2] + boxes[:, 2:]) / 2)[:, None], atol=0.01, equal_nan=True):
                return False
        return True
