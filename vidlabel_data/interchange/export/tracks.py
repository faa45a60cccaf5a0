"""The number and the name that each track has in a file."""

from collections.abc import Callable, Sequence
from itertools import count

import pyarrow as pa

from vidlabel_data.interchange.export.items import Item
from vidlabel_data.spec.keypoints import read_field

Track = tuple[str | None, int | None]  # each view numbers its tracks by itself


def set_tracks(items: Sequence[Item], rows: pa.Table) -> None:
    """`rows` are all of the video's, so that the numbers agree between exports with other filters or formats."""
    if all(item.track_id is None for item in items):
        return
    tracked = rows.select(["view_id", "track_id", "extra"]).filter(rows["track_id"].is_valid())
    named = tracked.set_column(2, "name", read_field(tracked["extra"], "name", pa.string()))
    names: dict[Track, str | None] = {}
    for view_id, track_id, name in dict.fromkeys(zip(*named.to_pydict().values(), strict=True)):
        names[view_id, track_id] = names.get((view_id, track_id)) or name
    free, taken = count(max((track_id or 0 for _, track_id in names), default=0) + 1), set()
    numbers: dict[Track, int | None] = {}
    for track in sorted(names, key=lambda track: (track[0] or "", track[1])):
        numbers[track] = next(free) if track[1] in taken else track[1]
        taken.add(track[1])
    for item in items:
        track = item.view_id, item.track_id
        item.file_track, item.name = numbers.get(track), names.get(track)


def give_all_a_track(items: Sequence[Item], first: int = 0, kind: Callable[[Item], object] = lambda _: None) -> int:
    """For formats in which every object is on a track, which has one label and one object in a frame.

    A track also keeps to one `kind`. Numbers start at `first` or above. Returns how many objects got a made-up track.
    """
    numbers = {item.file_track for item in items if item.file_track is not None}
    shift = max(first - min(numbers, default=first), 0)
    free = count(max(numbers, default=first - 1) + shift + 1)
    given: dict[tuple[int, str, object], int] = {}
    claimed: set[int] = set()
    last_frames: dict[int, int] = {}
    made_up = 0
    for item in items:
        own = None if item.file_track is None else item.file_track + shift
        number = None
        if own is not None:
            if (key := (own, item.label, kind(item))) not in given:
                given[key] = next(free) if own in claimed else own
                claimed.add(own)
            number = given[key]
        if number is None or last_frames.get(number) == item.frame:
            number = next(free)
        item.file_track, last_frames[number] = number, item.frame
        made_up += number != own
    return made_up
