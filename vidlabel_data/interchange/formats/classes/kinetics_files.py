"""Which file holds each clip of a Kinetics list. The folders are listed once, so no clip costs a search."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from vidlabel_data.files.urls import file_name
from vidlabel_data.interchange.formats.classes.kinetics_lists import Row
from vidlabel_data.interchange.formats.classes.labelling import bare
from vidlabel_data.interchange.parsing.folder_walk import children, files_in, full_path
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.splits import split_named
from vidlabel_data.store.ingest import VIDEO_SUFFIXES

_TIMED = re.compile(r"(.+)_(\d{1,9})_(\d{1,9})")
_VIDEO_FOLDER = re.compile(r"(?i)video|clip|replacement|kinetics|k[467]00")

_Key = str | tuple[str, float, float]


class Found(NamedTuple):
    video_id: str | None  # None if it was skipped
    is_timed: bool = False  # by its name
    folder: str = ""


def find_videos(reading: Reading, rows: Sequence[Row]) -> list[Found]:
    """The video of each row, which is registered if need be."""
    here = full_path(reading.path).parent
    folders = reading.root_or(here, here.parent)
    if reading.options.root:
        files: Iterable[Path] = files_in(full_path(reading.options.root))
    else:
        files = _videos_near(folders, {bare(row.label) for row in set(rows) if row.label})
    on_disk: dict[_Key, list[Path]] = defaultdict(list)
    for path in files:
        for key in _keys(path.name):
            on_disk[key].append(path)
    keys = [next((key for key in (row[:3], row.youtube_id) if key in on_disk), None) for row in rows]
    paths = {at: _only_file(reading, on_disk[key], rows[at]) for at, key in enumerate(keys) if key}
    known = _registered(reading) if len(paths) < len(rows) else {}
    found = [Found(None)] * len(rows)
    missing = []
    for at, row in enumerate(rows):
        if at in paths:
            continue
        if video_id := known.get(row[:3]) or known.get(row.youtube_id):
            found[at] = Found(video_id, row[:3] in known)
            reading.cover(video_id)
        else:
            missing.append(row.name)
    reading.skip_missing(missing, folders)
    video_ids = reading.register_available([str(path) for path in paths.values()], folders)
    for (at, path), video_id in zip(paths.items(), video_ids, strict=True):
        found[at] = Found(video_id, isinstance(keys[at], tuple), path.parent.name)
    return found


def _videos_near(folders: Sequence[Path], classes: set[str]) -> Iterator[Path]:
    """Only folders named as in a download are entered: the list may lie in a home folder."""
    for folder in folders:
        for path in children(folder):
            if path.suffix.lower() in VIDEO_SUFFIXES:
                yield path
            elif path != folders[0] and (
                split_named(path.name) or _VIDEO_FOLDER.search(path.name) or bare(path.name) in classes
            ):
                yield from files_in(path)


def _keys(name: str) -> list[_Key]:
    """An id may itself end in two numbers, so a name with times also stands for itself."""
    stem = name
    while (dot := stem.rfind(".")) > 0 and stem[dot:].lower() in VIDEO_SUFFIXES:  # youtube-dl leaves `.mp4.mkv`
        stem = stem[:dot]
    if stem == name:
        return []
    timed = _TIMED.fullmatch(stem)
    return [stem, (timed[1], float(timed[2]), float(timed[3]))] if timed else [stem]


def _only_file(reading: Reading, paths: list[Path], row: Row) -> Path:
    if len(paths) > 1:  # CVDF ships replacements for damaged files in a folder of their own
        paths = [x for x in paths if x.parent.name.startswith("replacement")] or paths
        paths = [x for x in paths if row.split in map(split_named, x.parts[-3:-1])] or paths
        paths = list({x.resolve(): x for x in paths}.values())  # class folders are often links
    if len(paths) > 1:
        raise reading.ambiguous(f"{row.name!r} is {paths[0]}", f"it is {paths[1]}", "Choose a folder with --root.")
    return paths[0]


def _registered(reading: Reading) -> dict[_Key, str]:
    """The dataset's videos by their files' names. YouTube's ids differ in letter case, which `Videos.find` ignores."""
    known: dict[_Key, str] = {}
    for video_id in reading.videos.ids:
        names = [file_name(source.uri) for source in reading.videos.metadata(video_id).sources]
        known |= {key: video_id for name in (f"{video_id}.mp4", *names) for key in _keys(name)}
    return known
