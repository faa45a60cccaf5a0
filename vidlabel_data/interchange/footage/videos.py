"""The dataset's videos as an import sees them: found by name, registered, and asked for their times."""

import os
import re
from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache
from itertools import takewhile
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pyarrow as pa

from vidlabel_data.errors import LabelFileError, holding_warnings, some, suggest, warn
from vidlabel_data.files.urls import shown
from vidlabel_data.interchange.footage.frame_times import frame_edges_s
from vidlabel_data.interchange.footage.video_names import VideoNames, name_parts
from vidlabel_data.intervals import Floats
from vidlabel_data.limits import FRAMES
from vidlabel_data.spec.keypoints import track_names
from vidlabel_data.store.ingest import Progress
from vidlabel_data.store.locator import VideoLocator
from vidlabel_data.store.transaction import Transaction
from vidlabel_data.store.video_ids import default_id

_METADATA_HELD = 1024  # videos: a list of clips may name a million
_TIMES_HELD = 64  # videos
_SKIPPED = "Skipped: "  # how the store's warning of an unreadable file begins


def frame_in_name(name: str) -> int | None:
    """The number in which an image's name ends: 42 for `img0042.png`."""
    found = re.search(r"(?<!\d)0*(\d{1,9})$", PureWindowsPath(name).stem)
    return int(found[1]) if found else None


def rows_by_video(rows: pa.Table) -> dict[str, pa.Table]:
    """The store returns each video's rows in one stretch."""
    counts = rows["video_id"].value_counts().to_pylist()
    starts = np.cumsum([0, *(item["counts"] for item in counts)])
    return {item["values"]: rows.slice(start, item["counts"]) for item, start in zip(counts, starts, strict=False)}


class Videos:
    def __init__(self, change: Transaction, progress: Progress | None) -> None:
        self._change, self._progress = change, progress
        self._locator = VideoLocator(change.root)  # one for all videos, since it may scan the dataset's folder
        self.metadata = lru_cache(_METADATA_HELD)(change.metadata)
        self.frame_edges_s = lru_cache(_TIMES_HELD)(self._frame_edges_s)
        self._track_names = cache(lambda video_id: track_names(change.annotations(video_id=video_id)))

    @property
    def ids(self) -> list[str]:
        return self._change.video_ids

    def length(self, video_id: str) -> int:
        return self.metadata(video_id).frame_count or FRAMES.most  # the format writes 0 for "unknown"

    @cached_property
    def _names(self) -> VideoNames:
        return VideoNames(map(self.metadata, self.ids))

    def find(self, *names: str) -> str | None:
        """The video whose id or file has the first of these names that any has. Folders break a tie."""
        for name in filter(None, names):
            wanted = name_parts(name)
            best = self._names.closest(wanted[0], wanted[1:])
            if not best and wanted[0].isascii():  # an id has "_" where the name had a space
                best = self._names.closest(default_id(f"{wanted[0]}.mp4").casefold(), wanted[1:])
            if len(best) > 1:
                raise LabelFileError(f"The name {name!r} fits the videos {some(best)}. Pick one with --video.")
            if best:
                return best[0]
        return None

    def find_file(self, name: str) -> str | None:
        """Like `find`, but `val/cat/1.png` is not taken for a video registered from `train/cat/1.png`.

        Of an absolute path, which may be another machine's, only the last folder counts.
        """
        stem, *folders = name_parts(name)
        written = tuple(folders[:1] if PureWindowsPath(name).anchor else takewhile(lambda x: x != "..", folders))
        if not written:
            return self.find(name)
        best = self._names.closest(stem, written, most=2)
        video_id = best[0] if len(best) == 1 else None
        if not best:
            video_id = self.find(name)
        if video_id and (sources := self.metadata(video_id).sources):
            places = (name_parts(shown(x.uri))[1 : 1 + len(written)] for x in sources)
            return video_id if written in places else None
        return video_id

    def find_for(self, label_file: Path) -> str | None:
        """The video after which a label file is named: `a.txt` and `a.predictions.slp` both give `a`.

        Only whole parts between dots are dropped, since `cam1_night.txt` need not be about `cam1`.
        """
        parts, folder = label_file.name.split("."), label_file.absolute().parent
        stems = [".".join(parts[:count]) for count in range(len(parts) - 1, 0, -1)]
        return self.find(*(str(folder / stem) for stem in stems if stem))

    def at(self, path: Path) -> str | None:
        """The video that was registered from this very file."""
        return self._names.at(os.path.realpath(path))

    def register(self, paths: Sequence[Path]) -> list[str]:
        """The id of each file. Those that the dataset lacks are probed in parallel and added."""
        return [str(video_id) for video_id in self._register(paths, skip_unreadable=False)]

    def register_readable(self, paths: Sequence[Path]) -> tuple[list[str | None], list[str]]:
        """`register`, with None for a damaged file. Also what is wrong with each of those."""
        with holding_warnings() as messages:
            video_ids = self._register(paths, skip_unreadable=True)
        for message in messages:
            if not message.startswith(_SKIPPED):
                warn(message)
        return video_ids, [x.removeprefix(_SKIPPED) for x in messages if x.startswith(_SKIPPED)]

    def _register(self, paths: Sequence[Path], *, skip_unreadable: bool) -> list[str | None]:
        ids = {path: self.at(path) for path in paths}
        if new := [path for path, video_id in ids.items() if video_id is None]:
            added = self.add(
                lambda change, progress: change.register_videos(new, progress=progress, skip_unreadable=skip_unreadable)
            )
            ids |= dict(zip(new, added if len(added) == len(new) else map(self.at, new), strict=True))
        return [ids[path] for path in paths]

    def add(self, register: Callable[[Transaction, Progress | None], list[str]]) -> list[str]:
        """Register videos in the import's transaction, so that they are found by name from now on."""
        names = self._names  # made before, or it would read the new videos too
        added = register(self._change, self._progress)
        self.metadata.cache_clear()
        for video_id in added:
            names.add(self.metadata(video_id))
        return added

    def attribute(self, video_id: str, key: str) -> Any:
        """As it is now: `metadata` may date from before an earlier file of this import set it."""
        return self._change.metadata(video_id).extra.get(key)

    @property
    def vocabulary(self) -> list[str]:
        """The dataset's labels so far, in the order of their class indices."""
        return list(self._change.vocab.names)

    def locate(self, video_id: str) -> str:
        """Where the video's file is. If it is nowhere, that is a `VideoError`."""
        return self._locator.locate(self.metadata(video_id))

    def rows(self, video_id: str) -> pa.Table:
        return self._change.rows(video_id)

    def track_names(self, video_id: str) -> dict[int, str]:
        """The names under which the video's tracks were imported."""
        return self._track_names(video_id).get(video_id, {})

    def track_id(self, video_id: str, track: int | str) -> int:
        """A track's id, given that id or the name under which the track was imported."""
        if isinstance(track, int) or track.isdecimal():
            return int(track)
        names = self.track_names(video_id)
        matches = [track_id for track_id, name in names.items() if name == track]
        if len(matches) != 1:
            advice = f"Give one of the ids {some(matches)}." if matches else suggest(track, names.values())
            raise LabelFileError(f"The video {video_id!r} has {len(matches)} tracks named {track!r}. {advice}")
        return matches[0]

    def _frame_edges_s(self, video_id: str) -> Floats:
        """When each frame comes on screen, and last when the video ends."""
        return frame_edges_s(self._change, self.metadata(video_id), self._locator)
