"""Decoded frames on disk, shared by workers, ranks and jobs. Whatever goes wrong here costs only time."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import filelock
import numpy as np
from xxhash import xxh3_64_intdigest

from vidlabel_data.errors import ConfigError, VideoError, require, warn
from vidlabel_data.files.locations import file_stamp, is_url, local_path
from vidlabel_data.loading.cache_entry import ENTRY_SUFFIX, TABLE_ROW, Spot
from vidlabel_data.loading.cache_space import CacheSpace
from vidlabel_data.loading.costs import Costs
from vidlabel_data.loading.renderer import Image, Renderer
from vidlabel_data.sampling.runs import Runs
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.selection.intervals import Ints, frame_of, owner_of
from vidlabel_data.selection.placement import IMAGE
from vidlabel_data.selection.selection import Selection, digest

PIXELS_VERSION = 1  # raised whenever the same frame and crop would give other pixels
_LOCK_FILES = 4096  # runs are hashed to these, so that locks do not pile up
_LOCK_PATIENCE_S = 600


class FrameCache:
    def __init__(self, folder: str, selection: Selection, samples: Samples, renderer: Renderer) -> None:
        if is_url(folder) or local_path(folder).is_file():
            raise ConfigError(f"cache is {folder!r}, but it must be a folder on a local or mounted disk.")
        self.folder = local_path(folder).absolute() / "frames-v1"
        self.is_full = False
        self._selection, self._samples, self._renderer = selection, samples, renderer
        self._space = CacheSpace(self.folder, selection.options.cache_size, self._own_folders)
        self._decoder = [
            PIXELS_VERSION,
            selection.options.backend,
            require(selection.options.backend, "decord").__version__,
        ]
        self._source_folders: dict[int, str] = {}
        self._damaged_runs: set[int] = set()  # stored as far as they can be
        self._runs = Runs(samples, selection.lengths)

    def read(self, images: Mapping[int, Image]) -> list[int]:
        """Fill the image of each key, and return the keys that are not in the cache."""
        keys = np.fromiter(images, np.int64, len(images))
        spots = self._spots(keys)
        return [key for key, image in images.items() if key not in spots or not spots[key].read(image)]

    def absent(self, keys: Ints) -> Ints:
        """Those of the keys that are not in the cache."""
        sizes = self._selection.streams.placements(keys)[:, IMAGE].prod(axis=1).tolist()
        scratch = np.empty(3 * max(sizes, default=0), np.uint8)
        images = {key: scratch[: 3 * size] for key, size in zip(keys.tolist(), sizes, strict=True)}
        return np.array(self.read(images), np.int64)

    def fill_for(self, images: Mapping[int, Image], costs: Costs) -> list[int]:
        """Store the runs of these keys, and then `read` them."""
        keys = np.fromiter(images, np.int64, len(images))
        runs = np.unique(self._runs.holding(keys)).tolist()
        # Leave for last the runs that others are at: by then they are likely done.
        for run in [run for run in runs if not self.fill(run, costs, patience_s=0)]:
            self.fill(run, costs)
        return self.read(images)

    def fill(self, run: int, costs: Costs, patience_s: float = _LOCK_PATIENCE_S) -> bool:
        """Store each frame of the run that the dataset uses. False if another process is at it."""
        if self.is_full or run in self._damaged_runs:
            return True
        try:
            name = f"{self._identity(int(owner_of(self._runs.starts[run])))} {frame_of(self._runs.starts[run])}"
            lock = self.folder / "locks" / f"{xxh3_64_intdigest(name.encode()) % _LOCK_FILES}.lock"
            lock.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(lock, timeout=patience_s):
                self._store(self.absent(self._runs.keys_in(run)), costs)
        except filelock.Timeout:
            return False
        except VideoError:
            pass  # the sample that needs the frame reports it
        except OSError as error:
            self._stop(f"cannot be written ({error})")
        return True

    def _store(self, keys: Ints, costs: Costs) -> None:
        if not (spots := self._spots(keys)):
            return
        entries = {Path(spot.path): spot.rows * TABLE_ROW.size for spot in spots.values()}
        size = int(self._samples.footage.frame_bytes[owner_of(keys)].sum()) + sum(entries.values())
        if not self._space.reserve(size):
            self._stop(f"is full: raise cache_size above {self._selection.options.cache_size.human_readable()}")
            return
        for folder in {entry.parent for entry in entries}:
            folder.mkdir(exist_ok=True)
        for key, image in self._renderer.render(keys, {}, costs):
            if isinstance(image, VideoError):
                self._damaged_runs.add(int(self._runs.holding(keys[:1])[0]))
            else:
                spots[key].write(image)

    def _stop(self, reason: str) -> None:
        self.is_full = True
        warn(f"The cache {self.folder.parent} {reason}. Frames that it lacks are decoded each time.")

    def _spots(self, keys: Ints) -> dict[int, Spot]:
        """Where each key belongs. A key of a video that fails verification has no spot."""
        streams, stream, run = self._selection.streams, owner_of(keys), self._runs.holding(keys)
        first, rows = frame_of(self._runs.starts[run]), self._runs.ends[run] - self._runs.starts[run]
        content = np.column_stack([frame_of(keys), streams.placements(keys)])
        columns = (keys, streams.source[stream], streams.tag[stream], first, rows, frame_of(keys) - first)
        spots = {}
        for what, (key, source, tag, begin, count, row) in zip(content, np.column_stack(columns).tolist(), strict=True):
            with suppress(VideoError, OSError):
                folder = self._source_folders.get(source) or self._verified_folder(source)
                path = f"{folder}{os.sep}{tag}-{begin}-{count}{ENTRY_SUFFIX}"
                spots[key] = Spot(path, row, count, xxh3_64_intdigest(what.data, int(folder[-15:], 16)))
        return spots

    def _verified_folder(self, source: int) -> str:
        self._renderer.verify(int(self._selection.sources.video[source]))
        self._source_folders[source] = str(self._folder_of(source))
        return self._source_folders[source]

    def _folder_of(self, source: int) -> Path:
        sources, follow = self._selection.sources, self._selection.options.follow
        crop = [sources.placement[source].tolist(), follow and follow.model_dump(exclude={"labels"})]
        return self.folder / digest([self._identity(int(sources.video[source])), crop, self._decoder], 32)

    def _identity(self, code: int) -> str:
        """A hash names the file only if it is checked; else a swapped file could fill another's entries."""
        video = self._selection.videos[code]
        is_checked = self._selection.options.verify and not is_url(video.location)
        content_hash = (video.metadata.content_hash or "") if is_checked else ""
        name = content_hash if content_hash.startswith("sha256:") else f"{video.location} {file_stamp(video.location)}"
        return f"{name} {video.metadata.rotation}"

    def _own_folders(self) -> set[Path]:
        folders = set()
        for source in range(len(self._selection.sources)):
            with suppress(VideoError, OSError):
                folders.add(self._folder_of(source))
        return folders
