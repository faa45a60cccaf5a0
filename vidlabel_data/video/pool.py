"""A bounded set of open readers."""

import os
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any

from vidlabel_data.video.reader import VideoReader


class ReaderPool:
    """Keeps the readers used last, up to `max_open` of them and `max_pixels` of picture area together.

    A decoder holds up to about 20 pictures, so the default area, that of four 4K videos, is under 1 GiB.
    In a forked or spawned process the pool starts empty.
    """

    def __init__(self, max_open: int = 16, max_pixels: int = 4 * 3840 * 2160) -> None:
        self._max_open, self._max_pixels = max_open, max_pixels
        self._readers: OrderedDict[Hashable, VideoReader] = OrderedDict()
        self._packets_of_closed = 0
        self._process = os.getpid()

    def get(self, key: Hashable, make: Callable[[], VideoReader]) -> VideoReader:
        """The reader kept under `key`, or a new one from `make`. It is valid until the next `get`."""
        self._leave_parent()
        if key in self._readers:
            self._readers.move_to_end(key)
            return self._readers[key]
        reader = make()
        room = self._max_pixels - _area(reader)
        while self._readers and (len(self) >= self._max_open or sum(map(_area, self._readers.values())) > room):
            self._close_oldest()
        self._readers[key] = reader
        return reader

    def __len__(self) -> int:
        self._leave_parent()
        return len(self._readers)

    @property
    def packets_decoded(self) -> int:
        """The total in this process, closed readers included."""
        self._leave_parent()
        return self._packets_of_closed + sum(reader.packets_decoded for reader in self._readers.values())

    def close(self) -> None:
        while self._readers:
            self._close_oldest()

    def _close_oldest(self) -> None:
        _, reader = self._readers.popitem(last=False)
        self._packets_of_closed += reader.packets_decoded
        reader.close()

    def _leave_parent(self) -> None:
        if self._process != os.getpid():
            self.close()
            self._packets_of_closed, self._process = 0, os.getpid()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._max_open, self._max_pixels)


def _area(reader: VideoReader) -> int:
    width, height = reader.size
    return width * height
