"""The dataset as one release needs it: with the videos and views that upkeep has since taken away."""

from contextlib import suppress

import pyarrow as pa

from vidlabel_data.errors import DatasetError, StorageError
from vidlabel_data.spec.documents import Manifest, VideoMetadata
from vidlabel_data.spec.view import View
from vidlabel_data.store.dataset import Dataset
from vidlabel_data.store.upkeep.kept import kept_file, read_kept
from vidlabel_data.store.upkeep.renaming import with_label_renamed


class AsReleased(Dataset):
    """For reading only."""

    def __init__(self, dataset: Dataset, release_id: str) -> None:
        super().__init__(dataset.root)
        self._release_id = release_id
        self._videos: dict[str, int] = {}  # the first change that kept each
        self._views: dict[str, int] = {}
        self._renames: list[tuple[str, str]] = []
        self._look_for_changes()

    def _look_for_changes(self) -> None:
        with suppress(StorageError):  # a store that may not be listed refuses to call a file absent
            own = [(n, x) for n, x in enumerate(read_kept(self).changes) if self._release_id in x.releases][::-1]
            self._videos = {video_id: number for number, change in own for video_id in change.videos}
            self._views = {
                view_id: number
                for number, change in own
                for view_id, video_id in change.views.items()
                if number <= self._videos.get(video_id, number)  # a later one is of another video of that id
            }
            self._renames = [change.renamed for _, change in own if change.renamed and not change.is_merge]

    def location(self, name: str) -> str:
        match name.split("/"):
            case ["videos", video_id, _] if video_id in self._videos:
                name = kept_file(self._videos[video_id], name)
            case ["views", file] if (view_id := file.removesuffix(".json")) in self._views:
                name = kept_file(self._views[view_id], name)
        return super().location(name)

    @property
    def manifest(self) -> Manifest:
        live = super().manifest
        if not self._videos:
            return live
        lists = {"videos": sorted({*live.videos, *self._videos}), "views": sorted({*live.views, *self._views})}
        return live.model_copy(update=lists)

    def metadata(self, video_id: str) -> VideoMetadata:
        try:
            return super().metadata(video_id)
        except DatasetError:  # a run may be under way while its video is removed
            self._look_for_changes()
            if video_id not in self._videos:
                raise
            return super().metadata(video_id)

    def find_view(self, view_id: str) -> View | None:
        view = super().find_view(view_id)
        is_of_a_successor = view is not None and view.video_id in self._videos and view_id not in self._views
        return None if is_of_a_successor else view

    def rows(self, video_id: str) -> pa.Table:
        """The live rows, under the labels' names of the release's day."""
        table = super().rows(video_id)
        for old, new in self._renames:
            table = with_label_renamed(table, new, old)
        return table
