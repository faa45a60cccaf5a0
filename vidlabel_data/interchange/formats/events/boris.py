"""BORIS "aggregated events", in the layout before BORIS 8 and in that of BORIS 9."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from vidlabel_data.errors import require, some, suggest, warn
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.rows import marker
from vidlabel_data.interchange.text import TEXT_SUFFIXES, TextTable, plain

_NEEDED = ("Observation id", "Subject", "Behavior", "Start (s)", "Stop (s)")
_NOTHING = ("", "na", "nan", "not defined", "no focal subject")
_BACKGROUND = "none"
_ROUNDING_S = 0.000501  # BORIS writes milliseconds, so a frame's own time can be written just short of it
_LENGTH_TOLERANCE_S = 0.5


@dataclass
class Event:
    cells: dict[str, str]  # by plain column name
    start_s: float  # on the clock of the observation, which runs on across its videos
    stop_s: float

    def text(self, *columns: str) -> str:
        """The first of these cells that says something."""
        values = (self.cells.get(column, "") for column in columns)
        return next((value for value in values if plain(value) not in _NOTHING), "")


def recognises_csv(file: LabelFile) -> bool:
    return file.has_suffix(*TEXT_SUFFIXES) and bool(re.search(r"observation[\s_]+id", file.head))


def read_csv(reading: Reading) -> None:
    expected = f"a header row with {some(_NEEDED)}, as 'Export aggregated events' writes it,"
    table = TextTable(reading.path, _is_header, expected)
    rows = iter(table)
    header = next(rows)
    table.check_padded_to(len(header))

    def data() -> Iterable[list[str]]:
        for cells in rows:
            if any(cells[len(header) :]):
                raise table.error(f"the row has {len(cells)} cells, but the header has {len(header)}.")
            if not _is_header(cells):  # exports joined end to end repeat it
                yield cells

    _add_events(reading, header, data(), table.number)


def read_pickle(reading: Reading) -> None:
    reading.require_pickle()
    table = require("pandas", "import").read_pickle(reading.path)
    if not _is_header(header := [str(name) for name in table.columns]):
        raise reading.error(f"its table needs the columns {some(_NEEDED)}, but has {some(header, 10)}.")
    rows = ([str(cell).strip() for cell in row] for row in table.astype(object).fillna("").to_numpy())
    _add_events(reading, header, rows, lambda cell: math.nan if plain(cell) in _NOTHING else float(cell))


def _column(name: str) -> str:
    return plain(name).replace("behaviour", "behavior")


def _is_header(cells: list[str]) -> bool:
    return set(map(_column, _NEEDED)) <= set(map(_column, cells))


def _add_events(reading: Reading, header: list[str], rows: Iterable[list[str]], number: Callable[[str], float]) -> None:
    observations: dict[str, list[Event]] = defaultdict(list)
    for row in rows:
        cells = dict.fromkeys(map(_column, header), "") | dict(zip(map(_column, header), row, strict=False))
        offset = np.nan_to_num(number(cells.get("time offset (s)", "")))
        start, stop = number(cells["start (s)"]) - offset, number(cells["stop (s)"]) - offset
        stop = start if cells.get("behavior type", "").upper() == "POINT" else stop
        if cells["behavior"] in ("", _BACKGROUND):
            reading.leave_out("no behaviour")
        elif not -math.inf < start <= stop < math.inf:
            reading.leave_out("no start and stop in order")
        else:
            observations[cells["observation id"]].append(Event(cells, start, stop))
    events = [event for found in observations.values() for event in found]
    subjects = {event.text("subject") for event in events}
    if unknown := [name for name in reading.options.subjects if name not in subjects]:
        warn(f"{reading.path} has no subject {unknown[0]!r}. {suggest(unknown[0], filter(None, subjects))}")
    if untied := sorted(subjects - {"", *reading.options.subjects}):
        reading.summary.note(f"Markers of {some(untied)} have no track. Tie them with --subject NAME=TRACK.")
    for name in sorted({event.cells["behavior"] for event in events}):
        reading.label(name)
    playlists = {name: _playlist(found) for name, found in observations.items()}
    # A live observation names no file, and a lone file may be registered under the observation's name.
    names = {
        media or name: [media or name, name] if len(playlist) == 1 else [media]
        for name, playlist in playlists.items()
        for media in playlist
    }
    video_of = dict(zip(names, reading.several_videos(list(names.values())), strict=True))
    for name, found in observations.items():
        _add_observation(reading, found, [video_of[media or name] for media in playlists[name]])


def _playlist(events: list[Event]) -> list[str]:
    """The files that the first player plays in a row. The old layout names them event by event."""
    names: list[str] = []
    for event in sorted(events, key=lambda event: event.start_s):
        listed = event.text("source", "media file", "media file name").split("|")[0]
        names += re.sub(r"(?i)^player #\d+:", "", listed).split(";")
    return list(dict.fromkeys(name.strip() for name in names if name.strip())) or [""]


def _durations(reading: Reading, event: Event, video_ids: list[str | None]) -> list[float]:
    cell = event.text("media duration (s)", "total length").split("|")[0].replace(",", ".")
    stated = [float(part) for part in cell.split(";") if re.fullmatch(r" *\d+(\.\d*)? *", part)]
    if len(stated) == len(video_ids) > 1:
        return stated
    known = [reading.videos.frame_edges_s(video_id)[-1] if video_id else math.nan for video_id in video_ids]
    rest = sum(stated) - np.nansum(known) if stated else math.nan
    if video_ids.count(None) == 1 and stated:
        return [rest if math.isnan(length) else length for length in known]
    lengths = f"lasts {sum(stated):g} s, but its videos in the dataset last {np.nansum(known):g} s"
    differs = abs(rest) > _LENGTH_TOLERANCE_S * len(video_ids)
    if len(video_ids) > 1 and (differs or None in video_ids):
        raise reading.error(
            f"the observation {event.cells['observation id']!r} {lengths}, so it is not known where each "
            "starts. Register all its videos, or export it from a newer BORIS, which gives their lengths."
        )
    if differs:
        warn(f"{reading.path}: the observation {event.cells['observation id']!r} {lengths}.")
    return known


def _add_observation(reading: Reading, events: list[Event], video_ids: list[str | None]) -> None:
    if not any(video_ids):
        reading.leave_out("of another video", len(events))
        return
    starts = np.cumsum([0, *_durations(reading, events[0], video_ids)[:-1]])
    rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for event in events:
        if event.stop_s < -_ROUNDING_S:
            reading.leave_out("before the video starts")
            continue
        first = max(0, int(np.searchsorted(starts, event.start_s + _ROUNDING_S)) - 1)
        last = max(first, int(np.searchsorted(starts, event.stop_s - _ROUNDING_S)) - 1)
        for at in range(first, last + 1):  # a state may run on into the next video
            if (video_id := video_ids[at]) is None:
                reading.leave_out("of another video")
                continue
            length = reading.videos.metadata(video_id).frame_count
            start = _frame_at(reading, video_id, event.start_s - starts[at])
            stop = _frame_at(reading, video_id, event.stop_s - starts[at]) if at == last else length - 1
            rows[video_id].append(_marker(reading, video_id, event, start, stop))
    for video_id, found in rows.items():
        reading.add_rows(video_id, found)


def _frame_at(reading: Reading, video_id: str, seconds: float) -> int:
    """The frame on screen at that time. The last one stays there when playback ends."""
    edges = reading.videos.frame_edges_s(video_id)
    if seconds > edges[-1] + (edges[-1] - edges[-2]):
        raise reading.error(f"it has an event at {seconds:g} s of the video {video_id!r}, which lasts {edges[-1]:g} s.")
    return max(0, int(np.searchsorted(edges[:-1], seconds + _ROUNDING_S)) - 1)


def _marker(reading: Reading, video_id: str, event: Event, first: int, last: int) -> dict[str, Any]:
    subject = event.text("subject")
    track = reading.options.subjects.get(subject)
    return marker(
        reading.label(event.cells["behavior"]),
        first,
        last,
        None if track is None else reading.videos.track_id(video_id, track),
        subject=subject,
        category=event.text("behavioral category"),
        modifiers=[text for name in event.cells if name.startswith("modifier") and (text := event.text(name))],
        comment=event.text("comment start", "comment stop"),
    )


def recognises_pickle(file: LabelFile) -> bool:
    return file.has_suffix(".pkl", ".pickle")


BORIS_AGGREGATED_CSV = Format("boris_aggregated_csv", "boris", recognises_csv, read_csv, ("subjects",))
BORIS_PANDAS_PICKLE = Format("boris_pandas_pickle", "boris", recognises_pickle, read_pickle, ("subjects",))
