"""Videos as the dataset's folder describes them, for samples that need no file."""

from fractions import Fraction

import numpy as np

from vidlabel_data.errors import VideoError
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.store import Dataset
from vidlabel_data.store.video_table.reading import StoredVideo
from vidlabel_data.video.source import Video
from vidlabel_data.video.timeline import Timeline, seconds_from_first


def described_video(metadata: VideoMetadata, stored: StoredVideo | None, dataset: Dataset) -> Video:
    """The file is not looked at even if it is there, so the samples are the same with it and without."""
    count, rate = metadata.frame_count, metadata.fps
    is_listed = (
        stored
        and stored.metadata.frame_count == count
        and stored.metadata.content_hash in (None, metadata.content_hash)
    )
    if stored and stored.timeline and is_listed:
        return Video(metadata, "", stored.timeline, "")
    index = dataset.frame_index(metadata.video_id)
    is_usable = index and len(index.pts) == count and index.timebase.num > 0
    if index and is_usable and len({metadata.content_hash, index.content_hash} - {None}) < 2:
        times = seconds_from_first(np.array(index.pts, np.int64), Fraction(index.timebase.num, index.timebase.den))
    elif count and rate.num > 0:
        times = np.arange(count, dtype=np.float64) * rate.den / rate.num
    else:
        raise VideoError(
            f"Video {metadata.video_id!r} has no frame index, and its metadata gives no length or no rate. "
            "`pixels: none` needs one of them: add the video again."
        )
    return Video(metadata, "", Timeline(times, np.zeros(1, np.int64)), "")
