"""The same footage in two splits."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np

from vidlabel_data.files.hashing import remembered_hash
from vidlabel_data.files.locations import is_url
from vidlabel_data.loading.datasets import VideoDataset
from vidlabel_data.selection.intervals import Intervals, frame_key, frame_of, group_starts, owner_of
from vidlabel_data.selection.videos import Video
from vidlabel_data.tools.coverage import footage_used


class SplitFootage:
    """The frames that a split uses, by file. Two ids for one file are one file, whatever the crop."""

    def __init__(self, dataset: VideoDataset) -> None:
        self.used = footage_used(dataset)
        self.files = [_content(video) for video in dataset.selection.videos]
        self.video_ids = dataset.video_ids


def find_leaks(splits: Mapping[str, SplitFootage]) -> Iterator[str]:
    """One sentence for each file whose frames two splits share."""
    files = sorted({file for split in splits.values() for file in split.files})
    codes = {file: code for code, file in enumerate(files)}
    used, ids = {}, dict[tuple[str, int], list[str]]()
    for name, split in splits.items():
        file = np.array([codes[file] for file in split.files])
        owner = file[owner_of(split.used.first)]
        used[name] = Intervals.union(*(frame_key(owner, frame_of(x)) for x in (split.used.first, split.used.last)))
        for code, video_id in zip(file.tolist(), split.video_ids, strict=True):
            ids.setdefault((name, code), []).append(video_id)
    for one, other in combinations(splits, 2):
        shared = used[one].intersection(used[other])
        starts = group_starts(owner_of(shared.first))
        counts = np.add.reduceat(shared.sizes, starts).tolist()
        for first, count in zip(shared.first[starts].tolist(), counts, strict=True):
            here, there = (f"{'/'.join(ids[name, owner_of(first)])} in {name}" for name in (one, other))
            yield f"Leak: {here} and {there} share {count} frames of one file, from frame {frame_of(first)}."


def _content(video: Video) -> str:
    return video.metadata.content_hash or (
        video.location if is_url(video.location) else remembered_hash(video.location)
    )
