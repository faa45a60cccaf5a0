"""What one sequential decode of a file's sound saw. Only that tells where samples lie, to the sample."""

import io
import zipfile
from array import array
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.files.atomic import write_atomically
from vidlabel_data.files.stamps import Stamped
from vidlabel_data.files.user_cache import user_cache_path
from vidlabel_data.intervals import Ints
from vidlabel_data.video.faults import UnreadableError
from vidlabel_data.video.pyav import library_versions
from vidlabel_data.video.pyav.demuxer import MATROSKA, MP4
from vidlabel_data.video.pyav.sound import Frame, PacketName, SoundFile
from vidlabel_data.video.sound.placing import Clock, place

OPENING_S = 20  # this much is always decoded from the start, as one block
_VERSION = 1
_LEAST_SLACK_S = 0.002  # timestamps may have been milliseconds in an earlier container


@dataclass(frozen=True)
class SoundIndex:
    rate: int
    start_s: float  # of the first sample, on the container's clock
    picture_start_s: float  # as the header has it
    # One entry for each packet.
    positions: Ints
    pts: Ints
    checksums: NDArray[np.uint64]
    begins: Ints  # the samples decoded before it. A last entry has those of all
    # As in `Placing`.
    stretches: Ints
    damaged: Ints

    @property
    def nbytes(self) -> int:
        return 4 * self.begins.nbytes

    @property
    def is_one_block(self) -> bool:
        return bool(self.begins[-2] < OPENING_S * self.rate)

    def name(self, packet: int) -> PacketName:
        return PacketName(int(self.positions[packet]), int(self.pts[packet]), int(self.checksums[packet]))


def scan(file: SoundFile, has_true_times: bool) -> tuple[SoundIndex | None, list[Frame]]:
    """Decode a file that was just opened. Its index, or None if it has no sound, and the frames of its first block."""
    if not file.has_sound:
        return None, []
    decoder, timebase, opening = file.new_decoder(), file.timebase, list[Frame]()
    assert decoder is not None
    positions, pts, checksums, counts, faults = (array(kind) for kind in "qqQqB")
    times = array("d")
    rate = total = 0
    for name, packet in file.packets():
        frames = decoder.decode(packet, rate)
        # A broadcast or an AVI may begin in the middle of a packet. That is no damage.
        faults.append(frames is None and (rate > 0 or file.format in (MP4, MATROSKA)))
        frames = frames or []
        rate = rate or (frames[0].sample_rate if frames else 0)
        if total < OPENING_S * rate:
            opening += frames
        positions.append(name.position)
        pts.append(name.pts)
        checksums.append(name.checksum)
        counts.append(sum(frame.samples for frame in frames))
        times.append(np.nan if not frames or frames[0].pts is None else frames[0].pts)
        total += counts[-1]
    if not total:
        if file.is_cut or any(faults) or (counts and file.format not in (MP4, MATROSKA)):
            raise UnreadableError("none of it can be decoded. Restore the file, or leave it out.")
        return None, []
    rest = decoder.decode(None, rate) or []
    opening += rest if total - counts[-1] < OPENING_S * rate else []
    counts[-1] += sum(frame.samples for frame in rest)

    is_counted = file.format == "avi"  # its tick is a whole packet, and is exact
    clock = Clock(max(_LEAST_SLACK_S, 0 if is_counted else float(timebase)), has_true_times, is_counted)
    times_s = np.array(times) * timebase.numerator / timebase.denominator
    start_s, *spans = place(times_s, np.array(counts), np.array(faults, bool), rate, clock, file.is_cut)
    columns = np.array(positions), np.array(pts), np.array(checksums), np.append(0, np.cumsum(counts))
    return SoundIndex(rate, start_s, file.picture_start_s, *columns, *spans), opening


def entry_path(file: Stamped, has_true_times: bool) -> Path:
    libraries = library_versions["libavcodec"], library_versions["libavformat"]
    return user_cache_path("sound", _VERSION, libraries, str(file), file.stamp, has_true_times)


def save(path: Path, index: SoundIndex) -> None:
    np.savez(buffer := io.BytesIO(), **vars(index))
    with suppress(OSError):  # a read-only cache only costs time
        write_atomically(path, buffer.getvalue(), durable=False)


def load(path: Path) -> SoundIndex | None:
    """None if there is no entry, or a damaged one: the archive has checksums."""
    with suppress(OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile):
        with np.load(io.BytesIO(path.read_bytes())) as saved:
            values: dict[str, Any] = {name: x if x.ndim else x.item() for name, x in saved.items()}
        return SoundIndex(**values)
    return None
