"""Where the picture that was labelled lies in the video's, if it was a crop or a scaled copy."""

import math
from dataclasses import dataclass

import numpy as np

from vidlabel_data.intervals import Floats
from vidlabel_data.spec.masks import decode_mask_crop, encode_mask

Size = tuple[int, int]  # width, height


def stated_size(width: int | None, height: int | None) -> Size | None:
    """Files leave out a size that they do not know, or write 0."""
    return (width, height) if width and height else None


@dataclass(frozen=True)
class Inset:
    """A point of the file is at `point * scale + offset` in the video. Only a crop has an offset."""

    offset: tuple[float, float] | None = None
    scale: tuple[float, float] = (1.0, 1.0)

    @property
    def _corner(self) -> tuple[float, float]:
        return self.offset or (0.0, 0.0)

    @property
    def moves(self) -> bool:
        return self._corner != (0, 0) or self.scale != (1, 1)

    def points(self, points: Floats) -> Floats:
        """Of an array whose last axis is x, y."""
        return points * self.scale + self._corner if self.moves else points

    def boxes(self, boxes: Floats) -> Floats:
        return self.points(boxes.reshape(-1, 2, 2)).reshape(-1, 4)

    def mask(self, data: bytes, video: Size) -> bytes:
        """Each pixel of the video takes the value under its centre."""
        header, crop = decode_mask_crop(data)
        if not self.moves and (header.frame_width, header.frame_height) == video:
            return data
        corner, taken = [], []
        for axis in (0, 1):
            under = np.floor((np.arange(video[axis]) + 0.5 - self._corner[axis]) / self.scale[axis])
            covered = np.flatnonzero((under >= header.box[axis]) & (under < header.box[axis + 2]))
            corner.append(int(covered[0]) if len(covered) else 0)
            taken.append(under[covered].astype(np.int64) - header.box[axis])
        return encode_mask(crop[np.ix_(taken[1], taken[0])], origin=(corner[0], corner[1]), frame_size=video)

    def largest_picture(self, video: Size) -> Size:
        """In the file's pixels: from the inset's corner to the video's far edges."""
        width, height = (max(1, math.ceil((video[at] - self._corner[at]) / self.scale[at] - 1e-6)) for at in (0, 1))
        return width, height

    def fits(self, picture: Size, video: Size) -> bool:
        """A crop lies inside the video, and a copy covers it. Scalers round a side to an even number."""
        far = self.points(np.array(picture, np.float64)) - video
        slack = np.where(np.equal(self.scale, 1), 0, 2 * np.array(self.scale))
        return bool((far <= slack).all() and (self.offset is not None or (far >= -slack).all()))
