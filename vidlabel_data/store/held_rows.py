"""Keeping the rows of very many videos in memory."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa

from vidlabel_data.intervals import Ints

Held: TypeAlias = pa.Table | pa.Buffer
_FEW_ROWS = 64
_LONG_CHUNK = 2048


def hold(table: pa.Table) -> Held:
    """A table takes about 10 KB before its first row, so a short one is kept as one buffer."""
    if not 0 < len(table) <= _FEW_ROWS:
        return table
    (batch,) = table.combine_chunks().to_batches()
    return batch.serialize()


def in_long_chunks(table: pa.Table) -> pa.Table:
    """Every operation pays for each chunk. But to join chunks that are long already would only double the memory."""
    chunks = max(column.num_chunks for column in table.columns)
    return table if len(table) >= _LONG_CHUNK * chunks else table.combine_chunks()


def taken(table: pa.Table, positions: Ints) -> pa.Table:
    """`take` would first join all of a table's chunks, and so double it."""
    order, parts, start = np.argsort(positions), [], 0
    ascending = positions[order]
    for batch in table.to_batches():
        first, stop = np.searchsorted(ascending, [start, start + len(batch)])
        parts += [batch.take(ascending[first:stop] - start)] if first < stop else []
        start += len(batch)
    return pa.Table.from_batches(parts, table.schema).take(np.argsort(order))


def give_back_memory() -> None:
    """Arrow's allocator keeps what was freed for a while, which in a long import adds up to half as much again."""
    pa.default_memory_pool().release_unused()


def as_rows(held: Held, schema: pa.Schema) -> pa.Table:
    return held if isinstance(held, pa.Table) else pa.Table.from_batches([pa.ipc.read_record_batch(held, schema)])
