"""Renaming a label, or merging it into another, in the vocabulary, the live rows and the views."""

from dataclasses import dataclass
from functools import partial
from typing import BinaryIO, get_args

import pyarrow as pa
import pyarrow.compute as pc

from vidlabel_data.errors import DatasetError, brief, some, suggest, warn
from vidlabel_data.files.locations import writable_path
from vidlabel_data.intervals import Intervals, Ints
from vidlabel_data.spec.documents import Label, Vocabulary
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.spec.labelled import Labelled, Mark, Sort, as_intervals, ranges_of
from vidlabel_data.spec.view import View
from vidlabel_data.store.commit import Content, commit, writing
from vidlabel_data.store.folder import TABLE, VOCAB, Folder, video_file, view_file
from vidlabel_data.store.parquet import read_overlapping, write_live_table
from vidlabel_data.store.upkeep.freezing import freeze_releases
from vidlabel_data.store.upkeep.kept import Change, keeping


@dataclass(frozen=True)
class Renaming:
    old: str
    new: str
    is_merge: bool
    rows: int
    views: list[str]
    renumbered: list[str]  # the labels whose class index falls by one

    def __str__(self) -> str:
        lines = [
            f"merged {self.old!r} into {self.new!r}" if self.is_merge else f"renamed {self.old!r} to {self.new!r}",
            f"rows changed: {self.rows:,}",
            f"views changed: {len(self.views):,}",
        ]
        if self.renumbered:
            lines.append(f"In the next release, the class index falls by one for {some(self.renumbered)}.")
        return "\n".join(lines)


def rename_label(folder: Folder, old: str, new: str, keep_negatives: bool, dry_run: bool) -> Renaming:
    root = writable_path(folder.root)
    folder.check_is_dataset()
    if not isinstance(new, str) or not new or new != new.strip():
        raise DatasetError(f"A label cannot be named {brief(new)}. Give a name without space at its ends.")
    with writing(root):
        vocab = folder.vocab
        if old not in vocab.names:
            raise DatasetError(f"Unknown label {old!r}. {suggest(str(old), vocab.names)}")
        if old == new:
            raise DatasetError(f"The label {old!r} has that name already. Give another.")
        is_merge = new in vocab.names
        labels = _merged(vocab.labels, old, new) if is_merge else vocab.labels
        files: dict[str, Content] = {VOCAB: _renamed_vocabulary(vocab, labels, old, new).to_json()}

        counts = {video_id: count for video_id in folder.video_ids if (count := _count(folder, video_id, old))}
        files |= {
            video_file(video_id, TABLE): partial(_write_renamed, folder, video_id, old, new) for video_id in counts
        }

        views, narrowed = dict[str, View](), list[str]()
        for view_id, view in folder.views().items():
            changed, has_lost = _renamed_view(view, old, new, needs_both=is_merge and not keep_negatives)
            views |= {view_id: changed} if changed != view else {}
            narrowed += [view.video_id] * has_lost
        files |= {view_file(view_id): view.to_json() for view_id, view in views.items()}
        if narrowed:
            warn(
                f"Some frames of {some(dict.fromkeys(narrowed))} were searched for only one of {old!r} and {new!r}, so "
                "they are no true negatives of the merged label. If the two were always one thing, as with a "
                "misspelling, pass --keep-negatives; afterwards, `mark_labelled` brings them back."
            )
        if not dry_run:
            videos = {view_id: view.video_id for view_id, view in views.items()}
            change = Change(releases=freeze_releases(folder), views=videos, renamed=(old, new), is_merge=is_merge)
            commit(root, files | keeping(folder, change, map(view_file, views)))
    renumbered = vocab.names[vocab.names.index(old) + 1 :] if is_merge else []
    return Renaming(old, new, is_merge, sum(counts.values()), list(views), renumbered)


def _merged(labels: list[Label], old: str, new: str) -> list[Label]:
    """Without `old`. The other label keeps its own fields, and gains the skeleton if it has none."""
    by_name = {label.name: label for label in labels}
    source, target = by_name.pop(old), by_name[new]
    given, own = Skeleton.of(source), Skeleton.of(target)
    if given and own and given.names != own.names:
        raise DatasetError(
            f"{old!r} has the keypoints {some(given.names, 30)}, but {new!r} has {some(own.names, 30)}, so they "
            "cannot be one label. To train them as one class without keypoints, use `class_map`."
        )
    if given and not own:
        target = given.on(target)
    ancestors = [target.parent]
    while ancestors[-1] in by_name and ancestors[-1] not in ancestors[:-1]:
        ancestors.append(by_name[str(ancestors[-1])].parent)
    if old in ancestors:  # or it would become its own ancestor
        target = target.model_copy(update={"parent": source.parent})
    return list((by_name | {new: target}).values())


def _renamed_vocabulary(vocab: Vocabulary, labels: list[Label], old: str, new: str) -> Vocabulary:
    def renamed(label: Label) -> Label:
        return label.model_copy(update={field: new for field in ("name", "parent") if getattr(label, field) == old})

    return Vocabulary(version=vocab.version, labels=list(map(renamed, labels)))


def _count(folder: Folder, video_id: str, label: str) -> int:
    try:
        labels = read_overlapping(folder.location(video_file(video_id, TABLE)), {"label": (label, label)}, ["label"])
    except FileNotFoundError:
        return 0
    return int(pc.sum(pc.equal(labels[0].cast(pa.string()), label)).as_py() or 0)


def _write_renamed(folder: Folder, video_id: str, old: str, new: str, file: BinaryIO) -> None:
    write_live_table(with_label_renamed(folder.rows(video_id), old, new), file)


def with_label_renamed(rows: pa.Table, old: str, new: str) -> pa.Table:
    at = rows.schema.get_field_index("label")
    return rows.set_column(at, rows.field(at), pc.if_else(pc.equal(rows[at], old), new, rows[at]))


def _renamed_view(view: View, old: str, new: str, needs_both: bool) -> tuple[View, bool]:
    """Also whether frames stopped being true negatives: where one label was not looked for, it may be there."""

    def renamed(names: list[str]) -> list[str]:
        return list(dict.fromkeys(new if name == old else name for name in names))

    if old in (view.allowed_labels or ()):
        view = view.model_copy(update={"allowed_labels": renamed(view.allowed_labels or [])})
    labelled = Labelled.of(view)
    before = labelled.model_copy(deep=True)
    has_lost = needs_both and _require_both(labelled, old, new)
    labelled.searched_for = {file: sorted(renamed(names)) for file, names in labelled.searched_for.items()}
    marks, labelled.marked = labelled.marked, []
    for mark in marks:
        labelled.mark(renamed(mark.labels), mark.frames, mark.sort, mark.file, mark.is_review)
    return view if labelled == before else labelled.on(view), has_lost


def _require_both(labelled: Labelled, old: str, new: str) -> bool:
    """Strike each of the two from the searches that lack the other, and return whether any frame lost by that."""

    def frames(sort: Sort, *names: str, imported: bool = True) -> Intervals[Ints]:
        searches = labelled.searches(sort, imported=imported)
        return as_intervals(each for x in searches if set(names) & set(x.labels or ()) for each in x.frames)

    lists = [*labelled.searched_for.values(), *(mark.labels for mark in labelled.marked)]
    if not (halves := [names for names in lists if (old in names) != (new in names)]):
        return False
    sorts: tuple[Sort, ...] = get_args(Sort)
    searched = {x: frames(x, old, new) for x in sorts}
    in_two_marks = {x: frames(x, old, imported=False).intersection(frames(x, new, imported=False)) for x in sorts}
    for names in halves:
        names.remove(old if old in names else new)
    labelled.marked += [
        Mark(labels=[new], frames=ranges_of(x), sort=sort) for sort, x in in_two_marks.items() if len(x)
    ]
    return any(len(searched[x].without(frames(x, new))) for x in sorts)
