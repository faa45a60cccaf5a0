"""Splits by fraction: each video has a fixed place from 0 to 1, whatever other videos there are."""

import hashlib
import re
from collections.abc import Sequence

from vidlabel_data.errors import ConfigError
from vidlabel_data.spec.documents import VideoMetadata


def split_places(videos: Sequence[VideoMetadata], group_by: str | None) -> dict[str, float]:
    """Each video's place. Copies of one file share theirs, and so do the videos of one group."""
    groups = {video.video_id: _group(video, group_by) for video in videos}
    leader: dict[str, str] = {}

    def find(group: str) -> str:
        while group in leader:
            group = leader[group]
        return group

    # Two groups that hold copies of one file become one.
    first_with_hash: dict[str, str] = {}
    for video in videos:
        if video.content_hash:
            group = groups[video.video_id]
            low, high = sorted((find(group), find(first_with_hash.setdefault(video.content_hash, group))))
            if low != high:
                leader[high] = low
    return {video_id: _place(find(group)) for video_id, group in groups.items()}


def _group(video: VideoMetadata, group_by: str | None) -> str:
    if group_by is None:
        return video.content_hash or video.video_id
    if (match := re.search(group_by, video.video_id)) is None:
        raise ConfigError(
            f"group_by: {group_by!r} does not match the video id {video.video_id!r}. "
            "Give a regular expression that finds the subject in every id, such as '^[^_]+'."
        )
    return "\0".join(match.groups("")) or match[0]


def _place(group: str) -> float:
    return int.from_bytes(hashlib.sha256(group.encode()).digest()[:6]) / 2**48
