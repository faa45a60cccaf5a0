"""How far a timeline is trusted, and the truer one that takes its place when the file contradicts it."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from vidlabel_data.files.locations import is_url, stamped
from vidlabel_data.video.changed_files import matches_hash
from vidlabel_data.video.faults import (
    IndexMismatchError,
    UnreadableError,
    UnsoundTableError,
    as_video_error,
    name_video,
)
from vidlabel_data.video.resolve import index_file
from vidlabel_data.video.timeline import Timeline


def checked_timeline(location: str, timeline: Timeline, content_hash: str | None) -> Timeline:
    """`timeline`, or a truer one, once the file's packets have been checked. That is done once on each machine."""
    is_checked = timeline.checked == "packets" or (timeline.checked == "keyframes" and is_url(location))
    if is_checked or timeline.checksums or len(timeline) == 1:
        return timeline
    location = stamped(location)
    return _compared(location, timeline, _indexed(location, location.stamp), content_hash)


@lru_cache(maxsize=64)
def _indexed(location: str, stamp: str) -> Timeline:
    """Sources come and go, and the user's cache folder may be read-only. `stamp` keeps versions apart."""
    return index_file(location, remember=True)


def _compared(location: str, stored: Timeline, truth: Timeline, content_hash: str | None) -> Timeline:
    if truth.checksums:
        return _in_place_of(stored, truth, location, content_hash, UnsoundTableError(truth.slow_reason))
    listed, found = stored.pts(), truth.pts()
    assert listed is not None and found is not None
    # A file that has lost packets since keeps the numbers of the others.
    has_lost_some = len(found) < len(listed) and np.isin(found, listed).all()
    were_runs_checked = not truth.has_hidden_state or np.isin(stored.run_starts, truth.run_starts).all()
    if (np.array_equal(found, listed) and were_runs_checked) or (
        has_lost_some and not matches_hash(location, content_hash)
    ):
        return replace(stored, checked=truth.checked, has_hidden_state=truth.has_hidden_state)
    fault = IndexMismatchError(
        f"its {len(found)} frames have other timestamps or keyframes than the {len(listed)} listed"
    )
    return _in_place_of(stored, truth, location, content_hash, fault)


def has_hidden_state(location: str, timeline: Timeline, content_hash: str | None) -> bool:
    """Whether a reader that trusted every keyframe could have given other pixels. It may read the file through."""
    with as_video_error(name_video(location, None)):
        return checked_timeline(location, timeline, content_hash).has_hidden_state


def true_timeline(
    location: str, timeline: Timeline, content_hash: str | None, fault: UnsoundTableError | IndexMismatchError
) -> Timeline:
    """Each step trusts less: a stored index, a table with spot checks, all packets, and then only a decode."""
    if timeline.from_index:
        truth = index_file(location)
    elif timeline.checked == "keyframes":
        truth = index_file(location, every_packet=True)
    else:
        truth = index_file(location, decode_because=str(fault))
    return _in_place_of(timeline, truth, location, content_hash, fault)


def _in_place_of(old: Timeline, truth: Timeline, location: str, content_hash: str | None, fault: Exception) -> Timeline:
    """`truth`, if the old timeline is at fault and not the file."""
    is_suspect = (old.from_index and isinstance(fault, IndexMismatchError)) or len(truth) != len(old)
    if is_suspect and not _is_the_recorded_file(old, truth, matches_hash(location, content_hash), fault):
        raise UnreadableError(
            f"it does not match its frame index: {fault}. It may be another file, or re-encoded. "
            "Restore the file that was labelled, or run `vidlabel-data index` if this is the one."
        )
    return truth


def _is_the_recorded_file(old: Timeline, truth: Timeline, by_hash: bool | None, fault: Exception) -> bool:
    if by_hash is not None:
        return by_hash
    if isinstance(fault, UnsoundTableError):
        return not truth.damaged_frames().size
    same_times = len(truth) == len(old) and np.allclose(truth.times_s, old.times_s)
    return same_times and bool(np.isin(old.run_starts, truth.run_starts).all())
