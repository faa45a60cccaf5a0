"""What can go wrong below the reader, which words it for the user."""

from collections.abc import Iterator
from contextlib import contextmanager

import av

from vidlabel_data.errors import VideoError, VidlabelError


class UnreadableError(Exception):
    """The file gives no picture at all. The message completes "Cannot read FILE: ..."."""


class UnsoundTableError(Exception):
    """Timestamps do not name this file's pictures, so it has to be decoded to be indexed."""


class IndexMismatchError(Exception):
    """The file's packets are not the ones that its timeline lists."""


def name_video(location: str, video_id: str | None) -> str:
    return location if video_id is None else f"video {video_id!r} ({location})"


@contextmanager
def as_video_error(subject: str) -> Iterator[None]:
    """Turn whatever stops a file from being read into a `VideoError` about `subject`."""
    try:
        yield
    except UnreadableError as error:
        raise VideoError(f"Cannot read {subject}: {error}") from error
    except FileNotFoundError as error:
        raise VideoError(f"Cannot read {subject}: there is no such file. Check the path.") from error
    except (av.FFmpegError, OSError) as error:
        reason = error if isinstance(error, VidlabelError) else f"{error.strerror}. Check that the file plays."
        raise VideoError(f"Cannot read {subject}: {reason}") from error
