"""The release, videos and views that options name: everything that a lock fixes."""

from collections.abc import Collection, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from vidlabel_data.config.names import matching
from vidlabel_data.config.options import DatasetOptions
from vidlabel_data.errors import ConfigError, some
from vidlabel_data.files.locations import list_folder
from vidlabel_data.intervals import Ints
from vidlabel_data.selection.attributes import why_none, with_attributes
from vidlabel_data.selection.fractions import split_places
from vidlabel_data.selection.texts import Texts
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.spec.labelled import SUFFIX, Labelled
from vidlabel_data.spec.view import View
from vidlabel_data.store import Compiled, Dataset
from vidlabel_data.store.labelled.freezing import Hindsight
from vidlabel_data.store.upkeep.as_released import AsReleased
from vidlabel_data.store.video_table.edits import edits_since
from vidlabel_data.store.video_table.reading import StoredVideos

LOOKED_AT_OPENING = 20


@dataclass(frozen=True)
class Pinned:
    """What a lock says of the videos, beyond the release's table."""

    path: Path
    videos: Mapping[str, VideoMetadata]  # in the place of their rows
    files: pa.Table  # what `pin` learned from the files: see `config.lock.FILE_NOTES`
    moved_on: list[str] = field(default_factory=list)  # what is known to differ in the live dataset
    is_first_form: bool = False


@dataclass(frozen=True)
class Choice:
    dataset: Dataset
    release: Compiled
    video_ids: Texts  # rising
    views: list[View] | None  # by video, then id; None for whole frames
    stored: StoredVideos | None = None  # without it, each video's documents are read at opening
    rows: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # of the videos, in `stored`
    edited: Collection[str] = ()  # videos whose rows may be out of date
    pinned: Pinned | None = None

    def take(self, numbers: Ints) -> "Choice":
        """With only these of the videos, and their views."""
        video_ids = self.video_ids.take(numbers)
        kept = set(video_ids) if self.views else set()
        views = self.views and [view for view in self.views if view.video_id in kept]
        return replace(self, video_ids=video_ids, views=views, rows=self.rows[numbers] if self.stored else self.rows)

    def with_views(self, views: Collection[View]) -> "Choice":
        """With those of the views that are on its videos, and only the videos that have one."""
        ordered = sorted(views, key=lambda view: (view.video_id, view.view_id))
        return replace(self, views=ordered).take(self.video_ids.positions_of({view.video_id for view in views}))


def choose(dataset: Dataset, options: DatasetOptions) -> Choice:
    """Resolve the options against the dataset as it is now."""
    whole = whole_release(dataset, release := dataset.release(options.release))
    if whole.stored is not None:
        is_small = len(whole.video_ids) <= LOOKED_AT_OPENING  # so even `fraction` can go by the live documents
        edited = frozenset(whole.video_ids) if is_small else edits_since(dataset, release.release_id).videos
        whole = replace(whole, edited=edited)
    return choose_from(whole, options)


def whole_release(dataset: Dataset, release: Compiled) -> Choice:
    dataset = AsReleased(dataset, release.release_id)
    if (stored := release.videos) is None:
        return Choice(dataset, release, Texts(release.video_ids), None)
    return Choice(dataset, release, Texts(stored.ids), None, stored, np.arange(len(stored.ids)))


def choose_from(whole: Choice, options: DatasetOptions) -> Choice:
    named = named_videos(whole, options)
    if not len(having := with_attributes(whole, named, options)):
        raise no_samples(why_none(whole, named, options))
    named = having
    chosen = in_fraction(whole, named, options)
    _require(chosen, f"none of the {len(named)} videos falls in fraction {options.fraction}; name them instead")
    choice = whole.take(chosen)
    if options.views is None:
        return choice
    views = _named_views(whole, options.views)
    if not (with_views := choice.with_views(views.values())).views:
        raise no_samples(f"none of the views ({some(views)}) is on a video chosen ({some(choice.video_ids)})")
    if whole.release.videos is None:
        return replace(with_views, views=Hindsight(whole.dataset, whole.release).of_live(with_views.views))
    return with_views


def named_videos(whole: Choice, options: DatasetOptions) -> Ints:
    """The numbers of the videos that `videos` and `exclude` leave."""
    ids, release_id = whole.video_ids, whole.release.release_id
    known, what = list(ids) if options.videos or options.exclude else [], f"video of release {release_id}"
    chosen = np.arange(len(ids))
    if options.videos is not None:
        chosen = ids.positions_of(matching(options.videos, known, "videos", what))
    _require(chosen, "videos is empty" if len(ids) else f"release {release_id} has no videos")
    if options.exclude:
        chosen = chosen[~np.isin(chosen, ids.positions_of(matching(options.exclude, known, "exclude", what)))]
    _require(chosen, f"exclude ({some(options.exclude)}) removes every video")
    return chosen


def in_fraction(whole: Choice, numbers: Ints, options: DatasetOptions) -> Ints:
    if not options.fraction:
        return numbers
    ids = list(whole.video_ids)
    if whole.stored is None:
        hashes = [whole.dataset.metadata(video_id).content_hash for video_id in ids]
    else:
        hashes = whole.stored.columns(["content_hash"])[0].to_pylist()
        for number in whole.video_ids.positions_of(whole.edited).tolist():
            hashes[number] = whole.dataset.metadata(ids[number]).content_hash
    (low, high), places = options.fraction, split_places(ids, hashes, options.group_by)[numbers]
    return numbers[(low <= places) & (places < high)]


def _named_views(whole: Choice, patterns: Sequence[str]) -> dict[str, View]:
    """Today's, but those of labelled frames as the release kept them. Only the files that are named are read."""
    dataset, stored = whole.dataset, whole.release.videos
    kept = {} if stored is None else stored.views(np.arange(len(stored.ids)))
    frozen = {view_id: text for view_id, text in kept.items() if '"labelled_by"' in text}
    later = []

    def find(view_id: str) -> View | None:
        if view_id in frozen and (then := View.model_validate_json(frozen[view_id])).is_fully_labelled:
            return then
        if (view := dataset.find_view(view_id)) is None or stored is None or not view.is_fully_labelled:
            return view
        if view_id == view.video_id + SUFFIX:
            later.append(view_id)
            return None
        # A tile that was cut from such a view since.
        text = frozen.get(view.video_id + SUFFIX)
        return (Labelled.of(View.model_validate_json(text)) if text else Labelled()).on(view)

    # The manifest's list serves a store that cannot list folders, such as a web server.
    stems = [name[:-5] for name in list_folder(dataset.location("views")) if name.endswith(".json")]
    named = matching(patterns, list({*dataset.manifest.views, *stems, *frozen}), "views", "view")
    views = {view_id: view for view_id in sorted(named) if (view := find(view_id))}
    if len(views) < len(named):
        try:
            matching(patterns, list(views), "views", "view")
        except ConfigError:
            if not later:
                raise
            raise ConfigError(
                f"views: release {whole.release.release_id} does not hold the labelled frames of {some(later)}. "
                "Build again, and use that release."
            ) from None
    return views


def no_samples(reason: str) -> ConfigError:
    return ConfigError(f"The selection has no samples: {reason}.")


def _require(remaining: Sized, reason: str) -> None:
    if not len(remaining):
        raise no_samples(reason)
