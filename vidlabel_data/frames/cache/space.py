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
_REST_PER_SCAN = 100  # a scan that finds no room is believed for so many times as long as it took


class CacheSpace:
    def __init__(self, folder: Path, limit: int) -> None:
        self._folder, self._limit = folder, limit
        self._ledger = folder / "used"
        self._verdict = folder / "full"  # for whom the last scan found no room, and until when that holds

    def reserve(self, size: int, owner: str, own_folders: Callable[[], set[Path]]) -> bool:
        """Claim `size` bytes for the dataset named `owner`, if there is room."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with locked(self._folder / "used.lock"):
            used = self._recorded()
            if used is None or (used + size > self._limit and not self._was_found_full(owner)):
                since = time.monotonic()
                self._verdict.unlink(missing_ok=True)
                used = self._make_room(size, used, own_folders)
                if used + size > self._limit:
                    until = time.time() + _SETTLED_S + _REST_PER_SCAN * (time.monotonic() - since)
                    self._verdict.write_text(f"{owner} {self._limit} {until}")
            fits = used + size <= self._limit
            if (total := used + size * fits) != self._recorded():
                self._ledger.write_text(str(total))
        return fits

    def _recorded(self) -> int | None:
        try:
            return int(self._ledger.read_text())
        except (FileNotFoundError, ValueError):
            return None

    def _was_found_full(self, owner: str) -> bool:
        """Each worker asks in each epoch, and a scan of a large cache keeps all others waiting."""
        try:
            name, limit, until = self._verdict.read_text().split()
            return (name, int(limit)) == (owner, self._limit) and time.time() < float(until)
        except (FileNotFoundError, ValueError):
            return False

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
