"""The `bitpack_zstd` mask codec, and the nearest-neighbour rule by which masks are resized."""

import struct
from typing import Any, NamedTuple

import numpy as np
import zstandard
from numpy.typing import NDArray

from vidlabel_data.errors import DatasetError
from vidlabel_data.limits import MASK_PIXELS

MASK_CODEC = "bitpack_zstd"
HEADER = struct.Struct("<B6I")


class MaskHeader(NamedTuple):
    """The frame's size, and the smallest rectangle around the set pixels."""

    frame_height: int
    frame_width: int
    top: int
    left: int
    height: int
    width: int

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self.left, self.top, self.left + self.width, self.top + self.height


def encode_mask(
    mask: NDArray[Any], *, origin: tuple[int, int] = (0, 0), frame_size: tuple[int, int] | None = None
) -> bytes:
    """Encode a 2-D mask (non-zero is set) that lies at `origin` (x, y) in a frame of (width, height)."""
    frame_width, frame_height = frame_size or mask.shape[::-1]
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    if not len(rows):
        return HEADER.pack(1, frame_height, frame_width, 0, 0, 0, 0)
    crop = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] != 0
    top, left = rows[0] + origin[1], columns[0] + origin[0]
    header = HEADER.pack(1, frame_height, frame_width, top, left, *crop.shape)
    return header + zstandard.compress(np.packbits(crop, axis=1).tobytes(), 3)


def check_mask_frame(width: int, height: int) -> None:
    pixels = max(width, 1) * max(height, 1)
    MASK_PIXELS.check(pixels, f"the mask's frame is {width}x{height}", "Label a smaller picture", DatasetError)


def read_mask_header(data: bytes) -> MaskHeader:
    """Read the header, and refuse one whose sizes must not be allocated."""
    if len(data) < HEADER.size or data[0] != 1:
        raise DatasetError("the mask's header is cut short, or is not of version 1")
    header = MaskHeader(*HEADER.unpack_from(data)[1:])
    frame = f"{header.frame_width}x{header.frame_height}"
    check_mask_frame(header.frame_width, header.frame_height)
    if header.box[2] > header.frame_width or header.box[3] > header.frame_height:
        raise DatasetError(f"the mask claims the box {header.box}, which is outside its frame of {frame}")
    return header


def unpack_payload(data: bytes) -> tuple[MaskHeader, bytes]:
    """The header, and the rows of its rectangle at eight pixels a byte."""
    header = read_mask_header(data)
    if not (size := header.height * -(-header.width // 8)):
        return header, b""
    try:
        # A bounded read ignores the size that the zstd frame declares for itself.
        packed = zstandard.ZstdDecompressor().stream_reader(data[HEADER.size :]).read(size + 1)
    except zstandard.ZstdError as error:
        raise DatasetError(f"the mask's payload is damaged ({error})") from None
    if len(packed) != size:
        raise DatasetError(f"the mask's payload is not the {size} bytes that its header implies")
    return header, packed


def decode_mask_crop(data: bytes) -> tuple[MaskHeader, NDArray[np.uint8]]:
    """The header, and the (height, width) pixels of its rectangle as 0 and 1."""
    header, packed = unpack_payload(data)
    if not packed:
        return header, np.zeros((0, 0), np.uint8)
    rows = np.frombuffer(packed, np.uint8).reshape(header.height, -1)
    return header, np.unpackbits(rows, axis=1, count=header.width)


def decode_mask(data: bytes) -> NDArray[np.uint8]:
    """The mask over its whole frame, (height, width), as 0 and 1."""
    header, crop = decode_mask_crop(data)
    mask = np.zeros((header.frame_height, header.frame_width), np.uint8)
    mask[header.top : header.top + crop.shape[0], header.left : header.left + crop.shape[1]] = crop
    return mask


def nearest_indices(size_in: int, size_out: int) -> NDArray[np.int64]:
    """For each output pixel along an axis, the input pixel under its centre."""
    return (2 * np.arange(size_out) + 1) * size_in // (2 * size_out)
