"""Tools for which (0, 0) is the centre of the first pixel. Here that is (0.5, 0.5)."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vidlabel_data.intervals import Bools
from vidlabel_data.spec.keypoints import read_field

HALF_PIXEL = 0.5
SHIFTED = "shifted"  # in our part of a row's `extra`: what the import added to the file's x and y

# SLEAP and DeepLabCut draw the point (i, j) on the middle of that pixel, and TRex averages pixels' indices.
# Their rows without that mark were stored by a version that copied the file's numbers.
_TOOLS = ("sleap", "deeplabcut", "trex")


def counts_from_centre(tool: str) -> bool:
    """Given a format's tool, or the `producer` in mosaic's index: `litpose`, `convert-trex_npz`."""
    return tool.removeprefix("convert-").partition("_")[0] in (*_TOOLS, "litpose")


def is_unshifted(rows: pa.Table) -> Bools:
    """Which stored rows still count from the pixel's centre, so that an export to such a tool must not move them."""
    is_theirs = pc.is_in(rows["tool"].cast(pa.string()), pa.array(_TOOLS))
    has_source = read_field(rows["extra"], "source", pa.string()).is_valid()
    lacks_mark = read_field(rows["extra"], SHIFTED, pa.float64()).is_null()
    return np.asarray(pc.and_(pc.and_(is_theirs, has_source), lacks_mark))
