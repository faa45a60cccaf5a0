"""The NVDEC source: each run is decoded on the card, or else on the CPU, which has the last word on damage."""

import time
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple, cast

import torch

from vidlabel_data.errors import StorageError, VideoError
from vidlabel_data.files.stamps import FileChangedError
from vidlabel_data.video.faults import IndexMismatchError, UnreadableError, UnsoundTableError
from vidlabel_data.video.nvdec import driver as drivers
from vidlabel_data.video.nvdec.engine import DoubtError, Engine, Kind, UnfitError, engine_of_thread
from vidlabel_data.video.nvdec.feed import Feed
from vidlabel_data.video.nvdec.painter import Colours, Painter, Planes, Target, colours_of
from vidlabel_data.video.pyav import FFmpegError
from vidlabel_data.video.pyav.bitstream import Bitstream
from vidlabel_data.video.pyav.by_timestamp import RunSeeker
from vidlabel_data.video.pyav.demuxer import Demuxer
from vidlabel_data.video.pyav.display import surprises
from vidlabel_data.video.pyav.packet_table import first_picture
from vidlabel_data.video.pyav.picture import Picture, check_geometry
from vidlabel_data.video.pyav.source import PyAVSource
from vidlabel_data.video.source import Image, Wanted
from vidlabel_data.video.trust import checked_timeline

_KERNEL_VERSION = 1
# Only for these two codecs does the card report damage.
_PROFILES = {"h264": ("Constrained Baseline", "Baseline", "Main", "High"), "hevc": ("Main", "Main 10")}


class _Look(NamedTuple):
    kind: Kind
    colours: Colours
    surprises: list[str]


@lru_cache(maxsize=4096)
def _look_at(location: str, stamp: str) -> _Look | None:
    """What the software decoder makes of a file's first picture, if it is one for the card."""
    with Demuxer(location, quick=True) as demuxer:
        if demuxer.codec not in _PROFILES or (bitstream := Bitstream(demuxer)).preamble:
            return None
        picture = Picture(first_picture(demuxer, bitstream))
        colours = colours_of(picture)
        if colours is None or demuxer.decoder.profile not in _PROFILES[demuxer.codec]:
            return None
        return _Look(Kind(demuxer.codec, colours.depth, picture.size), colours, surprises(picture.frame, demuxer))


class NvdecSource(PyAVSource):
    """Its images are tensors on a GPU, drawn on the thread's current stream."""

    _seeker: RunSeeker | None = None
    _feed: Feed | None = None
    _is_unfit = False

    @classmethod
    def version(cls) -> str:
        return f"{_KERNEL_VERSION} with av {super().version()}"

    @classmethod
    def device(cls) -> torch.device:
        return drivers.driver_for().device

    def images(self, wanted: Sequence[Wanted]) -> Iterator[Image | VideoError]:
        if any(a.frame > b.frame for a, b in pairwise(wanted)):
            raise ValueError("frames must not step back")
        given = next((x.out.device for x in wanted if isinstance(x.out, torch.Tensor) and x.out.is_cuda), None)
        driver = drivers.driver_for(given)
        runs = self.timeline.run_starts.searchsorted([x.frame for x in wanted], side="right").tolist()
        for _, group in groupby(zip(runs, wanted, strict=True), lambda pair: pair[0]):
            targets: dict[int, list[Target]] = {}
            for _, one in group:
                targets.setdefault(one.frame, []).append(
                    (one.region, self._image_for(one, driver.device), one.is_folded)
                )
            errors = self._draw_run(targets, driver)
            for frame, of_frame in targets.items():
                for _, image, _ in of_frame:
                    yield errors.get(frame, image)

    def _image_for(self, wanted: Wanted, device: torch.device) -> torch.Tensor:
        """The kernel checks no bounds, so all that it is given is checked here."""
        check_geometry(wanted.region, wanted.size, self.size)
        out, shape = cast(torch.Tensor | None, wanted.out), (3, wanted.size[1], wanted.size[0])
        if out is None:
            return torch.empty(shape, dtype=torch.uint8, device=device)
        if out.dtype is not torch.uint8 or out.shape != shape or out.device != device:
            raise ValueError(f"`out` must be a uint8 tensor of the shape {shape} on {device}")
        return out

    def _draw_run(self, targets: dict[int, list[Target]], driver: drivers.Driver) -> dict[int, VideoError]:
        painter, errors = Painter(driver, self.size, self._rotation), {}
        with driver.current():
            drawn = self._try_the_card(targets, painter, engine_of_thread(driver))
            if len(drawn) == len(targets):
                return {}
            for frame, picture in self.pictures(frame for frame in targets if frame not in drawn):
                if isinstance(picture, VideoError):
                    errors[frame] = picture
                    continue
                since = time.perf_counter()
                painter.upload(picture, targets[frame])
                self.resize_s += time.perf_counter() - since
                self.frames_on_cpu += 1
        return errors

    def _try_the_card(self, targets: dict[int, list[Target]], painter: Painter, engine: Engine) -> set[int]:
        """The frames that it drew. Whatever is wrong with the file, the CPU path finds it again, and words it."""
        if self._is_unfit:
            return set()
        try:
            return self._draw_on_card(targets, painter, engine)
        except BaseException as fault:
            engine.abandon()
            self._close_seeker()
            if isinstance(fault, UnfitError | UnsoundTableError | IndexMismatchError):
                self._is_unfit = True
            elif isinstance(fault, StorageError) or not isinstance(fault, _LEFT_TO_THE_CPU):
                raise
            return set()

    def _draw_on_card(self, targets: dict[int, list[Target]], painter: Painter, engine: Engine) -> set[int]:
        file, look = self._opened()
        frames = {frame for frame in targets if 0 <= frame < len(file.timeline)}
        if not frames:
            return frames

        def receive(frame: int, planes: Planes) -> None:
            since = time.perf_counter()
            painter.draw(planes, look.colours, targets[frame])
            self.resize_s += time.perf_counter() - since

        run, feed = file.timeline.run_of(min(frames)), self._feed
        if feed is None or not feed.can_give(frames, file.timeline.frames_of(run).start, engine):
            feed = self._feed = Feed(file, run, look.kind, engine)
        before = feed.packets_decoded
        try:
            feed.deliver(frames, painter.stream, receive)
        finally:
            self._packets_before += feed.packets_decoded - before
        return frames

    def _opened(self) -> tuple[RunSeeker, _Look]:
        if self._seeker is None or self._seeker.timeline is not self.timeline:  # the CPU path may have corrected it
            self._close_seeker()
            location = self._file()
            timeline = self._timeline = checked_timeline(location, self.timeline, self._content_hash)
            look = None if timeline.checksums or timeline.first_pts is None else _look_at(location, location.stamp)
            if look is None or look.kind.size != self._stored_size:
                raise UnfitError("it needs the slow path, or is of a kind that the card does not take")
            self._warn_of(look.surprises)
            self._seeker, self._look = RunSeeker(location, timeline), look
        return self._seeker, self._look

    def close(self) -> None:
        self._close_seeker()
        super().close()

    def _close_seeker(self) -> None:
        if self._seeker is not None:
            self._seeker.close()
        self._seeker = self._feed = None


_LEFT_TO_THE_CPU = (DoubtError, UnreadableError, FileChangedError, VideoError, FFmpegError, OSError)
