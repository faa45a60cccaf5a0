"""The tables of a `.slp`, read in pieces. sleap-io would make an object of every instance."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.interchange.formats.poses.pieces import pieces, rows_at_once
from vidlabel_data.interchange.formats.poses.sleap_facts import are_confidences, as_confidences
from vidlabel_data.intervals import Bools, Floats, Ints

_PREDICTED = 1  # an instance's type
_CENTRED_SINCE = 1.1  # older files count from the pixel's corner


def read_rows(data_set: Any, rows: slice = slice(None)) -> dict[str, NDArray[Any]]:
    """Columns by name. The browser's library writes a table as a matrix, with the names in an attribute."""
    values = data_set[rows]
    if values.dtype.names:
        return {name: values[name] for name in values.dtype.names}
    names = json.loads(data_set.attrs["field_names"])
    return dict(zip(names, values.reshape(-1, len(names)).T, strict=True))


@dataclass
class Poses:
    """The instances of some frames."""

    ids: Ints  # rows of the file's table of instances
    frames: Ints  # rows of its table of frames
    skeletons: Ints
    tracks: Ints
    is_predicted: Bools
    is_corrected: Bools  # a prediction stays in the file after someone has corrected it
    confidence: Floats
    keypoints: Floats
    scores: Floats


class PoseTables:
    def __init__(self, file: Any, node_counts: list[int]) -> None:
        self._file, self._node_counts = file, np.array(node_counts, np.int64)
        table = read_rows(file["frames"])
        self.videos, self.numbers = (table[name].astype(np.int64) for name in ("video", "frame_idx"))
        self._starts = table["instance_id_start"].astype(np.int64)
        self.counts = table["instance_id_end"].astype(np.int64) - self._starts
        if ((self._starts < 0) | (self.counts < 0) | (self._starts + self.counts > len(file["instances"]))).any():
            raise ValueError("its frames refer to instances that it does not have")
        self.used_skeletons: set[int] = set()
        self._has_confidences = True
        for rows in pieces(len(file["instances"]), 10):
            instances = read_rows(file["instances"], rows)
            self.used_skeletons.update(np.unique(instances["skeleton"]).astype(int).tolist())
            self._has_confidences &= are_confidences(instances["score"][instances["instance_type"] == _PREDICTED])

    def pieces(self) -> Iterator[Poses]:
        """Whole frames, video by video."""
        frames = np.argsort(self.videos, kind="stable")
        frames = frames[self.counts[frames] > 0]
        piece_of = np.cumsum(self.counts[frames]) // rows_at_once(3 * int(self._node_counts.max(initial=0)))
        for part in np.split(frames, np.flatnonzero(np.diff(piece_of)) + 1) if len(frames) else []:
            yield self._poses(part)

    def _poses(self, frames: Ints) -> Poses:
        ids = _ranges(self._starts[frames], self.counts[frames])
        table = _take(self._file["instances"], ids)
        frames = np.repeat(frames, self.counts[frames])
        skeletons, tracks, corrects, starts, ends = (
            table[name].astype(np.int64)
            for name in ("skeleton", "track", "from_predicted", "point_id_start", "point_id_end")
        )
        if (ends - starts != (counts := self._node_counts[skeletons])).any():
            raise ValueError("an instance has another number of points than its skeleton has nodes")
        is_predicted = table["instance_type"] == _PREDICTED
        keypoints, scores = np.full((len(ids), counts.max(), 3), np.nan), np.full((len(ids), counts.max()), np.nan)
        for name, chosen in (("points", ~is_predicted), ("pred_points", is_predicted)):
            if (cells := chosen[:, None] & (np.arange(counts.max()) < counts[:, None])).any():
                points = _take(self._file[name], _ranges(starts[chosen], counts[chosen]))
                keypoints[cells] = np.column_stack([points["x"], points["y"], 2 * (points["visible"] != 0)])
                scores[cells] = points.get("score", np.nan)
        if self._file["metadata"].attrs["format_id"] < _CENTRED_SINCE:
            keypoints[..., :2] -= 0.5
        confidence = as_confidences(np.where(is_predicted & self._has_confidences, table["score"], np.nan), scores)
        # As SLEAP hides them: by track in a frame that has tracks, and else by the link from the correction.
        is_tracked, in_frame = tracks >= 0, frames * (tracks.max() + 2) + tracks
        by_track = is_tracked & np.isin(in_frame, in_frame[~is_predicted])
        by_link = np.isin(table["instance_id"].astype(np.int64), corrects[~is_predicted])
        by_link &= np.isin(frames, frames[~is_predicted])
        is_corrected = is_predicted & np.where(np.isin(frames, frames[is_tracked]), by_track, by_link)
        return Poses(ids, frames, skeletons, tracks, is_predicted, is_corrected, confidence, keypoints, scores)


def _ranges(starts: Ints, counts: Ints) -> Ints:
    return np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())


def _take(data_set: Any, rows: Ints) -> dict[str, NDArray[Any]]:
    """One read spans them. In a long file, which a tracker wrote, they lie together."""
    first, end = int(rows.min()), int(rows.max()) + 1
    if first < 0 or end > len(data_set):
        raise ValueError(f"it refers to rows that {data_set.name} does not have")
    return {name: column[rows - first] for name, column in read_rows(data_set, slice(first, end)).items()}
