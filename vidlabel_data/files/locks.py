"""A lock between processes and threads. The system frees it when its holder dies."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from vidlabel_data.errors import VidlabelError, warn

_PATIENCE_S = 3
_holders: set[tuple[int, int, Path]] = set()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock file `path`, waiting for as long as another holder has it."""
    holder = (os.getpid(), threading.get_ident(), path.resolve())
    if holder in _holders:
        raise VidlabelError(
            f"This thread already holds {path}, so it would wait for itself. "
            "Inside `with dataset.transaction() as change`, write through `change`."
        )
    lock = filelock.FileLock(path)
    try:
        lock.acquire(timeout=_PATIENCE_S)
    except filelock.Timeout:
        warn(f"Waiting for another writer to release {path}. Is a transaction open in another program?")
        lock.acquire()
    _holders.add(holder)
    try:
        yield
    finally:
        _holders.discard(holder)
        lock.release()
