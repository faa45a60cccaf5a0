"""A batch's labels, worked out for all its frames at once."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.errors import DatasetError
from vidlabel_data.selection.intervals import Ints, frame_of, owner_of
from vidlabel_data.selection.placement import IMAGE, REGION, TARGET, scale_and_shift
from vidlabel_data.selection.selection import Selection
from vidlabel_data.spec.masks import decode_mask_crop, nearest_indices

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Targets:
    per_frame: Arrays  # (B, T, ...)
    per_object: Arrays  # (N, ...)
    sample_index: Ints  # (N,), rising
    masks: list[NDArray[np.uint8]] | None  # one (n, H, W) for each sample, since sizes may differ


def make_targets(selection: Selection, keys: Ints, is_clip: bool) -> Targets:
    """The labels of (B, T) frame keys, in the pixels of their images."""
    count, length = keys.shape
    flat, streams, rows = keys.ravel(), selection.streams, selection.labels.objects
    placements = streams.placements(flat)
    scale, shift = scale_and_shift(placements)

    marked, _, _, marker_classes = selection.marker_spans(flat, flat)
    frame_labels = np.zeros((len(flat), len(selection.classes.names)), np.float32)
    frame_labels[marked, marker_classes] = 1
    videos = selection.stream_video[owner_of(keys[:, 0])].tolist()
    times = [selection.videos[x].timeline.times_s[frames] for x, frames in zip(videos, frame_of(keys), strict=True)]
    per_frame: Arrays = {
        "frame_index": frame_of(flat),
        "time_s": np.concatenate(times),
        "annotated": streams.annotated.contains(flat),
        "frame_labels": frame_labels,
        "source_matrix": _matrices(1 / scale, -shift / scale),
    }

    frame, row, boxes = streams.objects_at(flat)
    corners = (boxes.reshape(-1, 2, 2) - placements[frame, None, 0:2]) * scale[frame, None]
    per_object: Arrays = {
        "boxes": (corners + placements[frame, None, 4:6]).reshape(-1, 4).astype(np.float32),
        "labels": selection.classes.of_label[rows.label[row]],
        "track_ids": rows.track[row].astype(np.int64),
        "annotation_ids": rows.id[row],
    }
    if is_clip:
        per_object["clip_position"] = frame % length
    if selection.options.keypoints:
        per_object["keypoints"] = _keypoints(rows.keypoints[row], placements[frame])
        per_object["keypoint_flip"] = selection.flip_orders[rows.label[row]]
    masks = None
    if selection.masks is not None:
        per_object["has_mask"] = rows.mask_row[row] >= 0
        bounds = np.searchsorted(frame, np.arange(count + 1) * length)
        masks = [
            _masks(selection, row[begin:end], placements[frame[begin:end]], placements[sample * length, IMAGE])
            for sample, (begin, end) in enumerate(pairwise(bounds))
        ]
    shaped = {name: value.reshape(count, length, *value.shape[1:]) for name, value in per_frame.items()}
    return Targets(shaped, per_object, frame // length, masks)


def _matrices(scale: NDArray[np.float64], shift: NDArray[np.float64]) -> NDArray[np.float32]:
    matrices = np.zeros((len(scale), 3, 3), np.float32)
    matrices[:, [0, 1], [0, 1]], matrices[:, :2, 2], matrices[:, 2, 2] = scale, shift, 1
    return matrices


def _keypoints(points: NDArray[np.float32], placements: Ints) -> NDArray[np.float32]:
    """A point outside the region that the image shows is not labelled in that image: (0, 0, 0)."""
    scale, shift = scale_and_shift(placements)
    inside = points[..., :2] - placements[:, None, 0:2]
    shown = ((inside >= 0) & (inside <= placements[:, None, 2:4])).all(axis=-1) & (points[..., 2] > 0)
    moved = np.concatenate([points[..., :2] * scale[:, None] + shift[:, None], points[..., 2:]], axis=-1)
    return np.where(shown[..., None], moved, 0).astype(np.float32)


def _masks(selection: Selection, rows: Ints, placements: Ints, image_size: Ints) -> NDArray[np.uint8]:
    assert selection.masks is not None
    objects = selection.labels.objects
    masks = np.zeros((len(rows), image_size[1], image_size[0]), np.uint8)
    for mask, row, placement in zip(masks, rows.tolist(), placements.tolist(), strict=True):
        if objects.mask_row[row] < 0:
            continue
        metadata = selection.videos[owner_of(int(objects.key[row]))].metadata
        try:
            header, crop = decode_mask_crop(selection.masks[objects.mask_row[row]])
            if (size := (header.frame_width, header.frame_height)) != metadata.display_size:
                raise DatasetError(f"the mask is for a frame of {size}, not {metadata.display_size}")
        except DatasetError as error:
            raise DatasetError(
                f"Annotation {objects.id[row]} of video {metadata.video_id!r}: {error}. "
                "`vidlabel-data validate --deep` lists such rows."
            ) from None
        (x, y, width, height), (left, top, out_width, out_height) = placement[REGION], placement[TARGET]
        down, crop_rows = _through(y - header.top, height, out_height, crop.shape[0])
        across, crop_columns = _through(x - header.left, width, out_width, crop.shape[1])
        mask[top:, left:][down, across] = crop[crop_rows][:, crop_columns]
    return masks


def _through(offset: int, size_in: int, size_out: int, crop_size: int) -> tuple[slice, Ints]:
    """Along one axis: the output pixels that fall on the mask's rectangle, and the pixels they read there."""
    reads = nearest_indices(size_in, size_out) + offset
    hits = slice(*np.searchsorted(reads, [0, crop_size]))
    return hits, reads[hits]
