"""A user's regular expression on ids, with a limit of time."""

import json
import subprocess
import sys
from typing import Any

from vidlabel_data.errors import ConfigError, brief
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


def matches(pattern: str, ids: list[str], option: str, kind: str, sought: str) -> list[str]:
    """For each id, what the pattern's groups capture, or else its whole match. The other arguments word the error."""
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
        f"{option}: {brief(pattern, 300)} {problem} the {kind} id {ids[done]!r}. "
        f"Give a regular expression that finds the {sought} in every id, such as '^[^_]+'."
    )
