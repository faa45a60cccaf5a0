"""Putting what a person made of an export into a transaction. No row is erased."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import pyarrow as pa

from vidlabel_data.errors import some
from vidlabel_data.interchange.corrections.choosing_export import best_export, named_exports, possible_exports
from vidlabel_data.interchange.corrections.comparing import OUTCOMES, Comparison, Verdict
from vidlabel_data.interchange.corrections.history import History
from vidlabel_data.interchange.corrections.returned import Returned
from vidlabel_data.interchange.export.record import SENT_SCHEMA, ExportRecord, export_records, sent_rows
from vidlabel_data.interchange.footage.videos import rows_by_video
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.spec.labelled import SUFFIX, Labelled
from vidlabel_data.spec.table import KINDS
from vidlabel_data.store.transaction import Transaction
from vidlabel_data.store.upkeep.kept import read_kept

_NOTES = {
    "frames not returned": "Frames that went out and are not in the file or in --frames, so stay as they were: {:,}.",
    "renamed tracks": "Tracks that have a new name in the file, and keep their old one: {:,}.",
    "restored": "Rows that had been rejected, and are approved since the file has them: {:,}.",
    "overruled": "Predictions in the reviewed frames that did not go out: {:,}. They stay as they are, and `reviewed` "
    "leaves them out.",
}
_DOUBTS = {
    "superseded": "{:,} of its objects or bouts were corrected in another review too, and are left as that has them.",
    "without a track": "{:,} of its objects are on a track that has another in that frame, and are kept without one. "
    "If that other did not go out and is wrong, reject it with set_status and import the file again.",
    "on other rows": "{:,} of its objects lie on reviewed rows that did not go out, and may double them.",
    "without its other parts": "{:,} objects that were moved had a mask or keypoints, which the file does not hold. "
    "Their replacements have none.",
}
_FEW = 10  # a person may well have changed so many objects and left none


class Corrector:
    def __init__(self, change: Transaction) -> None:
        self._change, self._records = change, export_records(change)
        self._upkeep = read_kept(change)
        by_id = {record.export_id: record for record in self._records}
        self._sent = cache(lambda export_id: rows_by_video(sent_rows(change, by_id[export_id])))

    def correct(self, reading: Reading) -> None:
        records, counts, used = named_exports(reading, self._records), Counter[str](), dict[str, ExportRecord]()
        chosen: dict[str, tuple[ExportRecord, Verdict]] = {}
        if reading.options.video:  # whose last object may have been deleted
            reading.cover(reading.options.video)
        for video_id in reading.drafts:
            returned = Returned.of(reading, video_id)
            if possible := possible_exports(returned, records):
                record, verdict = best_export(returned, [(x, self._verdict(returned, x)) for x in possible])
                if verdict.refusal:
                    raise verdict.refusal
                chosen[video_id], used[record.export_id] = (record, verdict), record
                others = sum((item.box is None) != (record.sort == "markers") for item in returned.items)
                reading.leave_out("marker in a review of objects", others)
                counts += verdict.counts + Counter(returned=len(returned.items), recognised=len(verdict.recognised))
        if not chosen:
            raise reading.error("it names no video of an export, so it corrects nothing. Name one with --video ID.")
        self._declare_labels(reading, [verdict for _, verdict in chosen.values()])
        self._apply(reading, chosen)
        self._report(reading, counts, list(used.values()))

    def _verdict(self, returned: Returned, record: ExportRecord) -> Verdict:
        sent: pa.Table = self._sent(record.export_id).get(returned.video_id, SENT_SCHEMA.empty_table())
        history = History(record, returned.video_id, self._change.rows(returned.video_id), sent, self._upkeep)
        return Comparison(self._change, returned, history).verdict()

    def _declare_labels(self, reading: Reading, verdicts: Sequence[Verdict]) -> None:
        """Only those in use: a reader may declare names of its own making."""
        known = {label.name: label for label in self._change.vocab.labels}
        for written, today in {pair: None for verdict in verdicts for pair in verdict.labels_in_file.items()}:
            label = reading.labels[written].model_copy(update={"name": today})
            theirs, ours = Skeleton.of(label), Skeleton.of(known.setdefault(today, label))
            if theirs and ours and theirs.names != ours.names:
                raise reading.error(
                    f"its {written!r} has the keypoints {some(theirs.names, 30)}, but the dataset's {today!r} has "
                    f"{some(ours.names, 30)}. Give them the same names and order in the editor."
                )
            if theirs and not ours:
                self._change.set_label(theirs.on(known[today]))
        reading.summary.labels_added += self._change.add_labels(known.values())

    def _apply(self, reading: Reading, chosen: dict[str, tuple[ExportRecord, Verdict]]) -> None:
        change, options, vocabulary = self._change, reading.options, set(reading.videos.vocabulary)
        maker = {"origin": options.origin or "human", "tool": reading.format.tool, "author": options.author}
        rows = []
        for video_id, (record, verdict) in chosen.items():
            # In this order, since a track may hold only one row in a frame that is not rejected.
            if verdict.reject:
                change.set_status("rejected", video_id=video_id, annotation_id=verdict.reject, kind=KINDS)
            if verdict.approve:
                change.set_status("approved", video_id=video_id, annotation_id=verdict.approve, kind=KINDS)
            rows += [
                x | maker | {"video_id": video_id, "status": "approved"} for item in verdict.add for x in item.rows()
            ]
            if verdict.frames and (labels := vocabulary.intersection(verdict.labels)):
                self._mark(reading, video_id, record, verdict, labels)
        if rows:
            change.add_annotations(rows)
            reading.summary.added.update("mask" if "mask" in x else "box" if x["box"] else "marker" for x in rows)

    def _mark(self, reading: Reading, video_id: str, record: ExportRecord, verdict: Verdict, labels: set[str]) -> None:
        if (old := self._change.find_view(video_id + SUFFIX)) and not old.is_fully_labelled:
            raise reading.error(f"the view {old.view_id!r} has the id under which labelled frames are kept. Rename it.")
        labelled = Labelled.of(old) if old else Labelled()
        labelled.mark(labels, verdict.frames, record.sort, is_review=True)
        if (view := labelled.as_view(video_id)) and view != old:
            self._change.add_view(view, replace=True)

    def _report(self, reading: Reading, counts: Counter[str], records: Sequence[ExportRecord]) -> None:
        summary = reading.summary
        summary.corrections.update({outcome: counts[outcome] for outcome in OUTCOMES})
        missing = set(self._change.video_ids) - reading.drafts.keys()
        for record in records:
            summary.note(f"{reading.source} corrects the export {record.export_id} ({record.file_name}).")
            if absent := [x for x, video in record.videos.items() if x in missing and not video.file]:
                fix = " To reject all bouts of one, keep a row with only its name." * (record.format == "bouts_csv")
                summary.note(f"It has nothing of the videos {some(absent)}, which stay as they were.{fix}")
        for kind, text in _NOTES.items():
            if counts[kind]:
                summary.note(text.format(counts[kind]))
        for kind, text in _DOUBTS.items():
            if counts[kind]:
                reading.doubt(f"corrections {kind}", text.format(counts[kind]))
        if not counts["recognised"] and min(counts["returned"], counts["replaced"] + counts["rejected"]) > _FEW:
            reading.doubt(
                "a file unlike its export",
                "nothing in it is where it went out. That is right if a person moved everything. But if an editor "
                "shifted its frames or pixels, import it again with --frame-offset, --offset or --scale, which also "
                "undoes this import's corrections.",
            )
