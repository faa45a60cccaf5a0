"""Find a video's timeline the cheapest way that is safe: stored index, packet table, or one decode."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from vidlabel_data.errors import warn
from vidlabel_data.files.locations import is_url, require_unchanged, stamped
from vidlabel_data.files.urls import shown
from vidlabel_data.spec.documents import FrameIndex, VideoMetadata
from vidlabel_data.spec.picture_folders import is_picture_folder
from vidlabel_data.video import timeline_cache
from vidlabel_data.video.changed_files import keep_recorded_numbers
from vidlabel_data.video.faults import UnsoundTableError, as_video_error, name_video
from vidlabel_data.video.picture_folder.timing import found_timeline, recorded_timeline
from vidlabel_data.video.pyav.packet_table import read_packet_table
from vidlabel_data.video.pyav.scan import scan_video
from vidlabel_data.video.timeline import Timeline, seconds_from_first

NOTES_KEY = "vidlabel_data"
"""Where `probe_video` leaves its findings in `VideoMetadata.extra`."""

_TABLE_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm")
_ONE_PICTURE_A_PACKET = frozenset({"h264", "hevc", "av1", "prores", "mjpeg", "dnxhd"})
_MOST_TICKS = 1 << 50  # beyond this, seconds would not give the ticks back
_SMALL_FILE = 4 << 20  # bytes: its packet table is read about as fast as a cache entry is written


def resolve_timeline(
    location: str, metadata: VideoMetadata | None = None, index: FrameIndex | None = None, *, every_packet: bool = False
) -> Timeline:
    """The true timeline of the video at a path or URL, whether `index` is good, stale, misleading or absent.

    A plainly sound index is used without touching the file. A decode is paid for once, then remembered.
    """
    if metadata is None or (index and _is_stale(index, metadata)):
        index = None
    is_folder = metadata is not None and is_picture_folder(metadata)
    if metadata and index and not is_folder and (timeline := _from_sound_index(location, metadata, index)):
        return timeline
    name = name_video(location, metadata.video_id if metadata else None)
    with as_video_error(name):
        location = stamped(location)
        if location.is_folder:
            return recorded_timeline(location, metadata, index) if metadata and is_folder else found_timeline(location)
        timeline = index_file(location, every_packet=every_packet)
        if metadata:
            timeline = keep_recorded_numbers(timeline, location, metadata, index)
    if (damaged := timeline.damaged_frames()).size:
        warn(
            f"{len(damaged)} of the {len(timeline)} frames of {name} cannot be read, because of damage at "
            f"frame {damaged[0]}. Restore the file, or leave those frames out."
        )
    return timeline


def indexed_timeline(name: str, metadata: VideoMetadata, index: FrameIndex) -> Timeline | None:
    """What `resolve_timeline` gives for a file of this name, if that takes no look at the file."""
    return None if _is_stale(index, metadata) else _from_sound_index(name, metadata, index)


def index_file(
    location: str, *, decode_because: str | None = None, every_packet: bool = False, remember: bool = False
) -> Timeline:
    """The timeline that the file itself gives. With `decode_because`, it is one with a checksum index.

    `every_packet` rules out spot checks. `remember` keeps even a timeline that was quickly made.
    """
    location = stamped(location)
    entry = timeline_cache.entry_path(location)
    timeline = timeline_cache.load(entry)
    if timeline and (timeline.checksums or not (decode_because or (every_packet and timeline.checked != "packets"))):
        return timeline
    try:
        timeline = (
            scan_video(location, decode_because)
            if decode_because
            else read_packet_table(location, every_packet=every_packet)
        )
    except UnsoundTableError as reason:
        timeline = scan_video(location, str(reason))
    if remember or timeline.slow_reason or is_url(location) or location.size > _SMALL_FILE:
        require_unchanged(location)
        timeline_cache.save(entry, timeline)
    return timeline


def notes_on(timeline: Timeline) -> dict[str, Any]:
    """What spares other machines the checks."""
    return {"slow_reason": timeline.slow_reason, "checked": timeline.checked, "hidden_state": timeline.has_hidden_state}


def _is_stale(index: FrameIndex, metadata: VideoMetadata) -> bool:
    hashes = {metadata.content_hash, index.content_hash} - {None}
    is_in_range = index.timebase.num > 0 and max(-index.pts[0], index.pts[-1]) < _MOST_TICKS
    return len(hashes) > 1 or len(index.pts) != metadata.frame_count or not is_in_range


def _from_sound_index(location: str, metadata: VideoMetadata, index: FrameIndex) -> Timeline | None:
    timebase = Fraction(index.timebase.num, index.timebase.den)
    timeline = Timeline(
        seconds_from_first(np.array(index.pts, np.int64), timebase),
        np.array(index.keyframes, np.int64),
        stored_size=(metadata.width, metadata.height),
        rotation=metadata.rotation,
        timebase=timebase,
        first_pts=index.pts[0],
        from_index=True,
    )
    # Discarded packets before an edit have negative timestamps, and a cut stream starts without a keyframe.
    if index.keyframes[:1] != [0] or index.pts[0] < 0:
        return None
    notes = metadata.extra.get(NOTES_KEY)
    if isinstance(notes, dict) and "slow_reason" in notes:
        # An early release's notes say nothing of what was checked, so its index is checked at the first read.
        checked = notes.get("checked") if notes.get("checked") in ("packets", "keyframes") else None
        timeline = replace(timeline, checked=checked, has_hidden_state=bool(notes.get("hidden_state")))
        return timeline if notes["slow_reason"] is None else None
    # Another tool's index lists packets. Those discarded after an edit lie beyond the duration.
    overruns = metadata.duration_s is not None and timeline.times_s[-1] > metadata.duration_s - 1e-4 > 0
    is_ordinary = shown(location).lower().endswith(_TABLE_SUFFIXES) and metadata.codec in _ONE_PICTURE_A_PACKET
    return timeline if is_ordinary and not overruns and not _has_stray_packets(timeline) else None


def _has_stray_packets(timeline: Timeline) -> bool:
    """Whether a few packets are squeezed into a steady rate, as those without a picture are."""
    steps = np.diff(timeline.times_s)
    if not len(steps) or steps.min() > 0.6 * steps.mean():
        return False
    usual = np.median(steps)
    return bool(steps.min() < 0.6 * usual and np.isclose(steps, usual, rtol=0.1).mean() > 0.9)
