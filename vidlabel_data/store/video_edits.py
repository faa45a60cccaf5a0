"""The part of a transaction that registers and indexes videos."""

from collections import Counter
from collections.abc import Iterable, Sequence

from vidlabel_data.errors import DatasetError, VideoError, warn
from vidlabel_data.files.locations import as_location
from vidlabel_data.files.urls import shown
from vidlabel_data.spec.documents import FrameIndex, VideoMetadata
from vidlabel_data.spec.picture_folders import is_picture_folder
from vidlabel_data.store.folder import FRAME_INDEX, video_file
from vidlabel_data.store.ingest import Ingester, PathLike, Progress, in_parallel
from vidlabel_data.store.ingest.rates import FolderTiming, as_rate
from vidlabel_data.store.locator import VideoLocator
from vidlabel_data.store.verification import require_hash, verify_video
from vidlabel_data.store.video_ids import as_named_file, check_new_id, default_id, id_choices, plain_id_choices
from vidlabel_data.store.video_staging import Documents, VideoStaging

_FAILURES_SHOWN = 10


class VideoEdits(VideoStaging):
    def add_video(self, path: PathLike, video_id: str | None = None, *, fps: float | None = None) -> VideoMetadata:
        """Register a video under `video_id`, by default its file name without the suffix.

        The file stays where it is. Adding the same file again only records its new place.
        With `fps`, `path` is a folder of numbered pictures. Adding that again also corrects its rate.
        """
        name = default_id(path if fps is None else as_named_file(path)) if video_id is None else video_id
        return self.add_videos([path], video_ids=[name], fps=fps)[0]

    def add_videos(
        self,
        paths: Iterable[PathLike],
        *,
        video_ids: Sequence[str] | None = None,
        workers: int | None = None,
        progress: Progress | None = None,
        skip_unreadable: bool = False,
        fps: float | None = None,
    ) -> list[VideoMetadata]:
        """Register videos, reading `workers` at a time, and return their metadata in order.

        Without `video_ids`, files of one name are told apart by their folders: `cam1_clip`, `cam2_clip`.
        `progress(done, total)` is called after each file. With `fps`, each path is a folder of numbered pictures.
        """
        added = self._add_videos(paths, video_ids, workers, progress, skip_unreadable, _timing(fps))
        return [VideoMetadata.from_json(metadata, video_id) for video_id, metadata in added]

    def register_videos(
        self,
        paths: Iterable[PathLike],
        *,
        video_ids: Sequence[str] | None = None,
        workers: int | None = None,
        progress: Progress | None = None,
        skip_unreadable: bool = False,
        fps: float | None = None,
    ) -> list[str]:
        """`add_videos`, but it returns only the ids, which halves the memory that very many videos take."""
        added = self._add_videos(paths, video_ids, workers, progress, skip_unreadable, _timing(fps))
        return [video_id for video_id, _ in added]

    def register_picture_folders(
        self,
        folders: Sequence[PathLike],
        video_ids: Sequence[str] | None,
        timing: FolderTiming,
        progress: Progress | None,
    ) -> list[str]:
        """`register_videos` for an import, which knows more about its folders than their rate."""
        return [video_id for video_id, _ in self._add_videos(folders, video_ids, None, progress, False, timing)]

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
        stored = [self.metadata(video_id) for video_id in video_ids]  # copies, which `reread` corrects
        locator = VideoLocator(self.root, roots)

        def reread(metadata: VideoMetadata) -> Documents:
            verify_video(location := locator.locate(metadata), metadata)
            timing = (
                FolderTiming(as_rate(float(metadata.fps)), metadata.is_vfr) if is_picture_folder(metadata) else None
            )
            ingested = ingester.ingest(location, metadata.video_id, timing)
            found = ingested.metadata()
            require_hash(location, metadata, found.content_hash)  # of a remote file it is known only now
            metadata.extra.pop("frame_count_estimated", None)
            metadata.frame_count, metadata.extra = found.frame_count, metadata.extra | found.extra
            return Documents(metadata.to_json(), ingested.findings.frame_index)

        with Ingester(len(stored), workers) as ingester:
            results = in_parallel(reread, stored, workers, progress)
        _report_failures(results, skip=False)
        for metadata in stored:
            ends = self.rows(metadata.video_id)["end_frame"].to_numpy()
            if late := int((ends >= metadata.frame_count).sum()):
                raise DatasetError(
                    f"The video {metadata.video_id!r} really has {metadata.frame_count} frames, but "
                    f"{late} of its rows reach up to frame {ends.max()}. Correct or delete them first."
                )
        self._stage_videos({x.video_id: y for x, y in zip(stored, results, strict=True) if isinstance(y, Documents)})
        return {metadata.video_id: self.frame_index(metadata.video_id) for metadata in stored}

    def _add_videos(
        self,
        paths: Iterable[PathLike],
        video_ids: Sequence[str] | None,
        workers: int | None,
        progress: Progress | None,
        skip_unreadable: bool,
        timing: FolderTiming | None,
    ) -> list[tuple[str, bytes]]:
        """The id and the metadata of each file that was read."""
        files = [paths] if isinstance(paths, str) else list(paths)
        named = files if timing is None else [as_named_file(folder) for folder in files]
        names = [default_id(path) for path in named] if video_ids is None else list(video_ids)
        if len(names) != len(files):
            raise DatasetError(f"There are {len(files)} files but {len(names)} video ids. Give one for each.")
        for name in names:
            check_new_id(name, "video")
        with Ingester(len(files), workers) as ingester:
            results = in_parallel(
                lambda at: ingester.ingest(files[at], names[at], timing), range(len(files)), workers, progress
            )
        _report_failures(results, skip=skip_unreadable)

        listed, namesakes = self._listing("videos"), Counter(name.lower() for name in names)
        videos: dict[str, Documents] = {}
        taken: dict[str, str] = {}  # the ids of `videos`, by their lower case

        def holder(name: str) -> VideoMetadata | None:
            if video_id := taken.get(name.lower()):
                return VideoMetadata.from_json(videos[video_id].metadata, video_id)
            return self.metadata(video_id) if (video_id := listed.namesake(name)) else None

        added = []
        results.reverse()
        for file, path, name in zip(files, named, names, strict=True):
            if isinstance(result := results.pop(), VideoError):  # popped, so that its memory is used again
                continue
            found = result.metadata()
            content_hash = found.content_hash or ""
            choices = [name] if video_ids else id_choices(path, content_hash)
            stored = plain_id_choices(path, content_hash)[: len(choices)] if name == default_id(path) else []
            holders = {x: holder(x) for x in dict.fromkeys((*choices, *stored))}
            same = [x for x in holders.values() if x and x.content_hash == content_hash]
            plain_is_ambiguous = not video_ids and namesakes[name.lower()] > 1
            free = [x for x in choices[plain_is_ambiguous:] if holders[x] is None]
            if same:
                video_id, documents = same[0].video_id, self._known_again(same[0], found, result, timing)
            elif free:
                video_id, documents = free[0], self._new_video(free[0], found, result.findings.frame_index)
            else:
                raise DatasetError(
                    f"The video id {taken.get(choices[-1].lower()) or listed.namesake(choices[-1])!r} already stands "
                    f"for {'other pictures' if timing else 'another file'} than {shown(as_location(file))}. "
                    "Give this one another video_id."
                )
            videos[video_id], taken[video_id.lower()] = documents, video_id
            added.append((video_id, documents.metadata))
        self._stage_videos(videos)
        for video_id in videos:
            listed.add(video_id)
        return added

    def _has_sound_index(self, video_id: str) -> bool:
        metadata = self.metadata(video_id)
        try:
            index = self.read(video_file(video_id, FRAME_INDEX), FrameIndex)
        except DatasetError:
            return False
        if index is None or len(index.pts) != metadata.frame_count:
            return False
        return metadata.content_hash is None or index.content_hash in (None, metadata.content_hash)


def _timing(fps: float | None) -> FolderTiming | None:
    return None if fps is None else FolderTiming(as_rate(fps))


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
