"""The release, videos and views that options name: everything that a lock records."""

from dataclasses import dataclass

from vidlabel_data.config.names import matching
from vidlabel_data.config.options import DatasetOptions
from vidlabel_data.errors import ConfigError, some
from vidlabel_data.selection.fractions import split_places
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.spec.view import View
from vidlabel_data.store import Compiled, Dataset


@dataclass(frozen=True)
class Choice:
    dataset: Dataset
    release: Compiled
    videos: list[VideoMetadata]  # by id
    views: list[View] | None  # by video, then id; None for whole frames


def choose(dataset: Dataset, options: DatasetOptions) -> Choice:
    """Resolve the options against the dataset as it is now."""
    release = dataset.release(options.release)
    known = sorted(set(release.video_ids))
    what = f"video of release {release.release_id}"
    chosen = set(known) if options.videos is None else matching(options.videos, known, "videos", what)
    _require(chosen, f"release {release.release_id} has no videos" if not known else "videos is empty")
    chosen -= matching(options.exclude, known, "exclude", what)
    _require(chosen, f"exclude ({some(options.exclude)}) removes every video")

    if options.fraction:
        low, high = options.fraction
        places = split_places([dataset.metadata(video_id) for video_id in known], options.group_by)
        count, chosen = len(chosen), {x for x in chosen if low <= places[x] < high}
        _require(chosen, f"none of the {count} videos falls in fraction {options.fraction}; name them instead")

    views = None
    if options.views is not None:
        all_views = dataset.views()
        named = matching(options.views, sorted(all_views), "views", "view")
        views = [all_views[view_id] for view_id in named if all_views[view_id].video_id in chosen]
        views.sort(key=lambda view: (view.video_id, view.view_id))
        _require(views, f"none of the views ({some(sorted(named))}) is on a video chosen ({some(sorted(chosen))})")
        chosen = {view.video_id for view in views}
    return Choice(dataset, release, [dataset.metadata(video_id) for video_id in sorted(chosen)], views)


def no_samples(reason: str) -> ConfigError:
    return ConfigError(f"The selection has no samples: {reason}.")


def _require(remaining: set[str] | list[View], reason: str) -> None:
    if not remaining:
        raise no_samples(reason)
