"""Random transforms that repeat: each draw of a sample runs under a seed of its own."""

import os
import random
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TypeVar

import numpy as np
import torch

In = TypeVar("In")
Out = TypeVar("Out")
_generators = threading.RLock()  # they are global, so threads take turns


def generators_to_itself() -> AbstractContextManager[object]:
    """While this is held, no other thread of this library sets the global generators or looks ahead in them."""
    return _generators


def under_seeds(
    function: Callable[[In], Out], items: Sequence[In], seeds: Sequence[int] | None, torch_alone: bool = False
) -> list[Out]:
    """Apply `function` to each item with the global generators of torch, NumPy and Python set to its seed.

    They are then left as they were, since without workers they are the training loop's too.
    """
    if seeds is None:
        return [function(item) for item in items]
    with _generators:
        states, results = (torch.get_rng_state(), np.random.get_state(), random.getstate()), []
        try:
            for item, seed in zip(items, seeds, strict=True):
                torch.default_generator.manual_seed(seed)
                if not torch_alone:
                    np.random.seed(seed >> 32)
                    random.seed(seed)
                results.append(function(item))
        finally:
            torch.set_rng_state(states[0])
            np.random.set_state(states[1])
            random.setstate(states[2])
    return results


if hasattr(os, "register_at_fork"):  # the thread that holds the lock does not live on in a forked worker
    os.register_at_fork(after_in_child=lambda: globals().update(_generators=threading.RLock()))
