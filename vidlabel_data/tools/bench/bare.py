"""What the decoder alone can do with a selection's videos: the yardstick for a loader."""

import time
from contextlib import closing, suppress

import numpy as np

from vidlabel_data.errors import VideoError
from vidlabel_data.selection.video_table import VideoTable
from vidlabel_data.video.pyav.source import PyAVSource

_PLACES, _MOST_FRAMES, _MOST_SECONDS = 4, 250, 0.5  # the last two at each place


def bare_frames_per_s(videos: VideoTable) -> float | None:
    """On one core, in sequence, with no crop, resize or colour. None if no frame could be timed."""
    ends = np.cumsum(videos.lengths)
    frames, seconds = 0, 0.0
    # Spread by frames, so that long videos weigh as they do in an epoch.
    for number in np.searchsorted(ends, (np.arange(_PLACES) + 0.5) / _PLACES * ends[-1]).tolist():
        with suppress(VideoError), closing(PyAVSource.open(videos[number])) as source:
            pictures = source.pictures(range(min(len(source), _MOST_FRAMES)))
            next(pictures, None)  # opening the file is not decoding
            since, spent = time.process_time(), 0.0
            for _, picture in pictures:
                if isinstance(picture, VideoError) or spent > _MOST_SECONDS:
                    break
                frames, spent = frames + 1, time.process_time() - since
            seconds += spent
    return frames / seconds if seconds else None
