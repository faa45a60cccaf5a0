"""The decord source, for the files on which decord can be shown to be right.

decord numbers frames by its own table and hides damage, so nothing that it returns can be checked. Each file
is therefore vetted first, by one remembered decode with PyAV.
"""

import importlib
import os
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from vidlabel_data.errors import require
from vidlabel_data.files.locations import is_url, require_unchanged
from vidlabel_data.files.stamps import Stamped
from vidlabel_data.video import timeline_cache
from vidlabel_data.video.faults import UnreadableError, UnsoundTableError
from vidlabel_data.video.file_source import FileSource
from vidlabel_data.video.pyav.bitstream import Bitstream
from vidlabel_data.video.pyav.demuxer import Demuxer
from vidlabel_data.video.pyav.picture import Picture
from vidlabel_data.video.pyav.roles import Role
from vidlabel_data.video.pyav.scan import scan_video
from vidlabel_data.video.pyav.source import AvDecoder
from vidlabel_data.video.timeline import Timeline

_COLOUR_TOLERANCE = 3.0  # mean levels between the two decoders' first pictures
_inherited: list[Any] = []  # freeing a decord reader that came through a fork kills the process


class DecordDecoder:
    def __init__(self, location: Stamped, timeline: Timeline, content_hash: str | None) -> None:
        self._reader: Any = None
        self._location, self._process = location, os.getpid()
        importlib.import_module("torch")  # decord can hang if it is loaded first
        self._decord = require("decord", "decord")
        if is_url(location):
            _refuse("decord would fetch a remote file whole")
        # PyAV checks the timeline against the file, and gives the picture to compare with.
        reference = AvDecoder(location, timeline, content_hash)
        try:
            first = next(reference.decode([0]))
        finally:
            reference.close()
        self.timeline, self.surprises = reference.timeline, reference.surprises
        self.packets_decoded = 0
        if first is None:
            _refuse("it is damaged")
        _vet(location, self.timeline)
        self._next_frame = 0
        try:
            self._reader = self._decord.VideoReader(location, num_threads=1)
            if len(self._reader) != len(self.timeline):
                _refuse(f"decord counts {len(self._reader)} frames, not {len(self.timeline)}")
            self._turns = self._turns_applied(first)
        except (self._decord.DECORDError, RuntimeError):
            _refuse("decord cannot decode it")

    def _turns_applied(self, first: Picture) -> int:
        """decord rotates by the file's own matrix. Its first picture must then be the one that PyAV gives."""
        turns = first.own_turns
        expected, image = first.shown(first.size, 90 * turns).interleaved(), self._image(0)
        if image.shape != expected.shape or np.abs(image - expected.astype(np.int16)).mean() > _COLOUR_TOLERANCE:
            _refuse("decord gives it other colours or another orientation")
        return turns

    def decode(self, frames: Sequence[int]) -> Iterator[Picture | None]:
        for frame in frames:
            if frame >= len(self.timeline):  # decord would hang
                yield None
                continue
            try:
                stored = np.rot90(self._image(frame), self._turns)
                if frame == frames[-1]:
                    self._rest()
            except self._decord.DECORDError:
                _refuse("decord cannot decode it")
            require_unchanged(self._location)  # decord has opened the file by itself
            yield Picture.of_rgb(stored)

    def _rest(self) -> None:
        """Left alone, decord's thread decodes on, until it holds the rest of the file in memory."""
        self._reader.seek(0)
        self._next_frame = 0

    def _image(self, frame: int) -> np.ndarray[Any, Any]:
        start = self.timeline.frames_of(self.timeline.run_of(frame)).start
        self.packets_decoded += frame + 1 - (self._next_frame if start <= self._next_frame <= frame else start)
        self._next_frame = frame + 1
        self._reader.seek_accurate(frame)
        # The user may have set all of decord to return another library's tensors.
        with self._decord.bridge._BridgeScope("native"):
            return np.asarray(self._reader.next().asnumpy())

    def close(self) -> None:
        if self._process != os.getpid():
            _inherited.append(self._reader)
        self._reader = None

    __del__ = close


class DecordSource(FileSource):
    library, decoder = "decord", DecordDecoder


def _vet(location: str, timeline: Timeline) -> None:
    if timeline.slow_reason:
        _refuse(timeline.slow_reason)
    if timeline.has_hidden_state:
        _refuse("its pictures depend on packets before their keyframe")
    entry = timeline_cache.entry_path(location).with_suffix(".decord")
    decoded = timeline_cache.load(entry)
    if decoded is None:
        _vet_packets(location)
        decoded = scan_video(location, "it was vetted for decord")
        timeline_cache.save(entry, decoded)
    if decoded.damaged_frames().size:
        _refuse("it is damaged")
    if decoded.first_pts is None or len(decoded) != len(timeline):
        _refuse("its packets are not its pictures")


def _vet_packets(location: str) -> None:
    with Demuxer(location, quick=True) as demuxer:
        if len(demuxer.container.streams.video) > 1:
            _refuse("it has several video streams")
        try:
            bitstream = Bitstream(demuxer)
            for packet in demuxer:
                if packet.is_discard:
                    _refuse("its edit list discards packets")
                if bitstream.role(packet) is not Role.CLOSED_KEY and packet.is_keyframe:
                    _refuse("it has open GOPs or damaged keyframes")
        except UnsoundTableError as reason:
            _refuse(str(reason))


def _refuse(reason: str) -> NoReturn:
    raise UnreadableError(f'backend="decord" cannot be shown to read it exactly: {reason}. Use backend="av".')
