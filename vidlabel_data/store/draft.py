"""A dataset with changes that are not written yet. Reads see them."""

from functools import cached_property
from typing import cast

import pyarrow as pa

from vidlabel_data.errors import DatasetError
from vidlabel_data.spec.base import Document
from vidlabel_data.spec.documents import Manifest
from vidlabel_data.store.commit import REMOVED
from vidlabel_data.store.folder import MANIFEST, TABLE, D, Folder, video_file


class Draft(Folder):
    def __init__(self, root: str) -> None:
        super().__init__(root)
        self._documents: dict[str, Document | None] = {}  # None: to be removed
        self._tables: dict[str, pa.Table] = {}
        self._closed = False

    def read(self, name: str, model: type[D]) -> D | None:
        return cast(D | None, self._documents[name]) if name in self._documents else super().read(name, model)

    def close(self) -> dict[str, bytes | pa.Table]:
        """Take no more changes, and return the content of each file that has changed."""
        self._closed = True
        files = {name: REMOVED if x is None else x.to_json() for name, x in self._documents.items()}
        return files | {video_file(video_id, TABLE): table for video_id, table in self._tables.items()}

    def rows(self, video_id: str) -> pa.Table:
        return self._tables[video_id] if video_id in self._tables else super().rows(video_id)

    def _stage(self, name: str, document: Document | None) -> None:
        self._check_open()
        self._documents[name] = document

    def _stage_rows(self, tables: dict[str, pa.Table]) -> None:
        self._check_open()
        self._tables |= tables

    def _stage_manifest(self, **lists: list[str]) -> None:
        update = {name: sorted(set(ids)) for name, ids in lists.items()}
        self._stage(MANIFEST, self.manifest.model_copy(update=update))

    @property
    def manifest(self) -> Manifest:
        return cast(Manifest, self._documents.get(MANIFEST) or self._stored_manifest)

    @cached_property
    def _stored_manifest(self) -> Manifest:
        return super().manifest  # the lock keeps it from changing

    def _check_open(self) -> None:
        if self._closed:
            raise DatasetError("This transaction has ended. Make changes inside its `with` block.")
