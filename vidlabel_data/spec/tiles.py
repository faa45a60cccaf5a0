"""Cutting a picture into overlapping views of one size."""

import math

from vidlabel_data.errors import DatasetError
from vidlabel_data.limits import TILES
from vidlabel_data.spec.view import Region, View


def tile_views(view: View, tile: tuple[int, int], *, overlap: float = 0.2) -> list[View]:
    """Views of (width, height) `tile` that cover the region of `view` and take its other fields.

    Neighbours share at least `overlap` of a tile. Ids end in row and column: `road-r0c0`, `road-r0c1`.
    """
    if (region := view.region) is None:
        raise DatasetError(f"The view {view.view_id!r} needs a region to be cut into tiles.")
    width, height = tile
    if not (0 < width <= region.width and 0 < height <= region.height):
        raise DatasetError(f"A tile of {width}x{height} does not fit in {region.width}x{region.height}.")
    if not 0 <= overlap < 1:
        raise DatasetError(f"overlap is {overlap}, but must be a share of a tile, from 0 to below 1.")
    columns, rows = _count(region.width, width, overlap), _count(region.height, height, overlap)
    TILES.check(columns * rows, f"That makes {columns * rows:,} tiles", "Use larger ones.", DatasetError)
    lefts, tops = _spread(region.width - width, columns), _spread(region.height - height, rows)
    return [
        view.model_copy(
            update={
                "view_id": f"{view.view_id}-r{row}c{column}",
                "region": Region(x=region.x + left, y=region.y + top, width=width, height=height),
            }
        )
        for row, top in enumerate(tops)
        for column, left in enumerate(lefts)
    ]


def _count(length: int, size: int, overlap: float) -> int:
    """The fewest tiles that reach from edge to edge."""
    return math.ceil((length - size) / max(1, size - math.ceil(size * overlap))) + 1


def _spread(last: int, count: int) -> list[int]:
    return [last * step // max(count - 1, 1) for step in range(count)]
