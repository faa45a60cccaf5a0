"""Splits by fraction: each video has a fixed place from 0 to 1, whatever other videos there are."""

import hashlib
import json
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from vidlabel_data.errors import ConfigError, brief
from vidlabel_data.intervals import Floats
from vidlabel_data.limits import PATTERN_SECONDS

# A search that backtracks without end can be stopped only with its process. No other engine gives the groups of `re`
# for every pattern. The time starts once the interpreter is up, however long that takes, and anew for many ids.
_SEARCH = """
import faulthandler, json, os, re, sys
pattern, ids, seconds = json.load(sys.stdin)
search = re.compile(pattern).search
for number, text in enumerate(ids):
    if number % 10_000 == 0:
        faulthandler.dump_traceback_later(seconds, exit=True)
    match = search(text)
    os.write(1, json.dumps(match and (chr(0).join(match.groups("")) or match[0])).encode() + b"\\n")
"""


def split_places(ids: list[str], hashes: Sequence[str | None], group_by: str | None) -> Floats:
    """Each video's place. Copies of one file share theirs, and so do the videos of one group."""
    if group_by is None:
        return np.array([_place(content or video_id) for video_id, content in zip(ids, hashes, strict=True)])
    groups = _matches(group_by, ids)
    leader: dict[str, str] = {}

    def find(group: str) -> str:
        while group in leader:
            leader[group] = leader.get(leader[group], leader[group])  # halves the way for the next time
            group = leader[group]
        return group

    # Two groups that hold copies of one file become one.
    first_with_hash: dict[str, str] = {}
    for group, content_hash in zip(groups, hashes, strict=True):
        if content_hash and (other := first_with_hash.setdefault(content_hash, group)) != group:
            low, high = sorted((find(group), find(other)))
            if low != high:
                leader[high] = low
    places = {group: _place(find(group)) for group in set(groups)}
    return np.array([places[group] for group in groups])


def _matches(pattern: str, ids: list[str]) -> list[str]:
    """For each id, what the pattern's groups capture, or else its whole match."""
    request = json.dumps([pattern, ids, PATTERN_SECONDS.most]).encode()
    search = subprocess.run([sys.executable, "-I", "-S", "-c", _SEARCH], input=request, capture_output=True)
    groups: list[Any] = json.loads(b"[" + b",".join(search.stdout.splitlines()) + b"]")
    if (done := groups.index(None) if None in groups else len(groups)) == len(ids):
        return groups
    if done < len(groups):
        problem = "does not match"
    elif b"Timeout" in search.stderr:
        problem = f"backtracks for over the limit of {PATTERN_SECONDS.most} seconds on"
    else:
        problem = f"failed with {brief(search.stderr[-200:].decode(errors='replace'), 300)} on"
    raise ConfigError(
        f"group_by: {brief(pattern, 300)} {problem} the video id {ids[done]!r}. "
        "Give a regular expression that finds the subject in every id, such as '^[^_]+'."
    )


def _place(group: str) -> float:
    return int.from_bytes(hashlib.sha256(group.encode()).digest()[:6]) / 2**48
