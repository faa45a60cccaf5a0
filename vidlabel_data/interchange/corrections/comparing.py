"""A returned video against one export: what to approve, reject and add, and which frames were seen."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from vidlabel_data.errors import LabelFileError
from vidlabel_data.interchange.corrections.history import CORRECTS, REPLACES, TIE, History, places_of
from vidlabel_data.interchange.corrections.items import Item, Track
from vidlabel_data.interchange.corrections.matching import Candidate, Matches, candidates, matched, on_the_same_tracks
from vidlabel_data.interchange.corrections.renumbering import Tracks, numbers_sent
from vidlabel_data.interchange.corrections.returned import Returned
from vidlabel_data.interchange.corrections.seen import Seen
from vidlabel_data.spec.base import is_id
from vidlabel_data.spec.labelled import Ranges, ranges_of
from vidlabel_data.spec.view import View
from vidlabel_data.store.transaction import Transaction

OUTCOMES = ("approved", "replaced", "added", "rejected")
_SAME_OBJECT = 0.5  # of overlap


@dataclass
class Verdict:
    approve: set[int] = field(default_factory=set)  # ids of rows
    reject: set[int] = field(default_factory=set)
    add: list[Item] = field(default_factory=list)
    frames: Ranges = field(default_factory=list)  # to mark as labelled
    labels: list[str] = field(default_factory=list)  # for which
    labels_in_file: dict[str, str] = field(default_factory=dict)  # each with its name today
    counts: Counter[str] = field(default_factory=Counter)  # of OUTCOMES, and of what the user must hear of
    recognised: set[int] = field(default_factory=set)  # the places in the file of what this export explains
    refusal: LabelFileError | None = None  # should this export be the one

    def effect(self) -> object:
        rows = [(x.first, x.last, x.label, x.track, x.box, x.mask, x.keypoints) for x in self.add]
        return self.approve, self.reject, rows, self.frames


class Comparison:
    def __init__(self, change: Transaction, returned: Returned, history: History) -> None:
        self._change, self._returned, self._history, self._verdict = change, returned, history, Verdict()
        self._vocabulary = returned.reading.videos.vocabulary
        self._seen = Seen(returned, history.record)
        items, self._verdict.labels_in_file = returned.of_sort(history.record, self._today)
        self._items, self._sent, self._earlier = map(self._seen.among, (items, history.sent, history.earlier))
        self._likeness = returned.likeness(history.record, self._items, self._sent)
        self._earlier_pairs = candidates(self._earlier, self._items, self._likeness)

    def verdict(self) -> Verdict:
        matches = self._match_bouts() if self._history.record.sort == "markers" else self._match_objects()
        as_earlier = {pair.new for pair in self._earlier_pairs if pair.is_in_place}
        kept, wanted = set[Item](), dict[Item, Item | None]()
        for at, item in enumerate(self._items):
            old, is_in_place = (pair.old, pair.is_in_place) if (pair := matches.get(item)) else (None, False)
            new = self._likeness.completed(item, old, is_in_place)
            if is_in_place or item in as_earlier:
                self._verdict.recognised.add(at)
            if old and self._history.has_successor(old):
                self._verdict.counts["superseded"] += 1
            elif old and is_in_place and self._likeness.is_unchanged(old, new):
                kept.add(old)
            else:
                wanted[new] = old
        deleted = set(self._sent).difference(pair.old for pair in matches.values())
        self._verdict.counts["superseded"] += sum(map(self._history.has_successor, deleted))
        reviewed = [item for item in self._history.withheld if not item.awaits_review]
        for new in self._equal_among(reviewed, list(wanted)):  # as from another review of the frame
            del wanted[new]
        added = [new for new, old in wanted.items() if old is None]
        for new in matched(self._doubles([item for item in reviewed if CORRECTS in item.notes], added)):
            del wanted[new]
            self._verdict.counts["superseded"] += 1
        self._give_room(kept, list(wanted))
        again = self._equal_among(self._earlier, list(wanted))
        for new, old in wanted.items():
            self._put(new, old, again.get(new), kept)
        self._settle(kept, {old for old in wanted.values() if old})
        self._choose_frames()
        passed = [item for item in self._sent if item in kept and item.awaits_review]
        self._verdict.counts["on other rows"] = len(
            {x.new for x in self._doubles(reviewed, self._verdict.add + passed)}
        )
        names = {(old.file_name, new.notes.get("name")) for new, (old, *_) in matches.items() if old in kept}
        self._verdict.counts["renamed tracks"] = sum(bool(then and now and then != now) for then, now in names)
        return self._verdict

    def _doubles(self, stored: Sequence[Item], items: Sequence[Item]) -> list[Candidate]:
        """The pairs that seem to be one object, or one bout of one animal."""
        return [
            x
            for x in candidates(stored, items, self._likeness)
            if x.overlap >= _SAME_OBJECT and x.old.label == x.new.label and (x.new.box or x.old.track == x.new.track)
        ]

    def _match_bouts(self) -> Matches:
        """Also gives each its track. That names an animal, so no editor renumbers it."""
        matches = matched(candidates(self._sent, self._items, self._likeness))
        tracks = {x.file_track: x.track for x in self._history.sent if x.file_track is not None}
        subjects = {x.notes.get("subject") for x in self._history.sent}
        for item in self._items:
            old, subject = matches[item].old if item in matches else None, item.notes.get("subject")
            if item.file_track is not None:
                item.track = tracks.get(item.file_track, Track(None, item.file_track))
            elif subject not in subjects and self._names_a_view(subject):
                item.track = Track(item.notes.pop("subject"))
            elif old and (old.track.number is None or "track" not in self._likeness.held):
                item.track = old.track
        return matches

    def _names_a_view(self, subject: str | None) -> bool:
        view = self._change.find_view(subject) if subject and is_id(subject) else None
        return view is not None and view.video_id == self._returned.video_id

    def _match_objects(self) -> Matches:
        """Also gives each its track."""
        items, sent, held = self._items, self._sent, self._likeness.held
        found = candidates(sent, items, self._likeness)
        numbers = numbers_sent(self._history.sent, items, matched(found).values()) if "track" in held else {}
        matches = matched([*found, *on_the_same_tracks(sent, items, numbers)], numbers)
        self._tracks = Tracks(numbers, self._history.sent, items, self._history.track_numbers)
        self._tracks.recall(self._earlier_pairs)
        lengths = Counter(item.file_track for item in items)
        for item in items:
            # The reader ties a mask to its box by a track, also where the file has none.
            is_tie = item.mask and lengths[item.file_track] == 1 and item in matches
            has_none = "track" not in held or (is_tie and matches[item].old.file_track is None)
            item.track = self._tracks.of(None if has_none else item.file_track)
        for item, pair in matches.items():
            if "track" not in held or (item.track.number is None and pair.old.track.number is None):
                item.track = pair.old.track
        return matches

    def _give_room(self, kept: set[Item], wanted: Sequence[Item]) -> None:
        """A row must fit its view, and a track has one object in a frame."""
        taken = self._history.places.union(*map(places_of, kept))
        for item in wanted:
            if item.track.view_id and not _fits(item, self._change.find_view(item.track.view_id)):
                item.track = Track()
            if taken.isdisjoint(places := places_of(item)):
                taken |= places
            else:
                item.track = Track(item.track.view_id)
                self._verdict.counts["without a track"] += 1

    def _equal_among(self, stored: Sequence[Item], wanted: Sequence[Item]) -> dict[Item, Item]:
        found = [
            pair
            for pair in candidates(stored, wanted, self._likeness)
            if pair.is_in_place and self._likeness.is_unchanged(pair.old, pair.new)
        ]
        live = matched([pair for pair in found if not pair.old.is_rejected])
        rejected = matched([pair for pair in found if pair.old.is_rejected and pair.new not in live])
        return {new: pair.old for new, pair in (live | rejected).items()}

    def _put(self, new: Item, old: Item | None, stored: Item | None, kept: set[Item]) -> None:
        verdict = self._verdict
        if stored and self._history.has_successor(stored):
            verdict.counts["superseded"] += 1
            return
        if stored:
            kept.add(stored)
        else:
            if new.track.number is not None and (names := self._history.names_of(new.track)):
                new.notes = {key: x for key, x in new.notes.items() if key not in ("name", "track")} | names
            elif new.track.number is None and new.mask and not new.is_only_a_mask:
                new.track, new.notes[TIE] = Track(new.track.view_id, self._tracks.unused()), True
            new.notes |= {CORRECTS: self._history.digest} | ({REPLACES: list(map(str, old.ids))} if old else {})
            verdict.add.append(new)
            verdict.counts["without its other parts"] += bool(old and self._likeness.loses_a_part(old, new))
        if not stored or stored.is_rejected or (old and not old.is_rejected):
            verdict.counts["replaced" if old else "added"] += 1

    def _settle(self, kept: set[Item], replaced: set[Item]) -> None:
        verdict, ids_replaced = self._verdict, {str(old.ids[0]) for old in (*replaced, *kept)}
        for item in (*self._sent, *self._earlier):
            is_sent = item.notes.get(CORRECTS) != self._history.digest
            rows = list(zip(item.ids, item.statuses, strict=True))
            if item in kept:
                # A mask that was rejected alone since stays so.
                spared = ("approved",) if item.is_rejected or item.box is None else ("approved", "rejected")
                verdict.approve.update(ids := [number for number, status in rows if status not in spared])
                verdict.counts["approved"] += bool(ids) and is_sent
                verdict.counts["restored"] += item.is_rejected and is_sent
            elif item in replaced or item.first not in self._returned.lost:  # it may be the one that was lost
                verdict.reject.update(ids := [number for number, status in rows if status != "rejected"])
                has_heir = item in replaced or not (is_sent or ids_replaced.isdisjoint(item.notes.get(REPLACES, ())))
                verdict.counts["rejected"] += bool(ids) and not has_heir

    def _choose_frames(self) -> None:
        verdict, frames = self._verdict, self._seen.complete(self._items)
        verdict.labels = sorted({*map(self._today, self._history.record.labels), *(x.label for x in self._items)})
        verdict.frames, verdict.refusal = ranges_of(frames), self._seen.refusal(self._sent, self._items)
        guesses = [x.first for x in self._history.withheld if x.awaits_review and x.label in verdict.labels]
        verdict.counts["overruled"] = int(frames.contains(np.array(guesses, np.int64)).sum())
        verdict.counts["frames not returned"] = self._seen.not_returned

    def _today(self, label: str) -> str:
        return self._history.label_today(label, self._vocabulary)


def _fits(item: Item, view: View | None) -> bool:
    if view is None or item.label not in (view.allowed_labels or [item.label]):
        return False
    if (region := view.region) and (box := item.box):
        right, bottom = region.x + region.width, region.y + region.height
        if max(region.x - box[0], region.y - box[1], box[2] - right, box[3] - bottom) > 0:
            return False
    return not view.windows or any(first <= item.first and item.last <= last for first, last in view.windows)
