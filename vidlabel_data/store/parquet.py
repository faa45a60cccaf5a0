"""Annotation tables in Parquet files: the format's writer settings, types and row order."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from vidlabel_data.errors import DatasetError, VidlabelError, some
from vidlabel_data.files.locations import is_url, open_binary
from vidlabel_data.intervals import slices
from vidlabel_data.limits import ROWS
from vidlabel_data.spec.table import ANNOTATION_COLUMNS, ANNOTATION_SCHEMA, ROW_GROUP_SIZE
from vidlabel_data.store.held_rows import taken

_FRAME_ORDER = [("start_frame", "ascending"), ("annotation_id", "ascending")]
# Rows are checked in this schema, since a cast to the real one would stop at the first null.
NULLABLE_SCHEMA = pa.schema([field.with_nullable(True) for field in ANNOTATION_SCHEMA])
# Made once, since most videos may have no rows, and not by `empty_table`, which imports pandas.
NO_ROWS = pa.Table.from_arrays([pa.nulls(0, field.type) for field in ANNOTATION_SCHEMA], schema=ANNOTATION_SCHEMA)


@contextmanager
def open_parquet(location: str, read_dictionary: list[str] | None = None) -> Iterator[pq.ParquetFile]:
    """Open a Parquet file. Damage, met now or while reading, becomes an error that names it.

    Read it with `use_threads=False`. With that, and no read-ahead, no Arrow thread calls back into Python.
    One that does may come after the read has returned, and hang a process at its exit or crash `tracemalloc.stop`.
    """
    try:
        with open_binary(location) if is_url(location) else pa.OSFile(location) as file:
            yield pq.ParquetFile(file, pre_buffer=False, read_dictionary=read_dictionary)
    except (FileNotFoundError, VidlabelError):
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise DatasetError(f"{location} cannot be read as Parquet: {error}") from None


def read_table(location: str) -> pa.Table:
    """The file's table as it is stored, of whatever columns."""
    with open_parquet(location) as file:
        check_row_count(file.metadata.num_rows, location)  # a tiny file can claim billions
        table = file.read(use_threads=False)
        table.validate(full=True)  # Parquet does not check that text is UTF-8
        return table


def check_row_count(count: int, where: str) -> None:
    ROWS.check(count, f"{where} has {count:,} rows", "Split the video.", DatasetError)


def read_overlapping(
    location: str, bounds: Mapping[str, tuple[Any, Any]], columns: list[str] | None = None
) -> pa.Table:
    """The row groups that may hold, in each bounded column, a value from low to high (None: no limit)."""
    with open_parquet(location) as file:
        positions = {name: file.schema.names.index(name) for name in bounds}
        groups = [
            index
            for index, group in enumerate(map(file.metadata.row_group, range(file.num_row_groups)))
            if all(_may_hold(group.column(positions[name]).statistics, *bounds[name]) for name in bounds)
        ]
        return file.read_row_groups(groups, columns=columns, use_threads=False)


def _may_hold(statistics: pq.Statistics | None, low: Any, high: Any) -> bool:
    if statistics is None or not statistics.has_min_max:
        return True
    return (low is None or statistics.max >= low) and (high is None or statistics.min <= high)


def convert_column(name: str, values: pa.ChunkedArray | pa.Array, target: pa.DataType) -> Any:
    """Cast a column without changing its meaning: 3.0 becomes 3, but 3.5, "3" and True are refused."""
    if values.type == target:
        return values
    if values.null_count == len(values):
        return pa.nulls(len(values), target)
    source = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
    # A double cannot hold the 63 bits of an id.
    if _family(source) != _family(target) or (name == "annotation_id" and pa.types.is_floating(source)):
        raise DatasetError(f"{name!r} must hold {target}, not {source} such as {values.drop_null()[0]!s:.60}.")
    try:
        return values.cast(source).cast(target)
    except pa.ArrowException as error:
        raise DatasetError(f"{name!r} must hold {target}: {error}.") from None


def _family(kind: pa.DataType) -> str:
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return "number"
    return str(kind).removeprefix("large_").removesuffix("_view")


def with_format_types(table: pa.Table) -> pa.Table:
    """The format's 21 columns of `table`, in order and in their types, with nulls still allowed."""
    columns = [convert_column(field.name, table[field.name], field.type) for field in NULLABLE_SCHEMA]
    return pa.Table.from_arrays(columns, schema=NULLABLE_SCHEMA)


def conform(table: pa.Table, where: str) -> pa.Table:
    """`table` in exactly the format's schema. One that would lose anything by that is refused."""
    if table.schema.equals(ANNOTATION_SCHEMA, check_metadata=True):
        return table
    try:
        if sorted(table.column_names) != sorted(ANNOTATION_COLUMNS):
            odd = sorted(set(table.column_names) ^ set(ANNOTATION_COLUMNS))
            raise DatasetError(f"it must have the format's 21 columns, and differs in {some(odd)}.")
        return with_format_types(table).cast(ANNOTATION_SCHEMA)
    except ValueError as error:
        raise DatasetError(f"{where} is not valid: {error} See `vidlabel-data validate`.") from None


def in_frame_order(table: pa.Table) -> pa.Table:
    return table.sort_by(_FRAME_ORDER)


def parquet_writer(file: BinaryIO) -> pq.ParquetWriter:
    return pq.ParquetWriter(
        file,
        ANNOTATION_SCHEMA,
        compression="zstd",
        compression_level=3,
        use_dictionary=[name for name in ANNOTATION_COLUMNS if name != "mask"],
        write_statistics=True,
        write_page_index=True,
    )


def write_live_table(table: pa.Table, file: BinaryIO) -> None:
    """Only one row group at a time is copied into frame order."""
    with parquet_writer(file) as writer:
        if len(table) <= ROW_GROUP_SIZE:
            writer.write_table(in_frame_order(table))
            return
        order = np.asarray(pc.sort_indices(table, _FRAME_ORDER), np.int64)
        for part in slices(len(order), ROW_GROUP_SIZE):
            writer.write_table(taken(table, order[part]))
