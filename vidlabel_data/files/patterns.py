"""Expanding the files, folders and glob patterns that a user names."""

import glob
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path, PurePath

from vidlabel_data.files.locations import (
    as_location,
    ask_afresh,
    is_url,
    picture_folders_under,
    picture_stamps,
    walk_files,
)
from vidlabel_data.files.picture_names import PICTURE_SUFFIXES
from vidlabel_data.files.ranges import fresh_info
from vidlabel_data.files.remote import request
from vidlabel_data.files.urls import shown


def expand(arguments: Iterable[str], suffixes: Collection[str], passed_over: set[str] | None = None) -> list[str]:
    """Each file once, in order. A named file is always taken; of a folder, the files with these suffixes.

    Hidden files in a folder are left out: macOS puts a `._clip.mp4` beside each `clip.mp4` on other drives.
    The suffixes of its other files are added to `passed_over`.
    """
    found: list[str] = []
    for argument in arguments:
        if not (matches := _matches(as_location(argument))):
            raise FileNotFoundError(f"No file or folder matches {shown(argument)!r}.")
        files: list[str] = []
        for match, is_folder in matches.items():
            if not is_folder:
                files.append(match)
                continue
            for file in walk_files(match):
                path = PurePath(file.removeprefix(match))
                if any(part.startswith(".") for part in path.parts):
                    continue
                if path.suffix.lower() in suffixes:
                    files.append(file)
                elif passed_over is not None:
                    passed_over.add(path.suffix.lower())
        if not files:
            has_pictures = not (passed_over or set()).isdisjoint(PICTURE_SUFFIXES)
            raise FileNotFoundError(
                f"{shown(argument)!r} holds no file that ends in {', '.join(sorted(suffixes))}."
                + " For a folder of numbered pictures, give its frame rate with --fps." * has_pictures
            )
        found += files
    return list(dict.fromkeys(found))


def expand_to_picture_folders(arguments: Iterable[str]) -> list[str]:
    """Each folder once, in order. One that holds no picture itself stands for those below it that do."""
    found: list[str] = []
    for argument in arguments:
        if not (matches := _matches(location := as_location(argument))):
            raise FileNotFoundError(f"No file or folder matches {shown(argument)!r}.")
        if matches == {location: False}:
            found.append(location)  # it is refused later, with the reason
            continue
        folders: list[str] = []
        for match in filter(matches.get, matches):
            folders += [match] if picture_stamps(match) else picture_folders_under(match)
        if not folders:
            raise FileNotFoundError(f"{shown(argument)!r} gives no folder of {', '.join(PICTURE_SUFFIXES)} files.")
        found += folders
    return list(dict.fromkeys(found))


def _matches(location: str) -> dict[str, bool]:
    """What the location names, and whether each is a folder. A literal name wins over a pattern."""
    if is_url(location):
        with suppress(FileNotFoundError):  # not by `glob`, which finds nothing when it is refused
            return {location: request(location, fresh_info)["type"] == "directory"}
        if not glob.has_magic(shown(location)):
            return {}
        return ask_afresh(
            location,
            lambda filesystem, path: {
                filesystem.unstrip_protocol(name): info["type"] == "directory"
                for name, info in filesystem.glob(path, detail=True).items()
            },
        )
    paths = [location] if Path(location).exists() else sorted(glob.glob(location, recursive=True))  # noqa: PTH207
    return {path: Path(path).is_dir() for path in paths}
