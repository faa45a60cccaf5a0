"""Looking at a chosen video: its live documents and its file. Most of a large release wait for their first use."""

import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from vidlabel_data.config.lock import FileNote
from vidlabel_data.config.options import DatasetOptions
from vidlabel_data.errors import DatasetError, UnusableVideoError, VideoError, some, warn
from vidlabel_data.files.hashing import remembered_hash
from vidlabel_data.files.stamps import Stamped
from vidlabel_data.files.urls import is_url, shown
from vidlabel_data.intervals import Bools, Floats, Ints, slices
from vidlabel_data.selection.choice import LOOKED_AT_OPENING, Choice
from vidlabel_data.selection.extras.column import value_in
from vidlabel_data.selection.texts import Texts
from vidlabel_data.selection.without_files import described_video
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.spec.view import View
from vidlabel_data.store import Dataset, VideoLocator, verify_video
from vidlabel_data.store.ingest.threads import Progress, default_workers
from vidlabel_data.store.verification import recorded_hash, require_hash
from vidlabel_data.store.video_table.columns import view_text
from vidlabel_data.store.video_table.reading import StoredVideo
from vidlabel_data.video import resolve_timeline
from vidlabel_data.video.source import Video

_THREADS = 4  # for round trips to a store, and for the files that take a decode to index
_QUEUED = 4096
_PATIENCE_S = 10
_DECIDING = ("width", "height", "rotation", "frame_count")
NO_LONGER_VALID = "a view or the vocabulary is no longer valid"

R = TypeVar("R")


class Finder:
    """Finds the videos of a choice, by number. It goes to workers, so it keeps little but arrays."""

    def __init__(self, choice: Choice, options: DatasetOptions) -> None:
        self.ids, self._stored, self._rows = choice.video_ids, choice.stored, choice.rows
        self._dataset, self._verifies = choice.dataset, options.verify and options.needs_files
        self._needs_files = options.needs_files
        self._attributes = [name.removeprefix("video.") for name in options.extra if name.startswith("video.")]
        self._locator = VideoLocator(choice.dataset.root, options.roots, options.allow_urls)
        self._release_id, self._opened_ns = choice.release.release_id, time.time_ns()
        self._remote_stamps: dict[int, int] = {}  # digests, which take less memory
        self.is_due = _due_at_opening(choice)
        self._spares_scans = not self.is_due.all()

        pinned = choice.pinned
        self._lock_path, self._locked = pinned and pinned.path, pinned.videos if pinned else {}
        self.file_notes = None
        if pinned and len(pinned.files):
            self.file_notes = pinned.files.take(pc.index_in(self.ids.array, pinned.files["video_id"].combine_chunks()))
        warned_of = set(pinned.moved_on if pinned else ())
        views = [view for view in (pinned and choice.views) or [] if f"view {view.view_id}" not in warned_of]
        self._views = Texts([view_text(view) for view in views])
        self._view_videos = numbers_of(Texts([view.video_id for view in views]), self.ids)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_locked": {}}  # those videos were found at opening

    def at_opening(self, moved_on: list[str]) -> dict[int, Video]:
        """The videos that cannot wait: a few as a spot check, and all that the table does not speak for."""
        found: dict[int, Video] = {}
        errors, numbers, deadline = [], np.flatnonzero(self.is_due), time.monotonic() + _PATIENCE_S
        for done, (number, result) in enumerate(self._each(numbers, moved_on, lambda video: video, _THREADS), 1):
            if isinstance(result, VideoError):
                errors.append(result)
            else:
                found[number] = result
            if time.monotonic() > deadline and done < len(numbers) / 2:
                deadline = float("inf")
                warn(f"Indexing videos: {done} of {len(numbers)} are done. {self._why_slow()}")
        if errors:
            others = f" {len(errors) - 1} more videos cannot be used either." if len(errors) > 1 else ""
            raise VideoError(f"{errors[0]}{others} The option `exclude` leaves videos out.")
        self.warn_of(moved_on)
        return found

    def at_first_use(self, number: int, stored: StoredVideo) -> Video:
        """What goes wrong here would have stopped the opening, so no run may take it for damage."""
        moved_on: list[str] = []
        try:
            video = self._find(number, stored, moved_on)
        except (VideoError, DatasetError) as error:
            raise UnusableVideoError(f"{error} `vidlabel-data check` looks at every video.") from None
        self.warn_of(moved_on)
        return video

    def faults(self, progress: Progress) -> dict[int, VideoError]:
        """Look at every video as a run would, and check its file."""

        def verify(video: Video) -> None:
            if self._verifies:
                verify_video(video.location, video.metadata, stamp=video.stamp)

        faults, moved_on = {}, list[str]()
        for number, result in self._each(np.arange(len(self.ids)), moved_on, verify, max(default_workers(), _THREADS)):
            progress(number + 1, len(self.ids))
            if result is not None:
                faults[number] = result
        self.warn_of(moved_on)
        return faults

    def stored(self, numbers: Ints) -> list[StoredVideo]:
        assert self._stored is not None
        return self._stored.videos(self._rows[numbers])

    def stored_times(self, numbers: Ints) -> Iterator[Floats]:
        assert self._stored is not None
        return self._stored.times(self._rows[numbers])

    def warn_of(self, moved_on: list[str]) -> None:
        if moved_on:
            changes = some(sorted(set(moved_on)))
            warn(f"The dataset has changed since {self._lock_path} was written ({changes}); using the lock.")

    def _each(
        self, numbers: Ints, moved_on: list[str], then: Callable[[Video], R], threads: int
    ) -> Iterator[tuple[int, R | VideoError]]:
        def attempt(number: int, stored: StoredVideo | None) -> R | VideoError:
            try:
                return then(self._find(number, stored, moved_on))
            except VideoError as error:
                return error

        pool = ThreadPoolExecutor(threads)
        try:
            for part in (numbers[part] for part in slices(len(numbers), _QUEUED)):
                rows = self.stored(part) if self._stored else [None] * len(part)
                yield from zip(part.tolist(), pool.map(attempt, part.tolist(), rows), strict=True)
        finally:
            pool.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for the whole queue

    def _find(self, number: int, stored: StoredVideo | None, moved_on: list[str]) -> Video:
        video_id, is_due = self.ids[number], self.is_due[number]
        timeline = stored and stored.timeline
        if self._lock_path is not None:
            if (locked := self._locked.get(video_id)) is not None:
                timeline = None
            else:
                assert stored is not None
                locked = self._with_file_note(number, stored.metadata)
            metadata = self._restored(locked, moved_on)
            first, end = np.searchsorted(self._view_videos, [number, number + 1]).tolist()
            moved_on += changed_views(self._dataset, list(map(View.model_validate_json, self._views[first:end])))
        elif is_due or stored is None:
            metadata, timeline = self._dataset.metadata(video_id), None
        else:
            metadata = self._unedited(stored.metadata)

        if not self._needs_files:
            return described_video(metadata, stored, self._dataset)
        if stored is not None and self._spares_scans:
            file = self._locator.find_among_many(metadata, has_namesake=stored.has_namesake)
        else:
            file = self._locator.find(metadata)
        if not is_due:
            self._require_unreplaced(number, file, metadata)
        if timeline is None:
            timeline = resolve_timeline(file, metadata, self._dataset.frame_index(video_id))
        return Video(metadata, str(file), timeline, file.stamp)

    def _with_file_note(self, number: int, metadata: VideoMetadata) -> VideoMetadata:
        if self.file_notes is None:
            return metadata
        return FileNote.of_row(self.file_notes.slice(number, 1).to_pylist()[0]).applied_to(metadata)

    def _unedited(self, recorded: VideoMetadata) -> VideoMetadata:
        """The live metadata, if the samples that were laid out by the table still hold."""
        try:
            live = self._dataset.metadata(recorded.video_id)
        except DatasetError as error:
            raise VideoError(str(error)) from None
        then, now = ({"content_hash": x.content_hash} | self._deciding(x) for x in (recorded, live))
        if changes := "; ".join(f"{x} was {then[x]} and is now {now[x]}" for x in then if then[x] != now[x]):
            raise VideoError(
                f"The metadata of video {live.video_id!r} has been edited since release {self._release_id} was "
                f"built: {changes}. Undo that, or take it up with `vidlabel-data build` or `pin`."
            )
        return live

    def _restored(self, locked: VideoMetadata, moved_on: list[str]) -> VideoMetadata:
        """The locked metadata with today's paths. Adds to `moved_on` if the dataset now says otherwise."""
        try:
            live = self._dataset.metadata(locked.video_id)
        except DatasetError:
            moved_on.append(f"video {locked.video_id}")
            return locked
        video = locked.model_copy(update={"sources": live.sources or locked.sources})
        if (is_replaced := live.content_hash not in (None, locked.content_hash)) and self._needs_files:
            video.sources = [*live.sources, *locked.sources]
            try:
                verify_video(file := self._locator.find(video), video)
                require_hash(file, video, remembered_hash(file))  # here there is cause to fetch a remote one
            except VideoError as error:
                raise VideoError(f"The dataset now holds another video file than the lock. {error}") from None
        if is_replaced or self._deciding(live) != self._deciding(locked):
            moved_on.append(f"video {locked.video_id}")
        return video

    def _deciding(self, video: VideoMetadata) -> dict[str, Any]:
        """What the samples depend on, besides the file. Attributes are JSON, in which NaN equals itself."""
        attributes = {f"video.{x}": json.dumps(value_in(video.extra, x), sort_keys=True) for x in self._attributes}
        return {name: getattr(video, name) for name in _DECIDING} | attributes

    def _require_unreplaced(self, number: int, file: Stamped, metadata: VideoMetadata) -> None:
        """Nobody noted this file's version at opening. A local one tells when it was changed."""
        if is_url(file):
            stamp = xxh3_64_intdigest(file.stamp.encode())  # not `hash`, which differs in a spawned worker
            is_touched = is_written = self._remote_stamps.setdefault(number, stamp) != stamp
        else:
            is_written, is_touched = (int(time_ns) > self._opened_ns for time_ns in file.stamp.split("-")[-2:])
        if not is_touched:
            return
        if is_written if recorded_hash(metadata) is None else remembered_hash(file) != recorded_hash(metadata):
            raise VideoError(
                f"The file of video {metadata.video_id!r} ({shown(file)}) has been replaced or changed since the "
                "dataset was opened. Put the original back."
            )

    def _why_slow(self) -> str:
        reason = "A video without a sound frame index is read through once, and the result is remembered."
        fix = " `vidlabel-data add-video-table`, and then `pin` if there is a lock, spares the look at the others."
        return reason if self._stored else reason + fix


def numbers_of(wanted: Texts, video_ids: Texts) -> Ints:
    if not len(wanted):
        return np.zeros(0, np.int64)
    return np.asarray(pc.index_in(wanted.array, video_ids.array), np.int64)


def changed_views(dataset: Dataset, views: list[View]) -> list[str]:
    try:
        # Those of labelled frames belong to the release, so pinning again would not bring today's.
        return [f"view {x.view_id}" for x in views if not x.is_fully_labelled and dataset.find_view(x.view_id) != x]
    except DatasetError:
        return [NO_LONGER_VALID]


def _due_at_opening(choice: Choice) -> Bools:
    ids = choice.video_ids
    if choice.stored is None:
        return np.ones(len(ids), bool)
    is_due: Bools = ~choice.stored.is_timed[choice.rows]
    is_due[np.linspace(0, len(ids) - 1, LOOKED_AT_OPENING).round().astype(int)] = True
    is_due[ids.positions_of([*choice.edited, *(choice.pinned.videos if choice.pinned else ())])] = True
    return is_due
