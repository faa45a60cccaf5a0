"""Frame keys to images: one pass over each video's source, whatever the number of crops."""

import time
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np

from vidlabel_data.errors import VideoError
from vidlabel_data.frame_keys import CropKeys, frame_of, video_of
from vidlabel_data.frames.costs import Costs
from vidlabel_data.intervals import group_starts
from vidlabel_data.selection.selection import Selection
from vidlabel_data.store import verify_video
from vidlabel_data.video.source import FrameSource, Image, Wanted
from vidlabel_data.video.sources import source_for

Allocator = Callable[[tuple[int, ...]], Image]
in_main_memory: Allocator = partial(np.empty, dtype=np.uint8)
_OPEN_VIDEOS = 8
_OPEN_PIXELS = 4 * 3840 * 2160  # a decoder holds up to about 20 pictures, so this area is under 1 GiB


class Videos:
    """A selection's videos, of which the ones used last stay open. It counts its work in `costs`."""

    def __init__(self, selection: Selection, costs: Costs, empty: Allocator = in_main_memory) -> None:
        self._selection, self._costs, self._empty = selection, costs, empty
        self._open: OrderedDict[int, FrameSource] = OrderedDict()
        self._verified: set[int] = set()
        weakref.finalize(self, _close, self._open)

    def verify(self, number: int) -> None:
        if self._selection.options.verify and number not in self._verified:
            video = self._selection.videos[number]
            verify_video(video.location, video.metadata, stamp=video.stamp)
            self._verified.add(number)

    def images(self, keys: CropKeys, into: Mapping[int, Image]) -> Iterator[tuple[int, Image | VideoError]]:
        """Each key's image, or why there is none. An image is drawn in `into[key]` if that is there."""
        in_video = self._selection.crops.video_keys(keys)
        order = np.lexsort((keys, in_video))
        video = video_of(in_video[order])
        starts = group_starts(video)
        for number, part in zip(video[starts].tolist(), np.split(order, starts[1:]), strict=False):
            yield from self._of_video(number, keys[part], into)

    def _of_video(
        self, video: int, keys: CropKeys, into: Mapping[int, Image]
    ) -> Iterator[tuple[int, Image | VideoError]]:
        wanted, framed = [], {}
        rows = zip(keys.tolist(), frame_of(keys).tolist(), self._selection.crops.geometry(keys).each(), strict=True)
        for key, frame, (region, (left, top, width, height), image_size) in rows:
            out = into.get(key)
            if (width, height) != image_size:
                framed[key] = (3, *image_size[::-1]), np.s_[:, top : top + height, left : left + width]
                if out is not None:
                    out[:] = 0
                    out = out[framed[key][1]]
            wanted.append(Wanted(frame, region, (width, height), out))
        for key, image in zip(keys.tolist(), self._from_source(video, wanted), strict=True):
            if key in framed and not isinstance(image, VideoError):
                image = into[key] if key in into else self._on_black(image, *framed[key])
            yield key, image

    def _on_black(self, inner: Image, shape: tuple[int, ...], where: tuple[slice, ...]) -> Image:
        image = self._empty(shape)
        image[:] = 0
        image[where] = inner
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
            sizes = self._selection.videos.display_sizes
            while self._open and (
                len(self._open) >= _OPEN_VIDEOS or sizes[[*self._open, video]].prod(axis=1).sum() > _OPEN_PIXELS
            ):
                self._open.popitem(last=False)[1].close()
            file = self._selection.videos[video]
            self._open[video] = source_for(file, self._selection.options.backend).open(file)
        self._open.move_to_end(video)
        return self._open[video]


def _close(sources: Mapping[int, FrameSource]) -> None:
    for source in sources.values():
        source.close()
