"""A picture that has no file of its own, such as one from inside a label file. The dataset's folder takes it in."""

import tempfile
from datetime import UTC, datetime
from pathlib import Path

from vidlabel_data.errors import VideoError
from vidlabel_data.files.hashing import hash_bytes
from vidlabel_data.files.locations import stamped
from vidlabel_data.spec.documents import FrameIndex, VideoMetadata
from vidlabel_data.store.verification import with_file_noted


def examine_picture(content: bytes, video_id: str) -> tuple[VideoMetadata, FrameIndex | None]:
    """Its documents as a video of one frame, without `sources`."""
    from vidlabel_data.video import probe_video  # loads FFmpeg

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "picture")).write_bytes(content)
        try:
            metadata, index = probe_video(file := stamped(str(path)), video_id)
        except VideoError:
            raise VideoError(f"The picture for {video_id!r} is damaged, or is no picture.") from None
    metadata.content_hash, metadata.ingested_at = hash_bytes(content), datetime.now(UTC)
    index = index and index.model_copy(update={"content_hash": metadata.content_hash})
    return with_file_noted(metadata, file, is_hashed=True), index


def suffix_for(metadata: VideoMetadata) -> str:
    return ".jpg" if metadata.codec == "mjpeg" else f".{metadata.codec}"
