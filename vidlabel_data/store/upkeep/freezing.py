"""Giving older releases their own copies of what they would otherwise take from the live dataset."""

from pathlib import Path

from vidlabel_data.errors import DatasetError, warn
from vidlabel_data.files.atomic import write_atomically
from vidlabel_data.files.locations import exists, writable_path
from vidlabel_data.spec.ignored import mentions_ignore
from vidlabel_data.store.commit import writing
from vidlabel_data.store.compiled import Compiled, open_release, release_ids
from vidlabel_data.store.folder import VOCAB, Folder
from vidlabel_data.store.labelled.freezing import Hindsight
from vidlabel_data.store.parquet import open_parquet
from vidlabel_data.store.video_table.columns import VIDEOS
from vidlabel_data.store.video_table.edits import note_release
from vidlabel_data.store.video_table.writing import NewVideoTable


def add_video_table(folder: Folder, release_id: str) -> Compiled:
    """Give a release without a table of its videos one, from today's documents. No other file of it is touched."""
    root = writable_path(folder.root)
    _ = folder.manifest
    with writing(root):
        return _with_video_table(folder, open_release(folder, release_id, None))


def freeze_releases(folder: Folder) -> list[str]:
    """Give each release its vocabulary and its table of videos, and return their ids. The caller holds the lock."""
    found = release_ids(folder)
    for release_id in found:
        vocab, table = (folder.location(f"compiled/{release_id}/{name}") for name in (VOCAB, VIDEOS))
        if not exists(vocab):
            write_atomically(Path(vocab), folder.vocab.to_json())
        if not exists(table):
            try:
                _with_video_table(folder, open_release(folder, release_id, None))
            except DatasetError as error:
                warn(f"The release {release_id} got no table of its videos. {error}")
    return found


def _with_video_table(folder: Folder, release: Compiled) -> Compiled:
    if not release.lacks_videos:
        return release
    videos = NewVideoTable()
    for video_id in release.video_ids:
        videos.add_video(folder.metadata(video_id), folder.frame_index(video_id))
    own = set(release.video_ids)
    videos.add_views(Hindsight(folder, release).of_live(x for x in folder.views().values() if x.video_id in own))
    videos.write(Path(release.location, VIDEOS), release.table_hash, _may_have_ignored(release))
    note_release(writable_path(folder.root), release.release_id, is_new=True)
    return Compiled(release.location, vocab=release.vocab)


def _may_have_ignored(release: Compiled) -> bool:
    with open_parquet(release.table_location) as file:
        groups = (file.read_row_group(x, ["extra"], use_threads=False) for x in range(file.num_row_groups))
        return any(len(mentions_ignore(group["extra"])) for group in groups)
