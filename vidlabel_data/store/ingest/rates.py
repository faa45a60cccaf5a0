"""The frame rate that is given to a folder of pictures."""

from fractions import Fraction
from numbers import Real
from typing import NamedTuple

from vidlabel_data.errors import DatasetError

_SLOWEST, _FASTEST = 1e-6, 1e6
_LARGEST_DENOMINATOR = 1_000_000


class FolderTiming(NamedTuple):
    rate: Fraction
    may_have_gaps: bool = False  # a label file has listed the pictures, so uneven numbers are no loss
    corrects_rate: bool = True  # of a folder that the dataset knows already


def as_rate(fps: float | Fraction) -> Fraction:
    """`30000 / 1001` gives that fraction back."""
    if isinstance(fps, bool) or not isinstance(fps, Real) or not _SLOWEST <= float(fps) <= _FASTEST:
        raise DatasetError(f"fps is {fps!r:.80}. Give the pictures in a second, from {_SLOWEST:f} to {_FASTEST:,.0f}.")
    return Fraction(float(fps)).limit_denominator(_LARGEST_DENOMINATOR)
