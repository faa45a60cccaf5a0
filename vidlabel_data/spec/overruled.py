"""Predictions that a review overrules.

Whoever reviews a frame makes it complete. So a prediction there that nobody has approved, be it too unsure to have gone
out or made later, is no sign of a further object. Its row stays as it is, but leaving it out loses nothing.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vidlabel_data.frame_keys import VideoKeys, frame_of, video_key
from vidlabel_data.intervals import Intervals, Ints
from vidlabel_data.spec.labelled import Labelled, Sort
from vidlabel_data.spec.objects import Table, awaits_review
from vidlabel_data.spec.view import View

_SPAN = ("start_frame", "end_frame")


class Reviews:
    """The reviewed frames that these views list."""

    def __init__(self, views: Iterable[View | None]) -> None:
        videos: dict[str, int] = {}
        found = defaultdict[tuple[Sort | None, tuple[str, ...]], list[tuple[int, int, int]]](list)
        for view in filter(None, views):
            for mark in Labelled.of(view).marked:
                if mark.is_review:
                    video = videos.setdefault(view.video_id, len(videos))
                    found[mark.sort, tuple(mark.labels)] += [(video, *span) for span in mark.frames]
        self._video_ids = pa.array(videos, pa.string())
        self._frames = {key: _as_keys(np.array(spans, np.int64).reshape(-1, 3)) for key, spans in found.items()}

    def standing(self, rows: Table) -> tuple[Ints, Table]:
        """The `settled` rows that are not overruled, and where each was. A bout is cut to its other frames."""
        at = np.arange(len(rows))
        if not self._frames:
            return at, rows
        video = np.asarray(pc.index_in(rows["video_id"].cast(pa.string()), self._video_ids).fill_null(-1))
        first, last = (video_key(video.clip(min=0), np.asarray(rows[name])) for name in _SPAN)
        is_marker = np.asarray(pc.equal(rows["kind"].cast(pa.string()), "marker"))
        is_guess = awaits_review(rows) & (video >= 0)
        for (sort, labels), reviewed in self._frames.items():
            has_label = np.asarray(pc.is_in(rows["label"].cast(pa.string()), pa.array(labels, pa.string())))
            applies = (is_guess & has_label & (is_marker == (sort == "markers")))[at]
            which, rest = (
                Intervals.union(first[applies], last[applies]).without(reviewed).cut(first[applies], last[applies])
            )
            at = np.append(at[~applies], at[applies][which])
            first, last = (
                VideoKeys(np.append(first[~applies], rest.first)),
                VideoKeys(np.append(last[~applies], rest.last)),
            )
        order = np.argsort(at, kind="stable")
        rows = rows.take(at[order])
        for name, keys in zip(_SPAN, (first, last), strict=True):
            field = rows.schema.field(name)
            rows = rows.set_column(
                rows.schema.get_field_index(name), field, pa.array(frame_of(keys)[order], field.type)
            )
        return at[order], rows


def _as_keys(spans: Ints) -> Intervals[VideoKeys]:
    return Intervals.union(video_key(spans[:, 0], spans[:, 1]), video_key(spans[:, 0], spans[:, 2]))
