"""Changing several files of a dataset as one step, whenever the process may be killed.

New files are written under `staged.tmp/`, in the dataset's own layout. Renaming that folder to
`committed.tmp/` is the moment of the change; the files then move into place, one rename for each file or new folder.
Whoever takes the lock next throws away a staged folder and completes a committed one.
"""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from vidlabel_data.files.locks import locked
from vidlabel_data.store.folder import KEPT, KEPT_FILES, MANIFEST, TABLE
from vidlabel_data.store.ingest.threads import Progress, in_parallel
from vidlabel_data.store.video_table.edits import note_edits

Content = bytes | Callable[[BinaryIO], object]  # what is large is made as it is written

LOCK, STAGED, COMMITTED = ".writer.lock", "staged.tmp", "committed.tmp"
REMOVED = b""  # the content that stands for "delete this file"
_SYNCS_AT_ONCE = 16  # a file system serves those that wait together with one flush
_FILES_PER_TURN = 4096


@contextmanager
def writing(root: Path) -> Iterator[None]:
    """Be the dataset's only writer, starting from a state with no half-made change."""
    with locked(root / LOCK):
        _discard(root / STAGED)
        _complete(root)
        try:
            yield
        finally:
            _discard(root / STAGED)


def commit(root: Path, files: Mapping[str, Content], progress: Progress | None = None) -> None:
    """Replace these files, all or none. The caller is inside `writing`."""
    if not files:
        return
    note_edits(root, files)
    names, staged = list(files), root / STAGED
    for start in range(0, len(names), _FILES_PER_TURN):
        turn = names[start : start + _FILES_PER_TURN]
        paths = [_write(staged / name, files[name]) for name in turn]
        shares = [paths[first::_SYNCS_AT_ONCE] for first in range(min(len(paths), _SYNCS_AT_ONCE))]
        in_parallel(_sync, shares, _SYNCS_AT_ONCE, None)
        if progress:
            progress(start + len(turn), len(names))
    staged.rename(root / COMMITTED)
    _complete(root)


def _write(path: Path, content: Content) -> Path:
    try:
        file = path.open("wb")
    except FileNotFoundError:
        path.parent.mkdir(parents=True)
        file = path.open("wb")
    with file:
        file.write(content) if isinstance(content, bytes) else content(file)
    return path


def _sync(paths: list[Path]) -> None:
    for path in paths:
        with path.open("r+b", buffering=0) as file:  # Windows syncs only what is open for writing
            os.fsync(file.fileno())


def _complete(root: Path) -> None:
    committed = root / COMMITTED
    # Links are never ours, and following one would move files in from outside the dataset.
    if committed.is_dir() and not committed.is_symlink():
        removals = []
        for name in sorted(_moves(committed, root), key=_turn):
            source, target = committed / name, root / name
            if source.is_file() and source.stat().st_size == len(REMOVED):
                removals.append(target)
            else:
                target.parent.mkdir(parents=True, exist_ok=True)
                source.replace(target)
        for target in removals:
            target.unlink(missing_ok=True)
            if target.parent.parent == root / "videos":
                with suppress(OSError):  # as long as the video's folder holds other files
                    target.parent.rmdir()
    _discard(committed)


def _turn(name: str) -> int:
    """Readers take no lock, so nothing arrives before what it refers to, and removals come after all of these.

    Rows in a new folder are of a video that nobody sees before the manifest lists it.
    """
    if name.startswith(KEPT_FILES):
        return 0
    return {KEPT: 1, MANIFEST: 3}.get(name, 4 if name.endswith(f"/{TABLE}") else 2)


def _moves(source: Path, target: Path, prefix: str = "") -> Iterator[str]:
    """The name of each file, or of its folder where that is new and can move whole."""
    with os.scandir(source) as entries:
        for entry in entries:
            name = prefix + entry.name
            if entry.is_file(follow_symlinks=False):
                yield name
            elif entry.is_dir(follow_symlinks=False):
                if not os.path.lexists(target / entry.name) and _can_move_whole(entry):
                    yield name
                else:
                    yield from _moves(source / entry.name, target / entry.name, f"{name}/")


def _can_move_whole(entry: os.DirEntry[str]) -> bool:
    """Whether it holds only new content: no link and no removal."""
    if entry.is_dir(follow_symlinks=False):
        with os.scandir(entry) as entries:
            return all(map(_can_move_whole, entries))
    return entry.is_file(follow_symlinks=False) and entry.stat().st_size != len(REMOVED)


def _discard(folder: Path) -> None:
    if folder.is_symlink():
        folder.unlink()
    elif folder.exists():
        shutil.rmtree(folder)
