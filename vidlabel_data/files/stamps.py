"""Stamps tell the versions of a file apart: text that begins with its size, and changes when the file does.

A folder of pictures counts as one file. Its stamp changes when any picture does, or comes, goes or is renamed.
"""

import io
import os
from collections.abc import Mapping
from typing import Any

from xxhash import xxh3_64_hexdigest

from vidlabel_data.errors import VidlabelError
from vidlabel_data.files.urls import is_url, shown

# Named facts only: the rest of a store's answer depends on whether it came from a listing.
_TAGS = ("ETag", "etag", "blob_id", "xet_hash", "mtime", "Last-Modified", "LastModified", "modify", "created")
NO_TAG = "-None"
"""How a stamp ends if the store gives only a size."""
_FOLDER = "pictures:"


class FileChangedError(VidlabelError):
    """A file is no longer the version that was meant. It is no OSError, which caches take for a miss."""


class Stamped(str):
    """A location that means one version of its file. Opened, it gives that version's bytes or `FileChangedError`."""

    stamp: str

    @property
    def size(self) -> int:
        return int(self.stamp.partition("-")[0])

    @property
    def is_folder(self) -> bool:
        return self.stamp.partition("-")[2].startswith(_FOLDER)

    @property
    def picture_sizes(self) -> str:
        """Of a folder: a digest of its pictures' sizes, in order. Each copy of it has the same."""
        return self.stamp.split("-")[1].removeprefix(_FOLDER)


def require_stamp(location: str, expected: str, actual: str) -> None:
    if actual != expected:
        raise FileChangedError(f"{shown(location)} has changed while it was in use. Try again once it is at rest.")


def local_stamp(status: os.stat_result) -> str:
    # The change time also tells of a copy that kept the modification time.
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def remote_stamp(info: Mapping[str, Any]) -> str:
    return f"{info['size'] or 0}-{next((info[key] for key in _TAGS if info.get(key)), None)}"


def folder_stamp(location: str, pictures: Mapping[str, str]) -> str:
    """From its pictures' stamps, by name. A local one ends as a file's does, in the latest of each of the two times."""
    sizes = [int(stamp.partition("-")[0]) for stamp in pictures.values()]
    start = f"{sum(sizes)}-{_FOLDER}{_digest(sizes)}"
    if is_url(location):
        end = NO_TAG if any(stamp.endswith(NO_TAG) for stamp in pictures.values()) else ""
        return f"{start}-{_digest(pictures)}{end}"
    parts = [stamp.split("-") for stamp in pictures.values()]
    written, touched = (max((int(part[at]) for part in parts), default=0) for at in (-2, -1))
    return f"{start}-{_digest([list(pictures), [part[:-1] for part in parts]])}-{written}-{touched}"


def _digest(value: object) -> str:
    return xxh3_64_hexdigest(ascii(value).encode())


class LocalFile(io.FileIO):
    """One version of a local file. It is checked after each read, since it may be rewritten while it is open."""

    def __init__(self, location: Stamped) -> None:
        super().__init__(location)
        self._location = location

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer)
        self.check()
        return count

    def readall(self) -> bytes:
        data = super().readall()
        self.check()
        return data

    def check(self) -> None:
        require_stamp(self._location, self._location.stamp, local_stamp(os.fstat(self.fileno())))
