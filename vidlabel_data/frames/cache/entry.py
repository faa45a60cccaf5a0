"""One file of the frame cache: the frames of one chunk, through one crop.

    table    for each frame of the chunk, its offset and checksum; zeros where it is absent
    frames   raw (3, H, W) pixels, appended as they are decoded

A frame counts only if its checksum holds. The checksum is seeded with what the frame should be, so a torn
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
        flags = os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0)
        with os.fdopen(os.open(self.path, flags, 0o666), "r+b") as file:
            offset = file.seek(max(file.seek(0, os.SEEK_END), self.rows * TABLE_ROW.size))
            file.write(data)
            file.seek(self.row * TABLE_ROW.size)
            file.write(TABLE_ROW.pack(offset, xxh3_64_intdigest(data, self.seed)))
