"""Numbers as text formats hold them."""

import numpy as np
from numpy.typing import NDArray


def decimal(value: float) -> str:
    """To a thousandth, with no exponent and no needless zeros."""
    return f"{round(value, 3) + 0:.3f}".rstrip("0").rstrip(".")


def run_lengths(changes: NDArray[np.int64], total: int) -> list[int]:
    """The runs of `total` pixels that change at these places, starting with the unset ones."""
    return list(np.diff(changes[changes < total], prepend=0, append=total).tolist())
