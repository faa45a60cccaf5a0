"""What the fields of a batch are made from, looked up once for all its frames."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.batches.markers import Segments, segments_of
from vidlabel_data.batches.sound import Heard
from vidlabel_data.errors import DatasetError
from vidlabel_data.frame_keys import CropKeys, crop_of
from vidlabel_data.intervals import Bools, Floats, Ints
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.selection.geometry import GeometryRow
from vidlabel_data.selection.selection import Selection
from vidlabel_data.spec.masks import decode_mask_crop, nearest_indices


class Targets:
    def __init__(
        self,
        selection: Selection,
        samples: Samples,
        index: Ints,
        frames: CropKeys,
        is_valid: Bools,
        is_padding: Bools,
        pixels: Any,
        heard: list[Heard],
    ) -> None:
        """`frames` and `is_valid` are (samples, length)."""
        self.selection, self.samples, self.pixels, self.heard = selection, samples, pixels, heard
        # By sample.
        self.index, self.frames, self.is_valid, self.is_padding = index, frames, is_valid, is_padding
        self.crop = crop_of(frames[:, 0])
        self.video = selection.crops.video[self.crop]
        # By frame.
        self.keys = frames.ravel()
        self.geometry = selection.crops.geometry(self.keys)
        # By object, in the order of their frames.
        self.object_frame, self.object_row, self._picture_boxes = selection.crops.objects_at(
            samples.with_objects(frames).ravel()
        )
        if samples.at is not None:
            self.object_frame = self.object_frame * samples.length + samples.at
        self._object_geometry = self.geometry.take(self.object_frame)

    def objects_by_sample(self) -> list[slice]:
        bounds = np.searchsorted(self.object_frame, np.arange(len(self.index) + 1) * self.samples.length)
        return [slice(*pair) for pair in pairwise(bounds.tolist())]

    @cached_property
    def segments(self) -> Segments:
        return segments_of(self.selection, self.frames)

    def segments_by_sample(self) -> list[slice]:
        bounds = np.searchsorted(self.segments.sample, np.arange(len(self.index) + 1))
        return [slice(*pair) for pair in pairwise(bounds.tolist())]

    @property
    def marker_row(self) -> Ints:
        """Of the marker at which each sample lies; -1 for background."""
        assert self.samples.marker_row is not None
        return self.samples.marker_row[self.index]

    def keep_objects(self, keep: Bools) -> None:
        """For fields that are already made, and have lost the other objects."""
        self.object_frame = self.object_frame[keep]

    def boxes(self) -> Floats:
        shown = self._object_geometry
        corners = (self._picture_boxes.reshape(-1, 2, 2) - shown.region_corner[:, None]) * shown.scale[:, None]
        return (corners + shown.target_corner[:, None]).reshape(-1, 4)

    def keypoints(self) -> Floats:
        """A point outside the region that the image shows is not labelled in that image."""
        shown = self._object_geometry
        points, visibility = np.split(self.selection.labels.objects.keypoints[self.object_row], [2], axis=-1)
        inside = points - shown.region_corner[:, None]
        is_seen = ((inside >= 0) & (inside <= shown.region_size[:, None]) & (visibility > 0)).all(-1, keepdims=True)
        moved = points * shown.scale[:, None] + shown.shift[:, None]
        return np.where(is_seen, np.concatenate([moved, visibility], axis=-1), 0)

    def masks(self) -> list[NDArray[np.uint8]]:
        """One (n, H, W) for each sample, since sizes may differ."""
        rows, geometry, stacks = self.object_row.tolist(), self._object_geometry.each(), []
        sizes = self.selection.crops.image_size[self.crop].tolist()
        for own, (width, height), video in zip(self.objects_by_sample(), sizes, self.video.tolist(), strict=True):
            stacks.append(np.zeros((len(rows[own]), height, width), np.uint8))
            for mask, row, where in zip(stacks[-1], rows[own], geometry[own], strict=True):
                if self.selection.labels.objects.mask_row[row] >= 0:
                    self._draw_mask(mask, video, row, where)
        return stacks

    def _draw_mask(self, mask: NDArray[np.uint8], video: int, row: int, geometry: GeometryRow) -> None:
        assert self.selection.masks is not None
        objects, videos = self.selection.labels.objects, self.selection.videos
        picture = tuple(videos.display_sizes[video].tolist())
        try:
            header, stored = decode_mask_crop(self.selection.masks[int(objects.mask_row[row])])
            if (size := (header.frame_width, header.frame_height)) != picture:
                raise DatasetError(f"the mask is for a frame of {size}, not {picture}")
        except DatasetError as error:
            raise DatasetError(
                f"Annotation {objects.id[row]} of video {videos.ids[video]!r}: {error}. "
                "`vidlabel-data validate --deep` lists such rows."
            ) from None
        (x, y, width, height), (left, top, out_width, out_height) = geometry.region, geometry.target
        down, stored_rows = _through(y - header.top, height, out_height, stored.shape[0])
        across, stored_columns = _through(x - header.left, width, out_width, stored.shape[1])
        mask[top:, left:][down, across] = stored[stored_rows][:, stored_columns]


def _through(offset: int, size_in: int, size_out: int, stored_size: int) -> tuple[slice, Ints]:
    """Along one axis: the output pixels that fall on the mask's rectangle, and the pixels they read there."""
    reads = nearest_indices(size_in, size_out) + offset
    hits = slice(*np.searchsorted(reads, [0, stored_size]))
    return hits, reads[hits]
