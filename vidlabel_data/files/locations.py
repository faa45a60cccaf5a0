"""Read from a location: a local path or an fsspec URL, given as a string."""

import os
import posixpath
from pathlib import Path
from typing import Any, BinaryIO, cast


def is_url(location: str) -> bool:
    return "://" in location


def as_location(path: str | os.PathLike[str]) -> str:
    """A URL as it is, a path made absolute, so that it survives a change of working directory."""
    text = os.fspath(path)
    return text.rstrip("/") if is_url(text) else str(Path(text).expanduser().absolute())


def join(location: str, *names: str) -> str:
    return (posixpath if is_url(location) else os.path).join(location, *names)


def exists(location: str) -> bool:
    if not is_url(location):
        return Path(location).exists()
    filesystem, path = _remote(location)
    return bool(filesystem.exists(path))


def open_binary(location: str) -> BinaryIO:
    """Open for reading. A remote file is seekable and fetched in ranges."""
    if not is_url(location):
        return Path(location).open("rb")
    filesystem, path = _remote(location)
    return cast(BinaryIO, filesystem.open(path, "rb"))


def read_bytes(location: str) -> bytes:
    with open_binary(location) as file:
        return file.read()


def file_stamp(location: str) -> str:
    """Text that changes when the file does: its size and time, or the store's own tag."""
    if not is_url(location):
        status = Path(location).stat()
        return f"{status.st_size}-{status.st_mtime_ns}"
    filesystem, path = _remote(location)
    return str(filesystem.ukey(path))


def _remote(url: str) -> tuple[Any, str]:
    import fsspec

    # fsspec keeps one client per process, so asking anew each time is safe after a fork.
    return cast(tuple[Any, str], fsspec.url_to_fs(url))
