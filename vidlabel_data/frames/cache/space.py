"""Keeps a cache folder within its size, for any number of writers.

Under a shuffle, evicting a dataset's own frames to admit others gains nothing. So a full cache makes room at
the cost of other datasets' entries, oldest first, and after that admits no more.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from vidlabel_data.files.locks import locked
from vidlabel_data.frames.cache.entry import ENTRY_SUFFIX

_SETTLED_S = 60  # by then, whoever reserved space has written it or has died


class CacheSpace:
    def __init__(self, folder: Path, limit: int) -> None:
        self._folder, self._limit = folder, limit
        self._ledger = folder / "used"

    def reserve(self, size: int, own_folders: Callable[[], set[Path]]) -> bool:
        """Claim `size` bytes, if there is room."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with locked(self._folder / "used.lock"):
            used = self._recorded()
            if used is None or used + size > self._limit:
                used = self._make_room(size, used, own_folders)
            fits = used + size <= self._limit
            if (total := used + size * fits) != self._recorded():
                self._ledger.write_text(str(total))
        return fits

    def _recorded(self) -> int | None:
        try:
            return int(self._ledger.read_text())
        except (FileNotFoundError, ValueError):
            return None

    def _make_room(self, size: int, recorded: int | None, own_folders: Callable[[], set[Path]]) -> int:
        entries = [(path, path.stat()) for path in self._folder.glob(f"*/*{ENTRY_SUFFIX}")]
        used = sum(status.st_size for _, status in entries)
        if recorded is not None and time.time() - self._ledger.stat().st_mtime < _SETTLED_S:
            used = max(used, recorded)
        if used + size <= self._limit:
            return used
        own = own_folders()
        goal = min(self._limit - size, self._limit * 0.9)  # with slack, so that the next chunk needs no scan
        for path, status in sorted(entries, key=lambda entry: (entry[0].parent in own, entry[1].st_mtime)):
            if used <= (self._limit if path.parent in own else goal):
                break
            path.unlink()
            used -= status.st_size
            with suppress(OSError):  # it still holds entries
                path.parent.rmdir()
        return used
