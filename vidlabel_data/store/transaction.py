"""Changes to a dataset that are checked as they are made, and written together or not at all."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

from vidlabel_data.errors import DatasetError, brief, suggest
from vidlabel_data.files.locations import writable_path
from vidlabel_data.limits import IMAGE_SIDE, check_nesting
from vidlabel_data.spec.documents import Label, Vocabulary
from vidlabel_data.spec.labelled import SUFFIX
from vidlabel_data.spec.table import EXTRA_KEY
from vidlabel_data.spec.view import View
from vidlabel_data.store.commit import REMOVED, commit, writing
from vidlabel_data.store.folder import METADATA, VOCAB, Folder, video_file, view_file
from vidlabel_data.store.ingest import Progress
from vidlabel_data.store.issues import raise_errors
from vidlabel_data.store.labelled.marking import Frames, marked_view
from vidlabel_data.store.new_rows import extra_text
from vidlabel_data.store.row_edits import RowEdits
from vidlabel_data.store.validation.dataset import check_view
from vidlabel_data.store.validation.rules import RULES
from vidlabel_data.store.video_edits import VideoEdits
from vidlabel_data.store.video_ids import check_new_id

_VIEW_CODES = ("view_wrong_video", "box_outside_view", "frame_outside_view", "label_not_allowed_in_view")
_VIEW_RULES = [rule for rule in RULES if rule.code in _VIEW_CODES]


class Transaction(VideoEdits, RowEdits):
    """What `Dataset.transaction` yields. A call that raises has changed nothing, and reads see changes."""

    def add_labels(self, labels: Iterable[str | Label]) -> list[str]:
        """Append labels and return the names that were new. A known name keeps its place and its fields."""
        known = {label.name: label for label in self._vocab.labels}
        count = len(known)
        for label in [labels] if isinstance(labels, str | Label) else labels:
            if not isinstance(label, str | Label):
                raise DatasetError(f"A label is a name or a Label, not {brief(label)}.")
            new = Label(name=label) if isinstance(label, str) else _own_copy(label)
            known.setdefault(new.name, new)
        if len(known) > count:
            self._stage_labels(known.values())
        return list(known)[count:]

    def set_label(self, label: Label) -> None:
        """Replace the parent, description and extra of the label of this name. Its class index stays."""
        known = {each.name: each for each in self.vocab.labels}
        if label.name not in known:
            raise DatasetError(f"Unknown label {label.name!r}. {suggest(label.name, known)}")
        self._stage_labels((known | {label.name: _own_copy(label)}).values())

    def set_video_extra(self, video_id: str, attributes: Mapping[str, Any]) -> None:
        """Set these attributes of a video, which `extra=["video.site"]` reads. Others stay, and None removes one."""
        metadata, outcome = self.metadata(video_id), f"The attributes of video {video_id!r} were not set"
        self.check_listed(video_id)
        if not isinstance(attributes, Mapping) or not all(isinstance(key, str) for key in attributes):
            raise DatasetError(f"{outcome}: give a dict from names to values, not {brief(attributes)}.")
        if EXTRA_KEY in attributes:
            raise DatasetError(f"{outcome}: {EXTRA_KEY!r} holds this package's own notes. Choose another name.")
        check_nesting(dict(attributes), f"{outcome}: one of them", DatasetError)
        try:
            new = json.loads(extra_text(dict(attributes)))
            extra = {key: x for key, x in (metadata.extra | new).items() if x is not None or key not in new}
            document = metadata.model_copy(update={"extra": extra}).to_json()
        except (TypeError, ValueError) as error:
            raise DatasetError(f"{outcome}: {error}.") from None
        if document != metadata.to_json():
            self._stage(video_file(video_id, METADATA), document)

    def mark_labelled(self, video_id: str, frames: Frames, labels: str | Iterable[str] | None = None) -> None:
        """Say that these frames were searched for these labels: without a row, they are true negatives of those.

        `frames` holds frame numbers, `range`s, or (first, last) pairs with both ends included. `labels` are by
        default today's vocabulary, and never one that is added later. Calls add up, in the view `<video>.labelled`.
        """
        self.check_listed(video_id)
        old = self.find_view(video_id + SUFFIX)
        if view := marked_view(old, self.metadata(video_id), frames, labels, self._vocab.names):
            self.add_view(view, replace=True)

    def add_view(self, view: View, *, replace: bool = False) -> View:
        """Store a view. With `replace`, another of its id gives way, provided that its rows still fit."""
        check_new_id(view.view_id, "view")
        self.check_listed(view.video_id)
        metadata, outcome = self.metadata(view.video_id), f"The view {view.view_id!r} was not stored"
        if size := view.output_size:
            IMAGE_SIDE.check(max(size), f"{outcome}: its output_size is {size}", "Give a smaller one.", DatasetError)
        check_nesting(view.extra, f"{outcome}: its extra", DatasetError)
        raise_errors(check_view(view, metadata, self._vocab.names if view.allowed_labels else ()), outcome)
        if view.windows and 0 < metadata.frame_count <= view.windows[-1][1]:
            raise DatasetError(
                f"{outcome}: it ends at frame {view.windows[-1][1]}, but the last frame of {view.video_id!r} "
                f"is {metadata.frame_count - 1}. Frame ranges count from 0 and include both ends."
            )
        listed = self._listing("views")
        if view.view_id not in listed.ids and listed.namesake(view.view_id):
            raise DatasetError(f"{outcome}: its id differs only in case from another's. Choose another id.")
        if (old := self.find_view(view.view_id)) is not None and old != view:
            if not replace:
                raise DatasetError(f"{outcome}: another view has that id. Choose a new id, or replace it.")
            if len(tagged := self._rows_of_view(old)):
                self._check_again(old.video_id, tagged, _VIEW_RULES, outcome, view)
        self._stage(view_file(view.view_id), view.model_copy(deep=True))
        listed.add(view.view_id)
        return view

    def delete_view(self, view_id: str) -> None:
        """Remove a view that no row is tagged with."""
        if (view := self.find_view(view_id)) is None:
            raise DatasetError(f"Unknown view {view_id!r}. {suggest(view_id, self.views())}")
        if count := len(self._rows_of_view(view)):
            raise DatasetError(
                f"The view {view_id!r} was not deleted: {count} rows are tagged with it. Delete those first."
            )
        self._stage(view_file(view_id), REMOVED)
        self._listing("views").remove(view_id)

    def _stage_labels(self, labels: Iterable[Label]) -> None:
        self._stage(VOCAB, Vocabulary(version=self._vocab.version, labels=list(labels)))


def _own_copy(label: Label) -> Label:
    check_nesting(label.extra, f"The extra of the label {label.name!r}", DatasetError)
    return label.model_copy(deep=True)


@contextmanager
def transaction(folder: Folder, *, dry_run: bool, progress: Progress | None = None) -> Iterator[Transaction]:
    folder.check_is_dataset()  # before a lock file is made in a folder that is no dataset of ours
    with nullcontext() if dry_run else writing(writable_path(folder.root)):
        change = Transaction(folder.root)
        try:
            yield change
        finally:
            files = change.close()
        if not dry_run:
            commit(writable_path(folder.root), files, progress)
