"""The classes that a model sees, from the release's vocabulary."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from vidlabel_data.config.options import DatasetOptions
from vidlabel_data.errors import ConfigError, suggest
from vidlabel_data.intervals import Ints
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.spec.labelled import Sort
from vidlabel_data.store import Compiled
from vidlabel_data.store.parquet import open_parquet


@dataclass(frozen=True)
class Classes:
    names: tuple[str, ...]
    of_label: Ints  # the class of each vocabulary label; -1 if it has none
    background: int  # the `label` of a sample without a marker
    skeletons: tuple[Skeleton | None, ...]  # of each vocabulary label

    def flip_orders(self, count: int) -> Ints:
        """(labels, count): for each keypoint, the one that takes its place in a mirrored picture."""
        orders = np.tile(np.arange(count), (len(self.skeletons), 1))
        for order, skeleton in zip(orders, self.skeletons, strict=True):
            if skeleton and len(skeleton.names) <= count:
                order[: len(skeleton.names)] = skeleton.flip_order
        return orders

    def flip_orders_by_class(self, by_label: Ints) -> Ints:
        """`flip_orders` as (classes, count). Of labels merged into one class, the first with a skeleton decides."""
        orders = np.tile(np.arange(by_label.shape[1]), (len(self.names), 1))
        for label in reversed(np.flatnonzero(self.of_label >= 0).tolist()):
            if self.skeletons[label]:
                orders[self.of_label[label]] = by_label[label]
        return orders


def resolve_classes(release: Compiled, options: DatasetOptions) -> Classes:
    """The classes depend on the whole release, never on the videos chosen, so that all splits agree."""
    vocabulary = release.vocab.names
    check_labels(list(options.class_map), vocabulary, "class_map")
    usable = vocabulary if options.classes == "all" else _labels_used_for(release, options.classes)
    class_of = {label: options.class_map.get(label, label) for label in usable}
    names = list(dict.fromkeys(class_of.values()))

    if options.labels is not None:
        check_labels(options.labels, list(dict.fromkeys([*names, *usable])), "labels")
        wanted = set(options.labels)
        class_of = {label: name for label, name in class_of.items() if {label, name} & wanted}
        merged = set(names)
        names = list(dict.fromkeys(x if x in merged else class_of[x] for x in options.labels))
    if options.background_label is not None and options.background_label not in names:
        names.append(options.background_label)

    index = {name: position for position, name in enumerate(names)}
    return Classes(
        names=tuple(names),
        of_label=np.array([index[class_of[x]] if x in class_of else -1 for x in vocabulary], np.int64),
        background=-1 if options.background_label is None else index[options.background_label],
        skeletons=tuple(Skeleton.of(label) for label in release.vocab.labels),
    )


def check_labels(names: list[str], known: list[str], option: str) -> None:
    for name in names:
        if name not in known:
            raise ConfigError(f"{option}: {name!r} is not among the labels. {suggest(name, known)}")


def labels_in_use(release: Compiled) -> dict[Sort, set[str]]:
    """The labels that the whole release has on markers, and on boxes or masks."""
    used: dict[Sort, set[str]] = {"markers": set(), "objects": set()}
    with open_parquet(release.table_location) as file:
        for batch in file.iter_batches(columns=["kind", "label"], use_threads=False):
            is_marker = pc.equal(batch["kind"], "marker")
            used["markers"].update(batch["label"].filter(is_marker).unique().to_pylist())
            used["objects"].update(batch["label"].filter(pc.invert(is_marker)).unique().to_pylist())
    return used


def _labels_used_for(release: Compiled, classes: Sort) -> list[str]:
    if not (used := labels_in_use(release)[classes]):
        raise ConfigError(f"classes is {classes!r}, but release {release.release_id} has no {classes}.")
    return [name for name in release.vocab.names if name in used]
