"""torchvision's colour functions, with arguments of its own for each sample.

A kernel takes floats (B, T, C, H, W), which it may overwrite, and one call for each sample. With `levels` they stand
for uint8, and are rounded where torchvision rounds. It returns None for what it leaves to torchvision.
No kernel reads a value back from the device, and no sample's arithmetic depends on the others.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv2d, pad

from vidlabel_data.augment.tail.tail import Call
from vidlabel_data.intervals import Floats

Kernel = Callable[[Tensor, bool, Sequence[Call]], Tensor | None]


def upload(numbers: Any, dtype: torch.dtype, device: torch.device) -> Tensor:
    """Without waiting for the device, which a copy from unpinned memory would."""
    tensor = torch.as_tensor(numbers, dtype=dtype)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def _columns(rows: Sequence[Sequence[float]], values: Tensor) -> Tensor:
    """(B, 1, K, 1, 1) from K numbers for each sample."""
    dtype = torch.promote_types(values.dtype, torch.float32)
    return upload(rows, dtype, values.device).view(len(rows), 1, -1, 1, 1)


def _grey(values: Tensor, levels: bool) -> Tensor:
    if values.shape[2] == 1:
        return values.clone()
    red, green, blue = values.chunk(3, 2)
    grey = red.mul(0.2989).add_(green, alpha=0.587).add_(blue, alpha=0.114)
    return grey.floor_() if levels else grey


def _to_grey(values: Tensor, levels: bool, calls: Sequence[Call]) -> Tensor:
    grey = _grey(values, levels)
    return grey.expand(-1, -1, calls[0][1][0], -1, -1).contiguous()


def _blend(values: Tensor, levels: bool, calls: Sequence[Call]) -> Tensor:
    """Brightness, contrast and saturation: a mix with black, with the frame's mean grey, or with each pixel's grey."""
    if values.shape[2] == 1:  # one channel has no saturation
        calls = [("adjust_brightness", (1.0,)) if call[0] == "adjust_saturation" else call for call in calls]
    names = {name for name, _ in calls}
    rows = [(x, 1 - x, name == "adjust_contrast", name == "adjust_saturation") for name, (x,) in calls]
    own, others, of_mean, of_grey = _columns(rows, values).chunk(4, 2)
    if names == {"adjust_brightness"}:
        values.mul_(own)
    else:
        other = grey = _grey(values, levels)
        if "adjust_contrast" in names:
            other = _mean(grey)
        if len(names) > 1:
            other = grey.mul(of_grey).addcmul_(other, of_mean)
        if len(calls) == 1 and values.is_cpu:  # there, a product of two single numbers is not vectorised
            values.mul_(own).add_(other, alpha=rows[0][1])
        else:
            values.mul_(own).addcmul_(other, others)
    return values.clamp_(0, 255).floor_() if levels else values.clamp_(0, 1)


def _mean(grey: Tensor) -> Tensor:
    """A GPU adds in an order that depends on the batch's size. In doubles that does not show."""
    dtype = torch.float64 if grey.is_cuda else None
    return grey.mean((2, 3, 4), keepdim=True, dtype=dtype).to(grey.dtype)


def _hue(values: Tensor, levels: bool, calls: Sequence[Call]) -> Tensor | None:
    """A turn of hue keeps each pixel's highest and lowest channel, and moves it along a hexagon with sides `span`.

    Measured along the hexagon, a channel is `high` within one side of its own corner, and `low` beyond two.
    That needs neither the divisions nor the six cases of a way through HSV.
    """
    if values.shape[2] == 1 or any(abs(turn) > 0.5 for _, (turn,) in calls):
        return None
    dtype, values = values.dtype, values.float()
    red, green, blue = values.chunk(3, 2)
    high, low = values.amax(2, keepdim=True), values.amin(2, keepdim=True)
    span = high - low
    from_red = (high - red).add_(green).add_(blue).sub_(low, alpha=2).copysign_(green - blue)
    sides = _columns([[(6 * turn - corner + 3) % 6 - 3 for corner in (0, 2, 4)] for _, (turn,) in calls], values)
    from_opposite = torch.addcmul(from_red, span, sides, out=values).abs_().sub_(span, alpha=3).abs_()
    values = from_opposite.add_(low - span).clamp_(low, high)
    if levels:
        return values.mul_(255.999 / 255).floor_()  # as torchvision makes uint8 of floats
    return torch.where(values == high, values, values.clamp(0, 1)).to(dtype)


def _permute(values: Tensor, levels: bool, calls: Sequence[Call]) -> Tensor:
    if len(calls) == 1 and values.is_cpu:
        return values[:, :, calls[0][1][0]]
    orders = upload([order for _, (order,) in calls], torch.int64, values.device)
    return values.gather(2, orders[:, None, :, None, None].expand_as(values))


def _blur(values: Tensor, levels: bool, calls: Sequence[Call]) -> Tensor | None:
    """Across and then down."""
    (across, down), (height, width) = calls[0][1][0], values.shape[-2:]
    if across // 2 >= width or down // 2 >= height:
        return None
    planes = values.reshape(len(calls), -1, height, width).to(torch.promote_types(values.dtype, torch.float32))
    planes = pad(planes, [across // 2, across // 2, down // 2, down // 2], mode="reflect")
    sigmas = np.array([sigma[0] for _, (_, sigma) in calls])[:, None]
    for taps, axis in ((across, 3), (down, 2)):
        bells = np.exp(-0.5 * ((np.arange(taps) - taps // 2) / sigmas) ** 2)
        weigh = _add_shifted if len(calls) == 1 and values.is_cpu else _convolve
        planes = weigh(planes, bells / bells.sum(1, keepdims=True), axis)
    blurred = planes.reshape(values.shape).to(values.dtype)
    return blurred.round_() if levels else blurred


def _add_shifted(planes: Tensor, weights: Floats, axis: int) -> Tensor:
    """On a CPU this beats a convolution of so few planes, and it can leave out what a float would not notice."""
    length = planes.shape[axis] - weights.shape[1] + 1
    (first, weight), *others = ((at, x) for at, x in enumerate(weights[0].tolist()) if x > 1e-8)
    total: Tensor = planes.narrow(axis, first, length) * weight
    for at, weight in others:
        total.add_(planes.narrow(axis, at, length), alpha=weight)
    return total


def _convolve(planes: Tensor, weights: Floats, axis: int) -> Tensor:
    """Each plane is a group of one convolution. A single group would go to another algorithm, so it is doubled."""
    samples, each = planes.shape[:2]
    groups = max(samples * each, 2)
    shape = (groups, 1, 1, -1) if axis == 3 else (groups, 1, -1, 1)
    kernels = upload(weights.repeat(groups // samples, 0), planes.dtype, planes.device).view(shape)
    with torch.autocast("cuda" if planes.is_cuda else "cpu", enabled=False):
        done = conv2d(planes.flatten(0, 1).expand(1, groups, -1, -1), kernels, groups=groups)
    return done[0, : samples * each].unflatten(0, (samples, each))  # type: ignore[no-any-return]


def _erase(values: Tensor, levels: bool, calls: Sequence[Call]) -> Tensor:
    def as_pixels(fill: Any) -> Tensor:
        return upload(torch.from_numpy(fill).to(torch.uint8) if levels else fill, values.dtype, values.device)

    top, left, height, width, fill = calls[0][1]
    if len(calls) == 1:
        values[..., top : top + height, left : left + width] = as_pixels(fill)
        return values
    bounds = upload([(y, y + h, x, x + w) for _, (y, x, h, w, _) in calls], torch.int64, values.device)
    tops, bottoms, lefts, rights = bounds.view(-1, 1, 4, 1, 1).chunk(4, 2)
    rows, columns = (torch.arange(length, device=values.device) for length in values.shape[-2:])
    inside = ((rows[:, None] >= tops) & (rows[:, None] < bottoms)) & ((columns >= lefts) & (columns < rights))
    fills = [arguments[4] for _, arguments in calls]
    if all(x.shape[1:] == (1, 1) for x in fills):
        return torch.where(inside, as_pixels(np.stack(fills))[:, None], values)
    noise = as_pixels(np.concatenate([x.ravel() for x in fills]))
    return torch.where(inside, torch.empty_like(values[:, :1]).masked_scatter_(inside, noise), values)


def _normalize(values: Tensor, levels: bool, calls: Sequence[Call]) -> Tensor | None:
    mean, deviation = calls[0][1]
    if levels or not all(deviation) or not {len(mean), len(deviation)} <= {1, values.shape[2]}:
        return None
    both = upload(mean + deviation, values.dtype, values.device).view(-1, 1, 1)
    return values.sub_(both[: len(mean)]).div_(both[len(mean) :])


KERNELS: dict[str, Kernel] = {
    "adjust_brightness": _blend,
    "adjust_contrast": _blend,
    "adjust_saturation": _blend,
    "adjust_hue": _hue,
    "rgb_to_grayscale": _to_grey,
    "permute_channels": _permute,
    "gaussian_blur": _blur,
    "erase": _erase,
    "normalize": _normalize,
}
