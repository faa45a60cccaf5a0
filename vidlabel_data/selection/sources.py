"""Sources of samples: one for each view, or for each video when whole frames are used."""

from dataclasses import dataclass

import numpy as np

from vidlabel_data.errors import DatasetError
from vidlabel_data.selection.choice import Choice
from vidlabel_data.selection.intervals import Bools, Intervals, Ints, frame_key
from vidlabel_data.selection.options import DatasetOptions
from vidlabel_data.selection.placement import place
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.spec.view import View


@dataclass(frozen=True)
class Sources:
    """Columns with one entry per source. With views, a source's number is its view's code in `Rows`."""

    video: Ints
    view_ids: tuple[str, ...] | None
    placement: Ints  # (n, 10)
    inherits: Bools
    cuts_own: Bools  # `fit="crop"` hides a part of the region, so the source's own rows are cut too
    cuts_inherited: Bools
    allowed: Bools  # (rules, labels): the distinct `allowed_labels`, as masks over the vocabulary
    allowed_rule: Ints
    windows: Intervals  # owned by sources
    is_fully_labelled: Bools

    def __len__(self) -> int:
        return len(self.video)


def make_sources(choice: Choice, options: DatasetOptions, lengths: Ints, tagged_views: set[int]) -> Sources:
    """`lengths` are the videos' true frame counts, to which time windows are cut."""
    codes = {video.video_id: code for code, video in enumerate(choice.videos)}
    views = choice.views or [View(view_id="whole", video_id=video_id) for video_id in codes]
    video = np.array([codes[view.video_id] for view in views], np.int64)
    regions = [_region(view, choice.videos[code]) for view, code in zip(views, video, strict=True)]
    placement = np.array(
        [place(box, view.output_size or box[2:], options) for view, box in zip(views, regions, strict=True)],
        np.int64,
    )
    windows = np.array(
        [
            (source, first, min(last, length - 1))
            for source, (view, length) in enumerate(zip(views, lengths[video].tolist(), strict=True))
            for first, last in view.windows or [(0, length - 1)]
            if first < length
        ],
        np.int64,
    ).reshape(-1, 3)

    rules: dict[frozenset[str], int] = {}
    names = choice.release.vocab.names
    every = frozenset(names)
    allowed = [every if view.allowed_labels is None else frozenset(view.allowed_labels) for view in views]
    allowed_rule = np.array([rules.setdefault(labels, len(rules)) for labels in allowed], np.int64)

    cuts_own = (placement[:, :4] != np.array(regions)).any(axis=1)
    untagged = ~np.isin(np.arange(len(views)), list(tagged_views))
    return Sources(
        video=video,
        view_ids=tuple(view.view_id for view in choice.views) if choice.views else None,
        placement=placement,
        inherits=untagged if options.inherit == "auto" else np.full(len(views), options.inherit),
        cuts_own=cuts_own,
        cuts_inherited=cuts_own | np.array([view.region is not None for view in views]),
        allowed=np.array([[name in labels for name in names] for labels in rules], bool),
        allowed_rule=allowed_rule,
        windows=Intervals(frame_key(windows[:, 0], windows[:, 1]), frame_key(windows[:, 0], windows[:, 2])),
        is_fully_labelled=np.array([view.is_fully_labelled for view in views]),
    )


def _region(view: View, video: VideoMetadata) -> tuple[int, int, int, int]:
    width, height = video.display_size
    if (region := view.region) is None:
        return 0, 0, width, height
    if region.x + region.width > width or region.y + region.height > height:
        raise DatasetError(
            f"View {view.view_id!r} has the region ({region}), which does not fit in the {width}x{height} "
            f"picture of video {video.video_id!r}. Correct the view."
        )
    return region.x, region.y, region.width, region.height
