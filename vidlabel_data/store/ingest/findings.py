"""What reading a video file finds. It is kept in the user's cache, so that a run that was stopped loses none of it."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import zstandard

from vidlabel_data.errors import holding_warnings
from vidlabel_data.files.atomic import write_atomically
from vidlabel_data.files.hashing import remembered_hash
from vidlabel_data.files.locations import require_unchanged
from vidlabel_data.files.stamps import NO_TAG, Stamped
from vidlabel_data.files.user_cache import user_cache_path

_VERSION = 1  # raise it when `probe_video` comes to say something else of the same file


class Findings(NamedTuple):
    """Documents are JSON, which takes a fifth of the memory of their objects."""

    metadata: bytes  # without sources and time: a URL may hold a secret
    frame_index: bytes  # empty if there is none
    warnings: list[str]

    def packed(self) -> bytes:
        lines = [json.dumps(self.warnings).encode(), self.frame_index, self.metadata]
        return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(b"\n".join(lines))

    @classmethod
    def unpacked(cls, data: bytes) -> Self:
        warnings, frame_index, metadata = zstandard.decompress(data).split(b"\n", 2)
        return cls(metadata, frame_index, json.loads(warnings))


def examine(file: Stamped, video_id: str) -> Findings:
    """Probe and hash one version of a video, and remember the outcome."""
    from vidlabel_data.video import probe_video  # loads FFmpeg, which other work on a dataset does not need
    from vidlabel_data.video.picture_folder.probe import probe_folder

    with holding_warnings() as warnings:
        if file.is_folder:  # what depends on its rate is added later, so that one entry serves for any
            metadata, index = probe_folder(file, video_id), None
        else:
            metadata, index = probe_video(file, video_id, every_packet=True)  # the hash takes a whole read anyway
        hashed = {"content_hash": remembered_hash(file)}
    index_json = index.model_copy(update=hashed).to_json() if index else b""
    findings = Findings(metadata.model_copy(update=hashed).to_json(), index_json, warnings)
    if not file.stamp.endswith(NO_TAG):
        require_unchanged(file)
        with suppress(OSError):  # a read-only cache only costs time
            write_atomically(_entry(file, video_id), findings.packed(), durable=False)
    return findings


def remembered(file: Stamped, video_id: str) -> Findings | None:
    """None if this version of the file was not examined, or if its entry is damaged."""
    with suppress(OSError, ValueError, MemoryError, zstandard.ZstdError):
        return Findings.unpacked(_entry(file, video_id).read_bytes())
    return None


def _entry(file: Stamped, video_id: str) -> Path:
    from vidlabel_data.video import timeline_cache

    # What outdates a file's timeline outdates this too: its stamp, the decoders, the way of indexing.
    return user_cache_path("findings", _VERSION, timeline_cache.entry_path(file).name, video_id)
