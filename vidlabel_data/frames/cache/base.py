"""What both formats of cache share: the folder, its locks and its room. Whatever goes wrong here costs only time."""

from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path

import filelock
import numpy as np
from xxhash import xxh3_64_intdigest

from vidlabel_data.config.fingerprint import selecting_options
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
        self._unlisted: set[str] = set()  # folders in use that are yet to be put on `_own_list`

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
    def _versions(self) -> tuple[int | str, ...]:
        """Those under which a view's entries may lie."""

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
        self._list_own_folders()
        if not (fits := self._space.reserve(size, self._own_list.name, self._own_folders)):
            self._stop(f"is full: raise cache_size above {self._selection.options.cache_size.human_readable()}")
        return fits

    def _own_folders(self) -> set[Path]:
        """To name a folder takes a look at its video. So those of a large release are listed as they come into use."""
        views = np.flatnonzero(np.isin(self._selection.views.video, self._selection.videos.looked_at)).tolist()
        listed = self._own_list.read_text().split() if self._own_list.exists() else []
        named = {self._folder_of(view, version) for view in views for version in self._versions()}
        return named | {self._folder / name for name in listed}

    def _list_own_folders(self) -> None:
        if self._unlisted:
            self._own_list.parent.mkdir(exist_ok=True)
            with self._own_list.open("a") as file:
                file.write("".join(f"{name}\n" for name in self._unlisted))
            self._unlisted.clear()

    @cached_property
    def _own_list(self) -> Path:
        selection = self._selection
        options = selecting_options(selection.options, None)
        return self._folder / "owners" / digest([selection.release_id, options, selection.options.backend], 32)

    def _stop(self, reason: str) -> None:
        self.is_full = True
        warn(f"The cache {self._folder.parent} {reason}. Frames that it lacks are decoded each time.")

    def _folder_of(self, view: int, version: int | str) -> Path:
        views, options = self._selection.views, self._selection.options
        video = self._selection.videos[int(views.video[view])]
        geometry = views.geometry.take(slice(view, view + 1)).rows()[0].tolist()
        crop = [geometry, options.follow and options.follow.model_dump(exclude={"labels"})]
        source = [version, options.backend, source_for(video, options.backend).version()]
        pixels = [] if options.pixels == "rgb" else [options.pixels]  # so released entries keep their names
        name = digest([self._identity(video), crop, source, *pixels], 32)
        if not self.is_full and not self._selection.videos.was_looked_at(int(views.video[view])):
            self._unlisted.add(name)
        return self._folder / name

    def _identity(self, video: Video) -> str:
        """A hash names the file only if it is checked; else a swapped file could fill another's entries."""
        is_checked = self._selection.options.verify and not is_url(video.location)
        content_hash = (video.metadata.content_hash or "") if is_checked else ""
        name = content_hash if content_hash.startswith("sha256:") else f"{video.location} {video.stamp}"
        return f"{name} {video.metadata.rotation}"
