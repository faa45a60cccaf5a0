"""What `VideoReader.read` is asked for, as whole numbers within the limits."""

import operator
from collections.abc import Iterable
from numbers import Real
from typing import Any

from vidlabel_data.errors import ConfigError
from vidlabel_data.limits import IMAGE_SIDE, check_fits_in_memory
from vidlabel_data.spec import view
from vidlabel_data.video.pyav.picture import check_geometry
from vidlabel_data.video.source import Rectangle, Size

_SURELY_FITS = 64 << 20  # bytes: not worth asking the system about


def read_arguments(frames: Any, region: Any, size: Any, within: Size) -> tuple[list[int], Rectangle, Size]:
    if isinstance(region, view.Region):
        region = (region.x, region.y, region.width, region.height)
    x, y, width, height = (0, 0, *within) if region is None else _whole(region, "region", "(x, y, width, height)", 4)
    region = (x, y, width, height)
    if size is not None:
        width, height = _whole(size, "size", "(width, height)", 2)
        IMAGE_SIDE.check(max(width, height), f"size is {(width, height)}", "Ask for a smaller one.")
    check_geometry(region, (width, height), within)
    if not isinstance(frames, Iterable) or getattr(frames, "ndim", None) == 0:
        frames = [frames]
    if isinstance(frames, range):  # it may be too long to list
        _check_memory(max(0, (frames.stop - frames.start) // frames.step), width, height)
    numbers = _whole(frames, "frames", "frame numbers")
    _check_memory(len(numbers), width, height)
    return numbers, region, (width, height)


def _check_memory(count: int, width: int, height: int) -> None:
    if (size := 3 * count * width * height) > _SURELY_FITS:
        check_fits_in_memory(size, f"{count:,} frames of {width}x{height}", "Read fewer at a time, or give a `size`.")


def _whole(values: Any, name: str, form: str, count: int | None = None) -> list[int]:
    try:
        numbers = [int(float(x)) if isinstance(x, Real) and _is_whole_float(x) else operator.index(x) for x in values]
        if count in (None, len(numbers)):
            return numbers
    except TypeError:
        pass
    raise ConfigError(f"{name} is {values!r:.80}. Give {form}, as whole numbers.")


def _is_whole_float(number: Real) -> bool:
    return not hasattr(number, "__index__") and float(number).is_integer()
