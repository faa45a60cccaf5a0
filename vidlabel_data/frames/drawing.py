"""Frame keys to images: one pass over each video's source, whatever the number of crops."""

import time
import weakref
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from vidlabel_data.errors import VideoError
from vidlabel_data.frame_keys import CropKeys, frame_of, video_of
from vidlabel_data.frames.costs import Costs
from vidlabel_data.frames.cuts import Cut, Memory
from vidlabel_data.intervals import Ints, group_starts
from vidlabel_data.selection.geometry import GeometryRow
from vidlabel_data.selection.selection import Selection
from vidlabel_data.store import verify_video
from vidlabel_data.video.source import FrameSource, Image, Wanted
from vidlabel_data.video.sources import source_for

_OPEN_VIDEOS = 8
_OPEN_PIXELS = 4 * 3840 * 2160  # a decoder holds up to about 20 pictures, so this area is under 1 GiB


class Videos:
    """A selection's videos, of which the ones used last stay open. It counts its work in `costs`."""

    def __init__(self, selection: Selection, costs: Costs, memory: Memory | None = None) -> None:
        self._selection, self._costs = selection, costs
        self._memory = memory or Memory(selection.pixel_kind)
        self._open: OrderedDict[int, FrameSource] = OrderedDict()
        self._verified: set[int] = set()
        weakref.finalize(self, _close, self._open)

    def verify(self, number: int) -> None:
        if self._selection.options.verify and number not in self._verified:
            video = self._selection.videos[number]
            verify_video(video.location, video.metadata, stamp=video.stamp)
            self._verified.add(number)

    def draw(self, cuts: Sequence[Cut]) -> dict[int, VideoError]:
        """A `Drawer` whose regions are in the video's displayed pixels."""
        keys, failures = CropKeys(np.array([cut.key for cut in cuts])), {}
        frames, has_whole = frame_of(keys).tolist(), any(cut.region is None for cut in cuts)
        geometry = self._selection.crops.geometry(keys).each() if has_whole else []
        for video, part in self._by_video(keys):
            wanted = []
            for at in part.tolist():
                _, region, out = cuts[at]
                if region is None:
                    wanted.append(_whole(frames[at], geometry[at], out))
                else:
                    _, height, width = out.shape
                    wanted.append(Wanted(frames[at], region, (width, height), out, is_folded=True))
            for key, image in zip(keys[part].tolist(), self._from_source(video, wanted), strict=True):
                if isinstance(image, VideoError):
                    failures[key] = image
        return failures

    def images(self, keys: CropKeys) -> Iterator[tuple[int, Image | VideoError]]:
        """Each key's whole image, or why there is none, one at a time."""
        for video, part in self._by_video(keys):
            geometry = self._selection.crops.geometry(keys[part]).each()
            frames = frame_of(keys[part]).tolist()
            wanted = [
                _whole(*pair, None)._replace(kind=self._memory.kind) for pair in zip(frames, geometry, strict=True)
            ]
            for key, where, image in zip(keys[part].tolist(), geometry, self._from_source(video, wanted), strict=True):
                yield key, image if isinstance(image, VideoError) else self._on_black(image, where)

    def _by_video(self, keys: CropKeys) -> Iterator[tuple[int, Ints]]:
        """Each video with the positions of its keys, in time order."""
        in_video = self._selection.crops.video_keys(keys)
        order = np.lexsort((keys, in_video))
        video = video_of(in_video[order])
        starts = group_starts(video)
        return zip(video[starts].tolist(), np.split(order, starts[1:]), strict=False)

    def _on_black(self, inner: Image, where: GeometryRow) -> Image:
        if where.target[2:] == where.image_size:
            return inner
        image = self._memory.empty((inner.shape[0], *where.image_size[::-1]))
        _inside_bars(image, where)[:] = inner
        return image

    def _from_source(self, video: int, wanted: list[Wanted]) -> Iterator[Image | VideoError]:
        costs, done, since = self._costs, 0, time.perf_counter()
        try:
            self.verify(video)
            source = self._source(video)
            packets, resize_s = source.packets_decoded, source.resize_s
            for image in source.images(wanted):
                resized_for, resize_s = source.resize_s - resize_s, source.resize_s
                costs.resize_s += resized_for
                costs.decode_s += time.perf_counter() - since - resized_for
                done += 1
                yield image
                since = time.perf_counter()
            costs.frames_decoded += source.packets_decoded - packets
        except VideoError as error:
            yield from [error] * (len(wanted) - done)

    def _source(self, video: int) -> FrameSource:
        if video not in self._open:
            sizes, rigs = self._selection.videos.display_sizes, self._selection.rigs
            most = _OPEN_VIDEOS if rigs is None else max(_OPEN_VIDEOS, rigs.shape[1])
            while self._open and (
                len(self._open) >= most or sizes[[*self._open, video]].prod(axis=1).sum() > _OPEN_PIXELS
            ):
                self._open.popitem(last=False)[1].close()
            file = self._selection.videos[video]
            self._open[video] = source_for(file, self._selection.options.backend).open(file)
        self._open.move_to_end(video)
        return self._open[video]


def _whole(frame: int, where: GeometryRow, out: Image | None) -> Wanted:
    if out is not None and where.target[2:] != where.image_size:
        out = _inside_bars(out, where)
    return Wanted(frame, where.region, where.target[2:], out)


def _inside_bars(image: Image, where: GeometryRow) -> Image:
    """Blacken the image, and return the part that shows the picture."""
    left, top, width, height = where.target
    image[:] = 0
    inner: Image = image[:, top : top + height, left : left + width]
    return inner


def _close(sources: Mapping[int, FrameSource]) -> None:
    for source in sources.values():
        source.close()
