"""The part of a transaction that registers and indexes videos."""

from collections import Counter
from collections.abc import Iterable, Sequence

from vidlabel_data.errors import DatasetError, VideoError, warn
from vidlabel_data.files.locations import as_location, exists, is_url
from vidlabel_data.files.urls import shown
from vidlabel_data.spec.documents import FrameIndex, VideoMetadata
from vidlabel_data.store.draft import Draft
from vidlabel_data.store.folder import FRAME_INDEX, METADATA, TABLE, video_file
from vidlabel_data.store.ingest import (
    Ingested,
    PathLike,
    Progress,
    check_new_id,
    in_parallel,
    ingest,
)
from vidlabel_data.store.locator import VideoLocator
from vidlabel_data.store.verification import require_hash, verify_video, with_file_noted
from vidlabel_data.store.video_ids import default_id, id_choices, plain_id_choices

_FAILURES_SHOWN = 10


class VideoEdits(Draft):
    def add_video(self, path: PathLike, video_id: str | None = None) -> VideoMetadata:
        """Register a video under `video_id`, by default its file name without the suffix.

        The file stays where it is. Adding the same file again only records its new place.
        """
        return self.add_videos([path], video_ids=[default_id(path) if video_id is None else video_id])[0]

    def add_videos(
        self,
        paths: Iterable[PathLike],
        *,
        video_ids: Sequence[str] | None = None,
        workers: int | None = None,
        progress: Progress | None = None,
        skip_unreadable: bool = False,
    ) -> list[VideoMetadata]:
        """Register videos, reading `workers` at a time, and return their metadata in order.

        Without `video_ids`, files of one name are told apart by their folders: `cam1_clip`, `cam2_clip`.
        `progress(done, total)` is called after each file.
        """
        files = [paths] if isinstance(paths, str) else list(paths)
        names = [default_id(path) for path in files] if video_ids is None else list(video_ids)
        if len(names) != len(files):
            raise DatasetError(f"There are {len(files)} files but {len(names)} video ids. Give one for each.")
        for name in names:
            check_new_id(name, "video")
        results = in_parallel(lambda pair: ingest(*pair), list(zip(files, names, strict=True)), workers, progress)
        _report_failures(results, skip=skip_unreadable)

        # Ids that differ only in case would share a folder on macOS and Windows.
        taken = {video_id.lower(): video_id for video_id in self.manifest.videos}
        namesakes = Counter(name.lower() for name in names)
        videos: dict[str, Ingested] = {}
        added = []
        for path, name, result in zip(files, names, results, strict=True):
            if isinstance(result, VideoError):
                continue
            content_hash = result.metadata.content_hash or ""
            choices = [name] if video_ids else id_choices(path, content_hash)
            stored = plain_id_choices(path, content_hash)[: len(choices)] if name == default_id(path) else []
            holders = {x: self._holder(taken.get(x.lower()), videos) for x in (*choices, *stored)}
            same = [x for x in holders.values() if x and x.content_hash == content_hash]
            plain_is_ambiguous = not video_ids and namesakes[name.lower()] > 1
            free = [x for x in choices[plain_is_ambiguous:] if holders[x] is None]
            if same:
                video = self._known_again(same[0], result)
            elif free:
                video = self._new_video(free[0], result)
            else:
                raise DatasetError(
                    f"The video id {taken[choices[-1].lower()]!r} already stands for another file than "
                    f"{shown(as_location(path))}. Give this one another video_id."
                )
            video_id = video.metadata.video_id
            videos[video_id], taken[video_id.lower()] = video, video_id
            added.append(video.metadata)
        self._stage_videos(videos.values())
        self._stage_manifest(videos=[*self.manifest.videos, *videos])
        return added

    def index_videos(
        self,
        video_ids: Iterable[str] | None = None,
        *,
        roots: Sequence[str] = (),
        workers: int | None = None,
        progress: Progress | None = None,
    ) -> dict[str, FrameIndex | None]:
        """Make these videos' frame indexes anew, and correct their `frame_count` from the files.

        By default, take the videos whose index is missing, invalid or stale. A video whose timestamps
        cannot identify its frames gets None: it is still read exactly.
        """
        if video_ids is None:
            video_ids = [video_id for video_id in self.video_ids if not self._has_sound_index(video_id)]
        stored = [self.metadata(video_id) for video_id in video_ids]
        locator = VideoLocator(self.root, roots)

        def reread(metadata: VideoMetadata) -> Ingested:
            verify_video(location := locator.locate(metadata), metadata)
            found, index, file = ingest(location, metadata.video_id)
            require_hash(location, metadata, found.content_hash)  # of a remote file it is known only now
            extra = {key: value for key, value in metadata.extra.items() if key != "frame_count_estimated"}
            update = {"frame_count": found.frame_count, "extra": extra | found.extra}
            return Ingested(metadata.model_copy(update=update), index, file)

        results = in_parallel(reread, stored, workers, progress)
        _report_failures(results, skip=False)
        videos = [result for result in results if isinstance(result, Ingested)]
        for metadata, *_ in videos:
            ends = self.rows(metadata.video_id)["end_frame"].to_numpy()
            if late := int((ends >= metadata.frame_count).sum()):
                raise DatasetError(
                    f"The video {metadata.video_id!r} really has {metadata.frame_count} frames, but "
                    f"{late} of its rows reach up to frame {ends.max()}. Correct or delete them first."
                )
        self._stage_videos(videos)
        return {metadata.video_id: index for metadata, index, _ in videos}

    def _has_sound_index(self, video_id: str) -> bool:
        metadata = self.metadata(video_id)
        try:
            index = self.read(video_file(video_id, FRAME_INDEX), FrameIndex)
        except DatasetError:
            return False
        if index is None or len(index.pts) != metadata.frame_count:
            return False
        return metadata.content_hash is None or index.content_hash in (None, metadata.content_hash)

    def _holder(self, video_id: str | None, new: dict[str, Ingested]) -> VideoMetadata | None:
        if video_id is None:
            return None
        return new[video_id].metadata if video_id in new else self.metadata(video_id)

    def _known_again(self, known: VideoMetadata, found: Ingested) -> Ingested:
        places = [source for source in found.metadata.sources if source.uri not in (x.uri for x in known.sources)]
        metadata = known.model_copy(update={"sources": [*known.sources, *places]})
        if is_url(found.file):
            metadata = with_file_noted(metadata, found.file, is_hashed=True)
        fits = known.frame_count == found.metadata.frame_count
        return Ingested(metadata, found.frame_index if fits else self.frame_index(known.video_id), found.file)

    def _new_video(self, video_id: str, found: Ingested) -> Ingested:
        if exists(rows := self.location(video_file(video_id, TABLE))):
            raise DatasetError(
                f"{rows} holds the rows of a video that the manifest does not list. "
                "List it again, move its folder away, or choose another video_id."
            )
        return found._replace(metadata=found.metadata.model_copy(update={"video_id": video_id}))

    def _stage_videos(self, videos: Iterable[Ingested]) -> None:
        for metadata, index, _ in videos:
            self._stage(video_file(metadata.video_id, METADATA), metadata)
            self._stage(video_file(metadata.video_id, FRAME_INDEX), index)


def _report_failures(results: Sequence[object], *, skip: bool) -> None:
    failures = [result for result in results if isinstance(result, VideoError)]
    if skip:
        for failure in failures:
            warn(f"Skipped: {failure}")
    elif len(results) == len(failures) == 1:
        raise failures[0]
    elif failures:
        listed = "".join(f"\n  {failure}" for failure in failures[:_FAILURES_SHOWN])
        raise VideoError(f"{len(failures)} of {len(results)} videos cannot be read, so nothing was changed:{listed}")
