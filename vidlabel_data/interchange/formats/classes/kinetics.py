"""Kinetics 400, 600 and 700. The lists' times are in the YouTube video, of which a file may hold just that part."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

from vidlabel_data.interchange.footage.clock import Clock
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats.classes.kinetics_files import Found, find_videos
from vidlabel_data.interchange.formats.classes.kinetics_lists import Row, is_list, lists_in, read_rows
from vidlabel_data.interchange.formats.classes.labelling import Clip, add_clips, check_folders, labels_for
from vidlabel_data.interchange.reading import Reading

_SLACK_S = 1.0  # the times are whole seconds, and cuts fall on frames

Kind = Literal["clip", "whole"]  # a file holds the listed part only, or all of the YouTube video


def recognises(file: LabelFile) -> bool:
    return bool(lists_in(file.path)) if file.path.is_dir() else is_list(file)


def read(reading: Reading) -> None:
    rows = read_rows(reading)
    label_of = labels_for(reading, (row.label for row in rows if row.label))
    found = [(row, video) for row, video in zip(rows, find_videos(reading, rows), strict=True) if video.video_id]
    check_folders(reading, ((video.folder, row.label and label_of[row.label]) for row, video in found))
    clips = []
    for (row, video), kinds in zip(found, _narrowed_kinds(reading, found), strict=True):
        video_id = str(video.video_id)
        if len(kinds) == 1:
            frames = None if "clip" in kinds else _frames(reading, video_id, row)
            clips.append(Clip(video_id, row.label and label_of[row.label], row.split, frames))
        else:
            _refuse(reading, row, video_id, is_ambiguous=bool(kinds))
    add_clips(reading, clips)


def _narrowed_kinds(reading: Reading, found: Sequence[tuple[Row, Found]]) -> Iterator[set[Kind]]:
    """One downloader made all the files that are named by id only, so the clear cases decide the others."""
    cases = [(row, video, _kinds(reading, row, video)) for row, video in found]
    telling = (kinds for row, video, kinds in cases if row.label and row.start and not video.is_timed)
    usual = {kind for kinds in telling if len(kinds) == 1 for kind in kinds}
    parts = Counter(video_id for video_id, *_ in {(video.video_id, row.start, row.end) for row, video in found})
    for row, video, kinds in cases:
        if parts[video.video_id] > 1 and row.label:  # one file cannot be two clips
            yield kinds - {"clip"}
        elif len(kinds) < 2:
            yield kinds
        elif not row.start or (not usual and _duration(reading, str(video.video_id)) < row.end - _SLACK_S):
            yield {"clip"}
        else:
            yield usual or kinds


def _duration(reading: Reading, video_id: str) -> float:
    video = reading.videos.metadata(video_id)
    return video.duration_s or video.frame_count / (float(video.fps) or math.inf)


def _kinds(reading: Reading, row: Row, video: Found) -> set[Kind]:
    """What the file may be, by its name and its length."""
    duration, length = _duration(reading, str(video.video_id)), row.end - row.start
    if not row.label:  # nothing is marked, so it makes no difference
        return {"clip"}
    if video.is_timed and duration <= 2 * length:  # a cut without encoding starts at the keyframe before
        if duration > length + _SLACK_S:
            reading.doubt("clips longer than listed", f"{video.video_id!r} lasts {duration:.1f} s, not {length:g} s.")
        return {"clip"}
    if (offset := reading.options.time_offset) is not None:
        return {"whole"} if row.start + offset < duration and row.end + offset > 0 else set()
    may_be: dict[Kind, bool] = {"clip": duration <= length + _SLACK_S, "whole": duration > row.start}
    return {kind for kind in may_be if may_be[kind] and not video.is_timed}


def _frames(reading: Reading, video_id: str, row: Row) -> tuple[int, int]:
    """Those shown from the start until the end."""
    clock = Clock(reading, video_id, -(reading.options.time_offset or 0.0))
    if row.end > clock.end_s + _SLACK_S:
        length = clock.end_s - clock.start_s
        reading.doubt("clips past the end", f"{row.name!r} was cut at its video's end, {length:.1f} s.")
    reading.summary.note("Untrimmed videos are marked only from time_start to time_end: load with `anchor: marker`.")
    first = clock.shown_at(row.start)
    return first, max(first, clock.shown_until(row.end))


def _refuse(reading: Reading, row: Row, video_id: str, *, is_ambiguous: bool) -> None:
    lasts = f"the video {video_id!r} lasts {_duration(reading, video_id):.1f} s"
    times = f"{row.start:g} to {row.end:g} s"
    fix = f"If it is whole, pass --time-offset 0. If it is the clip, name its file {row.name!r}, with its suffix."
    if is_ambiguous:
        raise reading.ambiguous(f"{lasts} and is the clip from {times}", "it is whole, and only that part counts", fix)
    problem = f"{lasts}, which does not fit its name and its clip from {times}."
    if not reading.options.skip_unreadable:
        raise reading.error(f"{problem} {fix} To leave it without a class, pass --skip-unreadable.")
    reading.skip([row.name], "of another length", [problem])


_OPTIONS = ("root", "classes", "skip_unreadable", "split", "time_offset")
KINETICS = Format("kinetics", "kinetics", recognises, read, _OPTIONS, files=lists_in)
