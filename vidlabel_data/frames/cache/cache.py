"""The raw cache: images as they are, at their size before augmentation."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_intdigest

from vidlabel_data.errors import VideoError
from vidlabel_data.frame_keys import CropKeys, crop_of, frame_of
from vidlabel_data.frames.cache.base import Cache, cache_folder
from vidlabel_data.frames.cache.entry import ENTRY_SUFFIX, TABLE_ROW, CachedFrame
from vidlabel_data.frames.chunks import Chunks
from vidlabel_data.frames.drawing import Videos
from vidlabel_data.intervals import slices
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.selection.selection import Selection
from vidlabel_data.video.source import Image
from vidlabel_data.video.trust import has_hidden_state

__all__ = ["FrameCache", "cache_folder"]

PIXELS_VERSION = 1  # raised whenever the same frame and crop would give other pixels
_WITH_HIDDEN_STATE = 2  # for those videos, entries of version 1 may hold wrong pictures
_KEYS_AT_ONCE = 512  # a video with one keyframe is one chunk, however long


class FrameCache(Cache):
    def __init__(self, folder: Path, selection: Selection, samples: Samples, videos: Videos) -> None:
        super().__init__(folder, selection, samples, videos, Chunks(samples, selection.videos.lengths))
        self._view_folders: dict[int, str] = {}

    def read(self, images: Mapping[int, Image]) -> list[int]:
        """Fill the image of each key, and return the keys that are not in the cache."""
        cached = self._locate(CropKeys(np.fromiter(images, np.int64, len(images))))
        return [key for key, image in images.items() if key not in cached or not cached[key].read(image)]

    def absent(self, keys: CropKeys) -> CropKeys:
        absent = []
        for part in slices(len(keys), _KEYS_AT_ONCE):
            sizes = self._samples.footage.frame_bytes[crop_of(keys[part])].tolist()
            scratch = np.empty(max(sizes), np.uint8)
            absent += self.read({key: scratch[:size] for key, size in zip(keys[part].tolist(), sizes, strict=True)})
        return CropKeys(np.array(absent, np.int64))

    def fill_for(self, images: Mapping[int, Image]) -> list[int]:
        """Store the chunks of these keys, and then `read` them."""
        self._fill_all(CropKeys(np.fromiter(images, np.int64, len(images))))
        return self.read(images)

    def bytes_needed(self) -> int:
        return int(self.chunks.bytes_used().sum())

    def _store(self, chunk: int) -> None:
        if not len(keys := self.absent(self.chunks.keys_in(chunk))):
            return
        tables = len(np.unique(crop_of(keys))) * int(self.chunks.lengths[chunk]) * TABLE_ROW.size
        if not self._reserve(int(self._samples.footage.frame_bytes[crop_of(keys)].sum()) + tables):
            return
        for part in slices(len(keys), _KEYS_AT_ONCE):
            cached = self._locate(keys[part])
            for path in {frame.path for frame in cached.values()}:
                Path(path).parent.mkdir(exist_ok=True)
            for key, image in self._videos.images(keys[part]):
                if isinstance(image, VideoError):
                    self._damaged_chunks.add(chunk)
                elif key in cached:
                    cached[key].write(image)

    def _locate(self, keys: CropKeys) -> dict[int, CachedFrame]:
        """Where each key belongs. A key of a video that fails verification belongs nowhere."""
        crops, crop, chunk = self._selection.crops, crop_of(keys), self.chunks.holding(keys)
        first = frame_of(self.chunks.starts[chunk])
        content = np.column_stack([frame_of(keys), crops.geometry(keys).rows()])
        columns = (keys, crops.view[crop], crops.tag[crop], first, self.chunks.lengths[chunk], frame_of(keys) - first)
        found = {}
        for what, (key, view, tag, begin, count, row) in zip(content, np.column_stack(columns).tolist(), strict=True):
            with suppress(VideoError):
                folder = self._view_folders.get(view) or self._verified_folder(view)
                path = f"{folder}{os.sep}{tag}-{begin}-{count}{ENTRY_SUFFIX}"
                found[key] = CachedFrame(path, row, count, xxh3_64_intdigest(what.data, int(folder[-15:], 16)))
        return found

    def _verified_folder(self, view: int) -> str:
        number = int(self._selection.views.video[view])
        self._videos.verify(number)
        video = self._selection.videos[number]
        is_suspect = has_hidden_state(video.location, video.timeline, video.metadata.content_hash)
        self._view_folders[view] = str(self._folder_of(view, _WITH_HIDDEN_STATE if is_suspect else PIXELS_VERSION))
        return self._view_folders[view]

    def _versions(self) -> tuple[int | str, ...]:
        return PIXELS_VERSION, _WITH_HIDDEN_STATE
