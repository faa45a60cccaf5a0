"""Frame numbers to pixels. Frame n is the n-th picture of a plain sequential decode, or an error."""

from vidlabel_data.video.pyav.picture import Picture
from vidlabel_data.video.pyav.probe import probe_frame_index, probe_video
from vidlabel_data.video.reader import VideoReader
from vidlabel_data.video.resolve import resolve_timeline
from vidlabel_data.video.timeline import Timeline

__all__ = [
    "Picture",
    "Timeline",
    "VideoReader",
    "probe_frame_index",
    "probe_video",
    "resolve_timeline",
]
