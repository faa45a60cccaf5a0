"""From the columns of COCO's annotations to the rows of each video."""

from collections.abc import Mapping, Sequence

import numpy as np

from vidlabel_data.interchange.formats.objects.coco_annotations import Columns
from vidlabel_data.interchange.formats.objects.coco_categories import Category
from vidlabel_data.interchange.geometry.boxes import has_area
from vidlabel_data.interchange.geometry.masks import encoded_mask
from vidlabel_data.interchange.parsing.text import inert
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.rows import Objects, Shape, mask_row, members, track_numbers
from vidlabel_data.intervals import Floats, Ints, slices
from vidlabel_data.limits import check_fits_in_memory
from vidlabel_data.spec.masks import read_mask_header

_OBJECTS_AT_ONCE = 1 << 14


class RowMaker:
    def __init__(
        self, reading: Reading, columns: Columns, categories: Sequence[Category], labels: Mapping[str, str]
    ) -> None:
        self._reading, self._columns, self._labels = reading, columns, labels
        self._traits, self._image_ids = columns.distinct_traits, list(columns.image_numbers)
        self._boxes = np.asarray(columns.boxes).reshape(-1, 4)
        counts = {str(category.id): len(category.keypoints or ()) for category in categories}
        self._point_counts = np.array([counts.get(traits.category, 0) for traits in self._traits], np.int64)

    def add(self, video_id: str, rows: Ints, frames: Ints, size: tuple[int, int] | None) -> None:
        """`size` is that of the pictures that were labelled, if the file states it."""
        reading, numbers = self._reading, np.asarray(self._columns.traits)
        is_inside = np.array([not self._traits[number].is_outside for number in numbers[rows].tolist()], bool)
        reading.leave_out("marked as outside the picture", int(np.count_nonzero(~is_inside)))
        rows, frames = rows[is_inside], frames[is_inside]
        traits, listed = [self._traits[number] for number in numbers[rows].tolist()], rows.tolist()
        size = size or reading.picture_size(video_id)
        masks = {at: mask for at, row in enumerate(listed) if (mask := self._mask(row, size))}
        # A box and a mask are one object only if they share a track, so each mask needs one.
        keys = [each.track or (("mask", at) if at in masks else None) for at, each in enumerate(traits)]
        number_of = track_numbers(keys)
        details = {each: _details(each.name, each.track, number_of, each.details) for each in set(traits)}
        objects = Objects(
            frames,
            [self._labels[each.category] for each in traits],
            np.array([number_of[key] for key in keys], np.int64),
            boxes=(boxes := self._boxes[rows]),
            confidence=np.asarray(self._columns.confidence)[rows],
            origins=[each.origin for each in traits],
            details=[self._with_id(details[each], row) for each, row in zip(traits, listed, strict=True)],
            is_ignored=np.array([each.is_ignored for each in traits], bool),
        )
        for at in np.flatnonzero(~has_area(boxes)).tolist():
            if at in masks:
                boxes[at] = read_mask_header(masks[at]).box
        for part in slices(len(rows), _OBJECTS_AT_ONCE):
            some_objects = objects.part(part)
            some_objects.keypoints, some_objects.scores = self._keypoints(rows[part])
            reading.add_objects(video_id, some_objects)
        mask_rows = []
        for at, mask in masks.items():
            shape = Shape(int(frames[at]), objects.labels[at], number_of[keys[at]], origin=traits[at].origin)
            shape.is_ignored = traits[at].is_ignored
            mask_rows.append(mask_row(shape, mask))
        reading.add_rows(video_id, mask_rows)

    def _with_id(self, details: str | None, row: int) -> str | None:
        if (row_id := self._columns.ids.get(row)) is None:
            return details
        return ",".join(filter(None, (details, members({"vidlabel_id": row_id}))))

    def _image_of(self, row: int) -> str:
        return f"the image {inert(self._image_ids[self._columns.images[row]])}"

    def _mask(self, row: int, size: tuple[int, int]) -> bytes | None:
        if (drawn := self._columns.drawn.pop(row, None)) is None:
            return None
        try:
            return encoded_mask(drawn, size)
        except ValueError as error:
            raise self._reading.error(f"a mask of {self._image_of(row)} is not valid: {error}.") from None

    def _keypoints(self, rows: Ints) -> tuple[Floats | None, Floats | None]:
        """(n, K, 3) and (n, K), padded with NaN."""
        columns = self._columns
        counts = self._point_counts[np.asarray(columns.traits)[rows]]
        values = self._padded(columns.points, columns.point_ends, rows, 3 * counts, "keypoint values")
        if values is None:
            return None, None
        points = values.reshape(len(rows), -1, 3)
        third = points[..., 2]
        scores: Floats = np.full(third.shape, np.nan)
        if (stated := self._padded(columns.scores, columns.score_ends, rows, counts, "keypoint scores")) is not None:
            scores[:, : stated.shape[1]] = stated[:, : scores.shape[1]]
        # Predictions put a score in the place of the visibility.
        holds_scores = (np.nan_to_num(third) % 1 > 0).any(axis=1, keepdims=True)
        scores = np.where(holds_scores & np.isnan(scores), third, scores)
        points[..., 2] = np.where(third > 0, np.where((third == 1) & ~holds_scores, 1, 2), 0)
        return points, scores

    def _padded(self, flat: Sequence[float], ends: Sequence[int], rows: Ints, needed: Ints, what: str) -> Floats | None:
        """Each row's values, of which it must have none or as many as `needed`."""
        values, starts = np.asarray(flat), np.asarray(ends)[rows]
        lengths = np.asarray(ends)[rows + 1] - starts
        for at in np.flatnonzero((lengths != needed) & (lengths > 0)).tolist():
            if needed[at] or values[starts[at] : starts[at] + lengths[at]].any():
                label = self._labels[self._traits[self._columns.traits[rows[at]]].category]
                raise self._reading.error(
                    f"an annotation of {self._image_of(rows[at])} has {lengths[at]} {what}, "
                    f"but the keypoints that the category {label!r} names need {needed[at]}."
                )
            lengths[at] = 0
        if not (most := int(lengths.max())):
            return None
        padded = f"{len(rows):,} objects of up to {most:,} {what}"
        check_fits_in_memory(32 * len(rows) * most, padded, "Import each kind from its own file", ValueError)
        places = np.arange(most)
        taken = values.take(starts[:, None] + places, mode="clip").astype(np.float64)
        return np.where(places < lengths[:, None], taken, np.nan)


def _details(name: str | None, track: str | None, number_of: Mapping[object, int], rest: str | None) -> str | None:
    """A track that is known by a text keeps that as its name."""
    name = name or (track if track != str(number_of[track]) else None)
    return ",".join(filter(None, (members({"name": name} if name else {}), rest))) or None
