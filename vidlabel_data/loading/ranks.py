"""This process's place in a distributed run."""

import os

import torch.distributed


def find_rank() -> tuple[int, int]:
    """(rank, world size): from the process group, or before that exists from what `torchrun` sets."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    if "RANK" in os.environ and "WORLD_SIZE" in os.environ:
        return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    return 0, 1
