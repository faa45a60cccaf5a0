"""From options to samples: one method for each `anchor`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from vidlabel_data.config.conflicts import refuse_conflicts_with_clip
from vidlabel_data.config.options import Clip, DatasetOptions
from vidlabel_data.errors import ConfigError
from vidlabel_data.frame_keys import CropKeys, frame_of
from vidlabel_data.intervals import Intervals, Ints
from vidlabel_data.limits import SAMPLES
from vidlabel_data.sampling import starts as kinds
from vidlabel_data.sampling.brief_markers import Aim, are_brief, for_lost_markers
from vidlabel_data.sampling.groups.grouping import windows_with_samples, with_members
from vidlabel_data.sampling.samples import Footage, Jitter, Samples
from vidlabel_data.sampling.spacing import Rate, Spacing, Stride
from vidlabel_data.sampling.starts import FrameSet, Starts
from vidlabel_data.sampling.strides import LongestStride, RandomStride
from vidlabel_data.selection.choice import no_samples
from vidlabel_data.selection.selection import MarkerSpans, Selection

Grouping = Callable[[Samples, FrameSet, Aim | None], Samples]


def make_samples(selection: Selection, clip: Clip | None, as_released: bool = False) -> Samples:
    """`as_released`: with the faults of the first releases, on which their states and orders go on."""
    clip, crops, videos = clip or Clip(length=1), selection.crops, selection.videos
    spacing: Spacing = Stride(clip.strides[1])
    if isinstance(clip.stride, tuple) and selection.options.anchor != "frame":
        spacing = LongestStride(*clip.stride, crops.windows, clip.length)
    if clip.fps is not None:
        clocks, clock = videos.clocks()
        spacing = Rate(clip.fps, clocks, clock[crops.video])
    frame_bytes = selection.pixel_kind.nbytes * crops.image_size.prod(axis=1)
    windows = windows_with_samples(selection)
    anchors = Anchors(selection.options, clip, spacing, windows, crops.annotated, selection.marker_spans)
    labels = selection.labels
    if len(labels.markers) and not as_released and clip.length > 1 and (clip.stride != 1 or clip.fps or clip.spread):
        are_targets = selection.options.classes == "markers" or not len(labels.objects)
        anchors = replace(anchors, minds_markers=True, grid_seeks_markers=are_targets)
    if selection.options.background:
        anchors = replace(anchors, no_background=crops.unfit_for_background())
    footage = Footage(crops.video, frame_bytes, videos.run_keys(), videos.display_sizes.prod(1))
    try:
        samples = anchors.samples(footage, partial(with_members, selection))
    except NoSamplesError as reason:
        raise no_samples(f"{reason}{selection.why_no_rows()}") from None
    if (rows := samples.marker_row) is None:
        return samples
    classes = selection.classes.of_label[selection.labels.markers.label[rows]]
    return replace(samples, marker_class=np.where(rows >= 0, classes, -1))


class NoSamplesError(ConfigError):
    """The message is the reason, as a clause."""


@dataclass(frozen=True)
class _Placed:
    starts: Starts
    pool: FrameSet  # the starts among which jitter chooses
    spread: FrameSet | None = None
    marker_row: Ints | None = None
    markers: FrameSet | None = None  # the frames of each sample's marker; none for background
    aim: Aim | None = None
    is_corrected: bool = False


@dataclass(frozen=True)
class Anchors:
    """Places samples in `windows`. Frames are clips of length 1."""

    options: DatasetOptions
    clip: Clip
    spacing: Spacing
    windows: FrameSet
    annotated: FrameSet
    marker_spans: Callable[[CropKeys, CropKeys], MarkerSpans]
    minds_markers: bool = False  # some may lie between the frames of a clip
    grid_seeks_markers: bool = False
    no_background: FrameSet | None = None  # frames that may show a marker which the selection lacks

    def samples(self, footage: Footage, grouped: Grouping | None = None) -> Samples:
        refuse_conflicts_with_clip(self.options, self.clip)
        _require(len(self.windows), "every time window of the views lies past the end of its video")
        kind = {"grid": self._on_grid, "video": self._per_video, "marker": self._at_markers, "frame": self._at_frames}
        placed = kind[self.options.anchor]()
        starts, jitter = placed.starts, None
        order = np.argsort(footage.video_keys(starts.start), kind="stable")
        aim = placed.aim and placed.aim.take(order)
        jitters_each = self.options.jitter == "each" and self.clip.length > 1
        if self.options.jitter and not jitters_each:
            low, high = placed.pool.rank(starts.earliest[order]), placed.pool.rank(starts.latest[order] + 1) - 1
            jitter = Jitter(placed.pool, low, high, aim)
        centres = self.minds_markers and self.options.label_rule == "centre" and self._at is None
        samples = Samples(
            footage,
            self.windows,
            self.spacing,
            self.clip.length,
            starts.start[order],
            jitter,
            None if placed.spread is None else placed.spread.take(order),
            marker_class=None,
            marker_row=None if placed.marker_row is None else placed.marker_row[order],
            at=self._at,
            stretches=self.clip.short == "stretch",
            jitters_each=jitters_each,
            random_stride=self._random_stride(placed, order),
            centres_on_a_frame=centres,
            is_corrected=placed.is_corrected or centres,
        )
        samples = replace(
            samples, overlap=_typical_overlap(samples), pitch=1 if placed.is_corrected else self._pitch(samples)
        )
        return grouped(samples, placed.pool, aim) if grouped else samples

    @property
    def _at(self) -> int | None:
        if self.options.anchor != "frame":
            return None
        return self.clip.length // 2 if self.clip.at is None else self.clip.at % self.clip.length

    def _random_stride(self, placed: _Placed, order: Ints) -> RandomStride | None:
        if isinstance(self.clip.stride, int) or self.clip.length == 1:
            return None
        if placed.markers is not None:
            return RandomStride(self.clip.stride[0], markers=placed.markers.take(order))
        seeks_rows = self._at is None and self.options.frames == "annotated"
        return RandomStride(self.clip.stride[0], self._at, self.annotated if seeks_rows else None)

    def _pitch(self, samples: Samples) -> int:
        options, stride = self.options, self.clip.stride
        if options.jitter or options.views is not None or options.follow or isinstance(stride, tuple):
            return 1
        if options.anchor == "frame":
            return math.gcd(stride, int(np.gcd.reduce(frame_of(samples.start))))
        return math.gcd(stride, options.step or 0) if options.anchor == "grid" else 1

    def _on_grid(self) -> _Placed:
        starts, length = self._starts(), self.clip.length
        pool = self._wanted(starts, is_optional=self.grid_seeks_markers and bool(len(self.annotated)))
        if length == 1 and self.clip.stride == 1 and self.options.frames == "annotated":
            _limit(int(pool.sizes.sum()) // (self.options.step or 1))
            return _Placed(kinds.thinned(pool, self.options.step or 1), pool)
        step = np.full(len(starts), self.options.step) if self.options.step else self._own_steps(starts)
        _limit(int((starts.sizes // step).sum()))
        grid = kinds.on_grid(starts, step, with_tail=length > 1)
        found = grid.take(np.flatnonzero(pool.contains(grid.start)))
        if self.grid_seeks_markers and self.options.frames == "annotated":
            spans = self.marker_spans(self.windows.first, self.windows.last)
            markers = Intervals(spans.first, spans.last).take(self.annotated.contains(spans.first))
            if len(added := for_lost_markers(grid, found, markers, self.windows, starts, self.spacing, length)):
                return _Placed(found + added, pool.union_with(Intervals(added.start, added.start)), is_corrected=True)
        _require(len(found), "no clip on the grid of `step` takes an annotated frame; lower step")
        return _Placed(found, pool)

    def _own_steps(self, starts: FrameSet) -> Ints:
        """The steps at which clips follow each other without overlap."""
        return (self.spacing.ahead(starts.first, self.clip.length) - starts.first).clip(min=1)

    def _per_video(self) -> _Placed:
        _limit(len(self.windows) * self.options.count)
        if self.options.ends:
            starts = self._starts()
            return _Placed(kinds.from_end_to_end(starts.first, starts.last, starts, self.options.count), starts)
        if not self.clip.spread:
            pool = self._wanted(self._starts())
            return _Placed(kinds.per_crop(pool, self.options.count), pool)
        windows = self.windows
        if self.options.frames == "annotated":
            windows = windows.take(np.unique(self.annotated.cut(windows.first, windows.last)[0]))
            _require(len(windows), _NOT_ANNOTATED)
        return self._spread(windows, np.full(len(windows), -1), self.options.count, keep_rows=False)

    def _at_markers(self) -> _Placed:
        markers = self.marker_spans(self.windows.first, self.windows.last)
        order = np.lexsort((markers.classes, markers.last, markers.first))
        markers = MarkerSpans._make(column[order] for column in markers)
        length, count = self.clip.length, self.options.count
        _require(len(markers.first), "anchor is 'marker', but no marker of the classes is in a time window")
        _limit(int(len(markers.first) * count / (1 - self.options.background)))
        marked = Intervals.union(markers.first, markers.last)
        marked = marked if self.no_background is None else marked.union_with(self.no_background)
        if self.clip.spread:
            placed = self._spread(Intervals(markers.first, markers.last), markers.rows, count)
            return self._with_spread_background(placed, marked)

        starts = self._starts()
        window = starts.index_of(markers.first)
        fits = np.flatnonzero(starts.contains(self.windows.first[self.windows.index_of(markers.first)]))
        _require(len(fits), _TOO_SHORT)
        first, last = markers.first[fits], markers.last[fits]
        if self.options.ends:
            found = kinds.from_end_to_end(
                first, self.spacing.last_start(last, length - 1), starts.take(window[fits]), count
            )
        else:
            found = kinds.at_markers(first, last, starts, window[fits], self.spacing, length, count)
        rows, own = markers.rows[fits][found.origin], Intervals(first, last).take(found.origin)
        if wanted := self._background_count(len(rows)):
            touching = Intervals.union(self.spacing.last_start(marked.first - 1, length - 1) + 1, marked.last)
            found = found + kinds.between_markers(_free(starts.without(touching)), wanted)
        none = CropKeys(np.full(wanted, -1))
        placed = _Placed(found, starts, None, np.append(rows, none), own.followed_by(Intervals(none, none)))
        return self._aimed(placed) if self.minds_markers else placed

    def _aimed(self, placed: _Placed) -> _Placed:
        """So that each clip has a frame of its marker, however brief that is."""
        assert placed.markers is not None
        start, length, is_brief = placed.starts.start, self.clip.length, placed.markers.first >= 0
        bounds = placed.pool.take(placed.pool.index_of(start))
        is_brief[is_brief] = are_brief(placed.markers.take(is_brief), self.spacing, self.clip.fps is not None)
        if self.clip.short == "stretch":  # a stretched clip has one place
            is_brief &= self.spacing.ahead(start, length - 1) <= self._window_ends(bounds)
        if not is_brief.any():
            return placed
        markers = Intervals(CropKeys(np.where(is_brief, placed.markers.first, -1)), placed.markers.last)
        aim = Aim(markers, bounds, self.spacing, length, may_pad=self.clip.short == "pad")
        moved = aim.moved(np.arange(len(start)), start)
        differs = bool(self.options.jitter or (moved != start).any())
        return replace(placed, starts=replace(placed.starts, start=moved), aim=aim, is_corrected=differs)

    def _at_frames(self) -> _Placed:
        assert self._at is not None
        pool, step = self.windows, self.options.step or 1
        if self.clip.short == "drop":
            pool = kinds.with_room(pool, self.spacing, self._at, self.clip.length - 1 - self._at)
            _require(len(pool), _TOO_SHORT)
        if self.options.frames == "annotated":
            pool = pool.intersection(self.annotated)
            _require(len(pool), _NOT_ANNOTATED)
        _limit(int(pool.sizes.sum()) // step)
        return _Placed(kinds.every_nth(pool, self.windows, step), pool)

    def _spread(self, ranges: FrameSet, rows: Ints, count: int, keep_rows: bool = True) -> _Placed:
        fits = (ranges.sizes >= self.clip.length) | (self.clip.short != "drop")
        ranges, rows = ranges.take(fits), rows[fits]
        _require(len(ranges), _TOO_SHORT)
        found = kinds.spread_over(ranges.first, ranges.last, self.windows, self.clip.length, count)
        return _Placed(found, self.windows, ranges.take(found.origin), rows[found.origin] if keep_rows else None)

    def _with_spread_background(self, placed: _Placed, marked: FrameSet) -> _Placed:
        """Add background stretches as long as the median marker, or as the gap that they lie in."""
        assert placed.spread is not None and placed.marker_row is not None
        if not (wanted := self._background_count(len(placed.marker_row))):
            return placed
        gaps = self.windows.without(marked)
        gaps = _free(gaps.take((gaps.sizes >= self.clip.length) | (self.clip.short != "drop")))
        size = np.minimum(int(np.median(placed.spread.sizes)), gaps.sizes)
        between = kinds.between_markers(Intervals(gaps.first, gaps.last - size + 1), wanted)
        ranges = Intervals(between.start, between.start + size[between.origin] - 1)
        found = kinds.spread_over(ranges.first, ranges.last, self.windows, self.clip.length, 1)
        return _Placed(
            placed.starts + found,
            self.windows,
            placed.spread.followed_by(ranges),
            np.append(placed.marker_row, np.full(wanted, -1)),
        )

    def _background_count(self, marked: int) -> int:
        return round(marked * self.options.background / (1 - self.options.background))

    def _starts(self) -> FrameSet:
        starts = kinds.possible_starts(self.windows, self.spacing, self.clip.length, self.clip.short != "drop")
        _require(len(starts), _TOO_SHORT)
        return starts

    def _wanted(self, starts: FrameSet, is_optional: bool = False) -> FrameSet:
        if self.options.frames == "all":
            return starts
        wanted = kinds.starts_reaching(self.annotated, self.windows, starts, self.spacing, self.clip.length)
        if self.clip.short == "stretch":
            short = starts.first[self.spacing.ahead(starts.first, self.clip.length - 1) > self._window_ends(starts)]
            whole = self.windows.take(self.windows.index_of(short))
            short = short[np.unique(self.annotated.cut(whole.first, whole.last)[0])]
            wanted = wanted.union_with(Intervals(short, short))
        _require(len(wanted) or is_optional, _NOT_ANNOTATED)
        return wanted

    def _window_ends(self, starts: FrameSet) -> CropKeys:
        return self.windows.last[self.windows.index_of(starts.first)]


_TOO_SHORT = "short is 'drop', and everything is shorter than a clip; shorten the clip or use 'pad'"
_NOT_ANNOTATED = "frames is 'annotated', and no frame in a time window has a row; set frames to 'all'"


def _typical_overlap(samples: Samples) -> int:
    if samples.length == 1 or len(samples) == 1:
        return 0
    index = np.argsort(samples.start, kind="stable")
    start = samples.start[index]
    return int(np.median(np.maximum(samples.reach(index, start)[:-1] - samples.first(index, start)[1:] + 1, 0)))


def _require(count: int, reason: str) -> None:
    if not count:
        raise NoSamplesError(reason)


def _limit(count: int) -> None:
    SAMPLES.check(count, f"The options give {count:,} samples", "Raise step.")


def _free(starts: FrameSet) -> FrameSet:
    if not len(starts):
        raise ConfigError("background is above 0, but no sample fits between the markers. Set it to 0.")
    return starts
