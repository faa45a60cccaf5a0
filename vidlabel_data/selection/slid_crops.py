"""Several crops of each view, along the side that `fit: crop` cuts."""

from dataclasses import replace

import numpy as np

from vidlabel_data.frame_keys import LAST_FRAME, CropKeys, ViewKeys, crop_key, crop_of, frame_of, view_key
from vidlabel_data.intervals import Floats, Intervals, Ints
from vidlabel_data.selection.crops import Crops
from vidlabel_data.selection.geometry import Geometry
from vidlabel_data.selection.labels import Labels
from vidlabel_data.selection.views import ViewTable


class SlidCrops(Crops):
    """Crop `view * count + member`. They lie evenly from edge to edge, and a lone one in the middle."""

    def __init__(self, views: ViewTable, labels: Labels, count: int) -> None:
        view, member = np.divmod(np.arange(len(views) * count), count)
        super().__init__(views, labels, view)
        whole, kept = views.geometry.take(view), views.kept_size[view]
        slack = whole.region_size - kept
        offset = slack // 2 if count == 1 else slack * member[:, None] // (count - 1)
        self._geometry = replace(whole, region_corner=whole.region_corner + offset, region_size=kept)
        self._is_cut = np.asarray(slack.any(axis=1))
        # It names cache entries, so it says where the crop lies, whatever the count. 0 is the whole view's.
        self.tag = np.ravel_multi_index((offset.sum(axis=1), *slack.T), (2**21 - 1,) * 3).astype(np.int64)
        self.windows, self.annotated = self._for_each(views.windows), self._for_each(labels.annotated)
        self.certain = self._for_each(labels.certain)

    def geometry(self, keys: CropKeys) -> Geometry:
        return self._geometry.take(crop_of(keys))

    def objects_at(self, keys: CropKeys) -> tuple[Ints, Ints, Floats]:
        query, row, boxes = self._labels.objects_over(self.view[crop_of(keys)], frame_of(keys), frame_of(keys))
        is_left, cut = self._labels.cut_to(self.geometry(keys[query]), row)
        is_cut = self._is_cut[crop_of(keys[query])]
        keep = is_left | ~is_cut
        return query[keep], row[keep], np.where(is_cut[:, None], cut, boxes)[keep]

    def _for_each(self, frames: Intervals[ViewKeys]) -> Intervals[CropKeys]:
        crop, own = frames.cut(view_key(self.view, 0), view_key(self.view, LAST_FRAME))
        return Intervals(crop_key(crop, frame_of(own.first)), crop_key(crop, frame_of(own.last)))
