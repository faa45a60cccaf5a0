"""A classifier's output, gathered over clips and crops: as means, and as marker rows."""

import copy
import math
from collections.abc import Iterator, Mapping
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np
import torch
from torch import Tensor

from vidlabel_data.errors import ConfigError, suggest, warn
from vidlabel_data.intervals import Intervals, Ints, group_starts
from vidlabel_data.limits import check_fits_in_memory
from vidlabel_data.loading.datasets import VideoDataset
from vidlabel_data.predictions.bouts import bouts, frame_means, with_nearest
from vidlabel_data.predictions.given import one_dataset
from vidlabel_data.predictions.scored_places import NONE, ScoredPlaces
from vidlabel_data.predictions.tally import Sums, Tally, Values

By = Literal["video", "marker", "frame"]
_LIMITS = {"min_score": 0.5, "min_frames": 1, "max_gap": 0}


class Scores:
    """Gathers a classifier's scores for the batches of `dataset`. It pickles, and `a + b` joins those of two ranks.

    The views of a video are averaged. With `per_view`, as for arenas side by side, each view stands for itself:
    its id takes the video's place in keys, and rows are tagged with it.
    """

    def __init__(self, dataset: VideoDataset, *, per_view: bool = False) -> None:
        self._places, self._per_view = ScoredPlaces(one_dataset(dataset, "Scores")), per_view
        if per_view and self._places.view_ids is None:
            raise ConfigError("per_view needs a dataset of views. Give it `views`, or leave per_view out.")
        self._samples = Tally()  # by view and marker
        self._spans = Tally()  # by view, track, first frame and last frame
        self._stride = 1  # the most frames from one of a clip's to the next
        self._are_probabilities = True

    def add(self, batch: Mapping[str, Any], probabilities: Any) -> None:
        """Take (B, C) scores, one row for each sample, or (B, T, C), one for each frame. Padding does not count."""
        if not isinstance(batch, Mapping) or not isinstance(batch.get("video_id"), list | tuple):
            raise ConfigError("Scores.add takes a batch, then its scores. For one sample, pass vd.collate([sample]).")
        places, count = self._places, len(batch["video_id"])
        view, frames = places.views_of(batch), _array(batch["frame_index"]).reshape(count, -1)
        is_valid = _array(batch["valid"]) if "valid" in batch else np.ones(frames.shape, bool)
        track, marker = (_array(batch.get(key, np.full(count, NONE))) for key in ("track_id", "marker_id"))
        is_real = ~_array(batch["is_padding"])
        is_counted = is_valid & is_real[:, None]
        scores = self._checked(probabilities, frames.shape)
        if not np.isfinite(counted := scores[is_counted if scores.ndim == 3 else is_real]).all():
            raise ConfigError("The scores hold NaN or infinity, so they were not added. Check the model.")
        self._are_probabilities &= bool(((counted >= 0) & (counted <= 1 + 1e-6)).all())

        if scores.ndim == 3:
            sample, at = np.nonzero(is_counted)[0], frames[is_counted]
            self._spans.add(np.column_stack([view[sample], track[sample], at, at]), counted)
            sums = np.where(is_counted[..., None], scores, 0).sum(axis=1)
            counted = (sums / np.maximum(is_counted.sum(axis=1, keepdims=True), 1))[is_real].astype(np.float32)
        else:
            self._spans.add(np.column_stack([view, track, *places.spans_of(frames, is_valid)])[is_real], counted)
        if scores.ndim == 3 or not places.is_spread:
            self._stride = max(self._stride, int(np.abs(np.diff(frames[is_real])).max(initial=1)))
        self._samples.add(np.column_stack([view, marker])[is_real], counted)

    def __add__(self, other: "Scores") -> Self:
        if not isinstance(other, Scores):
            return NotImplemented
        if (other._places.identity, other._per_view) != (self._places.identity, self._per_view):
            raise ConfigError("These Scores are of different datasets or options, so they cannot be joined.")
        joined = copy.copy(self)
        joined._samples, joined._spans = self._samples + other._samples, self._spans + other._spans
        joined._stride = max(self._stride, other._stride)
        joined._are_probabilities = self._are_probabilities and other._are_probabilities
        return joined

    def __radd__(self, start: int) -> Self:
        return self if start == 0 else NotImplemented  # for `sum`

    def mean(self, by: By = "video") -> dict[Any, Tensor]:
        """Mean scores as float32 tensors, for all that has any.

        - `video`: (C,) over all samples, by `video_id`.
        - `marker`: (C,) by `marker_id`, under `anchor: marker`. Background is left out.
        - `frame`: (frames, C), NaN where unscored, by `video_id`; with `follow`, by `(video_id, track_id)`.
        """
        places = self._places
        if by not in ("video", "marker", "frame"):
            raise ConfigError(f"by is {by!r}. {suggest(str(by), ['video', 'marker', 'frame'])}")
        if by == "marker" and not places.has_markers:
            raise ConfigError("Scores by marker need samples that lie at markers. Load with `anchor: marker`.")
        if not self._samples:
            return {}
        if by == "frame":
            return self._frame_means()
        sums = self._samples.sums()
        sums = sums.by((sums.keys[:, 1] if by == "marker" else self._owners(sums.keys[:, 0]))[:, None])
        means = torch.from_numpy((sums.totals / sums.counts[:, None]).astype(np.float32))
        keys = sums.keys[:, 0].tolist()
        return {x if by == "marker" else self._name(x): mean for x, mean in zip(keys, means, strict=True) if x != NONE}

    def to_rows(
        self,
        *,
        tool: str,
        tool_version: str | None = None,
        min_score: float | Mapping[str, float] = 0.5,
        min_frames: int | Mapping[str, int] = 1,
        max_gap: int | Mapping[str, int] = 0,
    ) -> list[dict[str, Any]]:
        """A marker row of origin `model` for each bout, on the followed track if there is one.

        A bout is a run of frames that score `min_score` or more. Gaps of up to `max_gap` frames are closed, and then
        bouts under `min_frames` are dropped. Each limit may be a dict by class. `confidence` is the bout's mean score.

        Under `anchor: frame` or `label_rule: centre`, frames between samples take the nearest one's scores. So do
        those that a clip's stride skips. No bout reaches across the edge of a time window or a gap in a track.
        """
        places, given = self._places, (min_score, min_frames, max_gap)
        limits = list(zip(*(self._by_class(name, x) for name, x in zip(_LIMITS, given, strict=True)), strict=True))
        if not self._are_probabilities:
            raise ConfigError("Some scores are not from 0 to 1. Apply a sigmoid or a softmax to logits.")
        rows, source = [], {"kind": "marker", "origin": "model", "tool": tool, "tool_version": tool_version}
        for where, start, scores in self._stretches() if self._spans else ():
            scores = with_nearest(scores, math.inf if places.has_key_frame else self._stride)
            found = [
                (start + first, start + last, number, confidence)
                for number, limit in enumerate(limits)
                if number != places.background
                for first, last, confidence in bouts(scores[:, number], *limit)
            ]
            for first, last, number, confidence in sorted(found):
                bout = {"start_frame": first, "end_frame": last, "label": places.class_names[number]}
                rows.append(where | bout | {"confidence": confidence} | source)
        return rows

    def _checked(self, probabilities: Any, frames: tuple[int, ...]) -> Values:
        scores = torch.as_tensor(probabilities).detach().to("cpu", torch.float32).numpy()
        classes = len(self._places.class_names)
        if scores.shape not in ((frames[0], classes), (*frames, classes)):
            raise ConfigError(
                f"The scores have the shape {scores.shape}. For this batch and the dataset's {classes} `class_names`, "
                f"give {(frames[0], classes)}, or {(*frames, classes)} with one row for each frame."
            )
        return scores

    def _by_class(self, name: str, given: Any) -> list[Any]:
        names = self._places.class_names
        by_class = given if isinstance(given, Mapping) else dict.fromkeys(names, given)
        for label, value in by_class.items():
            if label not in names:
                raise ConfigError(f"{name}: {label!r} is not among the classes. {suggest(str(label), names)}")
            if name == "min_score" and not (isinstance(value, Real) and 0 <= float(value) <= 1):
                raise ConfigError(f"min_score is {value!r}, but must be from 0 to 1.")
            if name != "min_score" and not (isinstance(value, Integral) and int(value) >= 0):
                raise ConfigError(f"{name} is {value!r}, but must be a number of frames.")
        return [by_class.get(label, _LIMITS[name]) for label in names]

    def _owners(self, views: Ints) -> Ints:
        return views if self._per_view else self._places.video_of_view[views]

    def _name(self, owner: int) -> str:
        return ((self._per_view and self._places.view_ids) or self._places.video_ids)[owner]

    def _frame_means(self) -> dict[Any, Tensor]:
        places, sums = self._places, self._spans.sums()
        groups = _grouped(np.column_stack([self._owners(sums.keys[:, 0]), sums.keys[:, 1]]))
        lengths = [int(places.lengths[places.video_of_view[sums.keys[rows[0], 0]]]) for rows in groups.values()]
        size = 4 * len(places.class_names) * sum(lengths)
        check_fits_in_memory(size, "The scores of all frames", "Score fewer videos at a time, or call to_rows.")
        return {
            (self._name(owner), track) if places.follows else self._name(owner): torch.from_numpy(
                frame_means(sums.take(rows), length)
            )
            for ((owner, track), rows), length in zip(groups.items(), lengths, strict=True)
        }

    def _stretches(self) -> Iterator[tuple[dict[str, Any], int, Values]]:
        """For each time window of each animal or scene: its rows' keys, its first frame and its frames' scores."""
        places, sums = self._places, self._spans.sums()

        def subjects(keys: Ints) -> dict[tuple[int, ...], Ints]:
            view = keys[:, 0]
            tag = np.where(self._per_view | places.has_own_rows[view], view, NONE)
            return _grouped(np.column_stack([places.video_of_view[view], tag, keys[:, 1]]))

        windows_of, untracked = subjects(places.windows), 0
        for (video, view, track), rows in subjects(sums.keys).items():
            if places.follows and track == NONE:
                untracked += int(sums.counts[rows].sum())
                continue
            where: dict[str, Any] = {"video_id": places.video_ids[video], "track_id": None if track == NONE else track}
            where |= {"view_id": places.view_ids[view]} if places.view_ids and view != NONE else {}
            windows = Intervals.union(*places.windows[windows_of[video, view, track], 2:].T)
            inside = _grouped(windows.index_of(sums.keys[rows, 2])[:, None])
            for own in (rows[part] for part in inside.values()):
                start, end = int(sums.keys[own, 2].min()), int(sums.keys[own, 3].max())
                spans = Sums(sums.keys[own, 2:] - start, sums.totals[own], sums.counts[own])
                yield where, start, frame_means(spans, end + 1 - start)
        if untracked:
            warn(f"{untracked:,} scores are of objects without a track, which can have no bouts. They are left out.")


def _grouped(keys: Ints) -> dict[tuple[int, ...], Ints]:
    """The positions of each distinct row of `keys`, in their order."""
    order = np.lexsort(keys.T[::-1])
    return {tuple(keys[rows[0]].tolist()): rows for rows in np.split(order, group_starts(*keys[order].T)[1:])}


def _array(values: Any) -> Any:
    return torch.as_tensor(values).cpu().numpy()
