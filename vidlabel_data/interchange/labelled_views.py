"""True negatives. No row can say "nothing is here", so a view lists the frames whose labels are complete."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from vidlabel_data.errors import LabelFileError
from vidlabel_data.interchange.declared_sizes import check_frame_count
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.spec.table import EXTRA_KEY
from vidlabel_data.spec.view import View
from vidlabel_data.store.transaction import Transaction

SUFFIX = ".labelled"


def record_inspected(change: Transaction, reading: Reading, drafts: Mapping[str, pa.Table]) -> None:
    """Write each video's view, unless the file labels all frames of its videos, as with still images."""
    offset = reading.options.frame_offset
    inspected = {name: {frame + offset for frame in found} for name, found in reading.inspected.items()}
    is_sparse = any(len(frames) < reading.videos.length(name) for name, frames in inspected.items())
    for video_id, draft in drafts.items():
        frames, view = inspected.get(video_id, set()), change.find_view(video_id + SUFFIX)
        if frames:
            reading.summary.negative_frames += len(frames - set(draft["start_frame"].to_pylist()))
        if (frames and (is_sparse or view)) or (view and reading.source in _frames_by_source(view)):
            by_source = _frames_by_source(view) | {reading.source: frames}
            if any(by_source.values()):
                reading.summary.views.append(change.add_view(_view(video_id, by_source), replace=True).view_id)
            else:
                change.delete_view(video_id + SUFFIX)


def frames_in(ranges: Sequence[tuple[int, int]]) -> set[int]:
    check_frame_count(sum(last + 1 - first for first, last in ranges), f"A view '*{SUFFIX}'")
    return {frame for first, last in ranges for frame in range(first, last + 1)}


def _as_ranges(frames: Iterable[int]) -> list[tuple[int, int]]:
    ordered = np.unique(np.fromiter(frames, np.int64))
    runs = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1)
    return [(int(run[0]), int(run[-1])) for run in runs if len(run)]


def _frames_by_source(view: View | None) -> dict[str, set[int]]:
    """What each imported file contributed, so that replacing one leaves the others' frames."""
    if view is None:
        return {}
    if not view.is_fully_labelled:
        raise LabelFileError(f"The view {view.view_id!r} was not made by an import, which needs its id. Rename it.")
    return {source: frames_in(ranges) for source, ranges in view.extra[EXTRA_KEY]["labelled_by"].items()}


def _view(video_id: str, frames: Mapping[str, set[int]]) -> View:
    ranges = _as_ranges(set().union(*frames.values()))
    extra = {EXTRA_KEY: {"labelled_by": {source: _as_ranges(found) for source, found in frames.items() if found}}}
    return View(view_id=video_id + SUFFIX, video_id=video_id, frame_ranges=ranges, extra=extra)
