"""The files of a download as it unpacks."""

import os
from collections.abc import Iterator
from pathlib import Path


def is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX"))


def files_in(folder: Path) -> Iterator[Path]:
    """All but hidden files, in a fixed order. Links are followed, and each folder is visited once."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        yield from map(Path(parent).joinpath, sorted(name for name in names if not is_hidden(name)))


def children(folder: Path) -> list[Path]:
    """The files and folders directly inside, sorted. A folder that cannot be listed has none."""
    try:
        return sorted((path for path in folder.iterdir() if not is_hidden(path.name)), key=lambda path: path.name)
    except OSError:
        return []


def full_path(path: Path) -> Path:
    """Absolute and without `..`, so that its parents are the folders around it. Links keep their names."""
    return Path(os.path.normpath(path.absolute()))
