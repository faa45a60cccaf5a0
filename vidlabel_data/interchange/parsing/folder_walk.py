"""The files of a download as it unpacks."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

_MOST_WRAPPERS = 16  # more folders than that are a dataset's classes or videos, and not its splits


def is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX"))


def walk(root: Path, depth: int | None = None) -> Iterator[tuple[Path, list[str]]]:
    """Each folder, at most `depth` down, with the sorted names of its files. Hidden ones are passed over.

    Links are followed, and each folder is visited once.
    """
    seen = set()
    for parent, folders, names in os.walk(root, followlinks=True):
        if (real := (folder := Path(parent)).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        is_deep = depth is not None and len(folder.relative_to(root).parts) >= depth
        folders[:] = [] if is_deep else sorted(name for name in folders if not is_hidden(name))
        yield folder, sorted(name for name in names if not is_hidden(name))


def files_in(root: Path) -> Iterator[Path]:
    return (folder / name for folder, names in walk(root) for name in names)


def names_in(folder: Path) -> list[str]:
    """Of the files and folders directly inside, sorted. A folder that cannot be listed has none."""
    try:
        return sorted(name for name in os.listdir(folder) if not is_hidden(name))  # noqa: PTH208
    except OSError:
        return []


def children(folder: Path, *suffixes: str) -> list[Path]:
    """All, or those with one of these suffixes. In a large folder, making the paths is what takes the time."""
    return [folder / name for name in names_in(folder) if not suffixes or name.lower().endswith(suffixes)]


def subfolders(folder: Path) -> list[Path]:
    """Without those that archivers and editors leave behind."""
    try:
        with os.scandir(folder) as entries:
            return sorted(folder / x.name for x in entries if not x.name.startswith((".", "__")) and x.is_dir())
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []


def folders_in(folder: Path, is_wanted: Callable[[Path], bool], depth: int) -> Iterator[Path]:
    """The topmost wanted folders, at most `depth` levels down."""
    if is_wanted(folder):
        yield folder
    elif depth:
        below = subfolders(folder)
        for each in below:
            yield from folders_in(each, is_wanted, depth - 1 if len(below) <= _MOST_WRAPPERS else 0)


def full_path(path: Path) -> Path:
    """Absolute and without `..`, so that its parents are the folders around it. Links keep their names."""
    return Path(os.path.normpath(path.absolute()))
