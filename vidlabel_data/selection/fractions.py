"""Splits by fraction: each video has a fixed place from 0 to 1, whatever other videos there are."""

import hashlib
import json
import subprocess
import sys
from collections.abc import Sequence

from vidlabel_data.errors import ConfigError, brief
from vidlabel_data.limits import PATTERN_SECONDS
from vidlabel_data.spec.documents import VideoMetadata

# A search that backtracks without end can be stopped only with its process. No other engine gives the groups of `re`
# for every pattern. The time starts once the interpreter is up, however long that takes.
_SEARCH = """
import faulthandler, json, re, sys
pattern, ids, seconds = json.load(sys.stdin)
faulthandler.dump_traceback_later(seconds, exit=True)
for match in map(re.compile(pattern).search, ids):
    print(json.dumps(match and (chr(0).join(match.groups("")) or match[0])), flush=True)
"""


def split_places(videos: Sequence[VideoMetadata], group_by: str | None) -> dict[str, float]:
    """Each video's place. Copies of one file share theirs, and so do the videos of one group."""
    if group_by is None:
        groups = {video.video_id: video.content_hash or video.video_id for video in videos}
    else:
        groups = _matches(group_by, [video.video_id for video in videos])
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


def _matches(pattern: str, ids: list[str]) -> dict[str, str]:
    """For each id, what the pattern's groups capture, or else its whole match."""
    request = json.dumps([pattern, ids, PATTERN_SECONDS.most]).encode()
    search = subprocess.run([sys.executable, "-I", "-S", "-c", _SEARCH], input=request, capture_output=True)
    groups = dict(zip(ids, map(json.loads, search.stdout.splitlines()), strict=False))
    if (unmatched := next((video_id for video_id in ids if groups.get(video_id) is None), None)) is None:
        return groups
    if unmatched in groups:
        problem = "does not match"
    elif b"Timeout" in search.stderr:
        problem = f"backtracks for over the limit of {PATTERN_SECONDS.most} seconds on"
    else:
        problem = f"failed with {brief(search.stderr[-200:].decode(errors='replace'), 300)} on"
    raise ConfigError(
        f"group_by: {brief(pattern, 300)} {problem} the video id {unmatched!r}. "
        "Give a regular expression that finds the subject in every id, such as '^[^_]+'."
    )


def _place(group: str) -> float:
    return int.from_bytes(hashlib.sha256(group.encode()).digest()[:6]) / 2**48
