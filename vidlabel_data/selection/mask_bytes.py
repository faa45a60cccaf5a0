"""Encoded masks by row number, read when a sample needs them.

Parquet gives a mask only with the 20,000 of its row group. So the column is copied once into the user's cache
folder, uncompressed, where workers map it and share its pages.
"""

from typing import Any

import pyarrow as pa

from vidlabel_data.errors import ConfigError, StorageError
from vidlabel_data.files.atomic import atomic_writer
from vidlabel_data.files.user_cache import CACHE_VARIABLE, user_cache_path
from vidlabel_data.store import Compiled
from vidlabel_data.store.parquet import open_parquet


class MaskBytes:
    def __init__(self, release: Compiled) -> None:
        self._table_location = release.table_location
        self._path = user_cache_path("masks", release.table_hash)
        self._column: pa.ChunkedArray | None = None
        self._open()

    def __getitem__(self, row: int) -> bytes:
        data: bytes = self._open()[row].as_py()
        return data

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_column": None}

    def _open(self) -> pa.ChunkedArray:
        if self._column is None:
            try:
                self._column = self._map()
            except (OSError, pa.ArrowInvalid):
                self._copy()
                self._column = self._map()
        return self._column

    def _map(self) -> pa.ChunkedArray:
        with pa.memory_map(str(self._path)) as file:
            return pa.ipc.open_file(file).read_all()["mask"]

    def _copy(self) -> None:
        with open_parquet(self._table_location) as parquet:
            schema = pa.schema([parquet.schema_arrow.field("mask")])
            try:
                with atomic_writer(self._path) as out, pa.ipc.new_file(out, schema) as writer:
                    for batch in parquet.iter_batches(20_000, columns=["mask"], use_threads=False):
                        writer.write_batch(batch)
            except StorageError:
                raise  # the release's store is at fault, not this folder
            except OSError as error:
                raise ConfigError(
                    f"masks=True keeps a copy of the release's masks in {str(self._path.parent)!r}, which failed "
                    f"({error}). Set {CACHE_VARIABLE} to a folder with room."
                ) from error
