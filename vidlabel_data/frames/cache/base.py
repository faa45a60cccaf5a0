"""What both formats of cache share: the folder, its locks and its room. Whatever goes wrong here costs only time."""

from abc import ABC, abstractmethod
from pathlib import Path

import filelock
import numpy as np
from xxhash import xxh3_64_intdigest

from vidlabel_data.config.options import DatasetOptions
from vidlabel_data.errors import ConfigError, StorageError, VideoError, warn
from vidlabel_data.files.locations import local_path
from vidlabel_data.files.urls import is_url
from vidlabel_data.frame_keys import CropKeys, frame_of, video_of
from vidlabel_data.frames.cache.space import CacheSpace
from vidlabel_data.frames.chunks import Chunks
from vidlabel_data.frames.drawing import Videos
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.selection.selection import Selection, digest
from vidlabel_data.video.pyav.short_runs import encoder_version
from vidlabel_data.video.source import Video
from vidlabel_data.video.sources import source_for

_LOCK_FILES = 4096  # names are hashed to these, so that locks do not pile up
_LOCK_PATIENCE_S = 600


def cache_folder(options: DatasetOptions) -> Path:
    if options.cache is None:
        raise ConfigError("The config has no cache. Add `cache: FOLDER` to it.")
    if is_url(options.cache) or local_path(options.cache).is_file():
        raise ConfigError(f"cache is {options.cache!r}, but it must be a folder on a local or mounted disk.")
    if options.cache_format == "compact":
        encoder_version()  # a missing encoder is named now, not in a worker
    return local_path(options.cache).absolute() / "frames-v1"


class Cache(ABC):
    """A cache around a selection's videos, which is filled a chunk at a time."""

    def __init__(self, folder: Path, selection: Selection, samples: Samples, videos: Videos, chunks: Chunks) -> None:
        self.is_full, self.chunks = False, chunks
        self._folder, self._selection, self._samples, self._videos = folder, selection, samples, videos
        self._space = CacheSpace(folder, selection.options.cache_size)
        self._damaged_chunks: set[int] = set()  # stored as far as they can be

    @abstractmethod
    def absent(self, keys: CropKeys) -> CropKeys:
        """Those of the keys that are not in the cache."""

    @abstractmethod
    def bytes_needed(self) -> int:
        """The room that all the frames which the dataset uses would take. It writes nothing."""

    @abstractmethod
    def _store(self, chunk: int) -> None:
        """Add what is absent of the chunk, whose lock is held."""

    @abstractmethod
    def _own_folders(self) -> set[Path]: ...

    def fill(self, chunk: int, patience_s: float = _LOCK_PATIENCE_S) -> bool:
        """Store each frame of the chunk that the dataset uses. False if another process is at it."""
        if self.is_full or chunk in self._damaged_chunks:
            return True
        start = self.chunks.starts[chunk]
        number = int(video_of(start))
        try:
            with self._lock("locks", f"{self._identity(self._selection.videos[number])} {frame_of(start)}", patience_s):
                self._videos.verify(number)
                self._store(chunk)
        except filelock.Timeout:
            return False
        except VideoError:
            pass  # the sample that needs the frame reports it
        except StorageError:
            raise  # the video's store is at fault, not the cache's disk
        except OSError as error:
            self._stop(f"cannot be written ({error})")
        return True

    def _fill_all(self, keys: CropKeys) -> None:
        chunks = np.unique(self.chunks.holding(keys)).tolist()
        # Leave for last the chunks that others are at: by then they are likely done.
        for chunk in [chunk for chunk in chunks if not self.fill(chunk, patience_s=0)]:
            self.fill(chunk)

    def _lock(self, kind: str, name: str, patience_s: float = _LOCK_PATIENCE_S) -> filelock.BaseFileLock:
        path = self._folder / kind / f"{xxh3_64_intdigest(name.encode()) % _LOCK_FILES}.lock"
        path.parent.mkdir(parents=True, exist_ok=True)
        return filelock.FileLock(path, timeout=patience_s)

    def _reserve(self, size: int) -> bool:
        if not (fits := self._space.reserve(size, self._own_folders)):
            self._stop(f"is full: raise cache_size above {self._selection.options.cache_size.human_readable()}")
        return fits

    def _stop(self, reason: str) -> None:
        self.is_full = True
        warn(f"The cache {self._folder.parent} {reason}. Frames that it lacks are decoded each time.")

    def _folder_of(self, view: int, version: int | str) -> Path:
        views, options = self._selection.views, self._selection.options
        video = self._selection.videos[int(views.video[view])]
        geometry = views.geometry.take(slice(view, view + 1)).rows()[0].tolist()
        crop = [geometry, options.follow and options.follow.model_dump(exclude={"labels"})]
        source = [version, options.backend, source_for(video, options.backend).version()]
        return self._folder / digest([self._identity(video), crop, source], 32)

    def _identity(self, video: Video) -> str:
        """A hash names the file only if it is checked; else a swapped file could fill another's entries."""
        is_checked = self._selection.options.verify and not is_url(video.location)
        content_hash = (video.metadata.content_hash or "") if is_checked else ""
        name = content_hash if content_hash.startswith("sha256:") else f"{video.location} {video.stamp}"
        return f"{name} {video.metadata.rotation}"
