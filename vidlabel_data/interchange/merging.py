"""Putting what one file held into a transaction: its labels, its rows once only, its true negatives."""

import json

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import xxhash

from vidlabel_data.errors import some, warn
from vidlabel_data.interchange.labelled_views import record_inspected
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.rows import DRAFT_SCHEMA, concatenated
from vidlabel_data.interchange.track_ids import (
    free_shift,
    repeats_in_frame,
    shape_tracks,
    shifted,
    with_tracks,
)
from vidlabel_data.interchange.videos import rows_by_video
from vidlabel_data.spec.keypoints import Skeleton, read_field
from vidlabel_data.spec.table import ANNOTATION_SCHEMA, BOX_COLUMNS, EXTRA_KEY
from vidlabel_data.store.transaction import Transaction

_VIDEOS_PER_DELETE = 200


class Merger:
    """Each row records `source`: its file's name, `#`, and a digest of that file's rows for the video.

    The digest tells rows that are already there, under any name. The name tells which rows `replace` removes.
    """

    def __init__(self, change: Transaction) -> None:
        self._change = change
        self._written: set[tuple[str, str]] = set()  # (video, source) of this import
        self._replaced: dict[str, list[int]] = {}  # ids of the rows to delete, by video
        self.other_sources: set[str] = set()  # earlier imports of the same tool, which stay

    def merge(self, reading: Reading) -> None:
        drafts = {video_id: _checked(reading, video_id) for video_id in reading.drafts}
        self._merge_labels(reading)
        stored = rows_by_video(self._change.annotations(video_id=list(drafts))) if drafts else {}
        empty = ANNOTATION_SCHEMA.empty_table()
        new = [self._new_rows(reading, name, draft, stored.get(name, empty)) for name, draft in drafts.items()]
        reading.summary.replaced += self._delete_replaced()
        if tables := [table for table in new if table is not None]:
            rows = pa.concat_tables(tables)
            self._change.add_annotations(rows)
            reading.summary.added.update({x["values"]: x["counts"] for x in rows["kind"].value_counts().to_pylist()})
        record_inspected(self._change, reading, drafts)

    def _delete_replaced(self) -> int:
        """In batches: a call goes over the whole manifest, and tests each video against all its ids."""
        video_ids, count = list(self._replaced), 0
        for start in range(0, len(video_ids), _VIDEOS_PER_DELETE):
            batch = video_ids[start : start + _VIDEOS_PER_DELETE]
            ids = [each for video_id in batch for each in self._replaced.pop(video_id)]
            count += self._change.delete_annotations(video_id=batch, annotation_id=ids)
        return count

    def _merge_labels(self, reading: Reading) -> None:
        known = {label.name: label for label in self._change.vocab.labels}
        for name, label in reading.labels.items():
            if name in known and (skeleton := Skeleton.of(label)):
                if (present := Skeleton.of(known[name])) is None:
                    self._change.set_label(known[name].model_copy(update={"extra": known[name].extra | label.extra}))
                elif present.names != skeleton.names:
                    raise reading.error(
                        f"its {name!r} has the keypoints {some(skeleton.names, 30)}, but the dataset's has "
                        f"{some(present.names, 30)}. Give it a label of its own with --rename {name}=NEW."
                    )
        reading.summary.labels_added += self._change.add_labels(reading.labels.values())

    def _new_rows(self, reading: Reading, video_id: str, draft: pa.Table, stored: pa.Table) -> pa.Table | None:
        """The rows to add to one video, noting those that they replace."""
        digest, is_repeat = _digest(draft), (video_id, reading.source) in self._written
        self._written.add((video_id, reading.source))
        if len(stored):
            earlier = stored.filter(pc.field("view_id").is_null() & (pc.field("tool") == reading.format.tool))
            tags = read_field(earlier["extra"], "source", pa.string())
            sources = {tag: tag.rpartition("#")[::2] for tag in tags.unique().drop_null().to_pylist()}
            ours = [tag for tag, (name, of) in sources.items() if name == reading.source or of == digest]
            self.other_sources.update(name for tag, (name, _) in sources.items() if tag not in ours)
            if ours and reading.options.replace and not is_repeat:
                ids = earlier["annotation_id"].filter(pc.is_in(tags, pa.array(ours)))
                self._replaced[video_id] = ids.to_pylist()
                stored = stored.filter(~pc.field("annotation_id").isin(ids))
            elif any(sources[tag][1] == digest for tag in ours):
                reading.leave_out("already imported", len(draft))
                return None
            elif ours:
                advice = "" if is_repeat else "Pass --replace to swap them for these. "
                raise reading.error(
                    f"the video {video_id!r} already has other rows from a file named {reading.source!r}, "
                    f"which had other content or options. {advice}To keep both, rename the file."
                )
        if not len(draft):
            return None
        if len(stored) and (doubled := _count_present(draft, stored)):
            warn(
                f"{reading.path}: {doubled:,} rows equal ones that the video {video_id!r} already has, and are added "
                "again. To swap an imported file for a newer copy, give the copy its name and pass --replace."
            )
        if len(stored) and (shift := free_shift(shape_tracks(draft), shape_tracks(stored))):
            reading.summary.note(f"Track ids of {reading.source} were moved by {shift:+}, past those in use.")
            draft = shifted(draft, shift)
        return _finished(reading, video_id, draft, f"{reading.source}#{digest}")


def _checked(reading: Reading, video_id: str) -> pa.Table:
    """A video's draft rows on the video's own frames."""
    draft = pa.concat_tables(reading.drafts[video_id] or [DRAFT_SCHEMA.empty_table()])
    frames = list(reading.inspected.get(video_id, ()))
    for at, name in enumerate(("start_frame", "end_frame")):
        values = draft[name].to_numpy()
        draft = draft.set_column(at, name, [values + reading.options.frame_offset])
        frames += [values.min(), values.max()] if len(values) else []
    reading.check_frames(video_id, frames)
    if len(draft) > 1 and draft["track_id"].null_count < len(draft) and (repeats := repeats_in_frame(draft)).any():
        warn(
            f"{reading.path}: {repeats.sum()} rows repeat a track within a frame, first at frame "
            f"{draft['start_frame'][int(repeats.argmax())]}. They are kept without a track."
        )
        draft = with_tracks(draft, pc.if_else(repeats, None, draft["track_id"]))
    return draft


def _count_present(draft: pa.Table, stored: pa.Table) -> int:
    """How many draft rows have the frames, label and box of a stored row."""
    keys = ["start_frame", "end_frame", "label", *BOX_COLUMNS]
    schema = pa.schema([DRAFT_SCHEMA.field(name) for name in keys])

    def comparable(rows: pa.Table) -> pa.Table:  # in a join, a marker's null box would equal nothing
        rows = rows.select(keys).cast(schema)
        return pa.table({name: rows[name].fill_null(0) if name in BOX_COLUMNS else rows[name] for name in keys})

    return len(comparable(draft).join(comparable(stored), keys, join_type="left semi", use_threads=False))


def _digest(draft: pa.Table) -> str:
    """Of the rows, not of the file, so that saving it in another way changes nothing."""
    digest = xxhash.xxh3_64()
    for batch in draft.drop_columns("mask").to_batches(1 << 16):
        pyarrow.csv.write_csv(batch, text := pa.BufferOutputStream(), pyarrow.csv.WriteOptions(include_header=False))
        digest.update(text.getvalue())
    for mask in draft["mask"].drop_null().to_pylist():
        digest.update(mask)
    return digest.hexdigest()[:10]


def _finished(reading: Reading, video_id: str, draft: pa.Table, source: str) -> pa.Table:
    options, count = reading.options, len(draft)
    members = concatenated(pc.if_else(pc.equal(draft["members"], ""), None, draft["members"]), ",").fill_null("")
    columns = {name: draft[name] for name in draft.column_names if name != "members"} | {
        "video_id": pa.repeat(video_id, count),
        "origin": pa.repeat(options.origin, count) if options.origin else draft["origin"].fill_null("imported"),
        "tool": pa.repeat(reading.format.tool, count),
        "author": pa.repeat(pa.scalar(options.author, pa.string()), count),
        "status": pa.repeat(options.status, count),
        "extra": concatenated(f'{{"{EXTRA_KEY}":{{', members, f'"source":{json.dumps(source)}}}}}'),
    }
    return pa.table(columns)
