"""Which videos, frames and rows an export is asked for."""

import fnmatch
import json
import operator
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vidlabel_data.errors import LabelFileError, brief, suggest
from vidlabel_data.interchange.parsing.declared_sizes import check_frame_count
from vidlabel_data.intervals import Bools, Ints
from vidlabel_data.limits import FRAMES
from vidlabel_data.spec.labelled import Ranges, as_intervals, ranges_of
from vidlabel_data.spec.objects import object_heads
from vidlabel_data.store.dataset import DEFAULT_STATUSES
from vidlabel_data.store.filters import RowSelector, Texts
from vidlabel_data.store.labelled.marking import Frames, frame_pairs

UNSURE = "below the least confidence"
COPY = "copy of another row in a view"


def matching_videos(video_ids: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """`video_ids` are sorted, so a pattern is tried only on those that start as it does."""
    chosen = set() if patterns else set(video_ids)
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        start = re.split(r"[*?\[]", pattern, maxsplit=1)[0]
        near = video_ids[bisect_left(video_ids, start) : bisect_left(video_ids, start + "\x7f")]
        if not (found := [name for name in near if fnmatch.fnmatchcase(name, pattern)]):
            raise LabelFileError(f"No video matches {pattern!r}. {suggest(pattern, video_ids)}")
        chosen.update(found)
    return sorted(chosen)


class FrameChoice:
    """The same frames of every video: some ranges, and of those the multiples of `every`."""

    def __init__(self, frames: Frames | str | None, every: int) -> None:
        if isinstance(every, bool) or not hasattr(every, "__index__") or not 1 <= every <= FRAMES.most:
            raise LabelFileError(f"--every must be a whole number from 1, not {brief(every)}.")
        self.every, self.is_all = operator.index(every), frames is None and every == 1
        self._ranges = as_intervals([(0, FRAMES.most)] if frames is None else frame_ranges(frames))

    def overlaps(self, first: Ints, last: Ints) -> Bools:
        following = np.searchsorted(self._ranges.last, first)
        return np.asarray((np.append(self._ranges.first, 2**62)[following] <= last) & (first % self.every == 0))

    def among(self, frames: set[int]) -> set[int]:
        listed = np.fromiter(frames, np.int64, len(frames))
        return set(listed[self.overlaps(listed, listed)].tolist())

    def ranges(self, frame_count: int) -> Ranges:
        return ranges_of(self._ranges.intersection(as_intervals([(0, frame_count - 1)]))) if frame_count else []

    def listed(self, frame_count: int) -> set[int]:
        spans = [range(first + -first % self.every, last + 1, self.every) for first, last in self.ranges(frame_count)]
        check_frame_count(sum(map(len, spans)), "The export")
        return set().union(*spans)


def frame_ranges(frames: Frames | str) -> Ranges:
    wrong = LabelFileError(
        f"{brief(frames)} does not name frames. Give numbers from 0, and rising ranges with both ends included: "
        "'5,100-199', or [5, (100, 199)]."
    )
    try:
        ranges = list(_parsed(frames) if isinstance(frames, str) else frame_pairs(frames))
    except (TypeError, ValueError):
        raise wrong from None
    is_ambiguous = isinstance(frames, tuple) and len(frames) == 2 and all(first == last for first, last in ranges)
    if is_ambiguous or not ranges or not all(0 <= first <= last <= FRAMES.most for first, last in ranges):
        raise wrong
    return ranges


def _parsed(text: str) -> Iterator[tuple[int, int]]:
    for part in text.split(","):
        first, dash, last = part.partition("-")
        yield int(first), int(last if dash else first)


class RowChoice:
    def __init__(self, origins: Texts, statuses: Texts, min_confidence: float | None, frames: FrameChoice) -> None:
        if min_confidence is not None and not 0 <= min_confidence <= 1:
            raise LabelFileError(f"--min-confidence must be from 0 to 1, not {min_confidence}.")
        self.frames, self._min_confidence = frames, min_confidence
        self._origins = RowSelector({"origin": origins or None})
        self._statuses = RowSelector({"status": statuses or DEFAULT_STATUSES})

    def reasons(self, rows: pa.Table) -> dict[str, Bools]:
        """Why each of these `settled` rows stays behind. A mask goes with its box, unless it alone was rejected."""
        heads, has_status = object_heads(rows), self._statuses.matches(rows)
        first, last = (rows[name].to_numpy().astype(np.int64) for name in ("start_frame", "end_frame"))
        is_rejected = np.asarray(pc.equal(rows["status"], "rejected"))
        is_unsure = rows["confidence"].to_numpy() < np.float32(self._min_confidence or 0)
        reasons = {
            "in another frame": ~self.frames.overlaps(first, last),
            "rejected": is_rejected & ~has_status,
            "of another status": ~has_status[heads],
            "of another origin": ~self._origins.matches(rows)[heads],
            UNSURE: is_unsure[heads],
        }
        reasons[COPY] = _copies(rows, ~np.any(list(reasons.values()), axis=0))
        taken = np.zeros(len(rows), bool)
        for reason, applies in reasons.items():
            reasons[reason], taken = applies & ~taken, taken | applies
        return reasons


def _copies(rows: pa.Table, is_kept: Bools) -> Bools:
    """The format's own tools copy rows into views, and name the original in `derived_from`."""
    is_copy = np.zeros(len(rows), bool)
    mentions = np.asarray(pc.match_substring(rows["extra"], '"derived_from"').fill_null(False))
    if len(at := np.flatnonzero(mentions & np.asarray(rows["view_id"].is_valid()))):
        kept = set(rows["annotation_id"].to_numpy()[is_kept].tolist())
        originals = (json.loads(text).get("derived_from") for text in rows["extra"].take(at).to_pylist())
        is_copy[at] = [isinstance(original, int) and original in kept for original in originals]
    return is_copy
