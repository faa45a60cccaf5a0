"""The part of a transaction that writes a video's documents."""

from collections.abc import Mapping
from typing import NamedTuple

from vidlabel_data.errors import DatasetError, warn
from vidlabel_data.files.hashing import hash_bytes
from vidlabel_data.files.locations import exists, is_url, read_bytes
from vidlabel_data.spec.documents import VideoMetadata, VideoSource
from vidlabel_data.store.commit import REMOVED
from vidlabel_data.store.draft import Draft
from vidlabel_data.store.folder import FRAME_INDEX, METADATA, TABLE, video_file
from vidlabel_data.store.ingest import Ingested
from vidlabel_data.store.ingest.held_pictures import examine_picture, suffix_for
from vidlabel_data.store.ingest.rates import FolderTiming
from vidlabel_data.store.verification import with_file_noted
from vidlabel_data.store.video_ids import check_new_id

_TIMING = ("fps", "timebase", "duration_s", "is_vfr")


class Documents(NamedTuple):
    """A video's files, as JSON."""

    metadata: bytes
    frame_index: bytes  # `REMOVED` if it has none


class VideoStaging(Draft):
    def keep_picture(self, content: bytes, name: str) -> str:
        """Write a picture file into the dataset as a video of one frame, and return its id.

        That is `name`, with a hash added if that stands for another picture.
        """
        listed, content_hash = self._listing("videos"), hash_bytes(content)
        for choice in (name, f"{name}_{content_hash[-8:]}"):
            if (holder := listed.namesake(choice)) is None:
                check_new_id(choice, "video")
                found, index = examine_picture(content, choice)
                found.sources = [VideoSource(uri=video_file(choice, choice + suffix_for(found)))]
                self._stage_videos({choice: self._new_video(choice, found, index.to_json() if index else REMOVED)})
                self._stage(found.sources[0].uri, content)
                listed.add(choice)
                return choice
            if self.metadata(holder).content_hash == content_hash:
                return holder
        raise DatasetError(f"The video ids {name!r} and {choice!r} already stand for other files. Remove one.")

    def _known_again(
        self, known: VideoMetadata, found: VideoMetadata, ingested: Ingested, timing: FolderTiming | None
    ) -> Documents:
        places = [source for source in found.sources if source.uri not in (x.uri for x in known.sources)]
        metadata = known.model_copy(update={"sources": [*known.sources, *places]})
        if is_url(ingested.file):
            metadata = with_file_noted(metadata, ingested.file, is_hashed=True)
        is_timed_alike = timing is None or all(getattr(known, name) == getattr(found, name) for name in _TIMING)
        if timing and timing.corrects_rate and not is_timed_alike:
            warn(
                f"The video {known.video_id!r} had {float(known.fps):g} frames a second, and now has "
                f"{float(found.fps):g}. Its rows keep their frames."
            )
            metadata, is_timed_alike = metadata.model_copy(update={x: getattr(found, x) for x in _TIMING}), True
        if known.frame_count == found.frame_count and is_timed_alike:
            return Documents(metadata.to_json(), ingested.findings.frame_index)
        index = self.frame_index(known.video_id)
        return Documents(metadata.to_json(), index.to_json() if index else REMOVED)

    def _new_video(self, video_id: str, found: VideoMetadata, frame_index: bytes) -> Documents:
        if exists(rows := self.location(video_file(video_id, TABLE))):
            raise DatasetError(
                f"{rows} holds the rows of a video that the manifest does not list. "
                "List it again, move its folder away, or choose another video_id."
            )
        found.video_id = video_id
        return Documents(found.to_json(), frame_index)

    def _stage_videos(self, videos: Mapping[str, Documents]) -> None:
        self._check_open()
        for video_id, documents in videos.items():
            is_new = not self.lists([video_id])
            for name, content in zip((METADATA, FRAME_INDEX), documents, strict=True):
                # A file that is written again counts as edited, and then releases no longer speak for its video.
                if is_new or not self._holds(video_file(video_id, name), content):
                    self._stage(video_file(video_id, name), content)

    def _holds(self, name: str, content: bytes) -> bool:
        if name in self._documents:
            return self._documents[name] == content
        try:
            return read_bytes(self.location(name)) == content != REMOVED
        except OSError as error:
            return isinstance(error, FileNotFoundError) and content == REMOVED
