"""Each measurement has a process of its own, so that it inherits no memory and nothing remembered."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
