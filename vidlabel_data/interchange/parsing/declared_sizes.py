"""How much a label file's headers say that it holds, found without reading what follows them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from vidlabel_data.errors import LabelFileError
from vidlabel_data.limits import LABELLED_FRAMES, check_fits_in_memory

_BYTES_PER_FRAME = 200  # as a member of the few sets that hold it


def array_bytes(shape: Sequence[int], dtype: np.dtype[Any]) -> int:
    """Numbers become float64. An empty axis counts as one: reducing over it gives an array of all the others."""
    return math.prod(max(1, abs(side)) for side in shape) * max(8, dtype.itemsize)


def parquet_bytes(metadata: pq.FileMetaData) -> int:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(at) for group in groups for at in range(group.num_columns))
    return sum(max(8 * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks)


def check_frame_count(count: int, where: str) -> None:
    """For ranges of frames that are about to be listed."""
    finding, fix = f"{where} marks {count:,} frames as labelled", "Check its first and last frame."
    LABELLED_FRAMES.check(count, finding, fix, LabelFileError)
    check_fits_in_memory(count * _BYTES_PER_FRAME, f"{finding}, which", fix, LabelFileError)
