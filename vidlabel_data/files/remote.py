"""Read from object stores and web servers through fsspec: in ranges, with retries, safely after a fork."""

import io
import os
import re
import time
from collections.abc import Callable
from typing import Any, TypeVar

from vidlabel_data.errors import MissingExtraError, StorageError
from vidlabel_data.files.ranges import ReadRange, open_ranges
from vidlabel_data.files.stamps import FileChangedError, remote_stamp, require_stamp
from vidlabel_data.files.urls import shown

RETRY_DELAYS_S = (0.2, 1.0, 4.0)
FIRST_BLOCK = 128 << 10
LARGEST_BLOCK = 2 << 20
_PACKAGES = {
    "s3": "s3fs",
    "gs": "gcsfs",
    "hf": "huggingface_hub",
    "az": "adlfs",
    "abfs": "adlfs",
    "http": "aiohttp",
    "https": "aiohttp",
}

T = TypeVar("T")


def request(url: str, call: Callable[[Any, str], T]) -> T:
    """Return `call(filesystem, path)`, trying again after a fault that may pass.

    Raises `FileNotFoundError` only if the store says so, and else `StorageError`. Neither is chained to the
    client's own error, whose text holds the whole URL.
    """
    filesystem, path = _client(url)
    for delay in (*RETRY_DELAYS_S, None):
        try:
            return call(filesystem, path)
        except (FileChangedError, MemoryError):
            raise
        except Exception as error:  # each store's client has error types of its own
            fault = _behind(error)
        if isinstance(fault, FileNotFoundError) or _status(fault) in (404, 410):
            raise FileNotFoundError(f"{shown(url)} does not exist")
        if _is_refusal(fault) or delay is None:
            break
        time.sleep(delay)
    reason = re.sub(r"\?\S+", "", str(fault))  # also the query of a redirect, whose URL may be relative
    fix = "Check your credentials for this store." if _is_refusal(fault) else "Check the URL and the network."
    raise StorageError(f"Cannot read {shown(url)}: {type(fault).__name__}: {reason}. {fix}")


def _behind(error: Exception) -> BaseException:
    """The clients for the web and the Hub call a file missing when they could not ask, or were not let in."""
    cause = error.__cause__
    if not isinstance(error, FileNotFoundError) or cause is None:
        return error
    # Other clients translate their store's "no such key", and keep that as the cause.
    is_from_web = type(cause).__module__.startswith("aiohttp") or isinstance(cause, OSError | RuntimeError)
    return cause if is_from_web or _status(cause) else error


def _status(error: BaseException) -> object:
    """The HTTP status, where aiohttp or the Hub's client has it."""
    return getattr(error, "status", None) or getattr(getattr(error, "response", None), "status_code", None)


def _is_refusal(error: BaseException) -> bool:
    return isinstance(error, PermissionError) or _status(error) in (401, 403) or "Credential" in type(error).__name__


def _client(url: str) -> tuple[Any, str]:
    import fsspec

    protocol = url.partition("://")[0]
    try:
        # fsspec keeps one client per process, so asking anew for each request is safe after a fork.
        filesystem, path = fsspec.url_to_fs(url)
    except ImportError as error:
        fix = f"Install it with: pip install {_PACKAGES[protocol]}" if protocol in _PACKAGES else error
        raise MissingExtraError(f"Reading {shown(url)} needs a package for {protocol}://. {fix}") from error
    except ValueError as error:
        raise StorageError(f"Cannot read {shown(url)}: {error}. Use a protocol that fsspec knows.") from None
    return filesystem, path


class RemoteFile(io.RawIOBase):
    """One version of a remote file, seekable. It holds no connection, so a forked process may go on reading it.

    A jump fetches a small block. Blocks then double while reading goes straight on, so that
    probing a header costs few bytes and decoding a long run costs few requests.
    """

    def __init__(self, url: str, stamp: str | None = None) -> None:
        self.name = shown(url)
        self._url, self._stamp = url, stamp
        self._ranges: dict[int, ReadRange] = {}  # by process
        self._size = request(url, self._open)
        if self._size is None:
            raise StorageError(f"The server does not give the size of {self.name}, so it cannot be read in ranges.")
        self._position = 0
        self._block, self._block_start = b"", 0

    def _open(self, filesystem: Any, path: str) -> Any:
        info, read = open_ranges(filesystem, path)
        self._stamp = self._stamp or remote_stamp(info)
        require_stamp(self._url, self._stamp, remote_stamp(info))
        self._ranges[os.getpid()] = read
        return info["size"]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(f"Cannot seek to {position} in {self.name}")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        # Released here: a fault that was retried keeps this frame alive, and Python 3.15 resizes the buffer next.
        with memoryview(buffer).cast("B") as target:
            wanted, done = min(len(target), self._size - self._position), 0
            while done < wanted:
                if not 0 <= self._position - self._block_start < len(self._block):
                    self._fetch(wanted - done)
                offset = self._position - self._block_start
                piece = memoryview(self._block)[offset : offset + wanted - done]
                target[done : done + len(piece)] = piece
                done += len(piece)
                self._position += len(piece)
        return done

    def _fetch(self, at_least: int) -> None:
        start = self._position
        goes_on = start == self._block_start + len(self._block)
        grown = min(2 * len(self._block), LARGEST_BLOCK) if goes_on else 0
        end = min(start + max(at_least, grown, FIRST_BLOCK), self._size)

        def fetch(filesystem: Any, path: str) -> bytes:
            if os.getpid() not in self._ranges:
                self._open(filesystem, path)
            # It is put back only if all goes well, so the next try first asks whether the file has changed.
            read = self._ranges.pop(os.getpid())
            block = read(start, end)
            if len(block) != end - start:
                raise OSError(f"asked for a range of {end - start} bytes and got {len(block)}")
            self._ranges[os.getpid()] = read
            return block

        self._block, self._block_start = request(self._url, fetch), start
