"""Building a release: one pass that validates, filters and writes, with a few videos in memory at a time."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from vidlabel_data.errors import some, warn
from vidlabel_data.files.atomic import write_atomically
from vidlabel_data.files.hashing import hash_bytes, hash_file
from vidlabel_data.files.locations import writable_path
from vidlabel_data.spec.base import SPEC_VERSION
from vidlabel_data.spec.documents import FrameIndex, ReleaseInfo, VideoMetadata, Vocabulary
from vidlabel_data.spec.ignored import mentions_ignore
from vidlabel_data.spec.labelled import SUFFIX, has_marks
from vidlabel_data.spec.objects import settled
from vidlabel_data.spec.overruled import Reviews
from vidlabel_data.spec.table import ANNOTATION_SCHEMA
from vidlabel_data.store.commit import STAGED, writing
from vidlabel_data.store.compiled import LATEST, RELEASE, Compiled, release_id_of
from vidlabel_data.store.filters import RowSelector
from vidlabel_data.store.folder import TABLE, VOCAB, Folder
from vidlabel_data.store.issues import raise_errors
from vidlabel_data.store.labelled.freezing import LeftOut, beside, frames_of, without
from vidlabel_data.store.parquet import conform, in_frame_order, parquet_writer
from vidlabel_data.store.validation.dataset import Validation
from vidlabel_data.store.video_table.columns import FACTS_KEY, VIDEOS
from vidlabel_data.store.video_table.edits import note_release
from vidlabel_data.store.video_table.writing import NewVideoTable


def build(folder: Folder, selector: RowSelector, row_group_size: int) -> Compiled:
    root = writable_path(folder.root)
    _ = folder.manifest  # before a lock file is made in a folder that is no dataset of ours
    with writing(root):
        selector.check_names("video_id", folder.video_ids)
        if selector.listed("view_id"):
            selector.check_names("view_id", folder.views())
        staged = root / STAGED
        staged.mkdir()

        extra, videos = _recorded_filters(selector, folder.video_ids), NewVideoTable()
        chosen = set(extra["video_ids"])

        def add_video(video: VideoMetadata, index: FrameIndex | None) -> None:
            if video.video_id in chosen:
                videos.add_video(video, index)

        validation, counts, stored = Validation(folder, deep=False, on_video=add_video), [], []
        may_have_ignored, left_out = False, dict[str, LeftOut]()

        def searched(group: pa.Table) -> pa.Table:
            nonlocal may_have_ignored
            may_have_ignored = may_have_ignored or bool(len(mentions_ignore(group["extra"])))
            return group

        def chosen_rows() -> Iterator[pa.Table]:
            for video_id, table in validation.run():
                stored.append(len(table))
                rows, removed = _divided(conform(table, video_id), selector)
                if len(removed) and video_id in chosen:
                    if video_id in validation.videos_with_labelled_frames:
                        _, removed = Reviews([folder.find_view(video_id + SUFFIX)]).standing(removed)
                        left_out[video_id] = frames_of(removed)
                    videos.add_left_out(video_id, beside(rows, removed))
                if len(rows):
                    counts.append(len(rows))
                    yield in_frame_order(rows)

        _write_groups(map(searched, _row_groups(chosen_rows(), row_group_size)), staged / TABLE)
        raise_errors(validation.issues, f"{folder.root} has errors, so no release was built")
        is_filtered_out = any(stored) and not counts
        if is_filtered_out:
            warn("The release has no rows, so it does not become `latest`. Check the build's filters.")
        elif not counts:
            warn("The release has no rows, since the dataset has none.")

        vocab, table_hash = folder.vocab, hash_file(str(staged / TABLE))
        views = [
            without(view, left_out[view.video_id]) if view.is_fully_labelled and view.video_id in left_out else view
            for view in folder.views().values()
        ]
        videos.add_views(views)
        videos.has_marks = any(view.video_id in chosen and has_marks(view) for view in views)
        for footer in videos.footers():
            if not _is_taken(root / "compiled" / release_id_of(table_hash), vocab, extra["video_ids"], videos):
                break
            _make_differ(staged / TABLE, footer)
            table_hash = hash_file(str(staged / TABLE))
        videos.write(staged / VIDEOS, table_hash, may_have_ignored)
        info = ReleaseInfo(
            release_id=release_id_of(table_hash),
            spec_version=SPEC_VERSION,
            created_at=datetime.now(UTC),
            n_rows=sum(counts),
            n_videos=len(counts),
            row_group_size=row_group_size,
            files={TABLE: table_hash, VOCAB: hash_bytes(vocab.to_json()), VIDEOS: hash_file(str(staged / VIDEOS))},
            extra=extra,
        )
        release = _publish(root, info, vocab)
        if "rejected" not in info.extra["statuses"] and not is_filtered_out:
            write_atomically(root / LATEST, f"{info.release_id}\n".encode())
        return release


def _is_taken(target: Path, vocab: Vocabulary, video_ids: list[str], videos: NewVideoTable) -> bool:
    """Whether the same rows have been released with other videos, other facts about them, or many other views."""
    if not (target / RELEASE).exists():
        return False
    other = Compiled(target, vocab=vocab)
    return not videos.is_served_by(other.videos) if other.videos else other.video_ids != video_ids or videos.has_marks


def _make_differ(path: Path, facts: str) -> None:
    """Write the rows again with `facts` in the footer, so that the same videos give the same id again."""
    plain = path.rename(path.with_suffix(".plain"))
    with pq.ParquetFile(plain, pre_buffer=False) as file:
        _write_groups(map(file.read_row_group, range(file.num_row_groups)), path, {FACTS_KEY: facts})
    plain.unlink()


def _divided(table: pa.Table, selector: RowSelector) -> tuple[pa.Table, pa.Table]:
    """The rows that meet the filters, and the others. An object's box and mask are judged as one."""
    if selector.matches(table).all():
        return table, table.slice(0, 0)
    is_kept = selector.matches(whole := settled(table))
    parts_boxes_from_masks = len({"box", "mask"}.intersection(selector.listed("kind") or ())) == 1
    # A row that loses its other half must carry the confidence and the review that this held for both.
    return (whole if parts_boxes_from_masks else table).filter(is_kept), whole.filter(~is_kept)


def _recorded_filters(selector: RowSelector, all_videos: list[str]) -> dict[str, Any]:
    videos = selector.listed("video_id")
    return {
        "statuses": selector.listed("status"),
        "origins": selector.listed("origin"),
        "kinds": selector.listed("kind"),
        "video_ids": all_videos if videos is None else sorted(filter(None, videos)),
        "view_ids": selector.listed("view_id"),
    }


def _row_groups(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """Cut the rows into groups of `size` across videos. With no rows there is one empty group."""
    pending, count, any_group = [ANNOTATION_SCHEMA.empty_table()], 0, False
    for table in tables:
        pending.append(table)
        count += len(table)
        while count >= size:
            rows = pa.concat_tables(pending)
            yield rows.slice(0, size)
            pending, count, any_group = [rows.slice(size)], count - size, True
    if count or not any_group:
        yield pa.concat_tables(pending)


def _write_groups(groups: Iterable[pa.Table], path: Path, footer: dict[bytes, str] | None = None) -> None:
    """Encode each group on a second thread while the next is read and checked."""
    with path.open("wb") as file:
        with parquet_writer(file) as writer, ThreadPoolExecutor(1) as encoder:
            previous: Future[None] = encoder.submit(lambda: None)
            for group in groups:
                previous.result()
                # One chunk, so that the bytes, and with them the id, do not depend on how the rows were read.
                previous = encoder.submit(writer.write_table, group.combine_chunks(), max(len(group), 1))
            previous.result()
            if footer:
                writer.add_key_value_metadata(footer)
        file.flush()
        os.fsync(file.fileno())


def _publish(root: Path, info: ReleaseInfo, vocab: Vocabulary) -> Compiled:
    """Move the release into place with one rename, unless these bytes have been released before."""
    staged, target = root / STAGED, root / "compiled" / info.release_id
    if not (target / RELEASE).exists():
        write_atomically(staged / VOCAB, vocab.to_json())
        write_atomically(staged / RELEASE, info.to_json())
        target.parent.mkdir(exist_ok=True)
        note_release(root, info.release_id, is_new=True)
        if target.exists():  # another tool's unfinished build: the table in it is the same
            for name in (TABLE, VOCAB, VIDEOS, RELEASE):
                (staged / name).replace(target / name)
        else:
            staged.rename(target)
        return Compiled(target)

    if not (target / VOCAB).exists():
        write_atomically(target / VOCAB, vocab.to_json())
    release = Compiled(target)
    if is_new := release.lacks_videos:
        (staged / VIDEOS).replace(target / VIDEOS)
        release = Compiled(target)
    note_release(root, info.release_id, is_new=is_new)
    reused = f"The rows are those of the existing release {info.release_id}, which is reused as it is."
    if release.vocab != vocab:
        odd = sorted(set(vocab.names) ^ set(release.class_names))
        difference = some(odd) if odd else "order or fields"
        warn(
            f"{reused} Its vocabulary differs from the live one in {difference}. "
            "A release gets a new snapshot only when its rows or videos change."
        )
    return release
