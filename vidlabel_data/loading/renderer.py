"""Frame keys to images: one decoding pass for each video, whatever the number of views."""

import time
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.errors import VideoError, require
from vidlabel_data.loading.costs import Costs
from vidlabel_data.selection.intervals import Ints, frame_of, group_starts, owner_of
from vidlabel_data.selection.selection import Selection
from vidlabel_data.store import verify_video
from vidlabel_data.video import Picture, ReaderPool, VideoReader

Image = NDArray[np.uint8]  # (3, H, W)
MAX_OPEN_VIDEOS = 8


class Renderer:
    def __init__(self, selection: Selection) -> None:
        if selection.options.backend == "decord":
            require("decord", "decord")  # now, not in a worker
        self._selection = selection
        self._readers = ReaderPool(max_open=MAX_OPEN_VIDEOS)
        self._verified = np.full(len(selection.videos), not selection.options.verify)

    def verify(self, video: int) -> None:
        if not self._verified[video]:
            verify_video(self._selection.videos[video].location, self._selection.videos[video].metadata)
            self._verified[video] = True

    def render(self, keys: Ints, into: Mapping[int, Image], costs: Costs) -> Iterator[tuple[int, Image | VideoError]]:
        """Each key's image, or why there is none. An image is drawn in `into[key]` if that is there."""
        video = self._selection.stream_video[owner_of(keys)]
        order = np.lexsort((keys, frame_of(keys), video))
        keys, starts = keys[order], group_starts(video[order])
        for code, part in zip(video[order][starts].tolist(), np.split(keys, starts[1:]), strict=False):
            wanted: dict[int, list[tuple[int, list[int]]]] = {}
            placements = self._selection.streams.placements(part).tolist()
            for key, frame, placement in zip(part.tolist(), frame_of(part).tolist(), placements, strict=True):
                wanted.setdefault(frame, []).append((key, placement))
            for frame, picture in self._pictures(code, list(wanted), costs):
                for key, placement in wanted[frame]:
                    if isinstance(picture, VideoError):
                        yield key, picture
                    else:
                        yield key, _draw(picture, placement, into.get(key), costs)

    def _pictures(self, video: int, frames: list[int], costs: Costs) -> Iterator[tuple[int, Picture | VideoError]]:
        packets, done, since = self._readers.packets_decoded, 0, time.perf_counter()
        try:
            self.verify(video)
            for result in self._readers.get(video, partial(self._open, video)).pictures(frames):
                costs.decode_s += time.perf_counter() - since
                done += 1
                yield result
                since = time.perf_counter()
        except VideoError as error:
            yield from ((frame, error) for frame in frames[done:])
        costs.frames_decoded += self._readers.packets_decoded - packets

    def _open(self, code: int) -> VideoReader:
        video, backend = self._selection.videos[code], self._selection.options.backend
        return VideoReader(video.location, backend=backend, timeline=video.timeline, metadata=video.metadata)


def _draw(picture: Picture, placement: list[int], image: Image | None, costs: Costs) -> Image:
    since = time.perf_counter()
    x, y, width, height, left, top, out_width, out_height, image_width, image_height = placement
    if image is None:
        image = np.empty((3, image_height, image_width), np.uint8)
    if (out_width, out_height) != (image_width, image_height):
        image[:] = 0
    target = image[:, top : top + out_height, left : left + out_width]
    picture.render((x, y, width, height), (out_width, out_height), target)
    costs.resize_s += time.perf_counter() - since
    return image
