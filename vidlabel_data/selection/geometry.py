"""Where a part of the displayed picture lands in an image. Pixels and labels all follow this, so they stay aligned."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.config.options import DatasetOptions
from vidlabel_data.intervals import Bools, Floats, Ints


class GeometryRow(NamedTuple):
    region: tuple[int, int, int, int]  # x, y, width, height
    target: tuple[int, int, int, int]
    image_size: tuple[int, int]


@dataclass(frozen=True)
class Geometry:
    """One row for each image. Every column is (n, 2): x and y, or width and height."""

    region_corner: Ints  # the part of the picture that is shown
    region_size: Ints
    target_corner: Ints  # the rectangle that it fills in the image; the rest is black
    target_size: Ints
    image_size: Ints

    @classmethod
    def from_rows(cls, rows: list[list[int]]) -> Self:
        return cls(*np.array(rows, np.int64).reshape(-1, 5, 2).transpose(1, 0, 2).copy())

    @classmethod
    def unchanged(cls, sizes: Ints) -> Self:
        """Of pictures that are their own images."""
        return cls(np.zeros_like(sizes), sizes, np.zeros_like(sizes), sizes, sizes)

    def rows(self) -> Ints:
        """(n, 10): the columns side by side. Cache entries are named by these."""
        return np.concatenate(list(vars(self).values()), axis=1)

    def each(self) -> list[GeometryRow]:
        return [
            GeometryRow((a, b, c, d), (e, f, g, h), (i, j)) for a, b, c, d, e, f, g, h, i, j in self.rows().tolist()
        ]

    def take(self, which: Ints | slice) -> "Geometry":
        return Geometry(*(column[which] for column in vars(self).values()))

    @property
    def region_end(self) -> Ints:
        return self.region_corner + self.region_size

    @property
    def scale(self) -> Floats:
        """With `shift`: `image = picture * scale + shift`."""
        return self.target_size / self.region_size

    @property
    def shift(self) -> Floats:
        return self.target_corner - self.region_corner * self.scale


def fitted(region: tuple[int, int, int, int], own_size: tuple[int, int], options: DatasetOptions) -> list[int]:
    """The row of a region that its view stretches to `own_size`, which is then fitted to the size asked for."""
    x, y, width, height = region
    own_width, own_height = image = own_size
    if options.short_side:
        scale = options.short_side / min(own_size)
        image = round(own_width * scale), round(own_height * scale)
    elif options.output_size:
        image = options.output_size
        scale_x, scale_y = image[0] / own_width, image[1] / own_height
        if options.fit == "letterbox":
            scale = min(scale_x, scale_y)
            inner = max(round(own_width * scale), 1), max(round(own_height * scale), 1)
            return [*region, (image[0] - inner[0]) // 2, (image[1] - inner[1]) // 2, *inner, *image]
        if options.fit == "crop":
            scale = max(scale_x, scale_y)
            kept = max(round(width * scale_x / scale), 1), max(round(height * scale_y / scale), 1)
            region = (x + (width - kept[0]) // 2, y + (height - kept[1]) // 2, *kept)
    return [*region, 0, 0, *image, *image]


def around(centres: Floats, widths: Floats, within: Geometry) -> Geometry:
    """Regions of the images' shape around (n, 2) centres. What lies outside the regions of `within` stays black."""
    image, low, high = within.image_size, within.region_corner, within.region_end
    size = np.maximum(np.rint(widths[:, None] * image / image[:, :1]), 2)
    corner = np.rint(np.clip(centres, low + 0.5, high - 0.5) - size / 2)
    begin = np.clip(corner, low, high - 1)
    end = np.clip(corner + size, begin + 1, high)
    target = np.minimum(np.rint((begin - corner) * image / size), image - 1)
    target_end = np.clip(np.rint((end - corner) * image / size), target + 1, image)
    return Geometry(*(x.astype(np.int64) for x in (begin, end - begin, target, target_end - target, image)))


def cut_boxes(boxes: NDArray[np.float32], shown: Geometry, min_visibility: float) -> tuple[Bools, Floats]:
    """Whether enough of each box lies in its region, and that part."""
    whole = boxes.astype(np.float64)
    cut = np.clip(whole, np.tile(shown.region_corner, 2), np.tile(shown.region_end, 2))
    return (area(cut) > 0) & (area(cut) >= min_visibility * area(whole)), cut


def area(boxes: Floats) -> Floats:
    x0, y0, x1, y1 = boxes.T
    return np.asarray((x1 - x0) * (y1 - y0))
