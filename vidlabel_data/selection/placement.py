"""Where a part of the displayed picture lands in a sample's image. One resampling takes it there.

A placement is ten integers, so that a batch of them is one array:

    x, y, width, height       the region of the source picture
    x, y, width, height       the rectangle that it fills in the image; the rest is black
    width, height             the image
"""

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.selection.intervals import Ints
from vidlabel_data.selection.options import DatasetOptions

REGION, TARGET, IMAGE = slice(0, 4), slice(4, 8), slice(8, 10)


def place(region: tuple[int, int, int, int], own_size: tuple[int, int], options: DatasetOptions) -> list[int]:
    """Place a region that its view stretches to `own_size`, then fit that to the size asked for."""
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


def place_around(
    centres: NDArray[np.float64], widths: NDArray[np.float64], bounds: Ints, image: tuple[int, int]
) -> Ints:
    """Place crops of the image's shape around (n, 2) centres. What lies outside `bounds` stays black."""
    image_size = np.array(image)
    low, high = bounds[:, :2], bounds[:, :2] + bounds[:, 2:]
    size = np.maximum(np.rint(widths[:, None] * image_size / image[0]), 2)
    corner = np.rint(np.clip(centres, low + 0.5, high - 0.5) - size / 2)
    begin = np.clip(corner, low, high - 1)
    end = np.clip(corner + size, begin + 1, high)
    target = np.minimum(np.rint((begin - corner) * image_size / size), image_size - 1)
    target_end = np.clip(np.rint((end - corner) * image_size / size), target + 1, image_size)
    columns = [begin, end - begin, target, target_end - target, np.broadcast_to(image_size, size.shape)]
    return np.concatenate(columns, axis=1).astype(np.int64)


def scale_and_shift(placements: Ints) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Two (n, 2) arrays with which `image = source * scale + shift`."""
    scale = placements[:, 6:8] / placements[:, 2:4]
    return scale, placements[:, 4:6] - placements[:, 0:2] * scale
