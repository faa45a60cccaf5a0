"""How much memory a step takes in Python objects and NumPy arrays."""

import multiprocessing
import tracemalloc

import torch


def peak_bytes(step):
    """The most that `step()` holds at once. It runs in a fork, so it must make its own assertions.

    The fork ends without `tracemalloc.stop`, which crashes the process if a library's thread enters Python just then
    (https://github.com/python/cpython/issues/128679).
    """
    context = multiprocessing.get_context("fork")
    peak = context.RawValue("q")

    def traced():
        torch.set_num_threads(1)  # OpenMP's threads do not outlive a fork, and it would wait for them
        tracemalloc.start()
        step()
        peak.value = tracemalloc.get_traced_memory()[1]

    child = context.Process(target=traced, daemon=True)
    child.start()
    child.join()
    assert child.exitcode == 0, "the step failed: see the captured stderr"
    assert peak.value > 0
    return peak.value
