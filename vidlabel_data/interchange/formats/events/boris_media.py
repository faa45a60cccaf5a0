"""Which videos BORIS's observations name. A project outlives its paths, and cameras reuse names."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PureWindowsPath

from vidlabel_data.errors import some
from vidlabel_data.interchange.formats.events.boris_events import LENGTH, Event
from vidlabel_data.interchange.reading import Reading

LENGTH_TOLERANCE_S = 0.5
Observations = Mapping[str, list[Event]]


def media_names(events: list[Event]) -> list[str]:
    """The files that the first player plays in a row. The old layout names them event by event."""
    names: list[str] = []
    for event in sorted(events, key=lambda event: event.start_s):
        listed = event.text("source", "media file", "media file name").split("|")[0]
        names += re.sub(r"(?i)^player #\d+:", "", listed).split(";")
    return list(dict.fromkeys(name.strip() for name in names if name.strip())) or [""]


def find_media(
    reading: Reading, observations: Observations, playlists: Mapping[str, list[str]]
) -> dict[str, str | None]:
    """The video of each file in the observations' playlists. A live one names no file, and goes by its own name."""
    if moved := _moved_files(observations):
        reading.summary.note(f"Paths that differ only in where they start are taken for one video: {some(moved, 2)}.")
    names = {}
    for observation, playlist in playlists.items():
        for media in playlist:
            name = moved.get(media, media) or observation
            # A lone file may be registered under the observation's name.
            names[name] = [name, observation] if len(playlist) == 1 else [name]
    video_of = dict(zip(names, reading.several_videos(list(names.values())), strict=True))
    video_of |= {name: video_of[fullest] for name, fullest in moved.items()}
    _refuse_namesakes(reading, observations, video_of)
    return video_of


def _stated_lengths(observations: Observations, columns: Sequence[str]) -> Iterator[tuple[str, str, float]]:
    """An observation, one of its files, and that file's seconds."""
    for observation, events in observations.items():
        if len(names := media_names(events)) == len(lengths := events[0].numbers(*columns)):
            yield from ((observation, name, length) for name, length in zip(names, lengths, strict=True) if name)


def _moved_files(observations: Observations) -> dict[str, str]:
    """The fullest name of each file that some observations found on another drive, or by a relative path.

    It has one length, and one path ends with the other. Files in different folders stay apart.
    """
    namesakes: dict[tuple[str, float], dict[str, tuple[str, ...]]] = defaultdict(dict)
    for _, name, length in _stated_lengths(observations, LENGTH):
        path = PureWindowsPath(name)
        namesakes[path.name, length][name] = path.parts[bool(path.anchor) :]
    moved: dict[str, str] = {}
    for parts in namesakes.values():
        fullest = max(parts, key=lambda name: len(parts[name]))
        if all(parts[fullest][-len(own) :] == own for own in parts.values()):
            moved |= {name: fullest for name in parts if name != fullest}
    return moved


def _refuse_namesakes(reading: Reading, observations: Observations, video_of: Mapping[str, str | None]) -> None:
    """Two videos under one name show by their lengths. The old layout's length is a whole playlist's."""
    first: dict[str, tuple[str, float]] = {}
    for observation, name, length in _stated_lengths(observations, LENGTH[:1]):
        if length and (video_id := video_of.get(name)):
            other, other_length = first.setdefault(video_id, (observation, length))
            if abs(length - other_length) > LENGTH_TOLERANCE_S:
                raise reading.error(
                    f"{name!r} lasts {other_length:g} s in the observation {other!r}, but {length:g} s in "
                    f"{observation!r}, so two videos have that name. Export each one's observations to a file of "
                    "their own, and import it with --video ID."
                )
