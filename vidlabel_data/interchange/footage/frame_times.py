"""The times of a video's frames, with or without its file."""

import numpy as np

from vidlabel_data.errors import LabelFileError, VideoError
from vidlabel_data.intervals import Floats
from vidlabel_data.limits import LABELLED_FRAMES
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.store.folder import Folder
from vidlabel_data.store.locator import VideoLocator


def frame_edges_s(folder: Folder, metadata: VideoMetadata, locator: VideoLocator) -> Floats:
    """When each frame comes on screen, and last when the video ends."""
    from vidlabel_data.video import resolve_timeline  # loads FFmpeg

    index = folder.frame_index(metadata.video_id)
    try:
        location = locator.locate(metadata)
    except VideoError:  # labels can be imported and exported where the footage is not
        if index is not None and len(index.pts) == metadata.frame_count:
            times = (np.array(index.pts) - index.pts[0]) * float(index.timebase)
        elif metadata.is_vfr or metadata.fps.num <= 0 or not metadata.frame_count:
            raise
        else:
            finding = f"The metadata of {metadata.video_id!r} gives {metadata.frame_count:,} frames to place events on"
            LABELLED_FRAMES.check(metadata.frame_count, finding, "Check its frame_count.", LabelFileError)
            times = np.arange(metadata.frame_count) / float(metadata.fps)
    else:
        times = resolve_timeline(location, metadata, index).times_s
    last_duration = times[-1] - times[-2] if len(times) > 1 else 1 / (float(metadata.fps) or 1)
    return np.append(times, times[-1] + last_duration)
