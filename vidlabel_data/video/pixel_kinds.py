"""What an image holds, by the value of the option `pixels`."""

from typing import NamedTuple

import numpy as np


class PixelKind(NamedTuple):
    channels: int
    dtype: str

    @property
    def nbytes(self) -> int:
        """Of one pixel."""
        return self.channels * np.dtype(self.dtype).itemsize


RGB = PixelKind(3, "uint8")
PIXEL_KINDS = {
    "rgb": RGB,
    "gray": PixelKind(1, "uint8"),
    "gray16": PixelKind(1, "uint16"),
    "none": PixelKind(0, "uint8"),
}
