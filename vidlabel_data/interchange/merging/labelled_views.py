"""An import's true negatives: the frames whose objects a file lists in full."""

from collections.abc import Mapping, Sequence

from vidlabel_data.errors import LabelFileError
from vidlabel_data.interchange.parsing.declared_sizes import check_frame_count
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.intervals import Ints
from vidlabel_data.spec.labelled import SUFFIX, Labelled, as_ranges
from vidlabel_data.spec.view import View
from vidlabel_data.store.transaction import Transaction


class LabelledViews:
    """The views of one import. Each is written once, however many files are about its video."""

    def __init__(self, change: Transaction) -> None:
        self._change = change
        self._changed: dict[str, Labelled] = {}
        self._searched: list[tuple[str, str]] = []  # video and file

    def record(self, reading: Reading, labels: Sequence[str], frames_with_rows: Mapping[str, Ints]) -> None:
        """A file needs no view if it labels all frames of its videos, as with still images."""
        self._mark(reading, labels)
        complete: dict[str, set[int]] = {}
        for video_id, inspected in reading.inspected.items():
            offset, with_rows = reading.options.frame_offset, set(frames_with_rows[video_id].tolist())
            complete[video_id] = {frame + offset for frame in inspected - reading.lost_objects.get(video_id, set())}
            reading.summary.negative_frames += len(complete[video_id] - with_rows)
        is_sparse = any(len(frames) < reading.videos.length(name) for name, frames in complete.items())
        for video_id in reading.drafts:
            if (labelled := self._changed.get(video_id)) is None:
                labelled = _read(self._change.find_view(video_id + SUFFIX))
            by_file, frames = labelled.labelled_by, complete.get(video_id)
            kept = _beyond(by_file.get(reading.source, ()), reading.spans.get(video_id))
            if kept or (frames and (is_sparse or by_file or labelled.marked)):
                ranges = as_ranges([*kept, *((frame, frame) for frame in frames or ())])
                # To import a file again is not to search its frames for the labels added since.
                if reading.options.replace or by_file.get(reading.source) != ranges:
                    self._searched.append((video_id, reading.source))
                by_file[reading.source] = ranges
            elif by_file.pop(reading.source, None) is None:
                continue
            self._changed[video_id] = labelled
            if by_file:
                reading.summary.views.append(video_id + SUFFIX)

    def _mark(self, reading: Reading, labels: Sequence[str]) -> None:
        """As `mark_labelled` does, in the place of what a file of this name said before."""
        for video_id, searched in reading.searched.items():
            labelled = self._changed.get(video_id) or _read(self._change.find_view(video_id + SUFFIX))
            labelled.marked = [mark for mark in labelled.marked if mark.file != reading.source]
            frames = [x + reading.options.frame_offset for x in searched - reading.lost_objects.get(video_id, set())]
            if ranges := as_ranges((x, x) for x in frames if 0 <= x < reading.videos.length(video_id)):
                labelled.mark(labels, ranges, file=reading.source)
            self._changed[video_id] = labelled

    def write(self) -> None:
        vocabulary = sorted(self._change.vocab.names)
        for video_id, file in self._searched if vocabulary else ():
            self._changed[video_id].searched_for[file] = vocabulary
        for video_id, labelled in self._changed.items():
            labelled.searched_for = {
                x: names for x, names in labelled.searched_for.items() if x in labelled.labelled_by
            }
            if view := labelled.as_view(video_id):
                self._change.add_view(view, replace=True)
            elif self._change.find_view(video_id + SUFFIX):
                self._change.delete_view(video_id + SUFFIX)


def frames_in(ranges: Sequence[tuple[int, int]]) -> set[int]:
    _check_size(ranges)
    return {frame for first, last in ranges for frame in range(first, last + 1)}


def _beyond(ranges: Sequence[tuple[int, int]], span: tuple[int, int] | None) -> list[tuple[int, int]]:
    """What lies outside `span`. Without one, a file speaks for the whole video."""
    if span is None:
        return []
    cut = [(first, min(last, span[0] - 1)) for first, last in ranges]
    cut += [(max(first, span[1] + 1), last) for first, last in ranges]
    return [(first, last) for first, last in cut if first <= last]


def _check_size(ranges: Sequence[tuple[int, int]]) -> None:
    check_frame_count(sum(last + 1 - first for first, last in ranges), f"A view '*{SUFFIX}'")


def _read(view: View | None) -> Labelled:
    if view is None:
        return Labelled()
    if not view.is_fully_labelled:
        raise LabelFileError(f"The view {view.view_id!r} was not made by an import, which needs its id. Rename it.")
    labelled = Labelled.of(view)
    for ranges in labelled.labelled_by.values():
        _check_size(ranges)
    labelled.labelled_by = {file: as_ranges(ranges) for file, ranges in labelled.labelled_by.items() if ranges}
    return labelled
