"""From the track numbers in a returned file to the dataset's tracks. Editors renumber tracks, which is no change."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import count

from vidlabel_data.interchange.corrections.items import Item, Track
from vidlabel_data.interchange.corrections.matching import Candidate

_SURE = 1000  # the weight of a sure match, in votes


def numbers_sent(sent: Sequence[Item], returned: Sequence[Item], pairs: Iterable[Candidate]) -> dict[int, int]:
    """For each track of the file that went out, its number then: by its name, else by most of its objects."""
    votes = Counter[tuple[int, int]]()
    for pair in pairs:
        if pair.new.file_track is not None and pair.old.file_track is not None:
            is_sure = pair.has_id or pair.is_in_place
            votes[pair.new.file_track, pair.old.file_track] += _SURE if is_sure else 1
    then, now = ({x.file_track for x in items if x.file_track is not None} for items in (sent, returned))
    names = _by_name(sent)
    numbers = {number: names[name] for name, number in _by_name(returned).items() if name in names}
    # Where numbers were kept, an animal keeps its own even if most of its frames had gone to the other.
    kept = {number for number in now & then if votes[number, number]}
    are_kept = all(new in kept or (new not in then and old in kept) for new, old in votes)
    best = [pair for pair, _ in sorted(votes.items(), key=lambda x: (-x[1], x[0][0] != x[0][1]))]
    _assign(numbers, [(x, x) for x in kept] if are_kept else best)
    if all(new == old for new, old in numbers.items()):
        _assign(numbers, [(x, x) for x in now & then])
    return numbers


class Tracks:
    """The dataset's track for each of the file's."""

    def __init__(
        self, numbers: dict[int, int], sent: Sequence[Item], returned: Sequence[Item], in_use: Iterable[int]
    ) -> None:
        lengths, lengths_sent = Counter(x.file_track for x in returned), Counter(x.file_track for x in sent)
        track_sent = {item.file_track: item.track for item in sent}
        # Some formats give every object a track, and a reader ties a mask to its box by one.
        are_forced = bool(sent) and all(x.track.number is None and x.file_track is not None for x in sent)
        are_tracked = any(x.track.number is not None for x in sent)
        made_up = {x.file_track for x in returned if are_forced or (x.mask and not are_tracked)}
        self._of: dict[int | None, Track] = {None: Track()}
        for number, length in lengths.items():
            if number in numbers:
                # A number that was made up for the file's sake is a track once a person has joined objects by it.
                track = track_sent[numbers[number]]
                if track.number is not None or length == 1 or lengths_sent[numbers[number]] > 1:
                    self._of[number] = track
            elif length == 1 and number in made_up:
                self._of[number] = Track()
        self._in_use = set(in_use)
        self._free = count(max([-1, *self._in_use, *filter(None, lengths)]) + 1)

    def recall(self, pairs: Iterable[Candidate]) -> None:
        """A track that the person made keeps the number that it got from an earlier copy of the file."""
        taken = set(self._of.values())
        votes = Counter[tuple[int | None, Track]]()
        for pair in pairs:
            if pair.old.track.number is not None:
                votes[pair.new.file_track, pair.old.track] += _SURE ** (pair.is_in_place + (not pair.old.is_rejected))
        for (number, track), _ in votes.most_common():
            if number not in self._of and track not in taken:
                self._of[number] = track
                taken.add(track)

    def of(self, number: int | None) -> Track:
        if number not in self._of:
            self._of[number] = Track(None, next(self._free) if number in self._in_use else number)
        return self._of[number]

    def unused(self) -> int:
        return next(self._free)


def _by_name(items: Iterable[Item]) -> dict[str, int]:
    """The tracks that have one name throughout, which no other has."""
    names, numbers = defaultdict[int, set[str | None]](set), defaultdict[str | None, set[int]](set)
    for item in items:
        if item.file_track is not None:
            names[item.file_track].add(name := item.notes.get("name"))
            numbers[name].add(item.file_track)
    return {name: min(own) for name, own in numbers.items() if name and len(own) == 1 == len(names[min(own)])}


def _assign(numbers: dict[int, int], pairs: Iterable[tuple[int, int]]) -> None:
    taken = set(numbers.values())
    for new, old in pairs:
        if new not in numbers and old not in taken:
            numbers[new] = old
            taken.add(old)
