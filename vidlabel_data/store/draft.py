"""A dataset with changes that are not written yet. Reads see them."""

from collections.abc import Collection, Iterable
from functools import cached_property, partial
from typing import BinaryIO, cast

import pyarrow as pa

from vidlabel_data.errors import DatasetError
from vidlabel_data.spec.base import Document
from vidlabel_data.spec.documents import Manifest, Vocabulary
from vidlabel_data.spec.table import ANNOTATION_SCHEMA
from vidlabel_data.store.commit import REMOVED, Content
from vidlabel_data.store.folder import MANIFEST, TABLE, VOCAB, D, Folder, video_file
from vidlabel_data.store.held_rows import Held, as_rows
from vidlabel_data.store.parquet import write_live_table


class Listing:
    """One of the manifest's lists of ids, in which a look-up or a change takes constant time."""

    def __init__(self, ids: Iterable[str]) -> None:
        self.ids: set[str] = set()
        self._by_lower: dict[str, list[str]] = {}
        for each in ids:
            self.add(each)
        self.is_changed = False

    def namesake(self, name: str) -> str | None:
        """The id that is `name` in any letter case. Two such would share a file on macOS and Windows."""
        return found[-1] if (found := self._by_lower.get(name.lower())) else None

    def add(self, name: str) -> None:
        self.is_changed = True
        if name not in self.ids:
            self.ids.add(name)
            self._by_lower.setdefault(name.lower(), []).append(name)

    def remove(self, name: str) -> None:
        self.is_changed = True
        if name in self.ids:
            self.ids.remove(name)
            self._by_lower[name.lower()].remove(name)


class Draft(Folder):
    def __init__(self, root: str) -> None:
        super().__init__(root)
        self._documents: dict[str, Document | bytes] = {}  # those that come in great numbers are held as JSON
        self._tables: dict[str, Held] = {}
        self._listings: dict[str, Listing] = {}
        self._closed = False
        self.check_is_dataset()

    def read(self, name: str, model: type[D]) -> D | None:
        if (staged := self._documents.get(name)) is None:
            return super().read(name, model)
        if isinstance(staged, bytes):
            return None if staged == REMOVED else model.from_json(staged, self.location(name))
        return cast(D, staged)

    def close(self) -> dict[str, Content]:
        """Take no more changes, and return the content of each file that has changed."""
        self._closed = True
        files: dict[str, Content] = {
            name: staged if isinstance(staged, bytes) else staged.to_json() for name, staged in self._documents.items()
        }
        if any(listing.is_changed for listing in self._listings.values()):
            files[MANIFEST] = self.manifest.to_json()
        return files | {video_file(video_id, TABLE): partial(self._write_table, video_id) for video_id in self._tables}

    def rows(self, video_id: str) -> pa.Table:
        return (
            as_rows(self._tables[video_id], ANNOTATION_SCHEMA) if video_id in self._tables else super().rows(video_id)
        )

    def lists(self, video_ids: Collection[str]) -> bool:
        if (listing := self._listings.get("videos")) is None:
            return super().lists(video_ids)
        return all(isinstance(video_id, str) and video_id in listing.ids for video_id in video_ids)

    @property
    def manifest(self) -> Manifest:
        update = {name: sorted(listing.ids) for name, listing in self._listings.items() if listing.is_changed}
        return self._stored_manifest.model_copy(update=update)

    @property
    def _vocab(self) -> Vocabulary:
        """`vocab` without reading it each time. It is shared, so it stays inside the transaction."""
        return cast(Vocabulary, self._documents.get(VOCAB) or self._stored_vocab)

    def _listing(self, name: str) -> Listing:
        """The manifest's `videos` or `views`."""
        if name not in self._listings:
            self._listings[name] = Listing(getattr(self._stored_manifest, name))
        return self._listings[name]

    def _stage(self, name: str, document: Document | bytes) -> None:
        self._check_open()
        self._documents[name] = document

    def _stage_rows(self, tables: dict[str, Held]) -> None:
        self._check_open()
        self._tables |= tables

    def _write_table(self, video_id: str, file: BinaryIO) -> None:
        write_live_table(self.rows(video_id), file)

    @cached_property
    def _stored_manifest(self) -> Manifest:
        return super().manifest  # the lock keeps it from changing

    @cached_property
    def _stored_vocab(self) -> Vocabulary:
        return self.vocab

    def _check_open(self) -> None:
        if self._closed:
            raise DatasetError("This transaction has ended. Make changes inside its `with` block.")
