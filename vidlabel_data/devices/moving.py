"""Which device a name means, and how a batch gets there."""

from typing import Any

import torch
from torch import Tensor

from vidlabel_data.batches.nested import map_tensors
from vidlabel_data.errors import ConfigError, brief


def check_device(name: str) -> torch.device:
    """It does not start CUDA, since the ranks may yet be forked."""
    try:
        device = torch.device(name)
    except RuntimeError:
        raise ConfigError(
            f"device is {brief(name)}, which torch does not know. Give 'cuda', 'cuda:1' or 'cpu', for example."
        ) from None
    if device.type not in ("cpu", "meta"):
        count = getattr(getattr(torch, device.type, None), "device_count", int)()
        if (device.index or 0) >= count:
            raise ConfigError(
                f"device is {name!r}, but torch {torch.__version__} finds {count or 'no'} {device.type} "
                f"device{'s' * (count != 1)} here. Give {'a lower number' if count else repr('cpu')}, or leave it out."
            )
    return device


def numbered(device: torch.device) -> torch.device:
    """Plain `cuda` is this thread's current GPU, which frameworks set for each rank after the loader is made."""
    return torch.device("cuda", torch.cuda.current_device()) if device == torch.device("cuda") else device


def to_device(batch: Any, device: torch.device) -> Any:
    """With every tensor on `device`. Copies to a GPU are only queued, on its current stream."""

    def moved(tensor: Tensor) -> Tensor:
        if device.type == "cuda" and tensor.is_cpu and tensor.layout == torch.strided:
            pinned = tensor if tensor.is_pinned() else tensor.contiguous().pin_memory()
            return pinned.to(device, non_blocking=True)
        return tensor if device.type == "mps" and tensor.dtype == torch.float64 else tensor.to(device)  # it has none

    return map_tensors(batch, moved, lambda other: other.to(device) if hasattr(other, "to") else other)
