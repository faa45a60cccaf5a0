"""Every option, defined once for Python, YAML, the JSON Schema and the docs."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ByteSize,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from vidlabel_data.config.conflicts import conflicts_among
from vidlabel_data.config.values import (
    AUDIO_ADVICE,
    Bytes,
    Device,
    ExtraKeys,
    Folder,
    Jitter,
    Kinds,
    NamedTransforms,
    Origins,
    Pattern,
    Share,
    Side,
    Size,
    Statuses,
    Stride,
    Text,
    Texts,
    or_else,
)
from vidlabel_data.errors import ConfigError
from vidlabel_data.limits import CLIP_FRAMES, SAMPLES_EACH, check_nesting
from vidlabel_data.spec.base import explain


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any], where: str) -> Self:
        """Validate `values`; `where` names the call or the file in errors."""
        check_nesting(values, f"{where}: an option")
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise ConfigError(f"{where}: {explain(error, cls)}") from None


def signature_with(function: Callable[..., Any], *models: type[Options]) -> inspect.Signature:
    """The function's signature with its `**options` spelt out, for `help` and for completion in a notebook."""
    own = [x for x in inspect.signature(function).parameters.values() if x.kind != x.VAR_KEYWORD and x.name != "self"]
    options = [x.replace(annotation=x.empty) for model in models for x in inspect.signature(model).parameters.values()]
    return inspect.Signature([x.replace(annotation=x.empty) for x in own] + options)


class Clip(Options):
    """The frames that make up one clip."""

    length: int = Field(gt=0, le=CLIP_FRAMES.most)
    """Frames in a clip."""
    stride: Stride = 1
    """Frames between neighbours, all in one time window. `[1, 10]`: each draw has one stride from that range."""
    fps: PositiveFloat | None = None
    """In place of `stride`: take the frames nearest in time to this rate."""
    spread: bool = False
    """In place of `stride`: spread the frames evenly over the marker or the video (see `anchor`)."""
    short: Literal["pad", "drop", "stretch"] = "pad"
    """A window too short for a clip repeats its last frame, gives no clip, or repeats its frames evenly."""
    at: int | None = None
    """With `anchor: frame`, that frame's position in the clip: by default `length // 2`; -1 is the last."""

    @property
    def strides(self) -> tuple[int, int]:
        """The least and the most."""
        return (self.stride, self.stride) if isinstance(self.stride, int) else self.stride

    @field_validator("stride")
    @classmethod
    def _is_one_or_a_range(cls, stride: Stride) -> Stride:
        if isinstance(stride, tuple) and stride[0] > stride[1]:
            raise ValueError("give the shorter stride first")
        return stride[0] if isinstance(stride, tuple) and stride[0] == stride[1] else stride

    @model_validator(mode="after")
    def _has_one_spacing(self) -> Self:
        if (self.stride != 1) + (self.fps is not None) + self.spread > 1:
            raise ValueError("give only one of stride, fps and spread")
        if self.at is not None and not -self.length <= self.at < self.length:
            raise ValueError(f"at is {self.at}, but the clip's positions are {-self.length} to {self.length - 1}")
        return self


class Follow(Options):
    """Crops that follow each object."""

    labels: Texts | None = None
    """The labels to follow. By default the object classes, or every object if the classes are markers."""
    scale: float = Field(1.5, ge=1, le=100)
    """The crop's size as a multiple of the box's, which is averaged over neighbouring frames."""
    size: Side | None = None
    """In place of `scale`: the crop's width in source pixels."""
    max_gap: NonNegativeInt = 5
    """The crop glides across this many frames without a box. A longer gap ends the time window."""

    @model_validator(mode="after")
    def _has_one_size(self) -> Self:
        if self.size is not None and self.scale != Follow.model_fields["scale"].default:
            raise ValueError("give scale or size, not both")
        return self


class Audio(Options):
    """The sound of each sample."""

    rate: int = Field(16000, ge=1000, le=384000)
    """Samples a second."""
    channels: int = Field(1, ge=1, le=8)
    """1 is mono, 2 stereo and 6 is 5.1. A file with other channels is mixed as FFmpeg does."""


class Together(Options):
    """The members of a group."""

    by: Literal["repeat", "time", "crop", "camera"]
    """The same frames, other times of one window, crops along the side that `fit: crop` cuts, or other cameras."""
    count: int | None = Field(None, gt=0, le=SAMPLES_EACH.most)
    """Members of a group: by default 2, or 3 crops. With `camera`, `pattern` decides."""
    within: int | None = Field(None, gt=0, lt=2**31)
    """With `time`: the others start at most this many frames after the first. By default one in each equal part."""
    pattern: Pattern | None = None
    """With `camera`: a regular expression. Videos (views, if used) whose ids give the same match form a group."""
    same_augment: bool = False
    """All members get the same random transforms."""

    @property
    def size(self) -> int:
        return self.count or (3 if self.by == "crop" else 2)

    @model_validator(mode="after")
    def _suit_its_kind(self) -> Self:
        if (self.by == "camera") != bool(self.pattern):
            raise ValueError("by 'camera' needs a pattern, and no other kind takes one")
        if self.by == "camera" and self.count:
            raise ValueError("by 'camera' takes no count: its pattern finds the members")
        if self.within and self.by != "time":
            raise ValueError("within needs by 'time'")
        return self


class DatasetOptions(Options):
    """What a dataset selects from a release, and how its samples look."""

    release: Text
    """A release id, or `latest`."""
    roots: Texts = []
    """Folders or URLs to search when a video's recorded path is stale."""
    allow_urls: bool | Texts = False
    """Follow URLs found in the dataset's metadata: all of them, or those with these prefixes."""

    videos: Texts | None = None
    """Ids, globs, or `.txt` files that list them. By default the release's videos."""
    exclude: Texts = []
    """Videos to leave out, given likewise."""
    videos_with: dict[Text, Texts] = {}
    """Keep the videos with these attributes, such as `{split: train}`. Of a list of values, any will do."""
    fraction: tuple[Share, Share] | None = None
    """Keep the videos whose hash falls in this part of 0 to 1, such as `(0, 0.8)`."""
    group_by: Pattern | None = None
    """A regular expression. Videos whose ids give the same match stay together under `fraction`."""
    views: Texts | None = None
    """Ids or globs. Each view is a source of samples. By default whole frames."""
    inherit: bool | Literal["auto"] = "auto"
    """A view also takes whole-frame rows, cut to its region. `auto`: if no row is tagged with it."""
    min_visibility: Share = 0.25
    """The share of its box that an object must keep when a view, `fit` or `augment` cuts it."""

    labels: Texts | None = None
    """The classes, in order. By default the release's vocabulary."""
    class_map: dict[Text, Text] = {}
    """Renames labels; those given one name become one class."""
    classes: Literal["all", "markers", "objects"] = "all"
    """Keep only the labels that the release uses for markers, or for boxes and masks."""
    label_rule: Literal["most", "centre", "only"] = "most"
    """Which marker gives a sample its `label`: the longest in it, the one at its centre, or a sole one."""
    background_label: Text | None = None
    """Adds a last class of this name: the `label` of a sample without a marker, which is otherwise -1."""
    kinds: Kinds | None = None
    """Keep rows of these kinds: `box`, `mask`, `marker`."""
    origins: Origins | None = None
    """Keep rows of these origins, such as `human` or `model`."""
    statuses: Statuses = ["unreviewed", "approved"]
    """Keep rows of these statuses."""
    min_confidence: Share | None = None
    """Drop rows below this confidence. Rows without one stay."""
    reviewed: bool = False
    """Drop unapproved predictions (origin `model`, or imported with a confidence), and their frames unless reviewed."""

    frames: Literal["annotated", "all"] = "annotated"
    """`annotated`: a sample needs a frame with a box or mask (a marker, for classes of markers), or a searched one."""
    anchor: Literal["grid", "video", "marker", "frame"] = "grid"
    """Where samples lie: every `step` frames, `count` in each video or at each marker, or around each frame."""
    step: int | None = Field(None, gt=0, lt=2**31)
    """Frames between neighbouring samples: 1, or for clips on the grid `length * stride`."""
    count: int = Field(1, gt=0, le=SAMPLES_EACH.most)
    """Samples for each video (each view or followed track, if used) or marker."""
    ends: bool = False
    """The `count` clips reach from end to end of each time window or marker, whatever is annotated."""
    background: float = Field(0, ge=0, le=0.999)
    """With `anchor: marker`, the share of all samples that touch no marker."""
    jitter: Jitter = False
    """Move each sample at random in each epoch, within its share of the footage. `each`: each frame of a `spread`."""
    follow: Follow | None = None
    """One sample per object, cut around its box: `true`, or the options of `follow`."""
    together: Annotated[Together | None, or_else("give options such as {by: repeat, count: 2}")] = None
    """Each index gives [a group of samples](together.md), and `batch_size` counts groups."""

    output_size: Size = None
    """`(width, height)`. By default the view's or the video's."""
    short_side: Side | None = None
    """In place of `output_size`: the length of the shorter side. The shape is kept, so `fit` has no effect."""
    fit: Literal["letterbox", "stretch", "crop"] = "letterbox"
    """How a picture of another shape reaches `output_size`."""
    pixels: Literal["rgb", "gray", "gray16", "none"] = "rgb"
    """`gray`: one channel. `gray16`: one of uint16, with the file's own values. `none`: no pixels and no decoding."""
    audio: Annotated[Audio | None, AUDIO_ADVICE] = None
    """Add `audio` and `has_audio` to each sample: `true`, or the options of `audio`."""
    masks: bool = False
    """Add `masks` and `has_mask` to each sample."""
    keypoints: bool = False
    """Add `keypoints` to each sample."""
    segments: bool = False
    """Add the markers that touch each sample, as `segments` in seconds."""
    track_labels: bool = False
    """Add `track_labels`: the markers on each object's track. Objects that are no class then stay."""
    ignored: bool = False
    """Include the objects marked "ignore", such as crowds, and add `is_ignored`."""
    extra: ExtraKeys = []
    """[Keys of `extra`](targets.md#extra) to add, each after `marker.`, `video.`, `object.`, `segment.` or `frame.`."""
    augment: NamedTransforms = []
    """torchvision v2 transforms by name, each with its arguments. They run before `transform`."""

    cache: Folder = None
    """A folder for decoded frames."""
    cache_size: Bytes = ByteSize(100 * 2**30)
    """The most that the cache folder holds."""
    cache_format: Literal["raw", "compact"] = "raw"
    """`compact`: H.264 with short runs, far smaller but lossy. It is locked, and every epoch reads from it."""
    verify: bool = True
    """Check each local video against its `content_hash` at first use."""
    backend: Literal["av", "decord"] = "av"
    """The decoder."""

    @property
    def needs_files(self) -> bool:
        return self.pixels != "none" or self.audio is not None

    @field_validator("follow", mode="before", json_schema_input_type=bool | Follow | None)
    @classmethod
    def _true_means_the_defaults(cls, value: Any) -> Any:
        return ({} if value else None) if isinstance(value, bool) else value

    @field_validator("audio", mode="before", json_schema_input_type=bool | Audio | None)
    @classmethod
    def _true_means_the_usual_sound(cls, value: Any) -> Any:
        return cls._true_means_the_defaults(value)

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        if found := conflicts_among(self):
            raise ValueError(found)
        return self


class OrderOptions(Options):
    """What an epoch draws, and in which order."""

    batch_size: PositiveInt = 1
    """Samples in a batch, on each rank."""
    drop_last: bool = False
    """Leave out the samples that do not fill a batch on every rank."""
    shuffle: bool | Literal["uniform"] = False
    """`true`: the keyframe-aware order. `uniform`: the plain shuffle, slow without a cache."""
    seed: int = 0
    """Fixes the order, the offsets of `jitter` and random transforms."""
    memory: Bytes = ByteSize(2**30)
    """Decoded frames that a worker may hold. It shapes the order, so it never adapts to the machine."""
    num_workers: NonNegativeInt = 0
    """Worker processes, on each rank."""
    samples_per_epoch: PositiveInt | None = None
    """Samples in an epoch, over all ranks. By default the dataset's length."""
    balance: bool = False
    """Draw each class equally often."""
    weights: dict[Text, float] | None = None
    """Relative weights by class name; a class not named has 1. From Python also one number per sample."""
    order_version: int | None = Field(None, ge=1, le=3)
    """An older order, to repeat an old run: 1 is that of the first release. By default the newest."""


class LoaderOptions(OrderOptions):
    """The order, and how batches are delivered."""

    device: Device = None
    """Batches arrive on this torch device, where the pixel-only end of the augmentation runs on whole batches."""
    on_error: Literal["raise", "skip"] = "raise"
    """`skip`: a repeat marked `is_padding` takes the place of a sample that cannot be read."""
    max_skipped: Share = 0.1
    """Stop once more than this share of a rank's epoch has been skipped."""
    prefetch_factor: PositiveInt | None = None
    """Batches that a worker prepares ahead. By default up to 16, as far as they fit in 128 MiB; at least 2."""
    pin_memory: bool = False
    """As in `DataLoader`."""
    persistent_workers: bool = False
    """As in `DataLoader`."""
    timeout: float = Field(0, ge=0)
    """As in `DataLoader`."""
    multiprocessing_context: Literal["fork", "spawn", "forkserver"] | None = None
    """As in `DataLoader`."""
