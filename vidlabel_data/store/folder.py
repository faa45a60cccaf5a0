"""Reading a dataset's live files."""

from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from typing import TypeVar, Unpack

import pyarrow as pa

from vidlabel_data.errors import DatasetError, StorageError, suggest, warn
from vidlabel_data.files.locations import file_stamp, is_url, join, list_folder, read_bytes
from vidlabel_data.spec.base import Document, is_id, version_problem
from vidlabel_data.spec.documents import FrameIndex, Manifest, VideoMetadata, Vocabulary
from vidlabel_data.spec.view import View
from vidlabel_data.store.filters import RowFilter, RowSelector
from vidlabel_data.store.parquet import NO_ROWS, conform, read_table

MANIFEST, VOCAB, TABLE = "manifest.json", "vocab.json", "annotations.parquet"
METADATA, FRAME_INDEX = "metadata.json", "frame_index.json"
KEPT, KEPT_FILES = "compiled/KEPT.json", "compiled/kept"  # see `upkeep.kept`

D = TypeVar("D", bound=Document)


def video_file(video_id: str, name: str) -> str:
    return f"videos/{video_id}/{name}"


def view_file(view_id: str) -> str:
    return f"views/{view_id}.json"


class Folder:
    """The live files of a dataset. Each read goes to the files, so other writers' changes are seen."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._version_checked = False

    def location(self, name: str) -> str:
        """Where the file with this '/'-separated name lies."""
        return join(self.root, *name.split("/"))

    def read(self, name: str, model: type[D]) -> D | None:
        """The document in this file, or None if there is no such file."""
        location = self.location(name)
        try:
            return model.from_json(read_bytes(location), location)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except StorageError:
            raise  # says nothing about the dataset
        except OSError as error:
            raise DatasetError(f"{location} cannot be read: {error.strerror}.") from None

    @property
    def manifest(self) -> Manifest:
        if (manifest := self.read(MANIFEST, Manifest)) is None:
            raise DatasetError(
                f"{self.root} is not a dataset: it has no {MANIFEST}. "
                "Check the path, or make a dataset with `vidlabel-data init`."
            )
        if problem := version_problem(manifest.spec_version):
            raise DatasetError(f"The dataset {self.root} {problem}")
        self._version_checked = True
        return manifest

    @property
    def vocab(self) -> Vocabulary:
        """The live label list. A release has its own snapshot."""
        self._check_version()
        if (vocab := self.read(VOCAB, Vocabulary)) is None:
            raise DatasetError(f"{self.location(VOCAB)} is missing. Restore it, or copy one from compiled/.")
        return vocab

    @property
    def video_ids(self) -> list[str]:
        return sorted(set(self.manifest.videos))

    def metadata(self, video_id: str) -> VideoMetadata:
        name = self._video_file(video_id, METADATA)
        if (metadata := self.read(name, VideoMetadata)) is None:
            self.check_listed(video_id)
            raise DatasetError(f"The video {video_id!r} is listed, but {self.location(name)} is missing.")
        if metadata.video_id != video_id:
            raise DatasetError(f"{self.location(name)} describes the video {metadata.video_id!r} instead.")
        return metadata

    def frame_index(self, video_id: str) -> FrameIndex | None:
        """The stored index, or None. An invalid one counts as none, with a warning."""
        name = self._video_file(video_id, FRAME_INDEX)
        try:
            return self.read(name, FrameIndex)
        except DatasetError as error:
            warn(f"{error} It is ignored; `vidlabel-data index` makes a new one.")
            return None

    def views(self) -> dict[str, View]:
        """Every view that has a file or is listed in the manifest, by id."""
        # The manifest's list serves a store that cannot list folders, such as a web server.
        stems = [name[:-5] for name in list_folder(self.location("views")) if name.endswith(".json")]
        found = {view_id: self.find_view(view_id) for view_id in sorted({*self.manifest.views, *stems})}
        return {view_id: view for view_id, view in found.items() if view is not None}

    def find_view(self, view_id: str) -> View | None:
        view = self.read(view_file(view_id), View) if is_id(view_id) else None
        if view is not None and view.view_id != view_id:
            raise DatasetError(f"{self.location(view_file(view_id))} holds the view {view.view_id!r} instead.")
        return view

    def annotations(self, **filters: Unpack[RowFilter]) -> pa.Table:
        """The live rows that meet the filters (see `RowFilter`), video by video."""
        selector = RowSelector(filters)
        tables = [selector.select(self.rows(video_id)) for video_id in self._videos_for(selector)]
        return pa.concat_tables(tables) if tables else NO_ROWS

    def check_listed(self, video_id: str) -> None:
        if not self.lists([video_id]):
            raise DatasetError(f"{self.root} has no video {video_id!r}. {suggest(str(video_id), self.video_ids)}")

    def lists(self, video_ids: Collection[str]) -> bool:
        """Whether the manifest has all these videos. For as long as it stays the same, it is read only once."""
        if not all(isinstance(video_id, str) for video_id in video_ids):
            return False
        # Coarse file times can hide a change, so only a yes is taken from memory.
        return self._listed_earlier().issuperset(video_ids) or set(self.manifest.videos).issuperset(video_ids)

    def check_is_dataset(self) -> None:
        """Refuse a folder that is no dataset, or one of another major version."""
        if not self._listed_earlier():
            _ = self.manifest

    def _listed_earlier(self) -> frozenset[str]:
        if not is_url(self.root):
            with suppress(OSError):
                listed = _listed_videos(self.root, file_stamp(self.location(MANIFEST)))
                self._version_checked = True
                return listed
        return frozenset()

    def rows(self, video_id: str) -> pa.Table:
        """All of one video's rows. Unlike `annotations`, this does not read the manifest each time."""
        location = self.location(self._video_file(video_id, TABLE))
        try:
            return conform(read_table(location), location)
        except FileNotFoundError:
            return NO_ROWS

    def _videos_for(self, selector: RowSelector) -> list[str]:
        """The videos that can hold rows for this selector, once the names in it are known to exist."""
        wanted = selector.listed("video_id")
        videos = self.video_ids if wanted is None else sorted(x for x in wanted if x is not None)
        if wanted is not None and not self.lists(videos):
            selector.check_names("video_id", self.video_ids)
        if selector.listed("label"):
            selector.check_names("label", self.vocab.names)
        return videos

    def _video_file(self, video_id: str, name: str) -> str:
        self._check_version()
        if not is_id(video_id):
            self.check_listed(video_id)
        return video_file(video_id, name)

    def _check_version(self) -> None:
        if not self._version_checked:
            _ = self.manifest


@lru_cache(maxsize=4)
def _listed_videos(root: str, stamp: str) -> frozenset[str]:
    return frozenset(Folder(root).manifest.videos)
