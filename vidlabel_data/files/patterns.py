"""Expanding the files, folders and glob patterns that a user names."""

import glob
from collections.abc import Collection, Iterable
from pathlib import Path, PurePath

from vidlabel_data.files.locations import as_location, ask_afresh, is_url, walk_files


def expand(arguments: Iterable[str], suffixes: Collection[str]) -> list[str]:
    """Each file once, in order. A named file is always taken; of a folder, the files with these suffixes.

    Hidden files in a folder are left out: macOS puts a `._clip.mp4` beside each `clip.mp4` on other drives.
    """
    found: list[str] = []
    for argument in arguments:
        if not (matches := _matches(as_location(argument))):
            raise FileNotFoundError(f"No file or folder matches {argument!r}.")
        files: list[str] = []
        for match, is_folder in matches.items():
            inside = (x for x in walk_files(match) if _is_wanted(x.removeprefix(match), suffixes))
            files += inside if is_folder else [match]
        if not files:
            raise FileNotFoundError(f"{argument!r} holds no file that ends in {', '.join(sorted(suffixes))}.")
        found += files
    return list(dict.fromkeys(found))


def _matches(location: str) -> dict[str, bool]:
    """What the location names, and whether each is a folder. A literal name wins over a pattern."""
    if is_url(location):
        return ask_afresh(
            location,
            lambda filesystem, path: {
                filesystem.unstrip_protocol(name): info["type"] == "directory"
                for name, info in filesystem.glob(path, detail=True).items()
            },
        )
    paths = [location] if Path(location).exists() else sorted(glob.glob(location, recursive=True))  # noqa: PTH207
    return {path: Path(path).is_dir() for path in paths}


def _is_wanted(relative: str, suffixes: Collection[str]) -> bool:
    path = PurePath(relative)
    return path.suffix.lower() in suffixes and not any(part.startswith(".") for part in path.parts)
