"""A video's true length, the time of each frame, and where decoding can start."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.intervals import Ints

NO_VALUE = np.iinfo(np.int64).min
DAMAGED = 0
FRAME_RECORD = np.dtype([("packet", "<i8"), ("checksum", "<u8")])
ENTRY_RECORD = np.dtype([("packet", "<i8"), ("checksum", "<u8"), ("position", "<i8"), ("pts", "<i8"), ("dts", "<i8")])


@dataclass(frozen=True, eq=False)
class ChecksumIndex:
    """What one sequential decode saw, for a file whose timestamps do not name its pictures."""

    frames: NDArray[np.void]
    """A `FRAME_RECORD` per frame: the number of the packet that gave it, and its checksum or `DAMAGED`."""
    entries: NDArray[np.void]
    """An `ENTRY_RECORD` per run: how to find and recognise its first packet."""
    setups: Ints
    """The numbers of the packets that change what the decoder keeps across keyframes, such as a palette."""


@dataclass(frozen=True, eq=False)
class Timeline:
    """The frames of one video, as a sequential decode gives them. `len()` is their number."""

    times_s: NDArray[np.float64]
    """Seconds from the first frame, strictly rising."""
    run_starts: Ints
    """Where decoding can start, rising from 0. Run k is `run_starts[k]` to `run_starts[k + 1] - 1`."""
    slow_reason: str | None = None
    """Why the file had to be decoded to be indexed, and is read by counting pictures."""
    stored_size: tuple[int, int] = (0, 0)
    """(width, height) of the first picture, before rotation."""
    rotation: int = 0
    """Degrees clockwise from the stored picture to the displayed one."""
    timebase: Fraction = Fraction(1)
    first_pts: int | None = None
    """None unless `times_s` are the pictures' own timestamps."""
    from_index: bool = False
    """Whether this is a stored index, taken on trust until the file is opened."""
    checksums: ChecksumIndex | None = None
    checked: Literal["packets", "keyframes"] | None = None
    """What was read to show that timestamps name the pictures. If nothing, the first read makes up for that."""
    has_hidden_state: bool = False
    """Whether pictures may depend on more than the stream's header and their own run. Known once it is checked."""

    def __len__(self) -> int:
        return len(self.times_s)

    def pts(self) -> Ints | None:
        """Each frame's timestamp in ticks of `timebase`, if the pictures have true ones."""
        if self.first_pts is None:
            return None
        return np.rint(self.times_s / float(self.timebase)).astype(np.int64) + self.first_pts

    def damaged_frames(self) -> Ints:
        """The frames known to be damaged. Only a file that was decoded to be indexed knows of any."""
        return np.flatnonzero(self.checksums.frames["checksum"] == DAMAGED if self.checksums else [])

    def run_of(self, frame: int) -> int:
        return int(self.run_starts.searchsorted(frame, side="right")) - 1

    def frames_of(self, run: int) -> range:
        is_last = run + 1 == len(self.run_starts)
        return range(self.run_starts[run], len(self) if is_last else self.run_starts[run + 1])


def seconds_from_first(pts: Ints, timebase: Fraction) -> NDArray[np.float64]:
    seconds: NDArray[np.float64] = (pts - pts[0]).astype(np.float64) * timebase.numerator / timebase.denominator
    return seconds
