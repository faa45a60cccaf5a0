"""Finding a video's file. Its hash is its identity; the recorded paths are only hints."""

import os
import re
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, product, takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from vidlabel_data.errors import StorageError, VideoError, some
from vidlabel_data.files.hashing import remembered_hash
from vidlabel_data.files.locations import as_location, exists, is_url, join, picture_folders_under, walk_files
from vidlabel_data.files.stamps import FileChangedError, Stamped
from vidlabel_data.files.urls import bucket_of, is_web, shown, split_query
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.spec.picture_folders import is_picture_folder
from vidlabel_data.store.places import as_file, as_folder, distinct, path_parts, recorded_hints
from vidlabel_data.store.verification import recorded_hash, recorded_size

_TAIL_PARTS = 3  # the file's name and two folders: enough to tell cam1/day2/video.mp4 from its namesakes


class VideoLocator:
    """Finds videos at their recorded paths, by name under `roots`, and by name inside the dataset.

    Each folder is scanned at most once, and a file is hashed only if there is a choice to make.
    A URL in the metadata is followed only if it lies under one of `allow_urls` or `roots`, or in the
    dataset's own bucket or host: otherwise someone else's dataset could direct requests anywhere.
    """

    def __init__(self, dataset_root: str, roots: Sequence[str] = (), allow_urls: Sequence[str] | bool = False) -> None:
        self._files = _Search(dataset_root, roots, allow_urls, of_folders=False)
        self._folders = _Search(dataset_root, roots, allow_urls, of_folders=True)

    def locate(self, metadata: VideoMetadata) -> str:
        """The path or URL of this video. A lone candidate is not hashed: `verify_video` does that."""
        return str(self._search_for(metadata).locate(metadata))

    def find(self, metadata: VideoMetadata) -> Stamped:
        """`locate`, with the stamp that the file has now."""
        return self._search_for(metadata).find(metadata)

    def find_among_many(self, metadata: VideoMetadata, *, has_namesake: bool) -> Stamped:
        """`find`, but before a folder of very many files is scanned, the recorded path's end is tried in it.

        Such a file must have the recorded size, and also the hash if there is a choice or another video has its name.
        """
        return self._search_for(metadata).find_among_many(metadata, has_namesake)

    def _search_for(self, metadata: VideoMetadata) -> "_Search":
        return self._folders if is_picture_folder(metadata) else self._files


class _Search:
    """For files, or for folders of pictures. Neither is ever taken for the other."""

    def __init__(
        self, dataset_root: str, roots: Sequence[str], allow_urls: Sequence[str] | bool, *, of_folders: bool
    ) -> None:
        self._version, self._of_folders = as_folder if of_folders else as_file, of_folders
        self._dataset_root = dataset_root
        self._roots = [as_location(root) for root in _several(roots)]
        self._any_url = allow_urls is True
        self._prefixes = [*self._roots, *([] if isinstance(allow_urls, bool) else _several(allow_urls))]
        self._silent_buckets: set[str] = set()
        self._scans: dict[str, dict[tuple[str, ...], list[str]]] = {}
        self._scanning = threading.Lock()
        self._by_hash: dict[str, str] = {}  # the namesakes that have been hashed
        self._hashed: dict[tuple[str, ...], int] = {}  # how many of them, for each folder and tail
        self._guessed_parts: dict[str, int] = {}  # by folder

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_scanning"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _scanning=threading.Lock())

    def find(self, metadata: VideoMetadata) -> Stamped:
        if (version := self._version(location := self.locate(metadata))) is None:
            raise VideoError(f"The video {metadata.video_id!r} was at {shown(location)}, but is gone. Put it back.")
        return version

    def find_among_many(self, metadata: VideoMetadata, has_namesake: bool) -> Stamped:
        size, hints = recorded_size(metadata), recorded_hints(metadata)
        if size is None or recorded_hash(metadata) is None or len(hints) != 1 or self._scans or self._silent_buckets:
            return self.find(metadata)
        with suppress(StorageError):
            recorded = next(map(self._version, self._places(hints[0])), None)
            if recorded and not self._roots:
                return recorded
            found = [recorded, *(self._guess(root, hints[0]) for root in self._roots)]
            files = list(
                dict.fromkeys(filter(None, found if any(found) else [self._guess(self._dataset_root, hints[0])]))
            )
            for file in files:
                if file.size == size and ((len(files) == 1 and not has_namesake) or _has_hash(file, metadata)):
                    return file
        return self.find(metadata)

    def _guess(self, folder: str, hint: str) -> Stamped | None:
        """The file at an end of the recorded path. As many of its parts as served last time are tried first."""
        if is_web(folder):
            return None
        parts = tuple(takewhile(lambda part: part not in ("", ".", "..") and ":" not in part, path_parts(hint)[::-1]))
        for length in sorted(range(len(parts), 0, -1), key=lambda length: length != self._guessed_parts.get(folder)):
            if file := self._version(join(folder, *parts[:length][::-1])):
                self._guessed_parts[folder] = length
                return file
        return None

    def locate(self, metadata: VideoMetadata) -> str:
        """If a store gives no answer, a copy elsewhere will do. Without one that is a `StorageError`."""
        hints = recorded_hints(metadata)
        places = [place for hint in hints for place in self._places(hint)]
        files: dict[str, Stamped | None] = {}
        fault = None
        for place in places:
            try:
                if bucket_of(place) not in self._silent_buckets:  # or each video would wait for it anew
                    files[place] = self._version(place)
            except StorageError as error:
                fault = error
                self._silent_buckets.add(bucket_of(place))
        if files.keys() != set(places):
            with suppress(VideoError):
                copy = self._choose(metadata, hints, list(filter(None, files.values())))
                if is_url(copy) or recorded_hash(metadata) is None or _has_hash(copy, metadata):
                    return copy
            if fault:
                raise fault
            files = {place: self._version(place) for place in places}
        return self._choose(metadata, hints, list(filter(None, files.values())))

    def _choose(self, metadata: VideoMetadata, hints: list[str], recorded: list[Stamped]) -> str:
        if (wanted := recorded_hash(metadata)) is None:
            return recorded[0] if recorded else self._closest_namesake(metadata, hints)

        folders = self._roots
        if len(recorded) == 1 and not folders:
            return recorded[0]
        candidates = distinct(chain(recorded, *self._namesakes(folders, hints)), self._version)
        if not (first := list(islice(candidates, 2))):
            folders = [self._dataset_root]
            candidates = distinct(chain(*self._namesakes(folders, hints)), self._version)
            first = list(islice(candidates, 2))
        if len(first) == 1:
            return first[0]
        for candidate in chain(dict.fromkeys([*recorded, *first]), self._with_hash(wanted, folders, hints)):
            if _has_hash(candidate, metadata):
                return candidate
        if recorded:
            return recorded[0]
        if tried := [*first, *islice(candidates, 3)]:
            raise VideoError(
                f"The video {metadata.video_id!r} has the hash {wanted}, but no file of its name does: "
                f"{some(map(shown, tried))}. Name the folder that holds the original in `roots`."
            )
        raise self._not_found(metadata, hints)

    def _with_hash(self, wanted: str, folders: list[str], hints: list[str]) -> Iterator[str]:
        """The namesake that has this hash, if any. However many videos ask, each file is gone through once."""
        for length, hint, folder in product(range(_TAIL_PARTS, 0, -1), hints, folders):
            files, key = self._scan(folder).get(tail := path_parts(hint)[-length:], []), (folder, *tail)
            while wanted not in self._by_hash and (done := self._hashed.get(key, 0)) < len(files):
                if (file := files[done] if is_url(folder) else self._version(files[done])) and (
                    found := _hash_of(file)
                ):
                    self._by_hash.setdefault(found, files[done])
                self._hashed[key] = max(done + 1, self._hashed.get(key, 0))
        if wanted in self._by_hash:
            yield self._by_hash[wanted]

    def _closest_namesake(self, metadata: VideoMetadata, hints: list[str]) -> str:
        """With no hash, take a file only if its path ends more like the recorded one than any other."""
        for folders in (self._roots, [self._dataset_root]):
            for group in self._namesakes(folders, hints):
                if len(found := list(distinct(group, self._version))) > 1:
                    raise VideoError(
                        f"The video {metadata.video_id!r} has no recorded hash, so it could be any of "
                        f"{some(map(shown, found))}. Narrow `roots` to the folder of the right one."
                    )
                if found:
                    return found[0]
        raise self._not_found(metadata, hints)

    def _places(self, hint: str) -> list[str]:
        if is_url(hint):
            return [hint] if self._allows(hint) else []
        if Path(hint).is_absolute():
            return [hint]
        in_dataset = join(self._dataset_root, hint.replace("\\", "/"))
        if is_url(in_dataset) and (re.match(r"[A-Za-z]:", hint) or not self._allows(in_dataset)):
            return []
        return [in_dataset, str(Path(hint).absolute())]

    def _allows(self, url: str) -> bool:
        if self._any_url:
            return True
        # "::" chains another URL on in fsspec, and ".." climbs out of a prefix.
        if "::" in url or ".." in path_parts(unquote(url)):
            return False
        if is_url(self._dataset_root) and bucket_of(url) == bucket_of(self._dataset_root):
            return True
        prefixes = (split_query(x)[0].removesuffix("/") + "/" for x in self._prefixes if is_url(x))
        return f"{split_query(url)[0]}/".startswith(tuple(prefixes))

    def _namesakes(self, folders: list[str], hints: list[str]) -> list[Iterable[str]]:
        """Groups of files that have a hint's name: first those whose folders are named alike too."""
        scans = [self._scan(folder) for folder in folders]
        return [
            chain(*(scan.get(path_parts(hint)[-length:], ()) for hint in hints for scan in scans))
            for length in range(_TAIL_PARTS, 0, -1)
        ]

    def _scan(self, folder: str) -> dict[tuple[str, ...], list[str]]:
        with self._scanning:
            if folder not in self._scans:
                by_tail = defaultdict(list)
                for file in picture_folders_under(folder) if self._of_folders else walk_files(folder):
                    parts = path_parts(file)
                    for length in range(1, _TAIL_PARTS + 1):
                        by_tail[parts[-length:]].append(file)
                self._scans[folder] = dict(by_tail)
            return self._scans[folder]

    def _not_found(self, metadata: VideoMetadata, hints: list[str]) -> VideoError:
        if not hints:
            return VideoError(f"The video {metadata.video_id!r} has no `sources` in its metadata to find it by.")
        roots = [shown(root) if exists(root) else f"{shown(root)} (which does not exist)" for root in self._roots]
        kind = "folder" if self._of_folders else "file"
        message = (
            f"The video {metadata.video_id!r} was not found. It is recorded at {some(map(shown, hints))}, and no "
            f"{kind} of that name is under {some([*roots, shown(self._dataset_root)], 20)}. "
            "Name the folder that holds it in `roots`."
        )
        if refused := [hint for hint in hints if is_url(hint) and not self._allows(hint)]:
            message += f" {some(map(shown, refused))} was not tried: to follow it, list its prefix in `allow_urls`."
        return VideoError(message)


def _several(values: Sequence[str]) -> Sequence[str]:
    return [values] if isinstance(values, str | os.PathLike) else values


def _has_hash(location: str, metadata: VideoMetadata) -> bool:
    return (found := _hash_of(location)) is not None and found == recorded_hash(metadata)


def _hash_of(location: str) -> str | None:
    with suppress(FileNotFoundError, FileChangedError):  # it went, or is being written
        return remembered_hash(location)
    return None
