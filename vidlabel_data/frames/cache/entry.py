"""One file of a cache: frames that lie near each other, through one crop.

    table    an offset and a checksum for each raw frame, or with a size for each short run; zeros where it is absent
    data     raw (channels, H, W) pixels or coded runs, appended as they are made

Data counts only if its checksum holds. The checksum is seeded with what the data should be, so a torn
write, a damaged disk and a misplaced file are all just a miss.
"""

import os
import struct
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from vidlabel_data.video.source import Image

ENTRY_SUFFIX = ".frames"
TABLE_ROW = struct.Struct("<QQ")
_RUN_ROW = struct.Struct("<QIQ")
RUN_ROWS = 128
RUN_TABLE_BYTES = RUN_ROWS * _RUN_ROW.size


class CachedFrame(NamedTuple):
    """Where one frame belongs."""

    path: str
    row: int
    rows: int
    seed: int

    def read(self, image: Image) -> bool:
        """Fill `image`, and say whether it now holds the frame."""
        data = np.asarray(image).data
        try:
            with open(self.path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs as much as the read)
                file.seek(self.row * TABLE_ROW.size)
                offset, checksum = TABLE_ROW.unpack(file.read(TABLE_ROW.size))
                if not offset:
                    return False
                file.seek(offset)
                complete = file.readinto(data) == image.nbytes
        except (OSError, OverflowError, struct.error):
            return False
        return complete and bool(xxh3_64_intdigest(data, self.seed) == checksum)

    def write(self, image: Image) -> None:
        """Add the frame. The caller holds the chunk's lock."""
        data = np.asarray(image).data
        _append(self.path, data, TABLE_ROW, self.row, self.rows, xxh3_64_intdigest(data, self.seed))


class CachedRun(NamedTuple):
    """Where one short run belongs."""

    path: str
    row: int
    seed: int

    def read(self) -> bytes | None:
        try:
            with open(self.path, "rb", buffering=0) as file:  # noqa: PTH123
                file.seek(self.row * _RUN_ROW.size)
                offset, size, checksum = _RUN_ROW.unpack(file.read(_RUN_ROW.size))
                if not offset or offset + size > file.seek(0, os.SEEK_END):
                    return None
                file.seek(offset)
                data = file.read(size)
        except (OSError, struct.error):
            return None
        return data if xxh3_64_intdigest(data, self.seed) == checksum else None

    def write(self, data: bytes) -> None:
        """Add the run. The caller holds the file's lock."""
        _append(self.path, data, _RUN_ROW, self.row, RUN_ROWS, len(data), xxh3_64_intdigest(data, self.seed))


def _append(path: str, data: bytes | memoryview, layout: struct.Struct, row: int, rows: int, *values: int) -> None:
    """Put the data at the end, and then its offset and `values` in the table."""
    flags = os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0)
    with os.fdopen(os.open(path, flags, 0o666), "r+b") as file:
        offset = file.seek(max(file.seek(0, os.SEEK_END), rows * layout.size))
        file.write(data)
        file.seek(row * layout.size)
        file.write(layout.pack(offset, *values))
