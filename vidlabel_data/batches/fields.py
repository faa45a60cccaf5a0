"""Every key of a sample, declared once. Collation, augmentation, memory estimates and the docs follow from this.

A declaration gives the key's axis, its type, its shape without that axis, the option that adds it, and how it moves
with the pixels. Its function makes the values for a whole batch, and its docstring is the key's row in the docs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from vidlabel_data.batches.markers import classes_on_tracks, marker_with, segment_times
from vidlabel_data.batches.targets import Targets
from vidlabel_data.config.options import DatasetOptions
from vidlabel_data.frame_keys import frame_of
from vidlabel_data.sampling.sample_class import marker_class

Axis = Literal["sample", "frame", "object", "segment", "dataset"]
Movement = Literal["pixels", "boxes", "points", "keypoints", "masks", "matrix", "size"]
"""`points` end in x, y and go wherever the pixels do. `keypoints` also have a visibility, and mirror twins."""
Values = Any
"""An array with a row for each sample, frame, object or segment; or a list with an entry for each sample."""


@dataclass(frozen=True)
class Field:
    axis: Axis
    dtype: DTypeLike | None  # None for Python values, which are no tensors
    shape: tuple[int | str, ...]  # with H and W for the image's size, C for the classes and K for the keypoints
    needs: str | None  # a kind of dataset, or an option
    moves: Movement | None
    make: Callable[[Targets], Values]
    is_class: bool = False  # its values are numbers of classes, or -1


FIELDS: dict[str, Field] = {}
_EXTRA_AXES: dict[str, Axis] = {
    "marker": "sample",
    "video": "sample",
    "object": "object",
    "segment": "segment",
    "frame": "frame",
}


def fields_of(options: DatasetOptions, is_clip: bool) -> dict[str, Field]:
    has = {None: True, "FrameDataset": not is_clip, "ClipDataset": is_clip} | vars(options)
    has["anchor: marker"] = options.anchor == "marker"
    has["pixels: none"] = is_bare = options.pixels == "none"
    fields = {name: x for name, x in FIELDS.items() if has[x.needs] and not (is_bare and x.moves == "pixels")}
    return fields | {name: field_named(name) for name in options.extra}


def field_named(name: str) -> Field:
    """A key of `extra` has the type of its values: float64, or an array of Python objects that ends as lists."""
    return FIELDS.get(name) or Field(
        _EXTRA_AXES[name.partition(".")[0]], None, (), "extra", None, partial(_extra, name)
    )


def is_extra(key: object) -> bool:
    return isinstance(key, str) and "." in key and key.partition(".")[0] in _EXTRA_AXES


def axis_of(key: Any) -> Axis | None:
    """None for a key that a transform has added."""
    return field_named(key).axis if key in FIELDS or is_extra(key) else None


def names_where(**facts: str) -> list[str]:
    """As in `names_where(axis="object")`."""
    return [name for name, field in FIELDS.items() if all(getattr(field, x) == facts[x] for x in facts)]


def _field(
    axis: Axis,
    dtype: DTypeLike | None,
    *shape: int | str,
    needs: str | None = None,
    moves: Movement | None = None,
    is_class: bool = False,
) -> Callable[[Callable[[Targets], Values]], None]:
    return lambda make: FIELDS.update({make.__name__: Field(axis, dtype, shape, needs, moves, make, is_class)})


@_field("frame", np.uint8, 3, "H", "W", needs="FrameDataset", moves="pixels")
def image(batch: Targets) -> Values:
    """RGB, or as `pixels` says"""
    return batch.pixels


@_field("frame", np.uint8, 3, "H", "W", needs="ClipDataset", moves="pixels")
def video(batch: Targets) -> Values:
    """RGB, or as `pixels` says"""
    return batch.pixels


@_field("sample", np.int64, 2, needs="pixels: none", moves="size")
def image_size(batch: Targets) -> Values:
    """The width and height that the image would have"""
    return batch.selection.crops.image_size[batch.crop]


@_field("sample", np.float32, "channels", "S", needs="audio")
def audio(batch: Targets) -> Values:
    """The [sound](sound-and-pixels.md) over the sample's span. A batch pads it with zeros, and gives `audio_length`"""
    return [heard.sound for heard in batch.heard]


@_field("sample", np.bool_, needs="audio")
def has_audio(batch: Targets) -> Values:
    """False for a video without a sound track"""
    return np.array([heard.has_track for heard in batch.heard])


@_field("sample", None)
def video_id(batch: Targets) -> Values:
    """Text"""
    return batch.selection.videos.ids_of(batch.video)


@_field("sample", None)
def view_id(batch: Targets) -> Values:
    """Text, or `None` for a whole frame"""
    return batch.selection.crops.view_ids(batch.crop)


@_field("frame", np.int64)
def frame_index(batch: Targets) -> Values:
    """The frame's number, from 0"""
    return frame_of(batch.keys)


@_field("frame", np.float64)
def time_s(batch: Targets) -> Values:
    """Seconds from the video's first frame"""
    return batch.selection.videos.times_at(batch.selection.crops.video_keys(batch.keys))


@_field("frame", np.bool_)
def annotated(batch: Targets) -> Values:
    """False where nobody is known to have labelled the frame: unlabelled is not empty"""
    known, at = batch.selection.crops.certain.contains(batch.keys), batch.samples.at
    if at is not None and len(batch.selection.labels.objects):  # the other frames' objects are left out
        known &= np.arange(len(known)) % batch.samples.length == at
    return known


@_field("frame", np.float32, "C")
def frame_labels(batch: Targets) -> Values:
    """1 for each class with a marker on the frame"""
    markers = batch.selection.marker_spans(batch.keys, batch.keys)
    values = np.zeros((len(batch.keys), len(batch.selection.classes.names)), np.float32)
    values[markers.within, markers.classes] = 1
    return values


@_field("frame", np.float32, 3, 3, moves="matrix")
def source_matrix(batch: Targets) -> Values:
    """Maps the image's pixels to the video's. A `transform` that moves pixels must update it"""
    scale, matrices = batch.geometry.scale, np.zeros((len(batch.keys), 3, 3), np.float32)
    matrices[:, [0, 1], [0, 1]], matrices[:, :2, 2], matrices[:, 2, 2] = 1 / scale, -batch.geometry.shift / scale, 1
    return matrices


@_field("sample", np.int64, is_class=True)
def label(batch: Targets) -> Values:
    """The sample's one class, by [`label_rule`](sampling.md#a-samples-class)"""
    return marker_class(batch.selection, batch.samples, batch.index, batch.frames, batch.is_valid)


@_field("sample", np.int64, needs="anchor: marker")
def marker_id(batch: Targets) -> Values:
    """The `annotation_id` of the marker at which the sample lies; -1 for background"""
    return np.where(batch.marker_row >= 0, batch.selection.labels.markers.id[batch.marker_row], -1)


@_field("sample", np.int64, 2)
def source_size(batch: Targets) -> Values:
    """The video's displayed width and height"""
    return batch.selection.videos.display_sizes[batch.video]


@_field("sample", np.bool_)
def is_padding(batch: Targets) -> Values:
    """True for a repeat that evens out ranks or stands in for a skipped sample"""
    return batch.is_padding


@_field("sample", np.int64, needs="together")
def member(batch: Targets) -> Values:
    """The sample's place in its group, from 0"""
    return np.arange(len(batch.index)) % batch.samples.members.count


@_field("frame", np.bool_, needs="ClipDataset")
def valid(batch: Targets) -> Values:
    """False where a clip repeats the frame at a time window's edge"""
    return batch.is_valid.ravel()


@_field("sample", np.int64, needs="follow")
def track_id(batch: Targets) -> Values:
    """The followed track"""
    assert batch.selection.crops.track is not None
    return batch.selection.crops.track[batch.crop]


@_field("sample", np.int64, "C", "K", needs="keypoints")
def class_keypoint_flip(batch: Targets) -> Values:
    """`keypoint_flip` for each class, which `to_source` applies to predictions"""
    return np.tile(batch.selection.class_flip_orders, (len(batch.index), 1, 1))


@_field("object", np.float32, 4, moves="boxes")
def boxes(batch: Targets) -> Values:
    """x0, y0, x1, y1 in the image's pixels"""
    return batch.boxes()


@_field("object", np.int64, is_class=True)
def labels(batch: Targets) -> Values:
    """Each object's class; -1 for one that has none"""
    return batch.selection.classes.of_label[batch.selection.labels.objects.label[batch.object_row]]


@_field("object", np.int64)
def track_ids(batch: Targets) -> Values:
    """-1 for an object without a track"""
    return batch.selection.labels.objects.track[batch.object_row]


@_field("object", np.int64)
def annotation_ids(batch: Targets) -> Values:
    """The ids of the objects' rows"""
    return batch.selection.labels.objects.id[batch.object_row]


@_field("object", np.int64, needs="ClipDataset")
def clip_position(batch: Targets) -> Values:
    """Each object's frame, from 0 to T - 1"""
    return batch.object_frame % batch.samples.length


@_field("object", np.float32, "K", 3, needs="keypoints", moves="keypoints")
def keypoints(batch: Targets) -> Values:
    """x, y and COCO's visibility; (0, 0, 0) if missing or outside the image"""
    return batch.keypoints()


@_field("object", np.int64, "K", needs="keypoints")
def keypoint_flip(batch: Targets) -> Values:
    """The order of the keypoints in a mirrored picture"""
    return batch.selection.flip_orders[batch.selection.labels.objects.label[batch.object_row]]


@_field("object", np.bool_, needs="masks")
def has_mask(batch: Targets) -> Values:
    """False for an object that has only a box"""
    return batch.selection.labels.objects.mask_row[batch.object_row] >= 0


@_field("object", np.uint8, "H", "W", needs="masks", moves="masks")
def masks(batch: Targets) -> Values:
    """0 or 1; all 0 for an object that has only a box"""
    return batch.masks()


@_field("object", np.float32, "C", needs="track_labels")
def track_labels(batch: Targets) -> Values:
    """1 for each class with a marker on the object's track and frame"""
    return classes_on_tracks(batch.selection, batch.keys[batch.object_frame], batch.object_row)


@_field("object", np.bool_, needs="ignored")
def is_ignored(batch: Targets) -> Values:
    """True for a crowd, a distractor or the like"""
    return batch.selection.labels.objects.is_ignored[batch.object_row]


@_field("segment", np.float32, 2, needs="segments")
def segments(batch: Targets) -> Values:
    """Each marker's start and end, uncut, in seconds from the sample's first frame"""
    return segment_times(batch.selection, batch.frames, batch.segments)


@_field("segment", np.int64, needs="segments", is_class=True)
def segment_labels(batch: Targets) -> Values:
    """Each segment's class"""
    return batch.selection.classes.of_label[batch.selection.labels.markers.label[batch.segments.row]]


@_field("segment", np.int64, needs="segments")
def segment_ids(batch: Targets) -> Values:
    """The ids of the segments' rows"""
    return batch.selection.labels.markers.id[batch.segments.row]


@_field("dataset", None)
def class_names(batch: Targets) -> Values:
    """A tuple of what the class indices stand for"""
    return batch.selection.classes.names


def _extra(name: str, batch: Targets) -> Values:
    column = batch.selection.extras[name]
    match name.partition(".")[0]:
        case "marker":
            return column.take(batch.marker_row)
        case "video":
            return column.take(batch.video)
        case "object":
            return column.take(batch.object_row)
        case "segment":
            return column.take(batch.segments.row)
    return column.take(marker_with(column, batch.selection, batch.keys))
