"""Learning what a dataset records about a video file, and choosing its id."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import PurePath
from typing import NamedTuple, TypeVar

from vidlabel_data.errors import DatasetError, VideoError
from vidlabel_data.files.hashing import remembered_hash
from vidlabel_data.files.locations import as_location, is_url
from vidlabel_data.spec.base import is_id
from vidlabel_data.spec.documents import FrameIndex, VideoMetadata, VideoSource

PathLike = str | os.PathLike[str]
Progress = Callable[[int, int], None]
MAX_ID_LENGTH = 200  # an id becomes a file name, with a suffix
_SUFFIXES = "3gp avi flv h264 h265 hevc ivf m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv ts vob webm wmv"
VIDEO_SUFFIXES = frozenset(f".{suffix}" for suffix in _SUFFIXES.split())

T = TypeVar("T")
R = TypeVar("R")


class Ingested(NamedTuple):
    metadata: VideoMetadata
    frame_index: FrameIndex | None


def ingest(path: PathLike, video_id: str) -> Ingested:
    """Probe and hash one video."""
    from vidlabel_data.video import probe_video  # loads FFmpeg, which other work on a dataset does not need

    location = as_location(path)
    if not is_url(location):
        location = os.path.realpath(location)
    metadata, index = probe_video(location, video_id)
    hashed = {"content_hash": remembered_hash(location)}
    found = {"sources": [VideoSource(uri=location)], "ingested_at": datetime.now(UTC)}
    return Ingested(metadata.model_copy(update=hashed | found), index and index.model_copy(update=hashed))


def in_parallel(
    work: Callable[[T], R], items: Sequence[T], workers: int | None, progress: Progress | None
) -> list[R | VideoError]:
    """Each item's result or error, in order. Threads do: hashing, demuxing and decoding release the GIL."""

    def attempt(item: T) -> R | VideoError:
        try:
            return work(item)
        except VideoError as error:
            return error

    results: list[R | VideoError] = []
    with ThreadPoolExecutor(workers or min(16, os.cpu_count() or 1)) as pool:
        try:
            for result in pool.map(attempt, items):
                results.append(result)
                if progress:
                    progress(len(results), len(items))
        finally:
            pool.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for the whole queue
    return results


def check_new_id(text: str, noun: str) -> None:
    if not isinstance(text, str) or not is_id(text) or len(text) > MAX_ID_LENGTH:
        raise DatasetError(
            f"{text!r:.80} cannot be a {noun} id. Use up to {MAX_ID_LENGTH} letters, digits, '.', '_' and '-'."
        )


def default_id(path: PathLike) -> str:
    """The file's name without its suffix, in the characters of an id: `Café 1.mp4` gives `Cafe_1`."""
    return _as_id(PurePath(path).stem)


def id_choices(path: PathLike, content_hash: str) -> Iterator[str]:
    """Ids for a file, the plainest first: `clip`, `cam2_clip`, `clip_3fa91c0b`."""
    yield default_id(path)
    yield _as_id(f"{PurePath(as_location(path)).parent.name}_{default_id(path)}")
    yield f"{default_id(path)}_{content_hash.partition(':')[2][:8]}"


def _as_id(text: str) -> str:
    letters = "".join(x for x in unicodedata.normalize("NFKD", text) if not unicodedata.combining(x))
    cleaned = re.sub(r"[^A-Za-z0-9._-]", "_", letters)[-(MAX_ID_LENGTH - 9) :]
    return cleaned if is_id(cleaned) else "video"
