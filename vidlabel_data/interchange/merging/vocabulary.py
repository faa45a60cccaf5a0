"""Putting a file's labels into the dataset's vocabulary."""

import re
import shlex
import unicodedata
from collections.abc import Iterable

import pyarrow as pa

from vidlabel_data.errors import some
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.spec.documents import Label
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.store.transaction import Transaction
from vidlabel_data.store.upkeep.kept import Kept


class NewLabels:
    """One file's labels. A name that `rename-label` took away comes back only with rows that are really added."""

    def __init__(self, reading: Reading, change: Transaction, kept: Kept) -> None:
        self._reading, self._change = reading, change
        known = {label.name: label for label in change.vocab.labels}
        for name in filter(known.__contains__, reading.labels):
            self._merge_keypoints(reading.labels[name], known[name])
        today = {name: kept.name_today(name) for name in reading.labels if name not in known}
        self._renamed = {old: new for old, new in today.items() if new in known}
        self._add(label for name, label in reading.labels.items() if name not in self._renamed)

    def add_those_of(self, rows: pa.Table) -> None:
        for name in rows["label"].unique().to_pylist() if self._renamed else ():
            if new := self._renamed.pop(name, None):
                self._add([self._reading.labels[name]])
                self._reading.doubt(
                    "labels that were renamed",
                    f"its label {name!r} was renamed to {new!r} in this dataset, and now comes back. "
                    f"To follow the renaming, pass --rename {shlex.quote(f'{name}={new}')}.",
                )

    @property
    def names(self) -> list[str]:
        """As the dataset calls them."""
        return list(dict.fromkeys(self._renamed.get(name, name) for name in self._reading.labels))

    def _merge_keypoints(self, label: Label, known: Label) -> None:
        if (skeleton := Skeleton.of(label)) is None:
            return
        if (present := Skeleton.of(known)) is None:
            self._change.set_label(known.model_copy(update={"extra": known.extra | label.extra}))
        elif present.names != skeleton.names:
            raise self._reading.error(
                f"its {label.name!r} has the keypoints {some(skeleton.names, 30)}, but the dataset's has "
                f"{some(present.names, 30)}. Give it a label of its own with "
                f"--rename {shlex.quote(f'{label.name}=NEW')}."
            )

    def _add(self, labels: Iterable[Label]) -> None:
        known = list(self._change.vocab.names)
        added = self._change.add_labels(list(labels))
        self._reading.summary.labels_added += added
        spelt = {_plainly(name): name for name in known} if added else {}
        for name in added:
            if (twin := spelt.setdefault(_plainly(name), name)) != name:
                self._reading.doubt(
                    "labels that look alike",
                    f"its label {name!a} looks like {twin!a}, but becomes a class of its own. "
                    "If they are one, merge them with rename-label.",
                )


def _plainly(name: str) -> str:
    """Without what differs between two people's typing: case, accents as one sign or two, and kinds of space."""
    return " ".join(re.split(r"[\s_]+", unicodedata.normalize("NFKC", name).casefold().strip()))
