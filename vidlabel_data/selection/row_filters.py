"""What the row filters need in order to judge an object's box and mask as one, and to honour `reviewed`."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from vidlabel_data.config.options import DatasetOptions
from vidlabel_data.intervals import group_starts
from vidlabel_data.selection.choice import Choice
from vidlabel_data.spec.labelled import SUFFIX
from vidlabel_data.spec.overruled import Reviews
from vidlabel_data.spec.table import KINDS, ORIGINS, STATUSES
from vidlabel_data.spec.view import View
from vidlabel_data.store import Compiled
from vidlabel_data.store.parquet import open_parquet

Group = tuple[int, pa.RecordBatch]  # with the number of its first row


def filters_may_part_objects(release: Compiled, options: DatasetOptions) -> bool:
    """Whether a filter looks at a confidence or a status, and the release may have masks."""
    held = {"unreviewed", *(release.info.extra.get("statuses") or STATUSES)}  # a mask came in with its approved box
    if held.issubset(options.statuses) and options.min_confidence is None and not options.reviewed:
        return False
    with open_parquet(release.table_location) as file:
        column = file.schema_arrow.get_field_index("kind")
        spans = (file.metadata.row_group(x).column(column).statistics for x in range(file.num_row_groups))
        return any(span is None or not span.has_min_max or span.max >= "mask" for span in spans)


def in_whole_frames(groups: Iterable[Group]) -> Iterator[Group]:
    """The same rows, with the last frame of each group moved to the next, where its other rows may be."""
    held: Group | None = None
    for first_row, rows in groups:
        if not len(rows):
            yield first_row, rows
            continue
        if held and held[0] + len(held[1]) == first_row:
            first_row, (rows,) = held[0], pa.Table.from_batches([held[1], rows]).combine_chunks().to_batches()
        elif held:
            yield held
        last = int(group_starts(np.asarray(rows["video_id"].indices), np.asarray(rows["start_frame"]))[-1])
        if last:
            yield first_row, rows.slice(0, last)
        held = first_row + last, rows.slice(last)
    if held:
        yield held


def reviews_of(choice: Choice) -> Reviews:
    """As they were when the release was built."""
    views = choice.stored.views(choice.rows) if choice.stored and choice.stored.has_marks else {}
    return Reviews(View.model_validate_json(text) for view_id, text in views.items() if view_id.endswith(SUFFIX))


def kinds_left_unreviewed(release: Compiled, options: DatasetOptions) -> set[str]:
    """The kinds of row that `reviewed` must take for predictions if the build left them out: it kept no origins."""
    built = release.info.extra
    statuses, origins = built.get("statuses") or STATUSES, built.get("origins") or ORIGINS
    if not options.reviewed or ("unreviewed" in statuses and {"model", "imported"}.issubset(origins)):
        return set()
    return set(built.get("kinds") or KINDS).intersection(options.kinds or KINDS)
