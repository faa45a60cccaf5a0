"""Taking videos out of the live dataset."""

from collections.abc import Iterable
from dataclasses import dataclass

from vidlabel_data.errors import DatasetError, some
from vidlabel_data.files.locations import writable_path
from vidlabel_data.store.commit import REMOVED, Content, commit, writing
from vidlabel_data.store.folder import FRAME_INDEX, MANIFEST, METADATA, TABLE, Folder, video_file, view_file
from vidlabel_data.store.parquet import open_parquet
from vidlabel_data.store.upkeep.freezing import freeze_releases
from vidlabel_data.store.upkeep.kept import Change, keeping


@dataclass(frozen=True)
class Removal:
    videos: list[str]
    rows: int
    views: list[str]

    def __str__(self) -> str:
        return f"videos removed: {some(self.videos)}\nrows removed: {self.rows:,}\nviews removed: {len(self.views):,}"


def remove_videos(folder: Folder, video_ids: Iterable[str], dry_run: bool) -> Removal:
    root, gone = writable_path(folder.root), dict.fromkeys(video_ids)
    folder.check_is_dataset()
    if not gone:
        raise DatasetError("Say which videos to remove.")
    with writing(root):
        for video_id in gone:
            folder.check_listed(video_id)
        views = {view_id: view.video_id for view_id, view in folder.views().items() if view.video_id in gone}
        removal = Removal(sorted(gone), sum(_row_count(folder, video_id) for video_id in gone), list(views))
        if dry_run:
            return removal
        names = [video_file(video_id, name) for video_id in gone for name in (METADATA, FRAME_INDEX, TABLE)]
        names += map(view_file, views)
        manifest = folder.manifest
        manifest.videos = [video_id for video_id in manifest.videos if video_id not in gone]
        manifest.views = [view_id for view_id in manifest.views if view_id not in views]
        files: dict[str, Content] = {MANIFEST: manifest.to_json(), **dict.fromkeys(names, REMOVED)}
        if releases := freeze_releases(folder):
            files |= keeping(folder, Change(releases=releases, videos=removal.videos, views=views), names)
        commit(root, files)
    return removal


def _row_count(folder: Folder, video_id: str) -> int:
    try:
        with open_parquet(folder.location(video_file(video_id, TABLE))) as file:
            return int(file.metadata.num_rows)
    except (FileNotFoundError, DatasetError):  # damage is a reason to remove a video, not to keep it
        return 0
