"""Putting a file's labels into the dataset's vocabulary."""

import re
import unicodedata

from vidlabel_data.errors import some
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.store.transaction import Transaction


def merge_labels(reading: Reading, change: Transaction) -> None:
    known = {label.name: label for label in change.vocab.labels}
    for name, label in reading.labels.items():
        if name in known and (skeleton := Skeleton.of(label)):
            if (present := Skeleton.of(known[name])) is None:
                change.set_label(known[name].model_copy(update={"extra": known[name].extra | label.extra}))
            elif present.names != skeleton.names:
                raise reading.error(
                    f"its {name!r} has the keypoints {some(skeleton.names, 30)}, but the dataset's has "
                    f"{some(present.names, 30)}. Give it a label of its own with --rename {name}=NEW."
                )
    added = change.add_labels(reading.labels.values())
    reading.summary.labels_added += added
    spelt = {_plainly(name): name for name in known} if added else {}
    for name in added:
        if (twin := spelt.setdefault(_plainly(name), name)) != name:
            reading.doubt(
                "labels that look alike",
                f"its label {name!a} looks like {twin!a}, but becomes a class of its own. "
                "If they are one, merge them with rename-label.",
            )


def _plainly(name: str) -> str:
    """Without what differs between two people's typing: case, accents as one sign or two, and kinds of space."""
    return " ".join(re.split(r"[\s_]+", unicodedata.normalize("NFKC", name).casefold().strip()))
