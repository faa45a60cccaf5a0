"""A cache around a selection's videos. Whatever goes wrong here costs only time."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import filelock
import numpy as np
from xxhash import xxh3_64_intdigest

from vidlabel_data.config.options import DatasetOptions
from vidlabel_data.errors import ConfigError, StorageError, VideoError, warn
from vidlabel_data.files.locations import local_path
from vidlabel_data.files.urls import is_url
from vidlabel_data.frame_keys import CropKeys, crop_of, frame_of, video_of
from vidlabel_data.frames.cache.entry import ENTRY_SUFFIX, TABLE_ROW, CachedFrame
from vidlabel_data.frames.cache.space import CacheSpace
from vidlabel_data.frames.chunks import Chunks
from vidlabel_data.frames.drawing import Videos
from vidlabel_data.intervals import slices
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.selection.selection import Selection, digest
from vidlabel_data.video.source import Image
from vidlabel_data.video.sources import source_for
from vidlabel_data.video.trust import has_hidden_state

PIXELS_VERSION = 1  # raised whenever the same frame and crop would give other pixels
_WITH_HIDDEN_STATE = 2  # for those videos, entries of version 1 may hold wrong pictures
_LOCK_FILES = 4096  # chunks are hashed to these, so that locks do not pile up
_LOCK_PATIENCE_S = 600
_KEYS_AT_ONCE = 512  # a video with one keyframe is one chunk, however long


def cache_folder(options: DatasetOptions) -> Path:
    if options.cache is None:
        raise ConfigError("The config has no cache. Add `cache: FOLDER` to it.")
    if is_url(options.cache) or local_path(options.cache).is_file():
        raise ConfigError(f"cache is {options.cache!r}, but it must be a folder on a local or mounted disk.")
    return local_path(options.cache).absolute() / "frames-v1"


class FrameCache:
    def __init__(self, folder: Path, selection: Selection, samples: Samples, videos: Videos) -> None:
        self.is_full = False
        self.chunks = Chunks(samples, selection.videos.lengths)
        self._folder, self._selection, self._samples, self._videos = folder, selection, samples, videos
        self._space = CacheSpace(folder, selection.options.cache_size)
        self._view_folders: dict[int, str] = {}
        self._damaged_chunks: set[int] = set()  # stored as far as they can be

    def read(self, images: Mapping[int, Image]) -> list[int]:
        """Fill the image of each key, and return the keys that are not in the cache."""
        cached = self._locate(CropKeys(np.fromiter(images, np.int64, len(images))))
        return [key for key, image in images.items() if key not in cached or not cached[key].read(image)]

    def absent(self, keys: CropKeys) -> CropKeys:
        """Those of the keys that are not in the cache."""
        absent = []
        for part in slices(len(keys), _KEYS_AT_ONCE):
            sizes = self._samples.footage.frame_bytes[crop_of(keys[part])].tolist()
            scratch = np.empty(max(sizes), np.uint8)
            absent += self.read({key: scratch[:size] for key, size in zip(keys[part].tolist(), sizes, strict=True)})
        return CropKeys(np.array(absent, np.int64))

    def fill_for(self, images: Mapping[int, Image]) -> list[int]:
        """Store the chunks of these keys, and then `read` them."""
        chunks = np.unique(self.chunks.holding(CropKeys(np.fromiter(images, np.int64, len(images))))).tolist()
        # Leave for last the chunks that others are at: by then they are likely done.
        for chunk in [chunk for chunk in chunks if not self.fill(chunk, patience_s=0)]:
            self.fill(chunk)
        return self.read(images)

    def fill(self, chunk: int, patience_s: float = _LOCK_PATIENCE_S) -> bool:
        """Store each frame of the chunk that the dataset uses. False if another process is at it."""
        if self.is_full or chunk in self._damaged_chunks:
            return True
        start = self.chunks.starts[chunk]
        name = f"{self._identity(int(video_of(start)))} {frame_of(start)}"
        lock = self._folder / "locks" / f"{xxh3_64_intdigest(name.encode()) % _LOCK_FILES}.lock"
        try:
            lock.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(lock, timeout=patience_s):
                self._videos.verify(int(video_of(start)))
                self._store(chunk, self.absent(self.chunks.keys_in(chunk)))
        except filelock.Timeout:
            return False
        except VideoError:
            pass  # the sample that needs the frame reports it
        except StorageError:
            raise  # the video's store is at fault, not the cache's disk
        except OSError as error:
            self._stop(f"cannot be written ({error})")
        return True

    def _store(self, chunk: int, keys: CropKeys) -> None:
        if not len(keys):
            return
        tables = len(np.unique(crop_of(keys))) * int(self.chunks.lengths[chunk]) * TABLE_ROW.size
        size = int(self._samples.footage.frame_bytes[crop_of(keys)].sum()) + tables
        if not self._space.reserve(size, self._own_folders):
            self._stop(f"is full: raise cache_size above {self._selection.options.cache_size.human_readable()}")
            return
        for part in slices(len(keys), _KEYS_AT_ONCE):
            cached = self._locate(keys[part])
            for path in {frame.path for frame in cached.values()}:
                Path(path).parent.mkdir(exist_ok=True)
            for key, image in self._videos.images(keys[part], {}):
                if isinstance(image, VideoError):
                    self._damaged_chunks.add(chunk)
                elif key in cached:
                    cached[key].write(image)

    def _stop(self, reason: str) -> None:
        self.is_full = True
        warn(f"The cache {self._folder.parent} {reason}. Frames that it lacks are decoded each time.")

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

    def _folder_of(self, view: int, version: int) -> Path:
        views, options, number = self._selection.views, self._selection.options, int(self._selection.views.video[view])
        geometry = views.geometry.take(np.array([view])).rows()[0].tolist()
        crop = [geometry, options.follow and options.follow.model_dump(exclude={"labels"})]
        source = [version, options.backend, source_for(self._selection.videos[number], options.backend).version()]
        return self._folder / digest([self._identity(number), crop, source], 32)

    def _identity(self, number: int) -> str:
        """A hash names the file only if it is checked; else a swapped file could fill another's entries."""
        video = self._selection.videos[number]
        is_checked = self._selection.options.verify and not is_url(video.location)
        content_hash = (video.metadata.content_hash or "") if is_checked else ""
        name = content_hash if content_hash.startswith("sha256:") else f"{video.location} {video.stamp}"
        return f"{name} {video.metadata.rotation}"

    def _own_folders(self) -> set[Path]:
        views = range(len(self._selection.views))
        return {self._folder_of(view, version) for view in views for version in (PIXELS_VERSION, _WITH_HIDDEN_STATE)}
