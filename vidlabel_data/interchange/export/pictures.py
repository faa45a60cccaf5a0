"""The picture of each exported frame: the file that it already is, or a PNG saved beside the export."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from vidlabel_data.files.atomic import atomic_writer
from vidlabel_data.files.locations import is_url
from vidlabel_data.files.picture_lists import pictures_of
from vidlabel_data.files.picture_names import PICTURE_SUFFIXES
from vidlabel_data.files.urls import shown
from vidlabel_data.interchange.export.items import VideoItems
from vidlabel_data.interchange.export.writer import Export
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.spec.picture_folders import is_picture_folder
from vidlabel_data.store import VideoLocator, verify_video

_FRAMES_PER_READ = 16


def is_still(metadata: VideoMetadata) -> bool:
    return metadata.frame_count == 1 and any(shown(x.uri).lower().endswith(PICTURE_SUFFIXES) for x in metadata.sources)


def own_pictures(metadata: VideoMetadata, locator: VideoLocator) -> Sequence[str]:
    """The file of each frame, where the video is a still or a folder of pictures that other tools can open as they are.

    Not all of them turn a photo upright.
    """
    if metadata.rotation or not (is_still(metadata) or is_picture_folder(metadata)):
        return ()
    if is_url(location := locator.locate(metadata)):
        return ()
    if is_still(metadata):
        return [str(Path(location).resolve())]
    verify_video(location, metadata)  # a picture more or less would shift all that follow
    return pictures_of(locator.find(metadata))


def picture_name(metadata: VideoMetadata, frame: int) -> str:
    """Exports share pictures, so another file under the same id must get another folder."""
    name = f"{metadata.video_id}-{(metadata.content_hash or '')[-8:]}".rstrip("-")
    return f"frames/{name}/frame_{frame:06}.png"


def save_pictures(export: Export, videos: list[VideoItems], root: Path) -> None:
    for done, video in enumerate(videos if export.images else (), start=1):
        paths = {frame: root / picture_name(video.metadata, frame) for frame in video.frames}
        _save(export.locator, video.metadata, {frame: path for frame, path in paths.items() if not path.exists()})
        if export.progress:
            export.progress(done, len(videos))


def _save(locator: VideoLocator, metadata: VideoMetadata, paths: dict[int, Path]) -> None:
    from vidlabel_data.video import VideoReader  # loads FFmpeg

    if not (numbers := list(paths)):
        return
    verify_video(location := locator.locate(metadata), metadata)
    with VideoReader(location, metadata=metadata) as video:
        for start in range(0, len(numbers), _FRAMES_PER_READ):
            batch = numbers[start : start + _FRAMES_PER_READ]
            for number, pixels in zip(batch, video.read(batch), strict=True):
                with atomic_writer(paths[number]) as file:
                    Image.fromarray(pixels).save(file, "png", compress_level=1)
