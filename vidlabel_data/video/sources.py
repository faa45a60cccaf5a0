import time
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from vidlabel_data.errors import VideoError
from vidlabel_data.video.reader import VideoReader
from vidlabel_data.video.source import Image, Wanted


class Interim(VideoReader):
    resize_s = 0.0

    def images(self, wanted: Sequence[Wanted]) -> Iterator[Image | VideoError]:
        by_frame = {frame: list(group) for frame, group in groupby(wanted, lambda x: x.frame)}
        for frame, picture in self.pictures(by_frame):
            for _, region, size, out in by_frame[frame]:
                since = time.perf_counter()
                image = picture if isinstance(picture, VideoError) else picture.render(region, size, out)  # type: ignore[arg-type]
                self.resize_s += time.perf_counter() - since
                yield image


def open_source(video: Any, backend: str) -> Interim:
    return Interim(video.location, backend=backend, timeline=video.timeline, metadata=video.metadata, stamp=video.stamp)
