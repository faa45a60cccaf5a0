"""torchvision's transforms as a transform of samples."""

from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any, Self

import torch

from vidlabel_data.augment.augmented import Augmented
from vidlabel_data.augment.seeding import under_seeds
from vidlabel_data.batches.collation import PIXEL_KEYS, Sample
from vidlabel_data.config.options import DatasetOptions
from vidlabel_data.errors import ConfigError, require
from vidlabel_data.limits import check_nesting
from vidlabel_data.video.pixel_kinds import PIXEL_KINDS

_MIN_VISIBILITY: float = DatasetOptions.model_fields["min_visibility"].default


class Augment:
    """torchvision v2 transforms as a `transform`: `Augment([v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()])`.

    One draw moves all frames of a clip, with their boxes, masks and keypoints. An object that keeps less than
    `min_visibility` of its box leaves every field, and a keypoint that leaves the picture becomes (0, 0, 0).
    A mirrored picture has its symmetric keypoints swapped, and `to_source` still finds the source pixels.
    """

    def __init__(
        self, transforms: Iterable[Callable[..., Any]] | Callable[..., Any], *, min_visibility: float = _MIN_VISIBILITY
    ) -> None:
        require("torchvision", "vision")
        from vidlabel_data.augment.steps import as_it_is_now, as_step

        if not 0 <= min_visibility <= 1:
            raise ConfigError(f"Augment: min_visibility is {min_visibility}, but must be from 0 to 1.")
        is_list = isinstance(transforms, Iterable) and not isinstance(transforms, str)
        self.transforms: tuple[Any, ...] = tuple(transforms) if is_list else (transforms,)  # type: ignore[arg-type]
        self.min_visibility = min_visibility
        self._steps = [as_step(transform) for transform in self.transforms]
        self._as_given = [as_it_is_now(transform) for transform in self.transforms]

    @classmethod
    def from_names(cls, entries: Iterable[str | Mapping[str, Any]], *, min_visibility: float = _MIN_VISIBILITY) -> Self:
        """From the list of the `augment` option: `["RandomHorizontalFlip", {"RandomRotation": {"degrees": 10}}]`."""
        require("torchvision", "vision")
        from vidlabel_data.augment.names import transforms_named

        check_nesting(entries, "augment")
        return cls(transforms_named(entries), min_visibility=min_visibility)

    def rehearse(self, width: int, height: int, *, pixels: str = "rgb") -> None:
        """Run every transform, however unlikely, on a blank picture, to meet now the errors of an hour later."""
        from vidlabel_data.augment.steps import as_step

        channels, dtype = PIXEL_KINDS[pixels]
        blank = Augmented({"image": torch.zeros((channels or 3, height, width), dtype=getattr(torch, dtype))}, "image")
        steps = [as_step(transform, always=True) for transform in self._as_given]
        under_seeds(lambda sample: reduce(_apply, steps, sample), [blank], [0])

    def __call__(self, sample: Sample) -> Sample:
        """A new sample. The one given stays as it is."""
        key = next((key for key in reversed(PIXEL_KEYS) if isinstance(sample, Mapping) and key in sample), None)
        if not (key or (isinstance(sample, Mapping) and "image_size" in sample)) or "sample_index" in sample:
            raise ConfigError("Augment takes one sample, a dict with `image` or `video`. Give it as `transform=`.")
        return reduce(_apply, self._steps, Augmented(sample, key)).result(self.min_visibility)

    def __repr__(self) -> str:
        return f"Augment({list(self.transforms)})"


def _apply(sample: Augmented, step: Callable[[Augmented], Augmented]) -> Augmented:
    return step(sample)
