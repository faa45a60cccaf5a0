"""BORIS "aggregated events", as text or as a pickled table."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from vidlabel_data.errors import require, some, suggest, warn
from vidlabel_data.interchange.footage.picture_folders import frames_by_name
from vidlabel_data.interchange.format import Format, LabelFile, never
from vidlabel_data.interchange.formats.events.boris_events import (
    DISORDER,
    NEEDED,
    NOTHING,
    Event,
    is_header,
    read_observations,
)
from vidlabel_data.interchange.formats.events.boris_media import find_media, media_names
from vidlabel_data.interchange.formats.events.boris_playlist import Playlist
from vidlabel_data.interchange.formats.events.unusable import set_aside
from vidlabel_data.interchange.parsing.text import TEXT_SUFFIXES, TextTable, plain
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.rows import marker


class _Bout(NamedTuple):
    event: Event
    video_id: str
    first: int
    last: int


def recognises_csv(file: LabelFile) -> bool:
    return file.has_suffix(*TEXT_SUFFIXES) and bool(re.search(r"observation[\s_]+id", file.head))


def is_project(file: LabelFile) -> bool:
    return file.has_suffix(".boris")


def read_csv(reading: Reading) -> None:
    if reading.path.suffix.lower() == ".boris":
        raise reading.error("it is a BORIS project. Save its events as CSV with 'Export aggregated events'.")
    expected = f"a header row with {some(NEEDED)}, as 'Export aggregated events' writes it,"
    table = TextTable(reading.path, is_header, expected)
    rows = iter(table)
    header = next(rows)
    table.check_padded_to(len(header))

    def data() -> Iterable[list[str]]:
        for cells in rows:
            if is_header(cells):  # exports joined end to end repeat it
                if list(map(plain, cells)) != list(map(plain, header)):
                    raise table.error("a header with other columns starts here. Import each export from its own file.")
            elif any(cells[len(header) :]):
                raise table.error(f"the row has {len(cells)} cells, but the header has {len(header)}.")
            else:
                yield cells

    _add(reading, read_observations(reading, header, data(), table.number))


def read_pickle(reading: Reading) -> None:
    reading.require_pickle()
    table = require("pandas", "import").read_pickle(reading.path)
    if not is_header(header := [str(name) for name in table.columns]):
        raise reading.error(f"its table needs the columns {some(NEEDED)}, but has {some(header, 10)}.")
    rows = ([str(cell).strip() for cell in row] for row in table.astype(object).fillna("").to_numpy())
    _add(reading, read_observations(reading, header, rows, lambda x: math.nan if plain(x) in NOTHING else float(x)))


def _add(reading: Reading, observations: dict[str, list[Event]]) -> None:
    events = [event for found in observations.values() for event in found]
    subjects = {event.text("subject") for event in events}
    if unknown := [name for name in reading.options.subjects if name not in subjects]:
        warn(f"{reading.path} has no subject {unknown[0]!r}. {suggest(unknown[0], filter(None, subjects))}")
    if untied := sorted(subjects - {"", *reading.options.subjects}):
        reading.summary.note(f"Markers of {some(untied)} have no track. Tie them with --subject NAME=TRACK.")
    if any("|" in event.text("source") for event in events):
        reading.summary.note("BORIS played several videos side by side. Only the first player's got markers.")
    for name in sorted({event.cells["behavior"] for event in events}):
        reading.label(name)

    by_video: dict[str, list[_Bout]] = defaultdict(list)
    for bout in _bouts(reading, observations):
        by_video[bout.video_id].append(bout)
    for video_id, bouts in by_video.items():
        is_shared = len({bout.event.observation for bout in bouts}) > 1
        if is_shared:
            _doubt_if_coded_twice(reading, [bout for bout in bouts if bout.event.is_usable])
        reading.add_rows(video_id, [_marker(reading, bout, is_shared) for bout in bouts])


def _bouts(reading: Reading, observations: dict[str, list[Event]]) -> Iterator[_Bout]:
    playlists = {
        name: list(dict.fromkeys(str(_pictures(x)[0].parent) for x in events))
        if events[0].is_of_pictures
        else media_names(events)
        for name, events in observations.items()
    }
    video_of = find_media(reading, observations, playlists)
    for name, events in observations.items():
        if not any(video_ids := [video_of[media or name] for media in playlists[name]]):
            reading.leave_out("of another video", sum(event.is_usable for event in events))
        elif events[0].is_of_pictures:
            yield from _on_pictures(reading, events, video_of)
        else:
            playlist = Playlist(reading, events, video_ids)
            yield from (_Bout(event, *part) for event in events for part in playlist.place(event))


def _pictures(event: Event) -> tuple[PureWindowsPath, PureWindowsPath]:
    first, last = "image file path start", "image file path stop"
    return PureWindowsPath(event.text(first)), PureWindowsPath(event.text(last, first))


def _on_pictures(reading: Reading, events: list[Event], video_of: dict[str, str | None]) -> Iterator[_Bout]:
    """By the pictures' names: BORIS numbers them across folders, and its times are the camera's or made up."""
    frames: dict[str, dict[str, int]] = {}
    for event in events:
        first, last = _pictures(event)
        if (video_id := video_of[str(first.parent)]) is None:
            reading.leave_out("of another video")
            continue
        if video_id not in frames:
            folder = Path(reading.videos.locate(video_id))
            frames[video_id] = frames_by_name(folder) if folder.is_dir() else {}
        if missing := [str(x) for x in (first, last) if x.name not in frames[video_id] or x.parent != first.parent]:
            raise reading.error(
                f"the observation {event.observation!r} was coded on pictures, and {missing[0]!r} is not one of "
                f"the video {video_id!r}. Register each folder with add-video --fps; a state must end in its own."
            )
        start, stop = frames[video_id][first.name], frames[video_id][last.name]
        if stop < start:
            set_aside(reading, DISORDER)
            event.is_usable = False
        yield _Bout(event, video_id, min(start, stop), max(start, stop))


def _doubt_if_coded_twice(reading: Reading, bouts: list[_Bout]) -> None:
    """Observations may also share a video to code other subjects, behaviours or minutes."""
    latest: dict[tuple[str, str], _Bout] = {}
    for bout in sorted(bouts, key=lambda bout: bout.first):
        before = latest.setdefault(key := (bout.event.text("subject"), bout.event.cells["behavior"]), bout)
        if before.last >= bout.first and before.event.observation != bout.event.observation:
            reading.doubt(
                "videos coded twice",
                f"the observations {before.event.observation!r} and {bout.event.observation!r} both code {key[1]!r} "
                f"at frame {bout.first} of {bout.video_id!r}. Both are kept, each row with its `observation`. "
                "To train on one coder's, export only that observation.",
            )
            return
        latest[key] = max(before, bout, key=lambda bout: bout.last)


def _marker(reading: Reading, bout: _Bout, names_observation: bool) -> dict[str, Any]:
    event, subject = bout.event, bout.event.text("subject")
    track, comment = reading.options.subjects.get(subject), event.text("comment start", "comment stop")
    return marker(
        reading.label(event.cells["behavior"]),
        bout.first,
        bout.last,
        None if track is None else reading.videos.track_id(bout.video_id, track),
        subject=subject,
        category=event.text("behavioral category"),
        modifiers=[text for name in event.cells if name.startswith("modifier") and (text := event.text(name))],
        comment=comment,
        comment_stop=event.text("comment stop") != comment and event.text("comment stop"),
        observation=names_observation and event.observation,
        ignore=not event.is_usable,
    )


def is_pickle(file: LabelFile) -> bool:
    return file.has_suffix(".pkl", ".pickle")


_OPTIONS = ("subjects", "time_offset")
BORIS_AGGREGATED_CSV = Format("boris_aggregated_csv", "boris", recognises_csv, read_csv, _OPTIONS, resembles=is_project)
BORIS_PANDAS_PICKLE = Format("boris_pandas_pickle", "boris", never, read_pickle, _OPTIONS, resembles=is_pickle)
