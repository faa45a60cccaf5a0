"""What differs between two releases."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from vidlabel_data.errors import DatasetError, some
from vidlabel_data.intervals import Ints
from vidlabel_data.spec.documents import ReleaseInfo
from vidlabel_data.spec.labelled import SUFFIX
from vidlabel_data.spec.table import ANNOTATION_SCHEMA, BOX_COLUMNS, EXTRA_KEY
from vidlabel_data.store.compiled import RELEASE, Compiled, release_ids
from vidlabel_data.store.folder import Folder
from vidlabel_data.store.parquet import convert_column, open_parquet

_LONG = ("mask", "extra")  # compared by a digest, so that two releases need not fit in memory


@dataclass(frozen=True)
class ReleaseDiff:
    """From the first release to the second. Rows are known by their ids, and a rejected row counts as removed."""

    first: str
    second: str
    rows_added: Counter[str]  # by label
    origins_added: Counter[str]  # the same rows by origin and status, as in "model unreviewed"
    rows_removed: Counter[str]
    rows_changed: int
    columns_changed: Counter[str]  # rows, by what differs in them
    videos_with_other_rows: list[str]
    labels_added: list[str]
    labels_removed: list[str]
    labels_changed: list[str]  # in their parent, description or skeleton
    labels_moved: dict[str, tuple[int, int]]  # class indices
    videos_added: list[str]
    videos_removed: list[str]
    # These two need both releases' tables of videos, and are None without.
    videos_changed: list[str] | None  # another file, or other attributes
    views_changed: list[str] | None  # added, removed or edited; those of labelled frames too

    def __bool__(self) -> bool:
        return any(getattr(self, field.name) for field in fields(self)[2:])

    def __str__(self) -> str:
        def counted(counts: Counter[str]) -> str:
            shown = ", ".join(f"{count:,} {name}" for name, count in counts.most_common(10))
            return shown + (", ..." if len(counts) > 10 else "")

        lines = [f"{self.first} to {self.second}" + ("" if self else ": no difference")]
        for what, total, counts in (
            ("added", self.rows_added.total(), self.rows_added),
            ("removed", self.rows_removed.total(), self.rows_removed),
            ("changed", self.rows_changed, self.columns_changed),
        ):
            lines += [f"rows {what}: {total:,} ({counted(counts)})"] if total else []
            lines += [f"  {counted(self.origins_added)}"] if total and what == "added" else []
        views = self.views_changed or []
        lists = vars(self) | {
            "views_changed": [x for x in views if not x.endswith(SUFFIX)],
            "videos_with_other_labelled_frames": [x.removesuffix(SUFFIX) for x in views if x.endswith(SUFFIX)],
        }
        for what, names in lists.items():
            if isinstance(names, list) and names:
                lines.append(f"{what.replace('_', ' ')}: {some(names, 10)}")
        if self.labels_moved:
            moves = [f"{name} {then} to {now}" for name, (then, now) in self.labels_moved.items()]
            lines.append(f"class indices changed: {some(moves, 10)}")
        if self.videos_changed is None:
            lines.append("Videos and views were not compared: run add-video-table on both releases.")
        return "\n".join(lines)


def built_before(folder: Folder, release: Compiled) -> str:
    """The id of the last release that was built before this one."""
    infos = (folder.read(f"compiled/{x}/{RELEASE}", ReleaseInfo) for x in release_ids(folder))
    earlier = [(x.created_at, x.release_id) for x in infos if x and x.created_at < release.info.created_at]
    if not earlier:
        raise DatasetError(f"No release was built before {release.release_id}. Build another, or name two.")
    return max(earlier)[1]


def diff(first: Compiled, second: Compiled) -> ReleaseDiff:
    ids = [_column(release, "annotation_id").to_numpy() for release in (first, second)]
    _, *shared = np.intersect1d(ids[0], ids[1], return_indices=True)
    removed, added = (np.delete(np.arange(len(each)), at) for each, at in zip(ids, shared, strict=True))

    differs: dict[str, Any] = {}
    for name in ANNOTATION_SCHEMA.names[1:]:
        then, now = (_column(release, name).take(at) for release, at in zip((first, second), shared, strict=True))
        key = "box" if name in BOX_COLUMNS else "frames" if name.endswith("_frame") else name
        unequal = pc.coalesce(pc.not_equal(then, now), pc.not_equal(then.is_null(), now.is_null()))
        differs[key] = differs.get(key, False) | np.asarray(unequal, bool)
    changed = shared[1][np.logical_or.reduce(list(differs.values()))]

    touched = _counts(first, "video_id", removed) + _counts(second, "video_id", np.concatenate([added, changed]))
    old, new = ({x.name: (at, x) for at, x in enumerate(release.vocab.labels)} for release in (first, second))
    both = [name for name in new if name in old]
    videos, views = _changed_documents(first, second)
    return ReleaseDiff(
        first.release_id,
        second.release_id,
        rows_added=_counts(second, "label", added),
        origins_added=_origins(second, added),
        rows_removed=_counts(first, "label", removed),
        rows_changed=len(changed),
        columns_changed=+Counter({key: int(flags.sum()) for key, flags in differs.items()}),
        videos_with_other_rows=sorted(touched),
        labels_added=[name for name in new if name not in old],
        labels_removed=[name for name in old if name not in new],
        labels_changed=[name for name in both if old[name][1] != new[name][1]],
        labels_moved={name: (old[name][0], new[name][0]) for name in both if old[name][0] != new[name][0]},
        videos_added=sorted(set(second.video_ids) - set(first.video_ids)),
        videos_removed=sorted(set(first.video_ids) - set(second.video_ids)),
        videos_changed=videos,
        views_changed=views,
    )


def _column(release: Compiled, name: str) -> pa.ChunkedArray:
    kind = ANNOTATION_SCHEMA.field(name).type
    with open_parquet(release.table_location) as file:
        parts = (convert_column(name, x[0], kind) for x in file.iter_batches(columns=[name], use_threads=False))
        return pa.chunked_array(map(_digests, parts), pa.uint64()) if name in _LONG else pa.chunked_array(parts, kind)


def _digests(values: pa.Array) -> pa.Array:
    texts = values.cast(pa.large_binary()).fill_null(b"").to_pylist()
    return pa.array(map(xxh3_64_intdigest, texts), pa.uint64())


def _counts(release: Compiled, name: str, rows: Ints) -> Counter[str]:
    return Counter({x["values"]: x["counts"] for x in _column(release, name).take(rows).value_counts().to_pylist()})


def _origins(release: Compiled, rows: Ints) -> Counter[str]:
    table = pa.table({name: _column(release, name).take(rows) for name in ("origin", "status")})
    groups = table.group_by(table.column_names, use_threads=False).aggregate([([], "count_all")]).to_pylist()
    return Counter({f"{x['origin']} {x['status']}": x["count_all"] for x in groups})


def _changed_documents(first: Compiled, second: Compiled) -> tuple[list[str] | None, list[str] | None]:
    if first.videos is None or second.videos is None:
        return None, None

    def facts(table: pa.Table) -> Iterator[tuple[str, Any]]:
        """Without what depends on where the file lay."""
        for video_id, text in zip(*table.to_pydict().values(), strict=True):
            video = json.loads(text)
            video["extra"].pop(EXTRA_KEY, None)
            yield video_id, video | {"sources": None}

    tables = first.videos, second.videos
    then, now = (dict(facts(table.columns(["video_id", "metadata"]))) for table in tables)
    old, new = (table.views(np.arange(len(table.ids))) for table in tables)
    return (
        [video_id for video_id in now if then.get(video_id, now[video_id]) != now[video_id]],
        sorted(view_id for view_id in old.keys() | new.keys() if old.get(view_id) != new.get(view_id)),
    )
