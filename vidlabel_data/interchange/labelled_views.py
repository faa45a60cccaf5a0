"""True negatives. No row can say "nothing is here", so a view lists the frames whose labels are complete."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

import numpy as np

from vidlabel_data.errors import LabelFileError
from vidlabel_data.interchange.declared_sizes import check_frame_count
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.intervals import Intervals, Ints
from vidlabel_data.spec.table import EXTRA_KEY
from vidlabel_data.spec.view import View
from vidlabel_data.store.transaction import Transaction

SUFFIX = ".labelled"
Ranges = list[tuple[int, int]]


class LabelledViews:
    """The views of one import. Each is written once, however many files are about its video."""

    def __init__(self, change: Transaction) -> None:
        self._change = change
        # What each imported file contributed, so that replacing one leaves the others' frames.
        self._changed: dict[str, dict[str, Ranges]] = {}

    def record(self, reading: Reading, frames_with_rows: Mapping[str, Ints]) -> None:
        """A file needs no view if it labels all frames of its videos, as with still images."""
        offset = reading.options.frame_offset
        is_sparse = any(len(frames) < reading.videos.length(name) for name, frames in reading.inspected.items())
        for video_id in reading.drafts:
            frames = {frame + offset for frame in reading.inspected.get(video_id, ())}
            if frames:
                reading.summary.negative_frames += len(frames.difference(frames_with_rows[video_id].tolist()))
            if (by_source := self._changed.get(video_id)) is None:
                by_source = _ranges_by_source(self._change.find_view(video_id + SUFFIX))
            if frames and (is_sparse or by_source):
                by_source[reading.source] = _as_ranges((frame, frame) for frame in frames)
            elif by_source.pop(reading.source, None) is None:
                continue
            self._changed[video_id] = by_source
            if by_source:
                reading.summary.views.append(video_id + SUFFIX)

    def write(self) -> None:
        for video_id, by_source in self._changed.items():
            if by_source:
                self._change.add_view(_view(video_id, by_source), replace=True)
            elif self._change.find_view(video_id + SUFFIX):
                self._change.delete_view(video_id + SUFFIX)


def frames_in(ranges: Sequence[tuple[int, int]]) -> set[int]:
    _check_size(ranges)
    return {frame for first, last in ranges for frame in range(first, last + 1)}


def _check_size(ranges: Sequence[tuple[int, int]]) -> None:
    check_frame_count(sum(last + 1 - first for first, last in ranges), f"A view '*{SUFFIX}'")


def _as_ranges(ranges: Iterable[tuple[int, int]]) -> Ranges:
    """The same frames as the fewest ranges, in order."""
    firsts, lasts = np.fromiter(chain.from_iterable(ranges), np.int64).reshape(-1, 2).T
    united = Intervals.union(firsts, lasts)
    return list(zip(united.first.tolist(), united.last.tolist(), strict=True))


def _ranges_by_source(view: View | None) -> dict[str, Ranges]:
    if view is None:
        return {}
    if not view.is_fully_labelled:
        raise LabelFileError(f"The view {view.view_id!r} was not made by an import, which needs its id. Rename it.")
    by_source = view.extra[EXTRA_KEY]["labelled_by"]
    for ranges in by_source.values():
        _check_size(ranges)
    return {source: _as_ranges(ranges) for source, ranges in by_source.items() if ranges}


def _view(video_id: str, by_source: dict[str, Ranges]) -> View:
    ranges, extra = _as_ranges(chain.from_iterable(by_source.values())), {EXTRA_KEY: {"labelled_by": by_source}}
    return View(view_id=video_id + SUFFIX, video_id=video_id, frame_ranges=ranges, extra=extra)
