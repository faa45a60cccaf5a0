"""Splits by fraction: each video has a fixed place from 0 to 1, whatever other videos there are."""

import hashlib
from collections.abc import Sequence

import numpy as np

from vidlabel_data.intervals import Floats
from vidlabel_data.selection.patterns import matches


def split_places(ids: list[str], hashes: Sequence[str | None], group_by: str | None) -> Floats:
    """Each video's place. Copies of one file share theirs, and so do the videos of one group."""
    if group_by is None:
        return np.array([_place(content or video_id) for video_id, content in zip(ids, hashes, strict=True)])
    groups = matches(group_by, ids, "group_by", "video", "subject")
    leader: dict[str, str] = {}

    def find(group: str) -> str:
        while group in leader:
            leader[group] = leader.get(leader[group], leader[group])  # halves the way for the next time
            group = leader[group]
        return group

    # Two groups that hold copies of one file become one.
    first_with_hash: dict[str, str] = {}
    for group, content_hash in zip(groups, hashes, strict=True):
        if content_hash and (other := first_with_hash.setdefault(content_hash, group)) != group:
            low, high = sorted((find(group), find(other)))
            if low != high:
                leader[high] = low
    places = {group: _place(find(group)) for group in set(groups)}
    return np.array([places[group] for group in groups])


def _place(group: str) -> float:
    return int.from_bytes(hashlib.sha256(group.encode()).digest()[:6]) / 2**48
