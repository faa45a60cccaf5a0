"""Our own CSV of bouts, as `export` writes it and as a person leaves it after editing it in a spreadsheet."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow.compute as pc

from vidlabel_data.errors import LabelFileError, some, suggest
from vidlabel_data.interchange.footage.clock import Clock
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats.events.bout_columns import COLUMNS
from vidlabel_data.interchange.formats.events.spreadsheet_text import unescaped
from vidlabel_data.interchange.parsing.fields import Fields
from vidlabel_data.interchange.parsing.text import TEXT_SUFFIXES, TextTable, plain
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.rows import marker
from vidlabel_data.spec.table import ORIGIN_PATTERN

_FIELDS = Fields("columns", read="|".join([*COLUMNS, "comment"]), harmless="duration|duration_s|note|notes")
_ENDS = ({"start_frame", "start_s"}, {"end_frame", "end_s"})
_NUMBERS = ("track", "start_frame", "end_frame", "start_s", "end_s", "confidence")


class _Line(NamedTuple):
    place: str
    cells: dict[str, str]
    numbers: dict[str, float]  # of the cells that are filled

    def error(self, problem: str) -> LabelFileError:
        return LabelFileError(f"{self.place}: {problem}")

    def whole(self, column: str) -> int | None:
        if (value := self.numbers.get(column)) is not None and not (value.is_integer() and 0 <= value < 2**31):
            raise self.error(f"{column} is {self.cells[column]!r}, but must be a whole number from 0.")
        return None if value is None else int(value)


def _column(cell: str) -> str:
    return plain(cell).replace("behavior", "behaviour").replace(" ", "_")


def _is_header(cells: list[str]) -> bool:
    names = set(map(_column, cells))
    return {"video", "behaviour"} <= names and all(names & end for end in _ENDS)


def recognises(file: LabelFile) -> bool:
    if not file.has_suffix(*TEXT_SUFFIXES) or "behavio" not in file.head:
        return False
    return any(_is_header(re.split(r'[,;\t"]', line)) for line in file.head.splitlines() if "behavio" in line)


def _lines(table: TextTable) -> Iterator[_Line]:
    header: list[str] = []
    for row in table:
        if _is_header(row):  # exports joined end to end repeat it
            header = list(map(_column, row))
            if repeated := [name for name in COLUMNS if header.count(name) > 1]:
                raise table.error(f"the header has {some(repeated)} twice.")
            continue
        if any(row[len(header) :]):
            raise table.error(f"the row has {len(row)} cells, but the header has {len(header)}.")
        cells = dict.fromkeys(COLUMNS, "") | dict(zip(header, map(unescaped, row), strict=False))
        numbers = {name: table.number(cells[name]) for name in _NUMBERS if cells[name]}
        if bad := [name for name, value in numbers.items() if not math.isfinite(value)]:
            raise table.error(f"{bad[0]} is {cells[bad[0]]!r}, which is not a number.")
        if not cells["video"]:
            raise table.error("it names no video. Fill that cell in every row.")
        yield _Line(f"{table.path}, line {table.line}", cells, numbers)


def read(reading: Reading) -> None:
    expected = "a header with video, behaviour, start_frame or start_s, and end_frame or end_s"
    table, by_name = TextTable(reading.path, _is_header, expected), defaultdict[str, list[_Line]](list)
    reading.check_fields(_FIELDS, filter(None, map(_column, next(iter(table)))))
    for line in _lines(table):
        by_name[line.cells["video"]].append(line)
        reading.export_ids.update(filter(None, [line.cells["vidlabel_export"]]))
    video_ids: list[str | None] = list(by_name)
    if reading.options.video or not by_name.keys() <= set(reading.videos.ids):
        video_ids = reading.several_videos([[name] for name in by_name])
    for video_id, lines in zip(video_ids, by_name.values(), strict=True):
        # A row with nothing but its video says that the video has no bout.
        bouts = [line for line in lines if line.cells["behaviour"] or line.numbers]
        if video_id is None:
            reading.leave_out("of another video", len(bouts))
            continue
        reading.cover(video_id)
        kept = [line for line in bouts if plain(line.cells["status"]) != "rejected"]
        reading.leave_out("rejected", len(bouts) - len(kept))
        if kept:
            clock = Clock(reading, video_id)
            kept = _without_stale_cells(reading, video_id, clock, kept) if reading.options.corrects else kept
            reading.add_rows(video_id, [_marker(reading, video_id, clock, line) for line in kept])


def _without_stale_cells(reading: Reading, video_id: str, clock: Clock, lines: list[_Line]) -> list[_Line]:
    """A person edits a frame or its time, a subject or its track. Of two that disagree, the unedited one is emptied."""
    rows = reading.videos.rows(video_id).select(["annotation_id", "kind", "start_frame", "end_frame", "track_id"])
    sent = {str(x["annotation_id"]): x for x in rows.filter(pc.equal(rows["kind"], "marker")).to_pylist()}
    names, by_time = reading.videos.track_names(video_id), {"start": clock.shown_at, "end": clock.shown_until}
    for line in lines:
        if (row := sent.get(line.cells["vidlabel_id"])) is None:
            continue
        for end, frame_at in by_time.items():
            then, frame, time = row[f"{end}_frame"] - reading.options.frame_offset, f"{end}_frame", f"{end}_s"
            if frame in line.numbers and time in line.numbers:
                if frame_at(line.numbers[time]) == then:
                    del line.numbers[time]
                elif line.numbers[frame] == then:
                    del line.numbers[frame]
        subject, track = line.cells["subject"], line.whole("track")
        if track == row["track_id"] and subject != names.get(row["track_id"]) and subject in names.values():
            line.numbers.pop("track", None)
        elif track is not None and track != row["track_id"] and subject == names.get(row["track_id"]):
            line.cells["subject"] = names.get(track, "")
    return lines


def _marker(reading: Reading, video_id: str, clock: Clock, line: _Line) -> dict[str, Any]:
    cells, confidence = line.cells, line.numbers.get("confidence")
    if not cells["behaviour"]:
        raise line.error("it has no behaviour. Name one, or delete the row.")
    if confidence is not None and not 0 <= confidence <= 1:
        raise line.error(f"confidence is {cells['confidence']!r}, but must lie between 0 and 1.")
    if cells["origin"] and not re.fullmatch(ORIGIN_PATTERN, cells["origin"]):
        raise line.error(f"{cells['origin']!r} is no origin. Write human, model or imported, or empty the cell.")
    row = marker(
        reading.label(cells["behaviour"]),
        *_frames(line, clock, reading.frames_of(video_id).stop),
        _track(reading, video_id, line),
        subject=cells["subject"],
        comment=cells.get("comment"),
        vidlabel_id=reading.options.corrects and cells["vidlabel_id"],
    )
    return row | {"confidence": confidence, "origin": cells["origin"] or None}


def _frames(line: _Line, clock: Clock, length: int) -> tuple[int, int]:
    start_s, end_s = line.numbers.get("start_s"), line.numbers.get("end_s")
    lasts = f"but the video lasts {clock.end_s:g} s."
    if start_s is not None and not clock.has(start_s):
        raise line.error(f"start_s is {start_s:g}, {lasts}")
    if end_s is not None and not 0 <= end_s <= clock.end_s + clock.frame_s:
        raise line.error(f"end_s is {end_s:g}, {lasts}")
    first = _agreed(line, "start", None if start_s is None else clock.shown_at(start_s))
    until = None if end_s is None else clock.shown_until(end_s)
    last = _agreed(line, "end", first if end_s is not None and end_s == start_s else until)
    if last < first:
        raise line.error(f"it ends on frame {last}, before its start on frame {first}.")
    if last >= length:
        raise line.error(f"it ends on frame {last}, but the video's last is {length - 1}.")
    return first, last


def _agreed(line: _Line, end: str, by_time: int | None) -> int:
    stated = line.whole(f"{end}_frame")
    if stated is None:
        if by_time is None:
            raise line.error(f"it has neither {end}_frame nor {end}_s.")
        return by_time
    if by_time not in (None, stated):
        raise line.error(
            f"{end}_frame is {stated}, but {end}_s ({line.cells[f'{end}_s']}) means frame {by_time}. Empty the cell "
            "that is out of date, or delete the columns of frames or of seconds, whichever you do not edit."
        )
    return stated


def _track(reading: Reading, video_id: str, line: _Line) -> int | None:
    subject, track = line.cells["subject"], line.whole("track")
    if (tied := reading.options.subjects.get(subject)) is not None:
        return reading.videos.track_id(video_id, tied)
    names = reading.videos.track_names(video_id) if subject else {}
    named = [number for number, name in names.items() if name == subject]
    if track is None:
        if subject and len(named) != 1:
            reading.summary.note(f"Markers of {subject!r} have no track. Tie them with --subject NAME=TRACK.")
        return named[0] if len(named) == 1 else None
    if track not in named and (named or track in names):
        finding = f"is the track {named[0]}." if named else f"names no track. {suggest(subject, names.values())}"
        raise line.error(f"track is {track}, but the subject {subject!r} {finding} Empty the cell that is out of date.")
    return track


BOUTS_CSV = Format("bouts_csv", "bouts_csv", recognises, read, ("subjects",))
