"""Which frames of an export a person has reviewed."""

from collections.abc import Iterable, Sequence

import numpy as np

from vidlabel_data.errors import LabelFileError
from vidlabel_data.interchange.corrections.items import Item
from vidlabel_data.interchange.corrections.returned import Returned
from vidlabel_data.interchange.export.record import ExportRecord
from vidlabel_data.interchange.export.registry import WRITERS
from vidlabel_data.intervals import Intervals, Ints
from vidlabel_data.spec.labelled import as_intervals

_FEW = 10  # frames or bouts: a false track at a video's end may be that long
_SMALL_SHARE = 0.2


class Seen:
    """Those that `--frames` names, else those that the file lists, else all that went out."""

    def __init__(self, returned: Returned, record: ExportRecord) -> None:
        self._returned, self._record, self._video = returned, record, record.videos[returned.video_id]
        self._scope = returned.stated
        if self._scope is None and returned.listed is not None and record.sort == "objects":
            self._scope = _as_frames(returned.listed)

    def among(self, items: Sequence[Item]) -> list[Item]:
        if self._scope is None:
            return list(items)
        first, last = np.array([(x.first, x.last) for x in items], np.int64).reshape(-1, 2).T
        return [items[at] for at in np.unique(self._scope.cut(first, last)[0])]

    def complete(self, items: Sequence[Item]) -> Intervals[Ints]:
        """The frames to mark as labelled, given the file's `items`."""
        returned, format = self._returned, self._record.format
        frames = as_intervals(self._video.frames)
        if returned.reading.format.name == format and WRITERS[format].lists_frames:
            frames = frames.union_with(_as_frames(returned.vouched))
        filled = _as_frames(item.first for item in items)
        frames = frames.union_with(as_intervals(self._video.shown).intersection(filled))
        return (frames if self._scope is None else frames.intersection(self._scope)).without(_as_frames(returned.lost))

    @property
    def not_returned(self) -> int:
        return 0 if self._scope is None else int(as_intervals(self._video.frames).without(self._scope).sizes.sum())

    def refusal(self, sent: Sequence[Item], items: Sequence[Item]) -> LabelFileError | None:
        """A part of a file looks like one in which all the rest was deleted, which would make false negatives."""
        if self._scope is not None or not items:
            return None
        first, last = min(x.first for x in items), max(x.last for x in items)
        beyond = {x.first for x in sent if not x.is_rejected and (x.last < first or x.first > last)}
        if len(beyond) > max(_FEW, _SMALL_SHARE * len({x.first for x in sent})):
            whole = f"{min(first, self._video.frames[0][0])}-{max(last, self._video.frames[-1][1])}"
            return self._returned.reading.error(
                f"it has the frames {first} to {last} of the video {self._returned.video_id!r}, but much of what went "
                f"out lies beyond them. If only those were reviewed, pass --frames {first}-{last}. If all the rest was "
                f"deleted as wrong, pass --frames {whole}."
            )
        return None


def _as_frames(frames: Iterable[int]) -> Intervals[Ints]:
    return as_intervals((frame, frame) for frame in frames)
