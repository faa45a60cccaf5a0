"""Examining videos in other processes. Checking packets is Python's work, of which threads share one core.

These are plain child processes. Those of `multiprocessing` would run the user's script again, or fork its threads.
"""

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from typing import IO, cast

from vidlabel_data.files.locations import stamped
from vidlabel_data.files.stamps import Stamped
from vidlabel_data.store.ingest.findings import Findings, examine

_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Examiner:
    """One child, for one thread at a time. It ends when its pipe closes, so it cannot outlive a killed parent."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        if sys.executable and not getattr(sys, "frozen", False):  # a frozen program would start itself
            with suppress(OSError):
                self._child = subprocess.Popen(
                    [sys.executable, "-c", _START, *map(str, sys.path)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,  # Ctrl-C is for the parent, which lets the file under way finish
                )

    def examine(self, file: Stamped, video_id: str) -> Findings | None:
        """None if anything went wrong. The caller then tries it itself, and so meets the real error."""
        if self._child is None:
            return None
        try:
            _send((str(file), file.stamp, video_id), cast(IO[bytes], self._child.stdin))
            return cast(Findings | None, pickle.load(cast(IO[bytes], self._child.stdout)))
        except (OSError, EOFError, ValueError, pickle.PickleError):
            self.close()
            return None

    def close(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            with suppress(OSError), child:  # leaving it closes the pipes, and waits
                child.kill()


def serve() -> None:
    """The child's whole life."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints is no answer
    with suppress(EOFError, BrokenPipeError):
        while True:
            location, stamp, video_id = pickle.load(sys.stdin.buffer)
            findings = None
            with suppress(Exception):
                findings = examine(stamped(location, stamp), video_id)
            _send(findings, answers)


def _send(message: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()
