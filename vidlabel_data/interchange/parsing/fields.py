"""The fields of a format's records that its reader knows, so that no other is dropped unseen."""

from collections.abc import Iterable
from typing import NamedTuple


class Fields(NamedTuple):
    """Names, parted by `|`: `Fields("annotations", read="bbox|image_id", harmless="area")`."""

    of: str  # the kind of record, in the plural
    read: str
    harmless: str = ""  # not kept, and known neither to move, scale, turn, hide nor renumber a label

    def unknown(self, names: Iterable[str]) -> list[str]:
        return sorted(set(names).difference(self.read.split("|"), self.harmless.split("|")))

    def dropped(self, names: Iterable[str]) -> list[str]:
        return sorted(set(names).difference(self.read.split("|")))
