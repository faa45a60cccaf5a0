"""Objects to ignore, such as crowds and distractors: `{"vidlabel_data": {"ignore": true}}` in a row's `extra`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vidlabel_data.intervals import Bools, Ints
from vidlabel_data.spec.keypoints import read_field

IGNORE = "ignore"


def read_ignored(extra: pa.Array | pa.ChunkedArray) -> Bools:
    """For each text in a column of `extra`, whether it marks its row so."""
    flags = np.zeros(len(extra), bool)
    if len(rows := mentions_ignore(extra)):
        flags[rows] = np.asarray(read_field(extra.take(rows), IGNORE, pa.bool_()).fill_null(False))
    return flags


def mentions_ignore(extra: pa.Array | pa.ChunkedArray) -> Ints:
    """The only rows that can be marked. As a regular expression, the word is found five times faster."""
    return np.flatnonzero(np.asarray(pc.match_substring_regex(extra, f'"{IGNORE}"').fill_null(False)))
