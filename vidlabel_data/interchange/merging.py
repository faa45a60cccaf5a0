"""Putting what one file held into a transaction: its labels, its rows once only, its true negatives."""

import json
import re
import unicodedata
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import xxhash

from vidlabel_data.errors import some, warn
from vidlabel_data.interchange.labelled_views import LabelledViews
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.replaced_tracks import with_marked_tracks_kept
from vidlabel_data.interchange.rows import DRAFT_SCHEMA, concatenated
from vidlabel_data.interchange.track_ids import (
    free_shift,
    repeats_in_frame,
    shape_tracks,
    shifted,
    with_tracks,
)
from vidlabel_data.intervals import Ints
from vidlabel_data.spec.keypoints import Skeleton, read_field
from vidlabel_data.spec.table import BOX_COLUMNS, EXTRA_KEY, KINDS
from vidlabel_data.store.held_rows import as_rows, give_back_memory, in_long_chunks
from vidlabel_data.store.transaction import Transaction
from vidlabel_data.store.validation.rows import group_positions

_VIDEOS_AT_ONCE, _ROWS_AT_ONCE = 200, 1 << 13

_Source = tuple[str, str]  # a file's name, and the digest of its rows


class Merger:
    """Each row records `source`: its file's name, `#`, and a digest of that file's rows for the video.

    The digest tells rows that are already there, under any name. The name tells which rows `replace` removes.
    """

    def __init__(self, change: Transaction) -> None:
        self._change = change
        self._written: set[tuple[str, str, tuple[int, int] | None]] = set()  # (video, source, span) of this import
        self._replaced: dict[str, list[int]] = {}  # ids of the rows to delete, by video
        # Of videos that had rows when a file came: a tracker may write a file for each of a thousand animals.
        self._sources: dict[tuple[str, str], dict[_Source, pa.Array | None]] = {}
        self._views = LabelledViews(change)
        self.other_sources: set[str] = set()  # earlier imports of the same tool, which stay

    def merge(self, reading: Reading) -> None:
        self._merge_labels(reading)
        with_rows: dict[str, Ints] = {}  # the frames that have rows
        for rows in _pooled(part for x in list(reading.drafts) for part in self._new_rows(reading, x, with_rows)):
            reading.summary.replaced += self._delete_replaced()
            self._change.add_annotations(rows)
            reading.summary.added.update({x["values"]: x["counts"] for x in rows["kind"].value_counts().to_pylist()})
            give_back_memory()
        reading.summary.replaced += self._delete_replaced()
        self._views.record(reading, with_rows)
        for video_id, attributes in reading.attributes.items():
            self._change.set_video_extra(video_id, attributes)

    def finish(self) -> None:
        self._views.write()

    def _delete_replaced(self) -> int:
        replaced, self._replaced = self._replaced, {}
        ids = [each for of_video in replaced.values() for each in of_video]
        # With `kind`, another tool's mask on the same track is not taken along.
        return self._change.delete_annotations(video_id=list(replaced), annotation_id=ids, kind=KINDS) if ids else 0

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
        added = self._change.add_labels(reading.labels.values())
        reading.summary.labels_added += added
        spelt = {_plainly(name): name for name in known} if added else {}
        for name in added:
            if (twin := spelt.setdefault(_plainly(name), name)) != name:
                reading.doubt(
                    "labels that look alike",
                    f"its label {name!a} looks like {twin!a}, but becomes a class of its own. "
                    "If they are one, merge them with rename-label.",
                )

    def _new_rows(self, reading: Reading, video_id: str, with_rows: dict[str, Ints]) -> Iterator[pa.Table]:
        """The rows to add to one video, in parts, noting those that they replace."""
        draft, stored = _checked(reading, video_id), self._change.rows(video_id)
        if video_id in reading.inspected:
            with_rows[video_id] = np.unique(draft["start_frame"].to_numpy())
        span = reading.spans.get(video_id)
        digest, is_repeat = _digest(draft), (video_id, reading.source, span) in self._written
        self._written.add((video_id, reading.source, span))
        key, replaced = (video_id, reading.format.tool), None
        if len(stored):
            if span:
                self._sources.pop(key, None)
                inside = (pc.field("start_frame") >= span[0]) & (pc.field("start_frame") <= span[1])
                sources = _ids_by_source(stored.filter(inside), reading.format.tool)
            else:
                if key not in self._sources:
                    self._sources[key] = _ids_by_source(stored, reading.format.tool)
                sources = self._sources[key]
            ours = {(name, of) for name, of in sources if name == reading.source or of == digest}
            if reading.options.replace:
                self.other_sources.update(name for name, _ in sources.keys() - ours)
            if ours and reading.options.replace and not is_repeat:
                if any(sources[source] is None for source in ours):  # rows of this import, whose ids were drawn since
                    sources |= _ids_by_source(stored, reading.format.tool)
                ids = pa.concat_arrays([sources.pop(source) for source in ours])
                self._replaced[video_id] = ids.to_pylist()
                is_replaced = pc.is_in(stored["annotation_id"], ids)
                stored, replaced = stored.filter(pc.invert(is_replaced)), stored.filter(is_replaced)
            elif any(of == digest for _, of in ours):
                reading.leave_out("already imported", len(draft))
                return
            elif ours:
                advice = "" if is_repeat else "Pass --replace to swap them for these. "
                where = " on frames {} to {}".format(*span) if span else ""
                raise reading.error(
                    f"the video {video_id!r} already has other rows{where} from a file named {reading.source!r}, "
                    f"which had other content or options. {advice}To keep both, rename the file."
                )
        if not len(draft):
            return
        if len(stored) and (doubled := _count_present(draft, stored)):
            warn(
                f"{reading.path}: {doubled:,} rows equal ones that the video {video_id!r} already has, and are added "
                "again. To swap an imported file for a newer copy, give the copy its name and pass --replace."
            )
        if replaced is not None and (renumbered := with_marked_tracks_kept(draft, replaced, stored)):
            draft, gone = renumbered
            reading.summary.note(f"The tracks of {reading.source} that have markers keep their ids.")
            if gone:
                warn(
                    f"{reading.path} no longer has the tracks {some(gone)} of the video {video_id!r}, so their "
                    "markers are on no animal now. Import those again with --replace and --subject NAME=TRACK."
                )
        elif len(stored) and (shift := free_shift(shape_tracks(draft), shape_tracks(stored))):
            reading.summary.note(f"Track ids of {reading.source} were moved by {shift:+}, past those in use.")
            draft = shifted(draft, shift)
        if key in self._sources:
            self._sources[key][reading.source, digest] = None
        # Each part is let go once its texts are rewritten, so that the rows are in memory once.
        parts = in_long_chunks(draft).to_batches(_ROWS_AT_ONCE)[::-1]
        del draft
        while parts:
            yield _finished(reading, video_id, parts.pop(), f"{reading.source}#{digest}")


def _pooled(parts: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """The same rows in few tables of a bounded size. Short ones are joined early, since each takes 10 KB."""
    joined: list[pa.Table] = []
    short: list[pa.Table] = []
    count = 0
    for part in parts:
        short.append(part)
        count += len(part)
        if count >= _ROWS_AT_ONCE:
            yield pa.concat_tables(joined + short)
            joined, short, count = [], [], 0
        elif len(short) == _VIDEOS_AT_ONCE:
            joined, short = [*joined, pa.concat_tables(short).combine_chunks()], []
    if count:
        yield pa.concat_tables(joined + short)


def _plainly(name: str) -> str:
    """Without what differs between two people's typing: case, accents as one sign or two, and kinds of space."""
    return " ".join(re.split(r"[\s_]+", unicodedata.normalize("NFKC", name).casefold().strip()))


def _ids_by_source(stored: pa.Table, tool: str) -> dict[_Source, pa.Array | None]:
    """The ids of the rows that each of this tool's files gave."""
    earlier = stored.select(["annotation_id", "extra"]).filter(
        pc.and_(stored["view_id"].is_null(), pc.equal(stored["tool"], tool))
    )
    if not len(earlier):
        return {}
    tags = read_field(earlier["extra"], "source", pa.string()).dictionary_encode(null_encoding="encode")
    ids = earlier["annotation_id"].combine_chunks()
    groups = zip(tags.dictionary.to_pylist(), group_positions(tags.indices.to_numpy()), strict=True)
    return {tag.rpartition("#")[::2]: ids.take(at) for tag, at in groups if tag is not None}


def _checked(reading: Reading, video_id: str) -> pa.Table:
    """A video's draft rows on the video's own frames."""
    held, reading.drafts[video_id] = reading.drafts[video_id], []  # so that the rows are in memory once
    draft = pa.concat_tables([as_rows(x, DRAFT_SCHEMA) for x in held] or [DRAFT_SCHEMA.empty_table()])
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

    # Few boxes pass this, and the join is what takes time.
    near = pc.is_in(stored["x1"].fill_null(0), draft["x1"].fill_null(0).unique())
    if not len(stored := stored.select(keys).filter(near)):
        return 0
    return len(comparable(draft).join(comparable(stored), keys, join_type="left semi", use_threads=False))


def _digest(draft: pa.Table) -> str:
    """Of the rows, not of the file, so that saving it in another way changes nothing."""
    digest = xxhash.xxh3_64()
    for batch in draft.drop_columns("mask").to_batches(_ROWS_AT_ONCE):
        # Rows that were imported without this default must still be recognised.
        members = pc.replace_substring_regex(batch["members"], r'(^|,)"occluded":false$', "")
        rows = batch.set_column(batch.schema.get_field_index("members"), "members", members)
        pyarrow.csv.write_csv(rows, text := pa.BufferOutputStream(), pyarrow.csv.WriteOptions(include_header=False))
        digest.update(text.getvalue())
    for mask in draft["mask"].drop_null().to_pylist():
        digest.update(mask)
    return digest.hexdigest()[:10]


def _finished(reading: Reading, video_id: str, draft: pa.RecordBatch, source: str) -> pa.Table:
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
