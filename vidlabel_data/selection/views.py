"""The chosen views, by number. Where whole frames are used, each video has one view without an id."""

from dataclasses import dataclass, replace

import numpy as np

from vidlabel_data.config.options import DatasetOptions
from vidlabel_data.errors import DatasetError
from vidlabel_data.frame_keys import ViewKeys, view_key
from vidlabel_data.intervals import Bools, Intervals, Ints, distinct_rows
from vidlabel_data.limits import IMAGE_SIDE, PICTURE_PIXELS
from vidlabel_data.selection.choice import Choice
from vidlabel_data.selection.geometry import Geometry, fitted
from vidlabel_data.selection.texts import Texts
from vidlabel_data.selection.video_table import VideoTable
from vidlabel_data.selection.videos import numbers_of
from vidlabel_data.spec.view import View


@dataclass(frozen=True)
class ViewTable:
    """Columns with one entry for each view. Its number is the one that `Rows.view` holds."""

    video: Ints
    ids: tuple[str, ...] | None
    geometry: Geometry
    kept_size: Ints  # of the part of the region that `fit` keeps
    has_region: Bools
    inherits: Bools
    cuts_own: Bools  # `fit="crop"` hides a part of the region, so the view's own rows are cut too
    cuts_inherited: Bools
    allowed: Bools  # (rules, labels): the distinct `allowed_labels`, as masks over the vocabulary
    allowed_rule: Ints
    windows: Intervals[ViewKeys]
    is_fully_labelled: Bools

    def __len__(self) -> int:
        return len(self.video)


def make_views(choice: Choice, options: DatasetOptions, videos: VideoTable, tagged_views: set[int]) -> ViewTable:
    """Time windows are cut to the videos' true lengths."""
    if choice.views:
        video = numbers_of(Texts([view.video_id for view in choice.views]), videos.ids)
        return _table(choice.views, video, choice, options, videos, tagged_views)
    # Whole frames of one size differ only in their length, so one video stands for all of them.
    sizes, size = distinct_rows(videos.display_sizes)
    every, one = np.arange(len(videos)), np.empty(len(sizes), np.int64)
    one[size[::-1]] = every[::-1]
    views = [View(view_id="whole", video_id=video_id) for video_id in videos.ids_of(one)]
    few, untagged = _table(views, one, choice, options, videos, set()), ~np.isin(every, list(tagged_views))
    by_size = ("has_region", "kept_size", "cuts_own", "cuts_inherited", "allowed_rule", "is_fully_labelled")
    return replace(
        few,
        video=every,
        geometry=few.geometry.take(size),
        inherits=untagged if options.inherit == "auto" else few.inherits[size],
        windows=Intervals(view_key(every, 0), view_key(every, videos.lengths - 1)),
        **{x: getattr(few, x)[size] for x in by_size},
    )


def _table(
    views: list[View], video: Ints, choice: Choice, options: DatasetOptions, videos: VideoTable, tagged_views: set[int]
) -> ViewTable:
    regions = [_region(view, *size) for view, size in zip(views, videos.display_sizes[video].tolist(), strict=True)]
    geometry = Geometry.from_rows([_fitted(*each, options) for each in zip(views, regions, strict=True)])
    kept_size = geometry.region_size
    if options.together and options.together.by == "crop":  # the view sees all its region, and each crop cuts that
        geometry = replace(geometry, region_corner=np.array(regions)[:, :2], region_size=np.array(regions)[:, 2:])
    windows = [
        (number, first, min(last, length - 1))
        for number, (view, length) in enumerate(zip(views, videos.lengths[video].tolist(), strict=True))
        for first, last in view.windows or [(0, length - 1)]
        if first < length
    ]
    owner, first, last = np.array(windows, np.int64).reshape(-1, 3).T

    rules: dict[frozenset[str], int] = {}
    names = choice.release.vocab.names
    every = frozenset(names)
    allowed = [every if view.allowed_labels is None else frozenset(view.allowed_labels) for view in views]
    allowed_rule = np.array([rules.setdefault(labels, len(rules)) for labels in allowed], np.int64)

    cuts_own = (np.hstack([geometry.region_corner, geometry.region_size]) != np.array(regions)).any(axis=1)
    untagged = ~np.isin(np.arange(len(views)), list(tagged_views))
    has_region = np.array([view.region is not None for view in views])
    return ViewTable(
        video=video,
        ids=tuple(view.view_id for view in choice.views) if choice.views else None,
        geometry=geometry,
        kept_size=kept_size,
        inherits=untagged if options.inherit == "auto" else np.full(len(views), options.inherit),
        has_region=has_region,
        cuts_own=cuts_own,
        cuts_inherited=cuts_own | has_region,
        allowed=np.array([[name in labels for name in names] for labels in rules], bool),
        allowed_rule=allowed_rule,
        windows=Intervals(view_key(owner, first), view_key(owner, last)),
        is_fully_labelled=np.array([view.is_fully_labelled for view in views]),
    )


def _region(view: View, width: int, height: int) -> tuple[int, int, int, int]:
    finding = f"The metadata of video {view.video_id!r} says {width}x{height}"
    PICTURE_PIXELS.check(width * height, finding, "Correct it, or scale the video down.", DatasetError)
    if (region := view.region) is None:
        return 0, 0, width, height
    if region.x + region.width > width or region.y + region.height > height:
        raise DatasetError(
            f"View {view.view_id!r} has the region ({region}), which does not fit in the {width}x{height} "
            f"picture of video {view.video_id!r}. Correct the view."
        )
    return region.x, region.y, region.width, region.height


def _fitted(view: View, region: tuple[int, int, int, int], options: DatasetOptions) -> list[int]:
    *_, width, height = row = fitted(region, view.output_size or region[2:], options)
    if (width, height) != region[2:]:
        finding = f"A region of video {view.video_id!r} would be resized to {width}x{height}"
        IMAGE_SIDE.check(max(width, height), finding, "Lower short_side or the view's output_size, or set output_size.")
    return row
