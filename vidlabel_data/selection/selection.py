"""Options, resolved to tables of videos, crops and labels. Nothing in it changes, and it holds no open file."""

import copy
import hashlib
import json
from typing import Any, NamedTuple

import numpy as np

from vidlabel_data.config.options import DatasetOptions
from vidlabel_data.errors import ConfigError, some, warn
from vidlabel_data.frame_keys import CropKeys, crop_key, crop_of, frame_of, video_key, video_of
from vidlabel_data.intervals import Bools, Ints
from vidlabel_data.selection.choice import Choice, no_samples
from vidlabel_data.selection.classes import check_labels, resolve_classes
from vidlabel_data.selection.crops import Crops, FixedCrops, FollowedCrops
from vidlabel_data.selection.extras.sources import read_extras
from vidlabel_data.selection.labels import Labels
from vidlabel_data.selection.mask_bytes import MaskBytes
from vidlabel_data.selection.rigs import find_rigs
from vidlabel_data.selection.rows import ReleaseRows, Rows, read_rows
from vidlabel_data.selection.slid_crops import SlidCrops
from vidlabel_data.selection.video_table import VideoTable
from vidlabel_data.selection.views import make_views
from vidlabel_data.video.pixel_kinds import PIXEL_KINDS


class MarkerSpans(NamedTuple):
    """Markers, each cut to a range of frames that it touches. They may overlap."""

    within: Ints  # the range's position
    first: CropKeys
    last: CropKeys
    classes: Ints
    rows: Ints  # in `Labels.markers`


class Selection:
    def __init__(self, choice: Choice, options: DatasetOptions) -> None:
        self.options, self.release_id = options, choice.release.release_id
        self.pixel_kind = PIXEL_KINDS[options.pixels]
        self.has_old_lock = choice.pinned is not None and choice.pinned.is_first_form
        self.table_location = choice.release.table_location
        self.vocabulary = choice.release.vocab.names
        self.classes = resolve_classes(choice.release, options)
        self.videos = VideoTable(choice, options)

        followed = self._followed_labels()
        in_use = (self.classes.of_label >= 0) | followed | options.track_labels
        keypoint_count = self._keypoint_count(in_use) if options.keypoints else 0
        self.flip_orders = self.classes.flip_orders(keypoint_count)
        self.class_flip_orders = self.classes.flip_orders_by_class(self.flip_orders)
        read = read_rows(choice, options, keypoint_count, in_use)
        self._warn_of_rows_past_the_end(read.rows)
        self._row_count, self._removed = len(read.rows), read.removed
        self.views = make_views(choice, options, self.videos, read.tagged_views)
        self.masks = MaskBytes(choice.release) if options.masks else None
        self._views_digest = digest([view.model_dump(exclude={"name", "extra"}) for view in choice.views or []])

        self._match_rows(choice, read, followed, as_released=False)
        if not len(self.crops):
            fix = "; under reviewed, approve the tracks with set_status first" * ("reviewed" in self._removed)
            raise no_samples(f"follow finds no box or mask to follow{self.why_no_rows()}{fix}")
        together = options.together
        self.rigs = find_rigs(together.pattern, self.views, self.videos) if together and together.pattern else None
        self._former: Selection | None = None
        # No run of the first releases knew the frames of `mark_labelled`, or `reviewed`.
        is_corrected = read.is_corrected or self.labels.is_corrected or self.crops.is_corrected
        is_corrected |= bool(options.background and len(self.crops.unfit_for_background()))
        if is_corrected and not options.reviewed and not (choice.stored and choice.stored.has_marks):
            if read.is_corrected:
                read = read_rows(choice, options, keypoint_count, in_use, as_released=True)
            self._former = copy.copy(self)
            self._former._match_rows(choice, read, followed, as_released=True)

    def as_released(self) -> "Selection":
        """As the first releases made it: itself, unless a correction applies."""
        return self._former or self

    def _match_rows(self, choice: Choice, read: ReleaseRows, followed: Bools, *, as_released: bool) -> None:
        self.labels = Labels(choice, read, self.views, self.classes, self.options, as_released=as_released)
        self.extras = read_extras(choice, self.options.extra, self.labels, self.videos.looked_at)
        self.crops: Crops = FixedCrops(self.views, self.labels)
        if follow := self.options.follow:
            if follow.labels is None and not followed[self.labels.objects.label].any():
                followed = np.ones_like(followed)
            self.crops = FollowedCrops(self.views, self.labels, follow, followed, as_released=as_released)
        if (together := self.options.together) and together.by == "crop":
            self.crops = SlidCrops(self.views, self.labels, together.size)

    def marker_spans(self, first: CropKeys, last: CropKeys) -> MarkerSpans:
        within, row = self.crops.markers_over(first, last)
        markers = self.labels.markers
        begin = crop_key(crop_of(first[within]), frame_of(markers.key[row]))
        low, high = np.maximum(begin, first[within]), np.minimum(begin + markers.length[row] - 1, last[within])
        return MarkerSpans(within, CropKeys(low), CropKeys(high), self.classes.of_label[markers.label[row]], row)

    def fingerprint(self) -> dict[str, Any]:
        """What decides the samples, apart from the options. It holds no path."""
        files, keyframes = self.videos.digests()
        return {
            "release": self.release_id,
            "classes": f"{len(self.classes.names)} with digest {digest(self.classes.names)}",
            "video files": f"{len(self.videos)} with digest {files}",
            "keyframes": keyframes,
            "view definitions": self._views_digest,
            # Unlike the rows, a video's attributes can change under one release.
            **{f"values of {name}": x.digest() for name, x in self.extras.items() if name.startswith("video.")},
        }

    def why_no_rows(self) -> str:
        """A clause that names the row filters which removed something."""
        removed = [f"{option} removed {count}" for option, count in self._removed.items()]
        kept = f"the chosen videos have {self._row_count} rows in release {self.release_id}"
        return f" ({kept}{' after ' + ' and '.join(removed) if removed else ''})"

    def _followed_labels(self) -> Bools:
        follow = self.options.follow
        if follow is None:
            return np.zeros(len(self.vocabulary), bool)
        if follow.labels is None:
            return (self.classes.of_label >= 0) | (self.options.classes == "markers")
        check_labels(follow.labels, self.vocabulary, "follow.labels")
        return np.isin(self.vocabulary, follow.labels)

    def _keypoint_count(self, in_use: Bools) -> int:
        skeletons = [x for x, used in zip(self.classes.skeletons, in_use, strict=True) if used and x]
        if not skeletons:
            raise ConfigError(
                f"keypoints is true, but none of the classes ({some(self.classes.names)}) names any keypoints "
                f"in release {self.release_id}. Import pose labels and build again."
            )
        return max(len(skeleton.names) for skeleton in skeletons)

    def _warn_of_rows_past_the_end(self, rows: Rows) -> None:
        videos = np.arange(len(self.videos))
        last_row = np.searchsorted(rows.key, video_key(videos + 1, 0)) - 1
        last_key = rows.key[last_row[last_row >= 0]]
        overrun = np.unique(video_of(last_key[frame_of(last_key) >= self.videos.lengths[video_of(last_key)]]))
        if len(overrun):
            names = some(self.videos.ids_of(overrun))
            warn(f"Some rows of {names} lie past the last frame that the video really has; no sample gets them.")


def digest(value: object, digits: int = 12) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:digits]
