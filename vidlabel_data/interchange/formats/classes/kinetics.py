"""Kinetics 400, 600 and 700: `label,youtube_id,time_start,time_end,split`, with the times in the whole video."""

import math
import re
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from vidlabel_data.errors import some
from vidlabel_data.interchange.fields import Fields
from vidlabel_data.interchange.folder_walk import children
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats.classes.kinetics_files import Found, Row, find_videos
from vidlabel_data.interchange.formats.classes.labelling import Clip, add_clips, check_folders, labels_for
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.splits import split_named, split_of
from vidlabel_data.interchange.text import TEXT_SUFFIXES, TextTable, plain

_NEEDED = ("youtube id", "time start", "time end")
FIELDS = Fields("columns", read="|".join((*_NEEDED, "label", "split")), harmless="is cc")
_SLACK_S = 1.0  # the times are whole seconds, and cuts fall on frames
_ROUNDING_S = 1e-3

Kind = Literal["clip", "whole"]  # a file holds the listed part only, or all of the YouTube video


def _is_list(path: Path) -> bool:
    if not (path.suffix.lower() in TEXT_SUFFIXES and path.is_file()):
        return False
    with path.open("rb") as file:
        head = file.read(4096).replace(b"\0", b"").decode("ascii", "ignore")
    return any(all(name in plain(line) for name in _NEEDED) for line in re.split(r"[\r\n]", head))


def _lists(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    lists = [each for folder in (path, path / "annotations") for each in children(folder) if _is_list(each)]
    return sorted(lists, key=lambda each: split_named(each.name) != "train")  # which has all classes, to order them


def recognises(file: LabelFile) -> bool:
    return any(map(_is_list, _lists(file.path)))


def read(reading: Reading) -> None:
    rows = _rows(reading)
    label_of = labels_for(reading, (row.label for row in rows if row.label))
    found = [(row, video) for row, video in zip(rows, find_videos(reading, rows), strict=True) if video.video_id]
    check_folders(reading, ((video.folder, row.label and label_of[row.label]) for row, video in found))
    kinds = [_kinds(reading, row, video) for row, video in found]
    pairs = zip(found, kinds, strict=True)
    # One downloader made all the files that are named by id only, so the clear cases decide the others.
    usual = {
        x for (row, video), of in pairs if row.label and row.start and not video.is_timed and len(of) == 1 for x in of
    }
    parts = Counter(video_id for video_id, _ in {(video.video_id, row[1:3]) for row, video in found})
    clips = []
    for (row, video), possible in zip(found, kinds, strict=True):
        video_id = str(video.video_id)
        if parts[video_id] > 1 and row.label:  # one file cannot be two clips
            possible -= {"clip"}
        if len(possible) > 1 and row.start and len(usual) == 1:
            possible = usual
        elif len(possible) > 1 and (not row.start or (not usual and _duration(reading, video_id) < row.end - _SLACK_S)):
            possible = {"clip"}
        if len(possible) == 1:
            frames = None if "clip" in possible else _frames(reading, video_id, row)
            clips.append(Clip(video_id, row.label and label_of[row.label], row.split, frames))
        else:
            _refuse(reading, row, video_id, is_ambiguous=bool(possible))
    add_clips(reading, clips)


def _rows(reading: Reading) -> list[Row]:
    table = TextTable(reading.path, lambda x: {*map(plain, x)} >= {*_NEEDED}, "youtube_id, time_start and time_end")
    lines = iter(table)
    names = [plain(cell) for cell in next(lines)]
    reading.check_fields(FIELDS, filter(None, names))
    rows, split_for = [], cache(lambda stated: split_of(reading, stated))
    for cells in lines:
        cell = dict(zip(names, cells, strict=False))
        if plain(youtube_id := cell.get("youtube id", "")) == "youtube id":  # two lists were joined
            continue
        start, end = table.numbers([cell.get("time start", ""), cell.get("time end", "")])
        if not youtube_id or not 0 <= start < end < math.inf or any(cells[len(names) :]):
            raise table.error(f"expected an id, and a start before an end in seconds, but found {some(cells, 8)}.")
        if youtube_id == "#NAME?":
            raise table.error(
                "a spreadsheet took an id that begins with '-' for a formula. Use the list as downloaded."
            )
        rows.append(Row(youtube_id, start, end, cell.get("label") or None, split_for(cell.get("split"))))
    return rows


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
    edges, offset = reading.videos.frame_edges_s(video_id), reading.options.time_offset or 0.0
    first = max(int(np.searchsorted(edges[:-1], row.start + offset + _ROUNDING_S)) - 1, 0)
    last = int(np.searchsorted(edges[:-1], row.end + offset - _ROUNDING_S)) - 1
    if row.end + offset > edges[-1] + _SLACK_S:
        reading.doubt("clips past the end", f"{row.name} was cut at its video's end, {edges[-1]:.1f} s.")
    reading.summary.note("Untrimmed videos are marked only from time_start to time_end: load with `anchor: marker`.")
    return first, max(first, last)


def _refuse(reading: Reading, row: Row, video_id: str, *, is_ambiguous: bool) -> None:
    lasts = f"the video {video_id!r} lasts {_duration(reading, video_id):.1f} s"
    times = f"{row.start:g} to {row.end:g} s"
    fix = f"If it is whole, pass --time-offset 0. If it is the clip, name its file {row.name}, with its suffix."
    if is_ambiguous:
        raise reading.ambiguous(f"{lasts} and is the clip from {times}", "it is whole, and only that part counts", fix)
    problem = f"{lasts}, which does not fit its name and its clip from {times}."
    if not reading.options.skip_unreadable:
        raise reading.error(f"{problem} {fix} To leave it without a class, pass --skip-unreadable.")
    reading.skip([row.name], "of another length", [problem])


_OPTIONS = ("root", "classes", "skip_unreadable", "split", "time_offset")
KINETICS = Format("kinetics", "kinetics", recognises, read, _OPTIONS, files=_lists)
