"""Learning what a dataset records about a video file."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

from vidlabel_data.errors import DatasetError, VideoError
from vidlabel_data.files.hashing import remembered_hash
from vidlabel_data.files.locations import as_location, is_url, stamped
from vidlabel_data.files.stamps import Stamped
from vidlabel_data.limits import ID_LENGTH
from vidlabel_data.spec.base import is_id
from vidlabel_data.spec.documents import FrameIndex, VideoMetadata, VideoSource
from vidlabel_data.store.verification import with_file_noted
from vidlabel_data.store.video_ids import PathLike as PathLike

Progress = Callable[[int, int], None]
_SUFFIXES = (
    "264 265 3g2 3gp asf avi dav divx dv f4v flv h264 h265 hevc ivf m1v m2t m2ts m2v m4v mjpeg mjpg mkv mod mov mp4 "
    "mpe mpeg mpg mts mxf nut ogv qt rm rmvb tod ts vob vro webm wmv wtv y4m"
)
VIDEO_SUFFIXES = frozenset(f".{suffix}" for suffix in _SUFFIXES.split())

T = TypeVar("T")
R = TypeVar("R")


class Ingested(NamedTuple):
    metadata: VideoMetadata
    frame_index: FrameIndex | None
    file: Stamped


def ingest(path: PathLike, video_id: str) -> Ingested:
    """Probe and hash one version of a video."""
    from vidlabel_data.video import probe_video  # loads FFmpeg, which other work on a dataset does not need
    from vidlabel_data.video.faults import as_video_error, name_video

    location = as_location(path)
    if not is_url(location):
        location = os.path.realpath(location)
    with as_video_error(name_video(location, video_id)):
        file = stamped(location)
        metadata, index = probe_video(file, video_id, every_packet=True)  # the hash takes a whole read anyway
        hashed = {"content_hash": remembered_hash(file)}
    found = {"sources": [VideoSource(uri=location)], "ingested_at": datetime.now(UTC)}
    metadata = with_file_noted(metadata.model_copy(update=hashed | found), file, is_hashed=True)
    return Ingested(metadata, index and index.model_copy(update=hashed), file)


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
    if not isinstance(text, str) or not is_id(text) or len(text) > ID_LENGTH.most:
        raise DatasetError(
            f"{text!r:.80} cannot be a {noun} id. Use up to {ID_LENGTH.most} letters, digits, '.', '_' and '-'."
        )
