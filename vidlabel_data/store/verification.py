"""Whether a file is the recorded video: by its hash, or for a remote file by its size and its store's tag."""

import hashlib
from typing import Any

from vidlabel_data.errors import StorageError, VideoError
from vidlabel_data.files.hashing import remembered_hash
from vidlabel_data.files.locations import is_url, stamped
from vidlabel_data.files.picture_lists import written_last
from vidlabel_data.files.stamps import FileChangedError, Stamped
from vidlabel_data.files.urls import shown
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.spec.table import EXTRA_KEY


def verify_video(location: str, metadata: VideoMetadata, *, stamp: str | None = None) -> None:
    """Refuse a file that is not the recorded video. `stamp` names the version to check, by default today's.

    A remote file is fetched only if it has the right size, but another tag than was noted for its URL.
    """
    if recorded_hash(metadata) is None:
        return
    try:
        try:
            _verify(stamped(location, stamp), metadata)
        except FileChangedError:  # a reader takes a later version only by this same hash
            _verify(stamped(str(location)), metadata)
    except StorageError:
        raise
    except (OSError, FileChangedError) as error:
        raise VideoError(f"The video {metadata.video_id!r} cannot be read from {shown(location)}: {error}") from None


def _verify(version: Stamped, metadata: VideoMetadata) -> None:
    if is_url(version):
        noted = _noted_stamps(metadata).get(_key(version))
        size = _notes(metadata).get("file_size", stamped(version, noted).size)
        if size != version.size:
            raise _another_file(version, metadata, f"it has {version.size} bytes, but {size} are recorded")
        if version.is_folder and version.picture_sizes != _notes(metadata).get("picture_sizes"):
            raise _another_file(version, metadata, "its pictures have other sizes, or another order")
        if noted in (None, version.stamp):
            return
    require_hash(version, metadata, remembered_hash(version))


def require_hash(location: str, metadata: VideoMetadata, actual: str | None) -> None:
    if (recorded := recorded_hash(metadata)) not in (None, actual):
        raise _another_file(location, metadata, f"its hash is {actual}, but {recorded} is recorded")


def recorded_hash(metadata: VideoMetadata) -> str | None:
    recorded = (metadata.content_hash or "").strip()
    return recorded if recorded.startswith("sha256:") else None


def with_file_noted(metadata: VideoMetadata, version: Stamped, *, is_hashed: bool) -> VideoMetadata:
    """The metadata with what later tells of a swap without a download. Only a hashed file's size binds mirrors."""
    notes = _notes(metadata) | ({"file_size": version.size} if is_hashed else {})
    if is_hashed and version.is_folder:
        notes["picture_sizes"] = version.picture_sizes
    if is_url(version):
        notes["stamps"] = _noted_stamps(metadata) | {_key(version): version.stamp}
    return metadata.model_copy(update={"extra": metadata.extra | {EXTRA_KEY: notes}})


def new_stamps(metadata: VideoMetadata, version: Stamped) -> dict[str, str]:
    """What `with_stamps_noted` has to add for the metadata to know this version of a remote file."""
    return {} if _noted_stamps(metadata).get(_key(version)) == version.stamp else {_key(version): version.stamp}


def with_stamps_noted(metadata: VideoMetadata, stamps: dict[str, str]) -> VideoMetadata:
    notes = _notes(metadata) | {"stamps": _noted_stamps(metadata) | stamps}
    return metadata.model_copy(update={"extra": metadata.extra | {EXTRA_KEY: notes}})


def recorded_size(metadata: VideoMetadata) -> object:
    return _notes(metadata).get("file_size")


def _notes(metadata: VideoMetadata) -> dict[str, Any]:
    return notes if isinstance(notes := metadata.extra.get(EXTRA_KEY), dict) else {}


def _noted_stamps(metadata: VideoMetadata) -> dict[str, str]:
    stamps = _notes(metadata).get("stamps")
    found = stamps.items() if isinstance(stamps, dict) else ()
    return {key: stamp for key, stamp in found if isinstance(stamp, str) and stamp.partition("-")[0].isdecimal()}


def _key(url: str) -> str:
    """A tag holds for one URL, whichever signature that has. A lock may not show the URL."""
    return hashlib.sha256(shown(url).encode()).hexdigest()[:16]


def _another_file(location: str, metadata: VideoMetadata, finding: str) -> VideoError:
    if isinstance(location, Stamped) and location.is_folder:
        return VideoError(
            f"{shown(location)} does not hold the {metadata.frame_count} pictures that the video {metadata.video_id!r} "
            f"was labelled on: {finding}. Was one changed, added, removed or renamed?{written_last(location)} Put the "
            "originals back, or name their folder in `roots`. If the frames are surely the same, set verify=False."
        )
    return VideoError(
        f"{shown(location)} is not the file that the video {metadata.video_id!r} was labelled on: {finding}. "
        "Was it re-encoded or swapped? Put the original back, or name its folder in `roots`. "
        "If the frames are surely the same, set verify=False."
    )
