"""`mark_labelled`: from a caller's frames and labels to the video's view of labelled frames."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from vidlabel_data.errors import DatasetError, brief, suggest
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.spec.labelled import Labelled, Ranges
from vidlabel_data.spec.view import View
from vidlabel_data.store.filters import plain

Frames = int | Iterable[int | range | Sequence[int]]
_MOST_FRAMES = 2**31 - 1
_FORMS = "give frame numbers, a `range`, or a list of (first, last) pairs with both ends included"


def marked_view(
    old: View | None, video: VideoMetadata, frames: Frames, labels: str | Iterable[str] | None, vocabulary: list[str]
) -> View | None:
    """The view with these frames too, or None if none are given."""
    try:
        if old is not None and (not old.is_fully_labelled or old.video_id != video.video_id):
            raise DatasetError(f"another view has the id {old.view_id!r}, which lists them. Rename it.")
        names, ranges = _checked_labels(labels, vocabulary), _checked_ranges(frames, video.frame_count)
    except DatasetError as error:
        raise DatasetError(f"No frame of video {video.video_id!r} was marked: {error}") from None
    if not ranges:
        return None
    labelled = Labelled() if old is None else Labelled.of(old)
    labelled.mark(names, ranges)
    return labelled.as_view(video.video_id)


def _checked_labels(labels: str | Iterable[str] | None, vocabulary: list[str]) -> tuple[str, ...]:
    if labels is None:
        labels = vocabulary
    names = list(labels) if isinstance(labels, Iterable) and not isinstance(labels, str) else [labels]
    if not names:
        raise DatasetError("there is no label that they were searched for. Add the labels first, or name some.")
    known = dict.fromkeys(vocabulary)
    for name in names:
        if not isinstance(name, str) or name not in known:
            raise DatasetError(f"{brief(name)} is not among the labels. {suggest(str(name), known)}")
    return tuple(sorted(set(names)))


def _checked_ranges(frames: Frames, frame_count: int) -> Ranges:
    if isinstance(frames, tuple) and len(frames) == 2 and not any(isinstance(x, tuple | list | range) for x in frames):
        raise DatasetError(f"{brief(frames)} could be two frames or a range. Write {[*frames]} or {[frames]}.")
    ranges, length = [], frame_count or _MOST_FRAMES
    try:
        for first, last in frame_pairs(frames):
            if not 0 <= first <= last < length:
                given = f"frame {first}" if first == last else f"the range ({first}, {last})"
                raise DatasetError(f"{given} is not among its frames, 0 to {length - 1}, in rising order.")
            ranges.append((first, last))
    except (TypeError, ValueError) as error:
        if isinstance(error, DatasetError):
            raise
        raise DatasetError(f"{_FORMS}, not {brief(frames)}.") from None
    return ranges


def frame_pairs(frames: Any) -> Iterator[tuple[int, int]]:
    frames = plain(frames)
    for item in map(plain, [frames] if isinstance(frames, int | range) else frames):
        if isinstance(item, range):
            yield from [(item[0], item[-1])] if item and item.step == 1 else ((frame, frame) for frame in item)
            continue
        first, last = item if isinstance(item, tuple | list) else (item, item)
        if isinstance(first, bool) or isinstance(last, bool):  # a mask would mark the frames 0 and 1
            raise TypeError
        yield operator.index(first), operator.index(last)
