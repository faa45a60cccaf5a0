"""torchvision transforms as steps from a sample's pixels to its next."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

from vidlabel_data.augment.augmented import Augmented
from vidlabel_data.augment.moves import NO_WAY_BACK, Watched, watching
from vidlabel_data.errors import ConfigError, VidlabelError

Step = Callable[[Augmented], Augmented]
DO_NOTHING = (v2.Identity, v2.ToImage, v2.ToPureTensor, v2.PILToTensor)  # to pixels that are a tensor already
_CONTAINERS = (v2.Compose, v2.RandomApply, v2.RandomChoice, v2.RandomOrder)
_REFUSED = {
    (v2.CutMix, v2.MixUp): "it mixes the samples of a batch. Apply it in the training loop, to the pixels and `label`",
    (v2.FiveCrop, v2.TenCrop): "it makes several pictures of one. Define views for fixed crops",
    (v2.ElasticTransform,): f"{NO_WAY_BACK}. RandomPerspective and RandomAffine are the nearest that do",
    (v2.AugMix,): "it blends copies that are moved differently, so an object has no one place. Use RandAugment",
    (v2.UniformTemporalSubsample,): "the clip's `length`, `stride` and `spread` choose frames, and decode fewer",
    (v2.ConvertBoundingBoxFormat,): "a sample's boxes are always corners. `to_detection` gives a model's format",
    (v2.SanitizeKeyPoints,): "a keypoint that leaves the picture already becomes (0, 0, 0). Leave it out",
    (v2.ToPILImage, v2.ToTensor): "pixels are tensors throughout. For floats use ToDtype, with float32 and scale",
}


def refuse_if_unfit(kind: type) -> None:
    for kinds, reason in _REFUSED.items():
        if issubclass(kind, kinds):
            raise ConfigError(f"Augment cannot use {kind.__name__}: {reason}.")
    if kind.__module__ in ("torchvision.transforms.transforms", "torchvision.transforms.autoaugment"):
        raise ConfigError(f"Labels cannot follow the old {kind.__name__}. Take it from torchvision.transforms.v2.")


def as_it_is_now(transform: Any) -> Any:
    """A copy that later changes to torchvision's transforms do not reach. A user's own code stays the same object."""
    if not type(transform).__module__.startswith("torchvision."):
        return transform
    copied = copy.copy(transform)
    if type(transform) in _CONTAINERS:
        vars(copied)["transforms"] = [as_it_is_now(inner) for inner in transform.transforms]
    return copied


def as_step(transform: Any, always: bool = False) -> Step:
    """Containers pass on whatever they are given, so they are rebuilt around steps. `always` skips no branch."""
    if isinstance(transform, type) or not callable(transform):
        raise ConfigError(
            f"Augment takes transforms such as v2.RandomHorizontalFlip(), not {transform!r:.80}. "
            "For names, use Augment.from_names."
        )
    kind = type(transform)
    refuse_if_unfit(kind)
    if kind not in _CONTAINERS:
        return _Leaf(transform, always)
    steps = [as_step(inner, always) for inner in transform.transforms]
    if always and kind is v2.RandomChoice:
        return lambda sample: [step(copy.deepcopy(sample)) for step in steps][-1]
    container: Step = v2.Compose(steps) if always else kind(steps, *([transform.p] if hasattr(transform, "p") else []))
    return container


class _Leaf:
    """A transform that holds no others. It gets the pixels alone, unless its job needs the boxes."""

    def __init__(self, transform: Any, always: bool) -> None:
        self._transform = transform
        self._is_torchvisions = type(transform).__module__.startswith("torchvision.")
        if self._is_torchvisions:
            self._transform = copy.copy(transform)
            settings = vars(self._transform)
            settings.update({name: _for_watched(x) for name, x in settings.items() if isinstance(x, dict)})
            if always and "p" in settings:
                settings["p"] = 1.0

    def __call__(self, sample: Augmented) -> Augmented:
        name = type(self._transform).__name__
        try:
            with watching(sample.warp):
                pixels = self._apply(sample)
        except Exception as error:
            if isinstance(error, VidlabelError) or not self._is_torchvisions or name == "Lambda":
                raise
            needs_floats = name == "Normalize" and not sample.pixels.is_floating_point()
            raise ConfigError(
                f"Augment: {name} fails on {sample.pixels.dtype} pixels of the shape {tuple(sample.pixels.shape)}: "
                f"{str(error).rstrip('.')}." + " Put ToDtype before it, with float32 and scale." * needs_floats
            ) from error
        if not isinstance(pixels, torch.Tensor) or pixels.shape[-2:] != sample.warp.size[::-1]:
            found = tuple(pixels.shape) if isinstance(pixels, torch.Tensor) else f"a {type(pixels).__name__}"
            raise ConfigError(
                f"Augment: {name} made {found} of pixels {tuple(sample.pixels.shape)} in a way that labels cannot "
                "follow. Move pixels with torchvision.transforms.v2.functional, or do this step after Augment."
            )
        sample.pixels = pixels.as_subclass(torch.Tensor)
        return sample

    def _apply(self, sample: Augmented) -> Any:
        transform, pixels = self._transform, sample.pixels.as_subclass(Watched)
        if not isinstance(transform, v2.RandomIoUCrop | v2.SanitizeBoundingBoxes):
            return transform(pixels)
        boxes = tv_tensors.BoundingBoxes(sample.boxes(), format="XYXY", canvas_size=sample.warp.size[::-1])
        if isinstance(transform, v2.SanitizeBoundingBoxes):
            limits = {"min_size": transform.min_size, "min_area": transform.min_area}
            sample.kept &= v2.functional.sanitize_bounding_boxes(boxes, **limits)[1].numpy()
        elif boxes.any():  # it would search in vain for a crop around an object
            pixels, boxes = transform(pixels, boxes)
            sample.kept &= boxes.any(dim=1).numpy()
        return pixels


def _for_watched(setting: dict[Any, Any]) -> dict[Any, Any]:
    """A fill or a dtype may be given by type, and torchvision looks up the exact one."""
    kind = next((kind for kind in (tv_tensors.Image, tv_tensors.Video) if kind in setting), None)
    return setting if kind is None else setting | {Watched: setting[kind]}
