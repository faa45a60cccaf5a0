"""Markers that name a subject, as BORIS's do, but were tied to no track. They are not the whole scene's."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from vidlabel_data.errors import some, warn
from vidlabel_data.frame_keys import pair, video_of
from vidlabel_data.intervals import Bools, Ints
from vidlabel_data.selection.choice import Choice
from vidlabel_data.selection.rows import Rows, row_groups
from vidlabel_data.selection.tracks.identity import first_of_each_track
from vidlabel_data.spec.keypoints import read_field

_Owner = tuple[int, int]  # a video, and the view that rows are tagged with


class Subjects(NamedTuple):
    markers: Rows
    strays: Rows  # of a subject whose track is not known
    known_tracks: Ints  # pairs of video and track that are known to be another subject's


def with_subjects(choice: Choice, markers: Rows, objects: Rows, is_followed: Bools) -> Subjects | None:
    """A subject's track is the one that its other markers have, or that has its name. A lone animal needs none.

    None if there is no such marker. `is_followed` is by label.
    """
    subjects = _read(choice, markers.id, "subject") if (markers.track < 0).any() else {}
    if not any(markers.track[at] < 0 for at in subjects):
        return None
    followed = objects.take(is_followed[objects.label])
    tied, in_video = defaultdict[tuple[_Owner, str], set[int]](set), defaultdict[int, set[str]](set)
    for at, name in subjects.items():
        in_video[_owner(markers, at)[0]].add(name)
        if markers.track[at] >= 0:
            tied[_owner(markers, at), name].add(int(markers.track[at]))
    tracks, named = followed.take(first_of_each_track(followed)), defaultdict[tuple[_Owner, str], set[int]](set)
    for at, name in _read(choice, tracks.id, "name").items():
        if name in in_video[_owner(tracks, at)[0]]:
            named[_owner(tracks, at), name].add(int(tracks.track[at]))
    tracks_of = dict(named) | dict(tied)
    crowded = set(video_of(followed.key[1:][followed.key[1:] == followed.key[:-1]]).tolist())

    track, is_stray = markers.track.astype(np.int64), np.zeros(len(markers), bool)
    for at, name in subjects.items():
        video, _ = owner = _owner(markers, at)
        if track[at] < 0 and len(own := tracks_of.get((owner, name), set())) == 1:
            track[at] = min(own)
        elif track[at] < 0:
            is_stray[at] = video in crowded or len(in_video[video]) > 1
    if is_stray.any():
        names = sorted({subjects[at] for at in np.flatnonzero(is_stray).tolist()})
        warn(
            f"The markers of {some(names)} are tied to no track, so no followed crop gets them. "
            "Import them again with --replace and --subject NAME=TRACK."
        )
    known = [pair(video, list(own)) for ((video, _), _), own in tracks_of.items()]
    kept = replace(markers, track=track).take(~is_stray)
    return Subjects(kept, markers.take(is_stray), np.concatenate([np.zeros(0, np.int64), *known]))


def _owner(rows: Rows, at: int) -> _Owner:
    return int(rows.key[at] >> 32), int(rows.view[at])


def _read(choice: Choice, ids: Ints, key: str) -> dict[int, str]:
    """By position in `ids`, for the rows that have this note."""
    order, found = np.argsort(ids), dict[int, str]()
    ordered = ids[order]
    for _, table in row_groups(choice, with_extra=True) if len(ids) else ():
        held = table["annotation_id"].to_numpy()
        at = np.minimum(np.searchsorted(ordered, held), len(ids) - 1)
        rows = np.flatnonzero(ordered[at] == held)
        values = read_field(table["extra"].take(rows), key, pa.string()).to_pylist()
        found.update((place, value) for place, value in zip(order[at[rows]].tolist(), values, strict=True) if value)
    return found
