"""Writing a config's lock, after a look at every video that it uses."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from vidlabel_data.config.conflicts import refuse_conflicts_with_clip
from vidlabel_data.config.fingerprint import selecting_options
from vidlabel_data.config.lock import DerivedSplit, FileNote, FullLock, ListedSplit, Members, SmallLock, write_lock
from vidlabel_data.config.options import Clip, DatasetOptions
from vidlabel_data.config.text import ConfigText, Split
from vidlabel_data.config.yaml_text import with_value
from vidlabel_data.errors import StorageError, VideoError, some, warn
from vidlabel_data.files.atomic import write_atomically
from vidlabel_data.files.hashing import hash_bytes, remembered_hash
from vidlabel_data.files.urls import is_url
from vidlabel_data.intervals import slices
from vidlabel_data.selection.choice import LOOKED_AT_OPENING, Choice, choose_from, whole_release
from vidlabel_data.selection.classes import resolve_classes
from vidlabel_data.selection.locked import by_table
from vidlabel_data.selection.texts import Texts
from vidlabel_data.selection.videos import numbers_of
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.spec.view import View
from vidlabel_data.store import Dataset, VideoLocator, verify_video
from vidlabel_data.store.folder import VOCAB
from vidlabel_data.store.ingest import Progress, in_parallel
from vidlabel_data.store.verification import new_stamps
from vidlabel_data.store.video_table.columns import portable, row_of, view_text

ProgressBar = Callable[[str], AbstractContextManager[Progress]]
_QUEUED = 4096


class Counts(NamedTuple):
    videos: int
    views: int
    classes: int


class Pin(NamedTuple):
    release: str
    splits: dict[str, Counts]


def pin(config: ConfigText, release: str | None = None, bar: ProgressBar | None = None) -> Pin:
    """Lock the config to the dataset as it is now, and put the release's id in the place of `latest`."""
    dataset = Dataset.open(config.dataset_location)
    compiled = dataset.release(release or config.release)
    draft, counts = _Draft(whole_release(dataset, compiled)), {}
    for name in config.splits:
        split = config.split(name, release=compiled.release_id)
        refuse_conflicts_with_clip(split.options, split.clip or Clip(length=1), f"{config.path}, split {name!r}: ")
        choice = choose_from(replace(draft.whole, stored=None), split.options)  # by the live documents alone
        class_names = list(resolve_classes(compiled, split.options).names)
        with bar(f"Checking {name}") if bar else nullcontext(lambda done, total: None) as progress:
            draft.look_at(choice.video_ids, split.options, progress)
        draft.add_split(name, split, choice, class_names)
        counts[name] = Counts(len(choice.video_ids), len(choice.views or ()), len(class_names))
    is_named = config.release == compiled.release_id
    text = config.text if is_named else with_value(config.text, "release", compiled.release_id)
    write_lock(config.lock_path, draft.lock())
    if text != config.text:
        write_atomically(config.path.resolve(), text.encode())
    return Pin(compiled.release_id, counts)


class _Draft:
    """A lock in the making. It keeps only what the release's table, if there is one, does not say."""

    def __init__(self, whole: Choice) -> None:
        self.whole = whole
        self._splits: dict[str, Any] = {}
        self._videos: dict[str, VideoMetadata] = {}
        self._views: dict[str, View] = {}
        self._notes: dict[str, FileNote] = {}

    def look_at(self, video_ids: Texts, options: DatasetOptions, progress: Progress) -> None:
        """Warn of files that the run would refuse, and note the stamps of remote ones. Pinning needs no file."""
        dataset, stored = self.whole.dataset, self.whole.stored
        locator, rows = VideoLocator(dataset.root, options.roots, options.allow_urls), None
        if stored is not None:
            rows = stored.columns(["facts", "has_namesake"], numbers_of(video_ids, self.whole.video_ids))
        refused: dict[str, VideoError] = {}
        outages: list[StorageError] = []

        def check(video: VideoMetadata, row: dict[str, Any] | None) -> dict[str, str]:
            try:
                if row is not None and len(video_ids) > LOOKED_AT_OPENING:
                    file = locator.find_among_many(video, has_namesake=row["has_namesake"])
                else:
                    file = locator.find(video)
            except VideoError:
                return {}
            try:
                verify_video(file, video)
            except VideoError as error:
                refused[video.video_id] = error
                return {}
            return new_stamps(video, file) if is_url(file) else {}

        def look(item: tuple[str, dict[str, Any] | None]) -> tuple[VideoMetadata | None, FileNote]:
            video_id, row = item
            video = dataset.metadata(video_id)
            # What another split noted of a video is kept: each may have its own `roots`.
            known = self._notes.get(video_id) or FileNote()
            stamps, content_hash = dict(known.stamps or {}), known.content_hash
            try:
                if options.verify and not outages:
                    stamps |= check(FileNote(stamps=known.stamps).applied_to(video), row)
            except StorageError as error:
                outages.append(error)
            if video.content_hash is None and content_hash is None:
                content_hash = remembered_hash(locator.locate(video))
            is_stored = row is not None and row_of(video, dataset.frame_index(video_id))["facts"] == row["facts"]
            return None if is_stored else portable(video), FileNote(content_hash=content_hash, stamps=stamps or None)

        for part in slices(len(video_ids), _QUEUED):
            ids = video_ids[part]
            items = list(zip(ids, [None] * len(ids) if rows is None else rows[part].to_pylist(), strict=True))
            results = in_parallel(look, items, None, partial(_report, progress, part.start, len(video_ids)))
            for video_id, result in zip(ids, results, strict=True):
                if isinstance(result, VideoError):
                    raise result
                self._keep(video_id, *result)
        if outages:
            warn(f"The videos' files were not checked. {outages[0]}")
        elif refused:
            warn(f"A run will stop at the videos {some(sorted(refused))}. {refused[min(refused)]}")

    def _keep(self, video_id: str, video: VideoMetadata | None, note: FileNote) -> None:
        if video is not None:
            self._videos[video_id] = video
        if note.content_hash or note.stamps:
            self._notes[video_id] = note

    def add_split(self, name: str, split: Split, choice: Choice, class_names: list[str]) -> None:
        options, views = selecting_options(split.options, split.clip), {x.view_id: x for x in choice.views or []}
        if self.whole.stored is None:
            self._views |= views
            self._splits[name] = ListedSplit(
                options=options, class_names=class_names, videos=list(choice.video_ids), views=list(views) or None
            )
            return
        derived, texts = by_table(self.whole, split.options)
        videos = Members(count=len(choice.video_ids), digest=choice.video_ids.digest())
        self._splits[name] = locked = DerivedSplit(options=options, videos=videos)
        if views:  # they decide the videos too
            edited = {view_id: view for view_id, view in views.items() if view_text(view) != texts.get(view_id)}
            self._views |= edited
            changes = {"added": list(edited), "dropped": sorted(texts.keys() - views)}
            locked.views = Members(count=len(views), digest=Texts(list(views)).digest(), **changes)
        elif not derived.video_ids.array.equals(choice.video_ids.array):
            now, then = set(choice.video_ids), set(derived.video_ids)
            locked.videos.added, locked.videos.dropped = sorted(now - then), sorted(then - now)

    def lock(self) -> FullLock | SmallLock:
        release, notes = self.whole.release, dict(self._notes)
        videos = {x: notes.pop(x).applied_to(video) if x in notes else video for x, video in self._videos.items()}
        shared: dict[str, Any] = {"release": release.release_id, "table_hash": release.table_hash}
        shared |= {"splits": self._splits, "videos": videos, "views": self._views}
        if release.videos is None:
            return FullLock(vocabulary=release.vocab, **shared)
        return SmallLock(
            video_table_hash=release.videos.hash,
            vocabulary_hash=hash_bytes(release.vocab.to_json()),
            vocabulary=None if VOCAB in release.info.files else release.vocab,
            files=notes,
            **shared,
        )


def _report(progress: Progress, before: int, total: int, done: int, _: int) -> None:
    progress(before + done, total)
