"""Which shapes are one object. CVAT has no object with both a box and a mask, but it can group the two."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from vidlabel_data.interchange.formats.editors.cvat.figures import Figure, attributes_of
from vidlabel_data.interchange.formats.editors.cvat.masks import KINDS


class Drawn(NamedTuple):
    """A track, or a shape that belongs to none."""

    element: Element  # which has the label, the source and the group
    track: str | None
    figures: Sequence[Figure]

    @property
    def is_mask(self) -> bool:
        return any(figure.kind in KINDS for figure in self.figures)


def track_keys(drawn: Sequence[Drawn], ids_are_ours: bool) -> list[object]:
    """A box and a mask are one object only if they share a track, so each mask gets one.

    `ids_are_ours` says that the file is an export that CVAT, which numbers tracks anew, has not written again.
    """
    named = _by_attribute(drawn)
    taken = set() if ids_are_ours else set(named.values())
    keys: list[object] = []
    for at, own in enumerate(drawn):
        is_numbered = (own.track in taken) if own.track else own.is_mask
        keys.append(named.get(at) or (("own", at) if is_numbered else own.track))
    for members in _groups(drawn):
        first = min(members, key=lambda at: drawn[at].is_mask)
        shared = keys[first] or ("own", first)
        for at in members:
            keys[at] = shared
    return keys


def _by_attribute(drawn: Sequence[Drawn]) -> dict[int, str]:
    """Masks, and the layout for images, can keep a track only in the attribute `track_id`."""
    members: dict[str, list[int]] = defaultdict(list)
    for at, own in enumerate(drawn):
        if own.figures and (number := attributes_of(own.figures[0].element).get("track_id", "").strip()).isdecimal():
            members[number].append(at)
    if all(drawn[at].track and not drawn[at].is_mask for own in members.values() for at in own):
        return {}
    # A shape that a person adds has the attribute's default, which names no object.
    return {at: number for number, own in members.items() if _can_be_one([drawn[at] for at in own]) for at in own}


def _groups(drawn: Sequence[Drawn]) -> list[list[int]]:
    """Those that give masks to at most one other shape or track."""
    groups: dict[tuple[str, str, int | None], list[int]] = defaultdict(list)
    for at, (element, track, figures) in enumerate(drawn):
        if (group := element.get("group_id", "0")) != "0" and figures:
            groups[group, element.attrib["label"], None if track else figures[0].frame].append(at)
    return [
        members
        for members in groups.values()
        if len(members) > 1
        and sum(not drawn[at].is_mask for at in members) <= 1
        and _can_be_one([drawn[at] for at in members])
    ]


def _can_be_one(parts: Sequence[Drawn]) -> bool:
    places = [(figure.frame, figure.kind in KINDS) for part in parts for figure in part.figures]
    return len(set(places)) == len(places)
