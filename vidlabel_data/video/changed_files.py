"""Keep labels on their frames when a file has lost packets since it was recorded."""

from dataclasses import replace

import numpy as np

from vidlabel_data.files.hashing import remembered_hash
from vidlabel_data.files.locations import is_url
from vidlabel_data.intervals import Ints
from vidlabel_data.spec.documents import FrameIndex, VideoMetadata
from vidlabel_data.video.timeline import DAMAGED, FRAME_RECORD, ChecksumIndex, Timeline, seconds_from_first


def matches_hash(location: str, content_hash: str | None) -> bool | None:
    """Whether this is the recorded file. None if there is no hash, or telling would take a download."""
    if content_hash is None or not content_hash.startswith("sha256:") or is_url(location):
        return None
    return remembered_hash(location) == content_hash.strip()


def keep_recorded_numbers(
    timeline: Timeline, location: str, metadata: VideoMetadata, index: FrameIndex | None
) -> Timeline:
    """A file that has lost frames would give all later ones a lower number than their labels have.

    The index puts them back. Without one, no number after the damage is certain, so none is served.
    """
    checksums = timeline.checksums
    if checksums is None or len(timeline) >= metadata.frame_count:
        return timeline
    damaged = timeline.damaged_frames()
    is_intact = matches_hash(location, metadata.content_hash)
    if is_intact or (is_intact is None and not damaged.size):
        return timeline  # the count is at fault, not the file
    pts, recorded = timeline.pts(), np.array(index.pts if index else [], np.int64)
    is_listed = pts is not None and np.isin(pts, recorded).all() and pts[0] == recorded[0]
    # Some containers make timestamps up by counting, so theirs show no gap wherever frames were lost.
    shows_gaps = pts is not None and is_listed and pts[-1] > recorded[len(pts) - 1]
    # A long loss looks like a clock that was set anew, and then nothing tells where it lies.
    has_lost_its_clock = index is not None and pts is None
    if (damaged.size and not shows_gaps) or has_lost_its_clock:
        checksums = replace(checksums, frames=checksums.frames.copy())
        # The picture just before the damage may have lost the B-frames that were shown ahead of it.
        checksums.frames["checksum"][max(0, damaged[0] - 1) if damaged.size else 0 :] = DAMAGED
    if pts is not None and is_listed:
        return _with_gaps(timeline, checksums, pts, recorded)
    return replace(timeline, checksums=checksums)


def _with_gaps(timeline: Timeline, checksums: ChecksumIndex, present: Ints, recorded: Ints) -> Timeline:
    numbers = recorded.searchsorted(present)
    frames = np.zeros(len(recorded), FRAME_RECORD)
    frames[numbers] = checksums.frames
    starts = numbers[timeline.run_starts]
    ends = np.append(starts[1:], len(recorded))
    for missing in np.setdiff1d(np.arange(len(recorded)), numbers):
        # B-frames that are shown before a missing picture may refer to it, so its whole run is in doubt.
        run = starts.searchsorted(missing, side="right") - 1
        frames["checksum"][starts[run] + 1 : ends[run]] = DAMAGED
    return replace(
        timeline,
        times_s=seconds_from_first(recorded, timeline.timebase),
        run_starts=starts,
        checksums=replace(checksums, frames=frames),
    )
