"""Ranges of one version of a remote file, each kind of store in the way that costs it least."""

from collections.abc import Callable
from functools import partial
from typing import Any

from vidlabel_data.files.stamps import remote_stamp

ReadRange = Callable[[int, int], bytes]
"""The bytes from `start` up to `end`. It raises if the store tells that they are of another version."""


def fresh_info(filesystem: Any, path: str) -> dict[str, Any]:
    filesystem.invalidate_cache(path)
    # Without this option the Hub lists the file's whole folder.
    return dict(filesystem.info(path, **({"expand_info": True} if _speaks(filesystem, "hf") else {})))


def open_ranges(filesystem: Any, path: str) -> tuple[dict[str, Any], ReadRange]:
    """What the store says of the file now, and how to read that version. It takes one request."""
    if _speaks(filesystem, "s3"):  # its files ask for each range with If-Match
        filesystem.invalidate_cache(path)
        file = filesystem.open(path, cache_type="none")
        return file.details, partial(_from_file, file)
    info = fresh_info(filesystem, path)
    if _speaks(filesystem, "hf"):  # it limits the rate of questions about files, so its ranges go unchecked
        return info, partial(_from_file, filesystem.open(path, cache_type="none", size=info["size"]))
    return info, partial(_from_web if _speaks(filesystem, "http") else _then_ask_again, filesystem, path, info)


def _speaks(filesystem: Any, protocol: str) -> bool:
    return protocol in ([filesystem.protocol] if isinstance(filesystem.protocol, str) else filesystem.protocol)


def _from_file(file: Any, start: int, end: int) -> bytes:
    file.seek(start)
    return bytes(file.read(end - start))


def _from_web(filesystem: Any, url: str, info: dict[str, Any], start: int, end: int) -> bytes:
    """The answer's own headers decide: many servers ignore If-Match, and a weak ETag never meets it."""

    async def check(answer: Any) -> None:
        if not answer.ok:
            return
        tag = "ETag" if "ETag" in info else "Last-Modified"
        is_same = tag not in info or answer.headers.get(tag, info[tag]) == info[tag]
        size = answer.headers.get("Content-Range", "*").rpartition("/")[2]
        if not is_same or size not in ("*", str(info["size"])):
            answer.close()
            raise OSError("the range is of another version of the file")
        if answer.status != 206 and end - start < info["size"]:
            answer.close()  # before the whole file comes
            raise OSError("the server does not answer range requests")

    # A compressed answer has an ETag of its own.
    headers = filesystem.kwargs.get("headers", {}) | {"Accept-Encoding": "identity"}
    return bytes(filesystem.cat_file(url, start=start, end=end, headers=headers, raise_for_status=check))


def _then_ask_again(filesystem: Any, path: str, info: dict[str, Any], start: int, end: int) -> bytes:
    block = bytes(filesystem.cat_file(path, start=start, end=end))
    if remote_stamp(fresh_info(filesystem, path)) != remote_stamp(info):
        raise OSError("the range is of another version of the file")
    return block
