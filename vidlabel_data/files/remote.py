"""Read from object stores and web servers through fsspec: in ranges, with retries, safely after a fork."""

import io
import os
import time
from collections.abc import Callable
from typing import Any, TypeVar

from vidlabel_data.errors import MissingExtraError, StorageError

RETRY_DELAYS_S = (0.2, 1.0, 4.0)
FIRST_BLOCK = 128 << 10
LARGEST_BLOCK = 2 << 20
_PACKAGES = {
    "s3": "s3fs",
    "gs": "gcsfs",
    "az": "adlfs",
    "abfs": "adlfs",
    "http": "aiohttp",
    "https": "aiohttp",
}

T = TypeVar("T")


def request(url: str, call: Callable[[Any, str], T]) -> T:
    """Return `call(filesystem, path)`, trying again after a fault that may pass."""
    filesystem, path = _client(url)
    delays = iter(RETRY_DELAYS_S)
    while True:
        try:
            filesystem.invalidate_cache(path)  # or an earlier listing would hide a new release
            return call(filesystem, path)
        except FileNotFoundError:
            raise FileNotFoundError(f"{url} does not exist") from None
        except Exception as error:  # each store's client has error types of its own
            refused = _is_refusal(error)
            if refused or (delay := next(delays, None)) is None:
                fix = "Check your credentials for this store." if refused else "Check the URL and the network."
                raise StorageError(f"Cannot read {url}: {type(error).__name__}: {error}. {fix}") from error
            time.sleep(delay)


def _is_refusal(error: Exception) -> bool:
    forbidden = isinstance(error, PermissionError) or getattr(error, "status", None) in (401, 403)
    return forbidden or "Credential" in type(error).__name__


def _client(url: str) -> tuple[Any, str]:
    import fsspec

    protocol = url.partition("://")[0]
    try:
        # fsspec keeps one client per process, so asking anew for each request is safe after a fork.
        filesystem, path = fsspec.url_to_fs(url)
    except ImportError as error:
        fix = f"Install it with: pip install {_PACKAGES[protocol]}" if protocol in _PACKAGES else error
        raise MissingExtraError(f"Reading {url} needs a package for {protocol}://. {fix}") from error
    except ValueError as error:
        raise StorageError(f"Cannot read {url}: {error}. Use a protocol that fsspec knows.") from error
    return filesystem, path


class RemoteFile(io.RawIOBase):
    """A seekable remote file. It holds no connection, so a forked process may go on reading it.

    A jump fetches a small block. Blocks then double while reading goes straight on, so that
    probing a header costs few bytes and decoding a long run costs few requests.
    """

    def __init__(self, url: str) -> None:
        self.name = url
        self._size: int = request(url, lambda filesystem, path: filesystem.size(path))
        if self._size is None:
            raise StorageError(f"The server does not give the size of {url}, so it cannot be read in ranges.")
        self._position = 0
        self._block, self._block_start = b"", 0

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
        target = memoryview(buffer).cast("B")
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
            block: bytes = filesystem.cat_file(path, start=start, end=end)
            if len(block) != end - start:
                raise OSError(f"asked for a range of {end - start} bytes and got {len(block)}")
            return block

        self._block, self._block_start = request(self.name, fetch), start
