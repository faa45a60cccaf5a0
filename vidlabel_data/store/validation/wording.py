"""Messages about rows: the video, how many, and the first few with the values at fault."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_ROWS_SHOWN = 3


def describe_rows(
    video_id: str,
    table: pa.Table,
    broken: NDArray[np.bool_],
    problem: str,
    shown: Sequence[str],
    *,
    ids: bool = True,
) -> str:
    """`video 'a' has 2 rows with <problem>: (start_frame=3, label='cr'), (start_frame=4, label='cr').`"""
    rows = np.flatnonzero(broken)
    columns = list(dict.fromkeys([*(["annotation_id"] if ids else []), "start_frame", *shown]))
    examples = [
        "(" + ", ".join(f"{name}={_brief(value)}" for name, value in row.items()) + ")"
        for row in table.select(columns).take(rows[:_ROWS_SHOWN]).to_pylist()
    ]
    count = "1 row" if len(rows) == 1 else f"{len(rows):,} rows"
    more = " and more" if len(rows) > _ROWS_SHOWN else ""
    return f"video {video_id!r} has {count} with {problem}: {', '.join(examples)}{more}."


def _brief(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else f"{value!r:.60}"
