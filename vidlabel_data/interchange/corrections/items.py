"""An object or a bout as one value, whether it is stored or comes from a file."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from vidlabel_data.interchange.geometry.pixel_centres import is_unshifted
from vidlabel_data.spec.ignored import IGNORE
from vidlabel_data.spec.masks import read_mask_header
from vidlabel_data.spec.objects import awaits_review, boxes_with_masks, side_by_side
from vidlabel_data.spec.table import BOX_COLUMNS, EXTRA_KEY

Box = tuple[float, ...]
Points = list[list[float]]


class Track(NamedTuple):
    """Each view numbers its own."""

    view_id: str | None = None
    number: int | None = None


@dataclass(slots=True, eq=False)
class Item:
    first: int
    last: int
    label: str
    track: Track
    box: Box | None  # None for a bout
    mask: bytes | None
    keypoints: Points | None  # None unless one is placed
    notes: dict[str, Any]  # the rest of our part of `extra`
    extra: dict[str, Any]  # the user's part
    file_track: int | None = None  # its track's number in the file, where it may be made up
    file_name: str | None = None  # the name under which its track went out
    lacks: Collection[str] = ()  # its parts that did not go out with it
    ids: tuple[int, ...] = ()  # of its stored rows: the box or marker, then the mask
    statuses: tuple[str, ...] = ()
    is_unshifted: bool = False
    awaits_review: bool = False

    @property
    def is_rejected(self) -> bool:
        return self.statuses[0] == "rejected"

    @property
    def is_ignored(self) -> bool:
        return bool(self.notes.get(IGNORE))

    def rows(self) -> Iterator[dict[str, Any]]:
        """For `add_annotations`."""
        ours = self.notes | ({"keypoints": self.keypoints} if self.keypoints else {})
        row = {"start_frame": self.first, "end_frame": self.last, "label": self.label, "view_id": self.track.view_id}
        row |= {"track_id": self.track.number, "extra": self.extra | {EXTRA_KEY: ours}}
        if self.is_only_a_mask and self.track.number is None:
            yield row | {"mask": self.mask}
            return
        yield row | {"box": self.box}
        if self.mask:
            yield row | {"mask": self.mask, "extra": {EXTRA_KEY: self.notes}}

    @property
    def is_only_a_mask(self) -> bool:
        return self.mask is not None and self.box == read_mask_header(self.mask).box


def stored_items(rows: pa.Table, sent: pa.Table) -> list[Item]:
    """Those that went out are paired with their masks as they were then."""
    ids = rows["annotation_id"].to_pylist()
    place = {number: at for at, number in enumerate(ids)}
    then = dict(zip(sent["annotation_id"].to_pylist(), sent["mask_id"].to_pylist(), strict=True))
    mask_of = {place[x]: place[y] for x, y in then.items() if x != y and x in place and y in place}
    gone_out = {*then, *then.values()}
    for box, mask in zip(*(x.tolist() for x in boxes_with_masks(rows)), strict=True):
        if ids[box] not in gone_out and ids[mask] not in gone_out:
            mask_of[box] = mask
    extras: list[dict[str, Any]] = [json.loads(text) if text else {} for text in rows["extra"].to_pylist()]
    statuses, items = rows["status"].to_pylist(), []
    unshifted, awaits = is_unshifted(rows).tolist(), awaits_review(rows).tolist()
    for at, item in _items(rows, extras, rows["view_id"].to_pylist(), mask_of):
        own = [at, mask_of[at]] if at in mask_of else [at]
        item.ids, item.statuses = tuple(ids[x] for x in own), tuple(statuses[x] for x in own)
        item.is_unshifted, item.awaits_review = unshifted[at], awaits[at]
        items.append(item)
    return items


def file_items(draft: pa.Table, frame_offset: int) -> list[Item]:
    kinds, tracks = draft["kind"].to_numpy(), draft["track_id"].fill_null(-1).to_numpy()
    tracked = np.flatnonzero((tracks >= 0) & (kinds != "marker"))
    box, mask = side_by_side(tracked, kinds == "mask", [tracks, draft["start_frame"].to_numpy()])
    extras: list[dict[str, Any]] = [
        {EXTRA_KEY: json.loads(f"{{{text or ''}}}")} for text in draft["members"].to_pylist()
    ]
    mask_of = dict(zip(box.tolist(), mask.tolist(), strict=True))
    items = [item for _, item in _items(draft, extras, [None] * len(draft), mask_of)]
    for item in items:
        item.first, item.last, item.file_track = item.first + frame_offset, item.last + frame_offset, item.track.number
    return items


def _items(
    rows: pa.Table, extras: list[dict[str, Any]], views: list[str | None], mask_of: dict[int, int]
) -> Iterator[tuple[int, Item]]:
    masks, joined = rows["mask"].to_pylist(), set(mask_of.values())
    boxes = zip(*(rows[name].to_pylist() for name in BOX_COLUMNS), strict=True)
    columns = (rows[name].to_pylist() for name in ("start_frame", "end_frame", "label", "track_id"))
    for at, (box, first, last, label, number) in enumerate(zip(boxes, *columns, strict=True)):
        if at not in joined:
            notes = extras[at].pop(EXTRA_KEY, None) or {}
            points = notes.pop("keypoints", None)
            points = points if points and any(point[2] for point in points) else None
            shape = None if box[0] is None else box, masks[mask_of.get(at, at)], points
            yield at, Item(first, last, label, Track(views[at], number), *shape, notes, extras[at])
