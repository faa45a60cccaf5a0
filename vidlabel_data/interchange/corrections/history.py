"""One video's stored objects or bouts, as an export sees them: those that went out, their corrections, and the rest."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vidlabel_data.interchange.corrections.items import Item, Track, stored_items
from vidlabel_data.interchange.export.record import ExportRecord
from vidlabel_data.store.upkeep.kept import Kept

# In our part of the `extra` of a person's row:
CORRECTS = "corrects"  # a digest of what went out, which exports of the same rows in other formats share
REPLACES = "replaces"  # the ids of the rows that it took the place of
TIE = "track_is_a_tie"  # its track serves only to join its box and its mask

Place = tuple[Track, int, str]  # a frame and a kind of row on a track, which hold only one


class History:
    def __init__(self, record: ExportRecord, video_id: str, rows: pa.Table, sent: pa.Table, upkeep: Kept) -> None:
        self.record, self._upkeep = record, upkeep
        about = record.sort, record.videos[video_id].frames, sorted(sent["annotation_id"].to_pylist())
        self.digest = hashlib.blake2b(repr(about).encode(), digest_size=5).hexdigest()
        self.track_numbers: list[int] = rows["track_id"].unique().drop_null().to_pylist()
        is_of_sort = np.asarray(pc.equal(rows["kind"], "marker")) == (record.sort == "markers")
        items = stored_items(rows.filter(is_of_sort), sent)

        columns = sent.select(["annotation_id", "label", "file_track", "file_name", "lacks"]).to_pydict().values()
        written = {number: rest for number, *rest in zip(*columns, strict=True)}
        self.sent: list[Item] = []
        self.earlier: list[Item] = []  # from another copy of this export
        self.withheld: list[Item] = []  # all others that are not rejected
        self._labels: dict[str, str] = {}
        for item in items:
            if item.ids[0] in written:
                label, item.file_track, item.file_name, item.lacks = written[item.ids[0]]
                self._labels[label] = item.label
                self.sent.append(item)
            elif item.notes.get(CORRECTS) == self.digest:
                item.track = Track(item.track.view_id) if TIE in item.notes else item.track
                self.earlier.append(item)
            elif not item.is_rejected:
                self.withheld.append(item)
        self.places = {place for item in self.withheld for place in places_of(item)}
        self._superseded = _ancestors(self.withheld, items)
        self._notes = {x.track: x.notes for x in items if x.track.number is not None and "name" in x.notes}
        if record.format == "mosaic_labels":
            self.sent = _joined(self.sent)

    def label_today(self, name: str, vocabulary: Sequence[str]) -> str:
        """What a label of the file is called now. A renamed label's rows keep their ids, so they tell best."""
        if name in self._labels or name in vocabulary:
            return self._labels.get(name, name)
        return self._upkeep.name_today(name)

    def has_successor(self, item: Item) -> bool:
        """Whether it was rejected for a row that is not this export's to touch."""
        return item.is_rejected and bool(self._superseded.intersection(item.ids) or self.places & places_of(item))

    def names_of(self, track: Track) -> dict[str, str]:
        return {key: value for key, value in self._notes.get(track, {}).items() if key in ("name", "track")}


def places_of(item: Item) -> set[Place]:
    if item.box is None or item.track.number is None:
        return set()
    has_box_row = not (len(item.ids) == 1 and item.mask)
    return {(item.track, item.first, kind) for kind, has in (("box", has_box_row), ("mask", item.mask)) if has}


def _ancestors(heirs: Sequence[Item], items: Sequence[Item]) -> set[int]:
    replaced = {item.ids[0]: item.notes[REPLACES] for item in items if REPLACES in item.notes}
    found, waiting = set[int](), [heir.ids[0] for heir in heirs]
    while waiting:
        waiting += (ids := set(map(int, replaced.get(waiting.pop(), ()))) - found)
        found |= ids
    return found


def _joined(bouts: Sequence[Item]) -> list[Item]:
    """A file with a label for each frame cannot tell bouts apart that touch."""
    joined: list[Item] = []
    for bout in sorted(bouts, key=lambda x: (x.label, -1 if x.file_track is None else x.file_track, x.first)):
        run = joined[-1] if joined else None
        if run and (run.label, run.file_track) == (bout.label, bout.file_track) and bout.first <= run.last + 1:
            joined[-1] = replace(
                run, last=max(run.last, bout.last), ids=run.ids + bout.ids, statuses=run.statuses + bout.statuses
            )
        else:
            joined.append(bout)
    return joined
