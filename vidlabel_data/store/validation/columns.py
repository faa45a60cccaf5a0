"""Checks on a table's columns, which come before any check on its rows."""

from collections import Counter
from collections.abc import Iterator

import pyarrow as pa

from vidlabel_data.errors import some
from vidlabel_data.spec.table import ANNOTATION_COLUMNS, ANNOTATION_SCHEMA
from vidlabel_data.store.issues import Issue


def check_columns(video_id: str, table: pa.Table) -> Iterator[Issue]:
    where, names = f"the table of video {video_id!r}", table.column_names
    if missing := [name for name in ANNOTATION_COLUMNS if name not in names]:
        yield Issue("error", "missing_column", f"{where} lacks the columns {some(missing, 21)}.")
        return
    if further := list(Counter(names) - Counter(ANNOTATION_COLUMNS)):
        message = f"{where} has the further columns {some(further)}. Custom data belongs in `extra`."
        yield Issue("error", "unknown_column", message)
        return

    fix = "Cast the table to vidlabel_data.spec.table.ANNOTATION_SCHEMA."
    pairs = [(table.schema.field(wanted.name), wanted) for wanted in ANNOTATION_SCHEMA]
    if wrong := [f"{x.name} is {x.type}, not {wanted.type}" for x, wanted in pairs if x.type != wanted.type]:
        yield Issue("error", "column_type", f"in {where}, {'; '.join(wrong)}. {fix}")

    # A column that does hold nulls is reported as null_required instead.
    loose = [x.name for x, wanted in pairs if x.nullable != wanted.nullable and not table[x.name].null_count]
    faults = [f"the wrong nullability for {some(loose)}"] if loose else []
    if tuple(names) != ANNOTATION_COLUMNS:
        faults.append("its columns in another order")
    if faults:
        message = f"{where} has {' and '.join(faults)}, so other tools cannot append to it. {fix}"
        yield Issue("warning", "column_layout", message)
