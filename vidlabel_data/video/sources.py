"""Which source of pixels each video gets."""

from vidlabel_data.spec.picture_folders import is_picture_folder
from vidlabel_data.video.decord_source import DecordSource
from vidlabel_data.video.picture_folder.source import PictureFolderSource
from vidlabel_data.video.pyav.source import PyAVSource
from vidlabel_data.video.source import FrameSource, Video

SOURCES: dict[str, type[FrameSource]] = {"av": PyAVSource, "decord": DecordSource}
"""By the value of the option `backend`."""


def source_for(video: Video, backend: str) -> type[FrameSource]:
    """A kind of video that needs a source of its own is told apart here. A file goes to the user's backend."""
    return PictureFolderSource if is_picture_folder(video.metadata) else SOURCES[backend]
