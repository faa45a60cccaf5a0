"""The chosen videos' files and timelines, resolved once in the main process."""

import time
from concurrent.futures import ThreadPoolExecutor

from vidlabel_data.config.options import DatasetOptions
from vidlabel_data.errors import VideoError, warn
from vidlabel_data.selection.choice import Choice
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.store import VideoLocator
from vidlabel_data.video import resolve_timeline
from vidlabel_data.video.source import Video

_THREADS = 4  # for round trips to a store, and for the files that take a decode to index
_PATIENCE_S = 10


def find_videos(choice: Choice, options: DatasetOptions) -> list[Video | VideoError]:
    """Each chosen video, or the reason why it cannot be used."""
    locator = VideoLocator(choice.dataset.root, options.roots, options.allow_urls)

    def find(metadata: VideoMetadata) -> Video | VideoError:
        try:
            version = locator.find(metadata)
            index = choice.dataset.frame_index(metadata.video_id)
            return Video(metadata, str(version), resolve_timeline(version, metadata, index), version.stamp)
        except VideoError as error:
            return error

    found: list[Video | VideoError] = []
    deadline = time.monotonic() + _PATIENCE_S
    with ThreadPoolExecutor(_THREADS) as pool:
        for result in pool.map(find, choice.videos):
            found.append(result)
            if time.monotonic() > deadline and len(found) < len(choice.videos) / 2:
                deadline = float("inf")
                warn(
                    f"Indexing videos: {len(found)} of {len(choice.videos)} are done. A video without a sound "
                    "frame index is read through once, and the result is remembered."
                )
    return found


def require_videos(found: list[Video | VideoError]) -> list[Video]:
    errors = [item for item in found if isinstance(item, VideoError)]
    if errors:
        others = f" {len(errors) - 1} more videos cannot be used either." if len(errors) > 1 else ""
        raise VideoError(f"{errors[0]}{others} The option `exclude` leaves videos out.")
    return [item for item in found if isinstance(item, Video)]
