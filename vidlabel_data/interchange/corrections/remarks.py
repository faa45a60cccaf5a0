"""What is said of an object or a bout besides its label and its shape: attributes, flags and comments."""

import math
from typing import Any

from vidlabel_data.interchange.corrections.items import Item
from vidlabel_data.interchange.export.items import own_attributes

_OF_THE_OBJECT, _OF_ITS_PLACE = ("comment", "modifiers"), ("occluded", "visibility")
_DEFAULTS = ("", "false", "none", "0", "0.0")
_ROUNDING = 0.006


def are_edited(old: Item, new: Item, went_out: bool) -> bool:
    """Editors drop remarks and add blank ones. So a blank is an edit only in the place of one that `went_out`."""
    then = _remarks(old)
    return any(
        not _is_same(then.get(name, ""), text) and (text.lower() not in _DEFAULTS or (went_out and name in then))
        for name, text in _remarks(new).items()
    )


def carried_over(old: Item, notes: dict[str, Any], is_in_place: bool) -> dict[str, Any]:
    """A replacement's `notes`, with the remarks on `old` of which they say nothing."""
    kept = {key: old.notes[key] for key in _OF_THE_OBJECT + _OF_ITS_PLACE * is_in_place if key in old.notes}
    attributes = own_attributes(old.notes) | own_attributes(notes)
    return kept | notes | ({"attributes": attributes} if attributes else {})


def _remarks(item: Item) -> dict[str, str]:
    found = {key: item.notes[key] for key in (*_OF_THE_OBJECT, *_OF_ITS_PLACE) if item.notes.get(key) is not None}
    if item.keypoints:  # a reader works this out from the points
        found.pop("occluded", None)
    found |= own_attributes(item.notes)
    return {name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in found.items()}


def _is_same(one: str, other: str) -> bool:
    try:
        return one == other or math.isclose(float(one), float(other), abs_tol=_ROUNDING)
    except ValueError:
        return False
