"""Frame numbers to pixels. Frame n is the n-th picture of a plain sequential decode, or an error."""

from vidlabel_data.video.picture import Picture
from vidlabel_data.video.pool import ReaderPool
from vidlabel_data.video.probe import probe_frame_index, probe_video
from vidlabel_data.video.reader import VideoReader
from vidlabel_data.video.resolve import resolve_timeline
from vidlabel_data.video.timeline import Timeline
from vidlabel_data.video.trust import has_hidden_state

__all__ = [
    "Picture",
    "ReaderPool",
    "Timeline",
    "VideoReader",
    "has_hidden_state",
    "probe_frame_index",
    "probe_video",
    "resolve_timeline",
]
