"""Which stored object or bout each one in a file is."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vidlabel_data.interchange.corrections.items import Item
from vidlabel_data.interchange.corrections.likeness import Likeness
from vidlabel_data.intervals import expand, slices
from vidlabel_data.spec.boxes import shared_area

_LEAST_OVERLAP = 0.1
_PAIRS_AT_ONCE = 1 << 18


class Candidate(NamedTuple):
    old: Item
    new: Item
    has_id: bool
    is_in_place: bool
    overlap: float


Matches = dict[Item, Candidate]  # by the file's item


def candidates(olds: Sequence[Item], news: Sequence[Item], likeness: Likeness) -> list[Candidate]:
    """The pairs that share an id, or that overlap."""
    by_id = {str(number): old for old in olds for number in old.ids}
    named = {new: old for new in news if (old := by_id.get(new.notes.get("vidlabel_id", "")))}
    # A bout may have moved to any time, but an object that was copied to another frame is a new one.
    pairs = {(old, new): 0.0 for new, old in named.items() if old.box is None or old.first == new.first}
    pairs |= _overlapping(olds, news, likeness)
    return [
        Candidate(old, new, named.get(new) is old, likeness.is_in_place(old, new), overlap)
        for (old, new), overlap in pairs.items()
    ]


def matched(found: Sequence[Candidate], numbers: Mapping[int, int] | None = None) -> Matches:
    """One to one, the best first. `numbers` gives, for a track of the file, the number under which it went out."""

    def rank(pair: Candidate) -> tuple[bool, bool, bool, bool, bool, float]:
        old, new = pair.old, pair.new
        number = new.file_track if numbers is None or new.file_track is None else numbers.get(new.file_track, -1)
        is_on_track, has_label = number == old.file_track, old.label == new.label
        is_alike = pair.is_in_place and has_label
        return pair.has_id, is_alike and is_on_track, is_alike, pair.is_in_place, is_on_track, has_label + pair.overlap

    matches, taken = Matches(), set[Item]()
    for pair in sorted(found, key=rank, reverse=True):
        if pair.new not in matches and pair.old not in taken:
            matches[pair.new] = pair
            taken.add(pair.old)
    return matches


def on_the_same_tracks(olds: Sequence[Item], news: Sequence[Item], numbers: Mapping[int, int]) -> Iterator[Candidate]:
    """Objects of one frame and track, however far apart."""
    at = {(old.first, old.file_track): old for old in olds if old.box and old.track.number is not None}
    for new in news:
        number = None if new.file_track is None else numbers.get(new.file_track)
        if number is not None and (old := at.get((new.first, number))):
            yield Candidate(old, new, False, False, 0.0)


def _overlapping(olds: Sequence[Item], news: Sequence[Item], likeness: Likeness) -> dict[tuple[Item, Item], float]:
    if not olds or not news:
        return {}
    olds = sorted(olds, key=lambda old: old.first)
    (first, last), (new_first, new_last) = (np.array([(x.first, x.last) for x in items]).T for items in (olds, news))
    old_boxes, new_boxes = (np.array([likeness.place(x) for x in items], np.float64) for items in (olds, news))
    begin = np.asarray(np.searchsorted(np.maximum.accumulate(last), new_first))
    counts = np.maximum(np.searchsorted(first, new_last, side="right") - begin, 0)
    found = {}
    for part in slices(len(news), _PAIRS_AT_ONCE // max(int(counts.max()), 1)):
        new, old = expand(begin[part], counts[part])
        one, other = old_boxes[old], new_boxes[part][new]
        shared = shared_area(one, other)
        areas = [(boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (one, other)]
        overlap = shared / (areas[0] + areas[1] - shared)
        # One that lies in the other may be the same too: an editor cut it, or the reader made its size up.
        near = np.flatnonzero((overlap >= _LEAST_OVERLAP) | (shared >= 0.99 * np.minimum(*areas)))
        for a, b, share in zip(
            old[near].tolist(), (new[near] + part.start).tolist(), overlap[near].tolist(), strict=True
        ):
            found[olds[a], news[b]] = share
    return found
