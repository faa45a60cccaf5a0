"""The same footage in two splits."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np

from vidlabel_data.files.hashing import remembered_hash
from vidlabel_data.files.locations import is_url
from vidlabel_data.frame_keys import frame_of, video_key, video_of
from vidlabel_data.intervals import Intervals, group_starts
from vidlabel_data.loading.datasets import VideoDataset
from vidlabel_data.tools.coverage import footage_used
from vidlabel_data.video.source import Video


class SplitFootage:
    """The frames that a split uses, by file. Two ids for one file are one file, whatever the crop."""

    def __init__(self, dataset: VideoDataset) -> None:
        self.used, videos = footage_used(dataset), dataset.selection.videos
        self.files = [x or _content(videos[number]) for number, x in enumerate(videos.content_hashes())]
        self.video_ids = dataset.video_ids


def find_leaks(splits: Mapping[str, SplitFootage]) -> Iterator[str]:
    """One sentence for each file whose frames two splits share."""
    files = sorted({file for split in splits.values() for file in split.files})
    codes = {file: code for code, file in enumerate(files)}
    used, ids = {}, dict[tuple[str, int], list[str]]()
    for name, split in splits.items():
        file = np.array([codes[file] for file in split.files])
        owner = file[video_of(split.used.first)]
        used[name] = Intervals.union(*(video_key(owner, frame_of(x)) for x in (split.used.first, split.used.last)))
        for code, video_id in zip(file.tolist(), split.video_ids, strict=True):
            ids.setdefault((name, code), []).append(video_id)
    for one, other in combinations(splits, 2):
        shared = used[one].intersection(used[other])
        starts = group_starts(video_of(shared.first))
        counts = np.add.reduceat(shared.sizes, starts).tolist()
        firsts = shared.first[starts]
        for code, frame, count in zip(video_of(firsts).tolist(), frame_of(firsts).tolist(), counts, strict=True):
            here, there = (f"{'/'.join(ids[name, code])} in {name}" for name in (one, other))
            yield f"Leak: {here} and {there} share {count} frames of one file, from frame {frame}."


def _content(video: Video) -> str:
    return video.location if is_url(video.location) else remembered_hash(video.location)
