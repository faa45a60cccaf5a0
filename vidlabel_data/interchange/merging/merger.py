"""Putting what one file held into a transaction: its labels, its rows once only, its true negatives."""

import json
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vidlabel_data.errors import LabelFileError, some, warn
from vidlabel_data.interchange.merging.earlier_imports import EarlierImports, Source
from vidlabel_data.interchange.merging.labelled_views import LabelledViews
from vidlabel_data.interchange.merging.replaced_tracks import with_marked_tracks_kept
from vidlabel_data.interchange.merging.same_rows import digest_of
from vidlabel_data.interchange.merging.track_ids import (
    free_shift,
    repeats_in_frame,
    shape_tracks,
    shifted,
    with_tracks,
)
from vidlabel_data.interchange.merging.vocabulary import NewLabels
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.rows import as_extra, concatenated
from vidlabel_data.interchange.summary import ImportSummary
from vidlabel_data.intervals import Ints
from vidlabel_data.spec.table import KINDS
from vidlabel_data.store.held_rows import give_back_memory, in_long_chunks
from vidlabel_data.store.transaction import Transaction
from vidlabel_data.store.upkeep.kept import read_kept

_VIDEOS_AT_ONCE, _ROWS_AT_ONCE = 200, 1 << 13


class Merger:
    """Of one import."""

    def __init__(self, change: Transaction) -> None:
        self._change, self._kept = change, read_kept(change)
        self._earlier = EarlierImports()
        self._views = LabelledViews(change)
        self._replaced: dict[str, list[int]] = {}  # ids of the rows to delete, by video
        # The last video's rows, until they change: an unchanged file for each animal would read them each time.
        self._unchanged: dict[str, pa.Table] = {}

    def merge(self, reading: Reading) -> None:
        labels = NewLabels(reading, self._change, self._kept)
        with_rows: dict[str, Ints] = {}  # the frames that have rows
        for rows in _pooled(part for x in list(reading.drafts) for part in self._new_rows(reading, x, with_rows)):
            reading.summary.replaced += self._delete_replaced()
            labels.add_those_of(rows)
            self._change.add_annotations(rows)
            reading.summary.added.update({x["values"]: x["counts"] for x in rows["kind"].value_counts().to_pylist()})
            give_back_memory()
        reading.summary.replaced += self._delete_replaced()
        self._views.record(reading, labels.names, with_rows)
        for video_id, attributes in reading.attributes.items():
            self._change.set_video_extra(video_id, attributes)

    def finish(self, summary: ImportSummary) -> None:
        if self._earlier.other_names and not summary.replaced:
            raise LabelFileError(
                f"--replace found no rows from a file of that name, only from "
                f"{some(sorted(self._earlier.other_names))}. Give the corrected file the name of the one that it "
                "replaces, or leave out --replace to add it."
            )
        self._unchanged = {}
        self._views.write()

    def _delete_replaced(self) -> int:
        replaced, self._replaced = self._replaced, {}
        ids = [each for of_video in replaced.values() for each in of_video]
        # With `kind`, another tool's mask on the same track is not taken along.
        return self._change.delete_annotations(video_id=list(replaced), annotation_id=ids, kind=KINDS) if ids else 0

    def _take_rows(self, video_id: str) -> pa.Table:
        held, self._unchanged = self._unchanged.get(video_id), {}
        return self._change.rows(video_id) if held is None else held

    def _new_rows(self, reading: Reading, video_id: str, with_rows: dict[str, Ints]) -> Iterator[pa.Table]:
        """The rows to add to one video, in parts, noting those that they replace."""
        draft, stored = _checked(reading, video_id), self._take_rows(video_id)
        if video_id in reading.inspected:
            with_rows[video_id] = np.unique(draft["start_frame"].to_numpy())
        source = Source(reading.source, digest_of(draft))
        is_present, replaced = self._earlier.judge(reading, video_id, source, draft, stored)
        if is_present:
            self._unchanged = {video_id: stored}
            reading.leave_out("already imported", len(draft))
            return
        if replaced is not None:
            self._replaced[video_id] = replaced.to_pylist()
        if len(draft) and len(stored):
            draft = _beside_stored_tracks(reading, video_id, draft, stored, replaced)
        # Each part is let go once its texts are rewritten, so that the rows are in memory once.
        parts = in_long_chunks(draft).to_batches(_ROWS_AT_ONCE)[::-1] if len(draft) else []
        del draft
        while parts:
            yield _finished(reading, video_id, parts.pop(), source)


def _beside_stored_tracks(
    reading: Reading, video_id: str, draft: pa.Table, stored: pa.Table, replaced: pa.Array | None
) -> pa.Table:
    """The draft with track ids that are free, or that markers know from the rows with the ids `replaced`."""
    if replaced is not None:
        is_replaced = pc.is_in(stored["annotation_id"], replaced)
        old = stored.filter(is_replaced)
        stored = stored.select(["kind", "track_id", "view_id"]).filter(pc.invert(is_replaced))
        if renumbered := with_marked_tracks_kept(draft, old, stored):
            draft, gone = renumbered
            reading.summary.note(f"The tracks of {reading.source} that have markers keep their ids.")
            if gone:
                warn(
                    f"{reading.path} no longer has the tracks {some(gone)} of the video {video_id!r}, so their "
                    "markers are on no animal now. Import those again with --replace and --subject NAME=TRACK."
                )
            return draft
    if shift := free_shift(shape_tracks(draft), shape_tracks(stored)):
        reading.summary.note(f"Track ids of {reading.source} were moved by {shift:+}, past those in use.")
        return shifted(draft, shift)
    return draft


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


def _checked(reading: Reading, video_id: str) -> pa.Table:
    """A video's draft rows on the video's own frames."""
    draft = reading.take_draft(video_id)
    frames = list(reading.inspected.get(video_id, ()))
    for at, name in enumerate(("start_frame", "end_frame")):
        values = draft[name].to_numpy()
        draft = draft.set_column(at, name, [values + reading.options.frame_offset])
        frames += [values.min(), values.max()] if len(values) else []
    reading.check_frames(video_id, frames)
    if len(draft) > 1 and draft["track_id"].null_count < len(draft) and (repeats := repeats_in_frame(draft)).any():
        reading.doubt(
            "tracks that repeat within a frame",
            f"{repeats.sum()} rows repeat a track within a frame, first at frame "
            f"{draft['start_frame'][int(repeats.argmax())]}. They are kept without a track.",
        )
        draft = with_tracks(draft, pc.if_else(repeats, None, draft["track_id"]))
    return draft


def _finished(reading: Reading, video_id: str, draft: pa.RecordBatch, source: Source) -> pa.Table:
    options, count = reading.options, len(draft)
    members = pc.if_else(pc.equal(draft["members"], ""), "", concatenated(draft["members"], ",")).fill_null("")
    columns = {name: draft[name] for name in draft.column_names if name != "members"} | {
        "video_id": pa.repeat(video_id, count),
        "origin": pa.repeat(options.origin, count) if options.origin else draft["origin"].fill_null("imported"),
        "tool": pa.repeat(reading.format.tool, count),
        "author": pa.repeat(pa.scalar(options.author, pa.string()), count),
        "status": pa.repeat(options.status, count),
        "extra": as_extra(members, f'"source":{json.dumps(str(source))}'),
    }
    return pa.table(columns)
