"""Whether a person changed an object, judged only by the parts that reached them and came back."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from vidlabel_data.interchange.corrections.items import Box, Item, Points
from vidlabel_data.interchange.corrections.remarks import are_edited, carried_over
from vidlabel_data.interchange.export.record import Part
from vidlabel_data.interchange.geometry.pixel_centres import HALF_PIXEL, SHIFTED
from vidlabel_data.spec.ignored import IGNORE
from vidlabel_data.spec.masks import decode_mask_crop, read_mask_header

_FLOAT_ERROR = 2e-3  # px: rows are float32, and a width is added to a corner on the way in
_AROUND_POINTS = 8.0  # px, so that a lone point has an area to overlap by
_OF_THE_MODEL = ("scores", "score", "vidlabel_id", SHIFTED)  # notes that are untrue of a person's row


@dataclass(frozen=True)
class Likeness:
    held: Collection[Part]
    rounding_px: float
    size: tuple[int, int]
    poses_have_boxes: bool = True
    shifts_old_points: bool = False  # the reader added half a pixel that the writer did not take from such rows
    box_step: float = 0.0  # px: what the editor rounds or cuts its numbers to, if that is coarser than the format
    point_step: float = 0.0

    def holds(self, old: Item, part: Part) -> bool:
        return part in self.held and part not in old.lacks

    def place(self, item: Item) -> Box:
        """A box to match by. A bout's is its span of time."""
        if item.box is None:
            return item.first, 0, item.last + 1, 1
        if self.poses_have_boxes or not item.keypoints or not self.holds(item, "keypoints"):
            went_as_mask = "box" in item.lacks and self.holds(item, "mask")
            return read_mask_header(item.mask).box if item.mask and went_as_mask else item.box
        xs, ys = ([point[axis] for point in item.keypoints if point[2]] for axis in (0, 1))
        return min(xs) - _AROUND_POINTS, min(ys) - _AROUND_POINTS, max(xs) + _AROUND_POINTS, max(ys) + _AROUND_POINTS

    def is_in_place(self, old: Item, new: Item) -> bool:
        """Whether `new`, from the file, has the frames and the shape of the stored `old`."""
        if old.first != new.first or old.last != new.last:
            return False
        if old.box is None or new.box is None:
            return old.box == new.box
        if (new.keypoints or self.holds(old, "keypoints")) and not self._same_points(old, new.keypoints):
            return False
        if (new.mask or self.holds(old, "mask")) and not _same_mask(old.mask, new.mask):
            return False
        if (new.keypoints and not self.poses_have_boxes) or (new.mask and "box" in old.lacks):
            return True  # the reader made its box up
        # Editors cut boxes to the picture.
        return self._same_box(old.box, new.box) or self._same_box(self._cut(old.box), self._cut(new.box))

    def loses_a_part(self, old: Item, new: Item) -> bool:
        """Whether a `completed` replacement lacks something that the person never saw."""
        pairs: dict[Part, tuple[object, object]] = {
            "mask": (old.mask, new.mask),
            "keypoints": (old.keypoints, new.keypoints),
        }
        return any(then and not now and not self.holds(old, part) for part, (then, now) in pairs.items())

    def is_unchanged(self, old: Item, new: Item) -> bool:
        """Of a `new` that is in place and `completed`."""
        if old.label != new.label or old.is_ignored != new.is_ignored:
            return False
        if new.track.number is None and old.notes.get("subject") != new.notes.get("subject"):
            return False
        return old.track == new.track and not are_edited(old, new, self.holds(old, "attributes"))

    def completed(self, new: Item, old: Item | None, is_in_place: bool) -> Item:
        """`new` with what the file could not hold of `old`. A shape's other parts are lost once it has moved."""
        notes = {key: value for key, value in new.notes.items() if key not in _OF_THE_MODEL}
        if old is None:
            return replace(new, notes=notes)
        new = replace(new, notes=(notes := carried_over(old, notes, is_in_place)), extra=old.extra)
        if old.is_ignored and "ignore" not in self.held:
            notes[IGNORE] = True
        if "subject" in old.notes and "name" not in self.held:
            notes.setdefault("subject", old.notes["subject"])
        if new.keypoints and old.keypoints and "visibility" not in self.held:
            new.keypoints = self._with_occlusion(new.keypoints, old)
        if is_in_place:
            new.box, new.mask, new.keypoints = old.box, old.mask, new.keypoints or old.keypoints
        return new

    def _same_points(self, old: Item, points: Points | None) -> bool:
        if not old.keypoints or not points:
            return not old.keypoints and not points
        for then, now in zip(self._points(old, len(points)), points, strict=False):
            is_as_visible = then[2] == now[2] if "visibility" in self.held else bool(then[2]) == bool(now[2])
            if not is_as_visible or (now[2] and not self._near(then[:2], now[:2], self.point_step)):
                return False
        return True

    def _with_occlusion(self, points: Points, old: Item) -> Points:
        pairs = zip(self._points(old, len(points)), points, strict=False)
        return [
            [*now[:2], then[2]] if then[2] and now[2] and self._near(then[:2], now[:2], self.point_step) else now
            for then, now in pairs
        ]

    def _points(self, old: Item, count: int) -> Points:
        points = old.keypoints or []
        if old.is_unshifted and self.shifts_old_points:
            points = [[x + HALF_PIXEL, y + HALF_PIXEL, visibility] for x, y, visibility in points]
        return points + [[0, 0, 0]] * (count - len(points))

    def _same_box(self, one: Box, other: Box) -> bool:
        """An editor rounds either both corners, or one corner and the size."""
        sized = ((*box[:2], box[2] - box[0], box[3] - box[1]) for box in (one, other))
        return self._near(one, other, self.box_step) or self._near(next(sized), next(sized), self.box_step)

    def _near(self, one: Collection[float], other: Collection[float], step: float) -> bool:
        most = max(self.rounding_px + _FLOAT_ERROR, step - _FLOAT_ERROR / 20)
        return all(abs(a - b) <= most for a, b in zip(one, other, strict=True))

    def _cut(self, box: Box) -> Box:
        return tuple(min(max(edge, 0), most) for edge, most in zip(box, self.size * 2, strict=True))


def _same_mask(one: bytes | None, other: bytes | None) -> bool:
    if one == other or one is None or other is None:
        return one == other
    (header, pixels), (other_header, other_pixels) = decode_mask_crop(one), decode_mask_crop(other)
    return header == other_header and np.array_equal(pixels, other_pixels)
