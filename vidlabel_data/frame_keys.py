"""A frame key is `owner << 32 | frame`. It puts the frames of all videos, views or crops on one line.

Owners lie so far apart that plain arithmetic never crosses from one into another, so one vectorised call serves
them all. Each kind of owner has a type of its own: at run time a plain array, but mypy refuses one for another.
"""

from typing import TYPE_CHECKING, Any, NewType, Self

import numpy as np
from numpy.typing import ArrayLike

from vidlabel_data.intervals import Ints

if TYPE_CHECKING:

    class _Keys(np.ndarray[Any, np.dtype[np.int64]]):
        """Picking keys, and moving them by some frames, keeps their kind."""

        def __new__(cls, keys: Ints) -> Self: ...
        def __getitem__(self, which: Any) -> Self: ...
        def __add__(self, frames: Any) -> Self: ...  # type: ignore[override]
        def __sub__(self, frames: Any) -> Self: ...  # type: ignore[override]
        def ravel(self) -> Self: ...  # type: ignore[override]

    class VideoKeys(_Keys): ...

    class ViewKeys(_Keys): ...

    class CropKeys(_Keys): ...

else:
    VideoKeys, ViewKeys, CropKeys = NewType("VideoKeys", Ints), NewType("ViewKeys", Ints), NewType("CropKeys", Ints)

LAST_FRAME = 2**31  # past the end of any video


def pair(high: ArrayLike, low: ArrayLike) -> Ints:
    """Two numbers as one, which sorts by the first."""
    pairs: Ints = (np.asarray(high, np.int64) << 32) + np.asarray(low, np.int64)
    return pairs


def unpair(pairs: Ints) -> tuple[Ints, Ints]:
    return pairs >> 32, pairs & 0xFFFFFFFF


def video_key(video: ArrayLike, frame: ArrayLike) -> VideoKeys:
    return VideoKeys(pair(video, frame))


def view_key(view: ArrayLike, frame: ArrayLike) -> ViewKeys:
    return ViewKeys(pair(view, frame))


def crop_key(crop: ArrayLike, frame: ArrayLike) -> CropKeys:
    return CropKeys(pair(crop, frame))


def video_of(keys: VideoKeys) -> Ints:
    return keys >> 32


def view_of(keys: ViewKeys) -> Ints:
    return keys >> 32


def crop_of(keys: CropKeys) -> Ints:
    return keys >> 32


def frame_of(keys: VideoKeys | ViewKeys | CropKeys) -> Ints:
    return keys & 0xFFFFFFFF
