"""The live rows or a release, as an export reads them."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vidlabel_data.interchange.footage.videos import rows_by_video
from vidlabel_data.spec.documents import Label, VideoMetadata
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.spec.labelled import SUFFIX, Sort
from vidlabel_data.spec.view import View
from vidlabel_data.store import Dataset
from vidlabel_data.store.labelled.freezing import Hindsight
from vidlabel_data.store.parquet import NO_ROWS, conform, read_table
from vidlabel_data.store.upkeep.as_released import AsReleased

_ROWS_AT_ONCE, _VIDEOS_AT_ONCE = 1 << 14, 200


class Source:
    def __init__(self, folder: Dataset, release: str | None) -> None:
        self.release = None if release is None else folder.release(release)
        self.folder = AsReleased(folder, self.release.release_id) if self.release else folder
        self.video_ids = (self.release or folder).video_ids
        self.labels = (self.release or folder).vocab.labels
        self.skeletons = {label.name: found for label in self.labels if (found := Skeleton.of(label))}
        self._used: dict[Sort, set[str]] = {"objects": set(self.skeletons), "markers": set()}
        self._unread = set(self.video_ids)

    def metadata(self, video_id: str) -> VideoMetadata:
        return self.folder.metadata(video_id)

    def in_groups(self, video_ids: Sequence[str]) -> Iterator[dict[str, pa.Table]]:
        """Each video's rows. Short videos come many at once, since every step on a table has a fixed cost."""
        group, count = dict[str, pa.Table](), 0
        for video_id in video_ids:
            rows = self._released.get(video_id, NO_ROWS) if self.release else self.folder.rows(video_id)
            group[video_id], count = rows, count + len(rows)
            if count >= _ROWS_AT_ONCE or len(group) == _VIDEOS_AT_ONCE or video_id == video_ids[-1]:
                self._note_labels(group)
                yield group
                group, count = {}, 0

    def _note_labels(self, group: dict[str, pa.Table]) -> None:
        rows = pa.concat_tables(group.values())
        is_marker = pc.equal(rows["kind"], "marker")
        self._used["markers"].update(rows["label"].filter(is_marker).unique().to_pylist())
        self._used["objects"].update(rows["label"].filter(pc.invert(is_marker)).unique().to_pylist())
        self._unread.difference_update(group)

    def labels_of(self, sort: Sort) -> list[Label]:
        """The classes of a file, whichever videos it holds: trainers number them by their place in its list.

        A label without rows is a class of objects only if the dataset has no markers, which it may be meant for.
        It is always a behaviour: one that the model never found must still be looked for in a review.
        """
        unread = self.in_groups(sorted(self._unread))
        while self._unread and len(self._used[sort]) < len(self.labels):
            next(unread)
        own, other = self._used[sort], self._used["objects" if sort == "markers" else "markers"]
        takes_unused = sort == "markers" or not (own and other)
        return [x for x in self.labels if x.name in own or (takes_unused and (not own or x.name not in other))]

    def labelled_view(self, video_id: str) -> View | None:
        """The view that lists the video's searched frames. A release has its own."""
        if self._released_views is not None:
            text = self._released_views.get(video_id + SUFFIX)
            return None if text is None else View.model_validate_json(text)
        view = self.folder.find_view(video_id + SUFFIX)
        return self._hindsight.of_live([view])[0] if view and self._hindsight else view

    def videos_with_labelled_views(self) -> list[str]:
        view_ids = set(self.folder.manifest.views if self._released_views is None else self._released_views)
        return [video_id for video_id in self.video_ids if video_id + SUFFIX in view_ids]

    @cached_property
    def _released(self) -> dict[str, pa.Table]:
        location = self.release.table_location if self.release else ""
        return rows_by_video(conform(read_table(location), location))

    @cached_property
    def _released_views(self) -> dict[str, str] | None:
        stored = self.release.videos if self.release else None
        return None if stored is None else stored.views(np.arange(len(stored.ids)))

    @cached_property
    def _hindsight(self) -> Hindsight | None:
        return Hindsight(self.folder, self.release) if self.release else None
