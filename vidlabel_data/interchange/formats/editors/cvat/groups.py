"""Which shapes are one object. CVAT has no object with both a box and a mask, but it can group the two."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from vidlabel_data.interchange.formats.editors.cvat.figures import Figure
from vidlabel_data.interchange.formats.editors.cvat.masks import KINDS


class Drawn(NamedTuple):
    """A track, or a shape that belongs to none."""

    element: Element  # which has the label, the source and the group
    track: str | None
    figures: Sequence[Figure]

    @property
    def is_mask(self) -> bool:
        return any(figure.kind in KINDS for figure in self.figures)


def track_keys(drawn: Sequence[Drawn]) -> list[object]:
    """A box and a mask are one object only if they share a track, so each mask gets one.

    A group of one label shares a track if it has at most one other shape or track, and one mask to a frame.
    """
    keys: list[object] = [x.track or (("mask", at) if x.is_mask else None) for at, x in enumerate(drawn)]
    groups: dict[tuple[str, str, int | None], list[int]] = defaultdict(list)
    for at, (element, track, figures) in enumerate(drawn):
        if (group := element.get("group_id", "0")) != "0" and figures:
            groups[group, element.attrib["label"], None if track else figures[0].frame].append(at)
    joined: dict[int, object] = {}
    numbered: dict[tuple[str, str], list[int]] = {}
    for (group, label, frame), members in groups.items():
        hosts = [at for at in members if not drawn[at].is_mask]
        masked = [figure.frame for at in members if drawn[at].is_mask for figure in drawn[at].figures]
        if masked and len(hosts) <= 1 and len(set(masked)) == len(masked):
            joined |= dict.fromkeys(members, (hosts and keys[hosts[0]]) or ("group", group, label, frame))
            if not hosts and frame is None:
                numbered[group, label] = members
    taken = {joined.get(at, key) for at, key in enumerate(keys)}
    for (group, _), members in numbered.items():  # an export of ours numbers a track's group so
        if (key := str(int(group) - 1)) not in taken:
            taken.add(key)
            joined |= dict.fromkeys(members, key)
    return [joined.get(at, key) for at, key in enumerate(keys)]
