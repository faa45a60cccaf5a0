"""What can go wrong below the reader, which words it for the user."""

from collections.abc import Iterator
from contextlib import contextmanager

from vidlabel_data.errors import VideoError, VidlabelError
from vidlabel_data.files.picture_names import SeriesError
from vidlabel_data.files.stamps import FileChangedError
from vidlabel_data.files.urls import shown
from vidlabel_data.video.pyav import FFmpegError


class FrameError(VideoError):
    """One frame is damaged or does not exist. Unlike a fault of the whole file, that is so at every attempt."""


class UnreadableError(Exception):
    """The file gives no picture at all. The message completes "Cannot read FILE: ..."."""


class UnsoundTableError(Exception):
    """Timestamps do not name this file's pictures, so it has to be decoded to be indexed."""


class IndexMismatchError(Exception):
    """The file's packets are not the ones that its timeline lists."""


def name_video(location: str, video_id: str | None) -> str:
    return shown(location) if video_id is None else f"video {video_id!r} ({shown(location)})"


@contextmanager
def as_video_error(subject: str) -> Iterator[None]:
    """Turn whatever stops a file from being read into a `VideoError` about `subject`.

    A `StorageError` stays one: it says nothing about the video, so nobody may skip the video for it.
    """
    try:
        yield
    except (UnreadableError, FileChangedError, SeriesError) as error:
        raise VideoError(f"Cannot read {subject}: {error}") from error
    except FileNotFoundError as error:
        raise VideoError(f"Cannot read {subject}: there is no such file. Check the path.") from error
    except VidlabelError:
        raise
    except (FFmpegError, OSError) as error:
        raise VideoError(f"Cannot read {subject}: {error.strerror or error}. Check that the file plays.") from error
