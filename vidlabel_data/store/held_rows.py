"""Keeping the rows of very many videos in memory."""

from typing import TypeAlias

import pyarrow as pa

Held: TypeAlias = pa.Table | pa.Buffer
_FEW_ROWS = 64


def hold(table: pa.Table) -> Held:
    """A table takes about 10 KB before its first row, so a short one is kept as one buffer."""
    if not 0 < len(table) <= _FEW_ROWS:
        return table
    (batch,) = table.combine_chunks().to_batches()
    return batch.serialize()


def as_rows(held: Held, schema: pa.Schema) -> pa.Table:
    return held if isinstance(held, pa.Table) else pa.Table.from_batches([pa.ipc.read_record_batch(held, schema)])
