"""Changing several files of a dataset as one step, whenever the process may be killed.

New files are written under `staged.tmp/`, in the dataset's own layout. Renaming that folder to
`committed.tmp/` is the moment of the change; the files then move into place, one rename each.
Whoever takes the lock next throws away a staged folder and completes a committed one.
"""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from vidlabel_data.files.locks import locked
from vidlabel_data.store.folder import MANIFEST, TABLE
from vidlabel_data.store.parquet import write_live_table

LOCK, STAGED, COMMITTED = ".writer.lock", "staged.tmp", "committed.tmp"
REMOVED = b""  # the content that stands for "delete this file"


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


def commit(root: Path, files: Mapping[str, bytes | pa.Table]) -> None:
    """Replace these files, all or none. The caller is inside `writing`."""
    if not files:
        return
    for name, content in files.items():
        path = root / STAGED / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            if isinstance(content, bytes):
                file.write(content)
            else:
                write_live_table(content, file)
            file.flush()
            os.fsync(file.fileno())
    (root / STAGED).rename(root / COMMITTED)
    _complete(root)


def _complete(root: Path) -> None:
    committed = root / COMMITTED
    # Links are never ours, and following one would move files in from outside the dataset.
    found = [] if committed.is_symlink() else committed.rglob("*")
    files = [path for path in found if path.is_file() and not path.is_symlink()]
    # Readers take no lock, so nothing arrives before what it refers to: the manifest, then rows, go last.
    for path in sorted(files, key=lambda path: (path.name == TABLE, path == committed / MANIFEST)):
        target = root / path.relative_to(committed)
        if path.stat().st_size == len(REMOVED):
            target.unlink(missing_ok=True)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)
    _discard(committed)


def _discard(folder: Path) -> None:
    if folder.is_symlink():
        folder.unlink()
    elif folder.exists():
        shutil.rmtree(folder)
