"""The pictures of one version of a folder. A list takes a look at each file, so a process keeps those it used last."""

import os
import threading
from collections import OrderedDict
from collections.abc import Sequence

import numpy as np

from vidlabel_data.files.locations import join, picture_stamps, stamped
from vidlabel_data.files.stamps import Stamped, folder_stamp, require_stamp
from vidlabel_data.files.urls import file_name, is_url

_PICTURES_KEPT = 2_000_000  # at about 60 bytes each


class PictureList(Sequence[Stamped]):
    """In arrays, which take a third of the memory of strings, and which a forked worker does not copy."""

    def __init__(self, folder: Stamped) -> None:
        stamps = picture_stamps(folder)
        require_stamp(folder, folder.stamp, folder_stamp(folder, stamps))
        self._folder = str(folder)
        self._names = np.array([os.fsencode(name) for name in stamps])
        self._stamps = np.array([stamp.encode() for stamp in stamps.values()])

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, frame: int) -> Stamped:  # type: ignore[override]  # nobody slices it
        """The picture in the version that it had in this version of the folder."""
        return stamped(join(self._folder, os.fsdecode(self._names[frame])), self._stamps[frame].decode())

    @property
    def names(self) -> list[str]:
        return [os.fsdecode(name) for name in self._names.tolist()]


class _Kept:
    def __init__(self) -> None:
        self._lists: OrderedDict[tuple[str, str], PictureList] = OrderedDict()
        self._pictures = 0
        self._lock = threading.Lock()

    def get(self, folder: Stamped) -> PictureList:
        key = str(folder), folder.stamp
        with self._lock:
            if key in self._lists:
                self._lists.move_to_end(key)
                return self._lists[key]
        found = PictureList(folder)
        with self._lock:
            if self._lists.setdefault(key, found) is found:
                self._pictures += len(found)
            while self._pictures > _PICTURES_KEPT and len(self._lists) > 1:
                self._pictures -= len(self._lists.popitem(last=False)[1])
        return found

    def renew_lock(self) -> None:
        self._lock = threading.Lock()  # another thread may have held it at the fork


_kept = _Kept()
pictures_of = _kept.get
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_kept.renew_lock)


def written_last(version: Stamped) -> str:
    """A sentence on where to look in a local folder that has changed. Nothing for any other location."""
    if not version.is_folder or is_url(version) or not len(pictures := pictures_of(version)):
        return ""
    last = max(pictures, key=lambda picture: int(picture.stamp.rpartition("-")[2]))
    return f" Of its {len(pictures)} pictures, {file_name(last)!r} was touched last."
