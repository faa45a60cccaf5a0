"""A file's bytes as FFmpeg gets them. What goes wrong in fetching them is raised, and never passes for the end."""

import os
import sys
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from vidlabel_data.files.locations import is_url, open_binary
from vidlabel_data.video.faults import UnreadableError

T = TypeVar("T")


class FileBytes:
    """It has no name, so the content alone decides the format. Every call that may read goes through `guarded`.

    No exception can cross FFmpeg. PyAV passes some on, but drops Ctrl-C, and ends quietly at an `EOFError`.
    So the callbacks keep the first one, and refuse all further work.
    """

    def __init__(self, location: str) -> None:
        if not is_url(location) and Path(location).exists() and not Path(location).is_file():
            raise UnreadableError("it is not a regular file. Name a video file.")  # a pipe would block
        self.file = open_binary(location)
        weakref.finalize(self, self.file.close)  # datasets are dropped, not closed
        self.size = self.file.seek(0, os.SEEK_END)
        self.file.seek(0)
        self.blank_until = 0
        self._fault: BaseException | None = None

    def read(self, size: int) -> bytes:
        try:
            if self._fault is not None:
                return b""
            if self.blank_until and (blank := min(size, self.blank_until - self.file.tell())) > 0:
                self.file.seek(blank, os.SEEK_CUR)
                return bytes(blank)
            return self.file.read(size)
        except BaseException as fault:
            self._fault = fault
            return b""

    def seek(self, offset: int, whence: int) -> int:
        try:
            position = offset + (0, self.file.tell(), self.size)[whence]
            # A damaged header may point anywhere. FFmpeg takes -1 as a refusal.
            return self.file.seek(position) if 0 <= position < 1 << 40 else -1
        except BaseException as fault:
            self._fault = fault
            return -1

    def tell(self) -> int:
        return self.file.tell()

    def guarded(self, call: Callable[..., T], *arguments: Any, **options: Any) -> T:
        """The result of a call into FFmpeg, unless a callback failed in it or before it."""
        # A signal that comes while FFmpeg works is raised on entering a callback, before any `try`. PyAV then
        # reports it as unraisable. Only the main thread handles signals.
        hook, takes_signals = sys.unraisablehook, threading.current_thread() is threading.main_thread()

        def keep_interrupt(report: "sys.UnraisableHookArgs") -> None:
            if isinstance(report.exc_value, Exception):
                hook(report)
            else:
                self._fault = report.exc_value

        try:
            if takes_signals:
                sys.unraisablehook = keep_interrupt
            return call(*arguments, **options)
        finally:
            if takes_signals:
                sys.unraisablehook = hook
            if self._fault is not None:
                raise self._fault from None
