"""Where a batch's pixels lie."""

from math import prod

import torch
from torch.utils.data import get_worker_info

from vidlabel_data.batches.sharing import shared_tensor
from vidlabel_data.frames.cuts import Memory
from vidlabel_data.video.source import Image


def for_sending(shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
    """In a worker this is shared memory, as in `default_collate`, so the batch is not copied on its way out."""
    if get_worker_info() is None:
        return torch.empty(shape, dtype=dtype)
    return shared_tensor(prod(shape) * dtype.itemsize).view(dtype).view(shape)


def movable(pixels: torch.Tensor) -> torch.Tensor:
    """The same memory, in a type that any torch can flip and index. Not all of them can with uint16."""
    return pixels.view(torch.int16) if pixels.dtype == torch.uint16 else pixels


class PixelMemory(Memory):
    """Tensors for samples, and their frames as the sources draw in them: here, as arrays."""

    def tensor(self, shape: tuple[int, ...], is_sent: bool = False) -> torch.Tensor:
        dtype = getattr(torch, self.kind.dtype)
        return for_sending(shape, dtype) if is_sent else torch.empty(shape, dtype=dtype)

    def frames(self, tensor: torch.Tensor) -> list[Image]:
        return list(tensor.numpy())
