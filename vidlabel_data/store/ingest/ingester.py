"""Turning files into the documents of a dataset, by the cheapest way to their findings."""

import os
import threading
from contextlib import ExitStack
from datetime import UTC, datetime
from typing import NamedTuple

from vidlabel_data.errors import warn
from vidlabel_data.files.locations import as_location, is_url, stamped
from vidlabel_data.files.picture_lists import pictures_of
from vidlabel_data.files.picture_names import numbers_in, require_even_steps
from vidlabel_data.files.stamps import Stamped
from vidlabel_data.spec.documents import VideoMetadata, VideoSource
from vidlabel_data.store.ingest.findings import Findings, examine, remembered
from vidlabel_data.store.ingest.processes import Examiner
from vidlabel_data.store.ingest.rates import FolderTiming
from vidlabel_data.store.ingest.threads import default_workers
from vidlabel_data.store.verification import with_file_noted
from vidlabel_data.store.video_ids import PathLike

_SUFFIXES = (
    "264 265 3g2 3gp asf avi dav divx dv f4v flv h264 h265 hevc ivf m1v m2t m2ts m2v m4v mjpeg mjpg mkv mod mov mp4 "
    "mpe mpeg mpg mts mxf nut ogv qt rm rmvb tod ts vob vro webm wmv wtv y4m"
)
VIDEO_SUFFIXES = frozenset(f".{suffix}" for suffix in _SUFFIXES.split())

# Either is about the work that pays for starting a process.
MANY_FILES = 200
_LARGE_FILE = 64 << 20  # bytes

_NEEDS_RATE = "it is a folder. Name a video file, or give the rate of its numbered pictures with `fps` (--fps)."
_HAS_RATE = "it is a file, and `fps` (--fps) is for folders of numbered pictures. Add it without."


class Ingested(NamedTuple):
    findings: Findings
    file: Stamped

    def metadata(self) -> VideoMetadata:
        found = VideoMetadata.from_json(self.findings.metadata, self.file)
        found.sources, found.ingested_at = [VideoSource(uri=str(self.file))], datetime.now(UTC)
        return with_file_noted(found, self.file, is_hashed=True)


class Ingester(ExitStack):
    """Serves the threads of one `in_parallel` over `count` files. Where that pays, each thread gets a process."""

    def __init__(self, count: int, workers: int | None) -> None:
        super().__init__()
        self._count = count
        self._is_parallel = min(count, workers or default_workers()) > 1
        self._examiners: dict[int, Examiner] = {}

    def ingest(self, path: PathLike, video_id: str, timing: FolderTiming | None = None) -> Ingested:
        """With `timing` the path is that of a folder of pictures, and without that of a file."""
        from vidlabel_data.video.faults import UnreadableError, as_video_error, name_video  # loads FFmpeg

        location = as_location(path)
        if not is_url(location):
            location = os.path.realpath(location)
        with as_video_error(name_video(location, video_id)):
            file = stamped(location)
            if file.is_folder != (timing is not None):
                raise UnreadableError(_NEEDS_RATE if file.is_folder else _HAS_RATE)
            findings = self._findings(file, video_id) if timing is None else self._of_folder(file, video_id, timing)
        for message in findings.warnings:
            warn(message)
        return Ingested(findings, file)

    def _findings(self, file: Stamped, video_id: str) -> Findings:
        return remembered(file, video_id) or self._in_child(file, video_id) or examine(file, video_id)

    def _of_folder(self, folder: Stamped, video_id: str, timing: FolderTiming) -> Findings:
        from vidlabel_data.video.picture_folder.timing import timed  # loads FFmpeg

        numbers = numbers_in(names := pictures_of(folder).names)  # first, since it reads no picture
        if not timing.may_have_gaps:
            require_even_steps(names, numbers)
        findings = self._findings(folder, video_id)
        metadata, index = timed(VideoMetadata.from_json(findings.metadata, folder), numbers, timing.rate)
        return Findings(metadata.to_json(), index.to_json(), findings.warnings)

    def _in_child(self, file: Stamped, video_id: str) -> Findings | None:
        # A child would lack the settings that this process gave its remote file systems.
        if not self._is_parallel or is_url(file) or (self._count < MANY_FILES and file.size < _LARGE_FILE):
            return None
        if (thread := threading.get_ident()) not in self._examiners:
            self._examiners[thread] = Examiner()
            self.callback(self._examiners[thread].close)
        return self._examiners[thread].examine(file, video_id)
