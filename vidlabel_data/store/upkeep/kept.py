"""Documents that upkeep changed or removed, kept for the releases of that day.

A release reads some live files: where its videos are, and today's views. So before those change, they are copied
to `compiled/kept/<n>/`, in the dataset's own layout, and `compiled/KEPT.json` says which releases read them there.
"""

from collections.abc import Iterable
from functools import partial
from typing import BinaryIO

from vidlabel_data.files.locations import exists, read_bytes
from vidlabel_data.spec.base import Document, Id, Ids
from vidlabel_data.store.commit import Content
from vidlabel_data.store.folder import KEPT, KEPT_FILES, Folder


class Change(Document):
    writes_nulls = False

    releases: Ids
    videos: Ids = []  # that were removed
    views: dict[Id, Id] = {}  # that were removed or rewritten, each with its video
    renamed: tuple[str, str] | None = None  # a label's old and new name
    is_merge: bool = False


class Kept(Document):
    changes: list[Change] = []  # the oldest first

    def name_today(self, label: str) -> str:
        """After all renames and merges."""
        for old, new in filter(None, (change.renamed for change in self.changes)):
            label = new if label == old else label
        return label


def read_kept(folder: Folder) -> Kept:
    return folder.read(KEPT, Kept) or Kept()


def kept_file(number: int, name: str) -> str:
    return f"{KEPT_FILES}/{number}/{name}"


def keeping(folder: Folder, change: Change, names: Iterable[str]) -> dict[str, Content]:
    """The files that record `change`, with copies of those of `names` that exist."""
    earlier = read_kept(folder).changes
    sources = {kept_file(len(earlier), name): folder.location(name) for name in names} if change.releases else {}
    copies: dict[str, Content] = {name: partial(_copy, place) for name, place in sources.items() if exists(place)}
    return copies | {KEPT: Kept(changes=[*earlier, change]).to_json()}


def _copy(location: str, file: BinaryIO) -> None:
    file.write(read_bytes(location))
