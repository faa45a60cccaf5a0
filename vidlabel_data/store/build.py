"""Building a release: one pass that validates, filters and writes, with a few videos in memory at a time."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from vidlabel_data.errors import some, warn
from vidlabel_data.files.atomic import write_atomically
from vidlabel_data.files.hashing import hash_bytes, hash_file
from vidlabel_data.files.locations import writable_path
from vidlabel_data.spec.base import SPEC_VERSION
from vidlabel_data.spec.documents import ReleaseInfo, Vocabulary
from vidlabel_data.spec.table import ANNOTATION_SCHEMA
from vidlabel_data.store.commit import STAGED, writing
from vidlabel_data.store.compiled import LATEST, RELEASE, Compiled, release_id_of
from vidlabel_data.store.filters import RowSelector
from vidlabel_data.store.folder import TABLE, VOCAB, Folder
from vidlabel_data.store.issues import raise_errors
from vidlabel_data.store.parquet import conform, in_frame_order, parquet_writer
from vidlabel_data.store.validation.dataset import Validation


def build(folder: Folder, selector: RowSelector, row_group_size: int) -> Compiled:
    root = writable_path(folder.root)
    _ = folder.manifest  # before a lock file is made in a folder that is no dataset of ours
    with writing(root):
        selector.check_names("video_id", folder.video_ids)
        if selector.listed("view_id"):
            selector.check_names("view_id", folder.views())
        staged = root / STAGED
        staged.mkdir()

        validation, counts, stored = Validation(folder, deep=False), [], []

        def chosen_rows() -> Iterator[pa.Table]:
            for video_id, table in validation.run():
                stored.append(len(table))
                if len(rows := selector.select(conform(table, video_id))):
                    counts.append(len(rows))
                    yield in_frame_order(rows)

        _write_groups(_row_groups(chosen_rows(), row_group_size), staged / TABLE)
        raise_errors(validation.issues, f"{folder.root} has errors, so no release was built")
        is_filtered_out = any(stored) and not counts
        if is_filtered_out:
            warn("The release has no rows, so it does not become `latest`. Check the build's filters.")
        elif not counts:
            warn("The release has no rows, since the dataset has none.")

        vocab, table_hash = folder.vocab, hash_file(str(staged / TABLE))
        info = ReleaseInfo(
            release_id=release_id_of(table_hash),
            spec_version=SPEC_VERSION,
            created_at=datetime.now(UTC),
            n_rows=sum(counts),
            n_videos=len(counts),
            row_group_size=row_group_size,
            files={TABLE: table_hash, VOCAB: hash_bytes(vocab.to_json())},
            extra=_recorded_filters(selector, folder.video_ids),
        )
        release = _publish(staged, root / "compiled" / info.release_id, info, vocab)
        if "rejected" not in info.extra["statuses"] and not is_filtered_out:
            write_atomically(root / LATEST, f"{info.release_id}\n".encode())
        return release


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


def _write_groups(groups: Iterable[pa.Table], path: Path) -> None:
    """Encode each group on a second thread while the next is read and checked."""
    with path.open("wb") as file:
        with parquet_writer(file) as writer, ThreadPoolExecutor(1) as encoder:
            previous: Future[None] = encoder.submit(lambda: None)
            for group in groups:
                previous.result()
                # One chunk, so that the bytes, and with them the id, do not depend on how the rows were read.
                previous = encoder.submit(writer.write_table, group.combine_chunks(), max(len(group), 1))
            previous.result()
        file.flush()
        os.fsync(file.fileno())


def _publish(staged: Path, target: Path, info: ReleaseInfo, vocab: Vocabulary) -> Compiled:
    """Move the release into place with one rename, unless these bytes have been released before."""
    if not (target / RELEASE).exists():
        write_atomically(staged / VOCAB, vocab.to_json())
        write_atomically(staged / RELEASE, info.to_json())
        target.parent.mkdir(exist_ok=True)
        if target.exists():  # another tool's unfinished build: the table in it is the same
            for name in (TABLE, VOCAB, RELEASE):
                (staged / name).replace(target / name)
        else:
            staged.rename(target)
        return Compiled(target)

    if not (target / VOCAB).exists():
        write_atomically(target / VOCAB, vocab.to_json())
    release = Compiled(target)
    reused = f"The rows are those of the existing release {info.release_id}, which is reused as it is."
    if release.vocab != vocab:
        odd = sorted(set(vocab.names) ^ set(release.class_names))
        difference = some(odd) if odd else "order or fields"
        warn(
            f"{reused} Its vocabulary differs from the live one in {difference}. "
            "A release gets a new snapshot only when its rows change."
        )
    if odd := sorted(set(info.extra["video_ids"]) ^ set(release.video_ids)):
        warn(f"{reused} Its list of videos differs from this build's in {some(odd)}, which have no rows in it.")
    return release
