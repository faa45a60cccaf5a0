"""The fields of a format's records that its reader knows, so that no other is dropped unseen."""

from collections.abc import Iterable
from typing import NamedTuple

from pydantic import BaseModel


class Fields(NamedTuple):
    """Names, parted by `|`: `Fields("annotations", read="bbox|image_id", harmless="area")`."""

    of: str  # the kind of record, in the plural
    read: str
    harmless: str = ""  # not kept, and known neither to move, scale, turn, hide nor renumber a label

    def unknown(self, names: Iterable[str]) -> list[str]:
        return sorted(set(names).difference(self.read.split("|"), self.harmless.split("|")))

    def dropped(self, names: Iterable[str]) -> list[str]:
        return sorted(set(names).difference(self.read.split("|")))


def extra_names(records: Iterable[BaseModel]) -> set[str]:
    """Of the fields that these records have, and that their model does not declare."""
    return {name for record in records for name in record.model_extra or ()}
