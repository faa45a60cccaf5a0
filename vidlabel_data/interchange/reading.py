"""The object through which a format's reader hands over what it finds."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pyarrow as pa

from vidlabel_data.errors import LabelFileError
from vidlabel_data.interchange.finding import Finding
from vidlabel_data.interchange.footage.videos import Videos
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.geometry.boxes import BoxPolicy, has_area
from vidlabel_data.interchange.geometry.inset import Inset
from vidlabel_data.interchange.geometry.placing import Placed
from vidlabel_data.interchange.parsing.class_names import read_classes
from vidlabel_data.interchange.parsing.declared_sizes import check_frame_count
from vidlabel_data.interchange.rows import DRAFT_SCHEMA, Objects, Shape, mask_row, with_mask
from vidlabel_data.interchange.summary import ImportSummary
from vidlabel_data.intervals import slices
from vidlabel_data.limits import ROWS, check_fits_in_memory
from vidlabel_data.spec.documents import Label
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.spec.masks import read_mask_header
from vidlabel_data.store.held_rows import as_rows, give_back_memory, hold

DEFAULT_LABEL = "animal"
_OBJECTS_AT_ONCE = 1 << 13  # writing keypoints as text takes several times their size
_BYTES_PER_ROW = 500  # the least that a row takes on its way in


class Reading(Finding):
    """One file on its way in. The reader asks it for videos, and gives it labels and rows."""

    def __init__(
        self, file: LabelFile, format: Format, videos: Videos, summary: ImportSummary, shared: dict[Any, Any]
    ) -> None:
        super().__init__(file, format, videos, summary, shared)
        self.labels: dict[str, Label] = {}
        self.inspected: dict[str, set[int]] = {}
        # Unlike `inspected`, these frames are complete in the file's markers too, and a config needs no view for them.
        self.searched: dict[str, set[int]] = {}
        self.lost_objects: dict[str, set[int]] = {}  # the frames of objects that were left out
        self.attributes: dict[str, dict[str, Any]] = {}  # for each video's `extra`, such as its split
        self.export_ids: set[str] = set()  # of the exports that the file says it comes from
        self.listed: dict[str, set[int]] = {}  # where a file names frames that it does not vouch for: all that it names

    @property
    def classes(self) -> dict[int, str] | None:
        """The names that `--classes` gives to class numbers. Asking declares them all, in their order."""
        if self.options.classes is None:
            return None
        if "classes" not in self.shared:
            self.shared["classes"] = read_classes(self.options.classes)
            self.declare_classes(self.shared["classes"].values())
        return cast(dict[int, str], self.shared["classes"])

    def declare_classes(self, names: Iterable[str], advice: str = "import it into a new dataset") -> None:
        """Declare labels in the order of their numbers, and warn if their indices will be in another."""
        labels = [self.label(name) for name in names]
        index = {name: at for at, name in enumerate(dict.fromkeys([*self.videos.vocabulary, *self.labels]))}
        if moved := [(name, rank) for rank, name in enumerate(dict.fromkeys(labels)) if index[name] != rank]:
            name, rank = moved[0]
            self.doubt(
                "classes with another index",
                f"the dataset's earlier labels give {len(moved):,} of its classes another index than their numbers "
                f"would: {name!r} gets {index[name]}, not {rank}. If a model needs the file's order, list it under "
                f"`labels` in the config, or {advice}.",
            )

    def lose(self, video_id: str, frames: Sequence[int], reason: str) -> None:
        """Leave out an object on each of these frames, which are then not offered as complete."""
        self.leave_out(reason, len(frames))
        self.lost_objects.setdefault(video_id, set()).update(frames)

    def take_draft(self, video_id: str) -> pa.Table:
        """A video's draft rows. They are handed over, so that they are in memory once."""
        held, self.drafts[video_id] = self.drafts[video_id], []
        return pa.concat_tables([as_rows(x, DRAFT_SCHEMA) for x in held] or [DRAFT_SCHEMA.empty_table()])

    def require_pickle(self) -> None:
        if not self.options.allow_pickle:
            raise self.error(
                "it holds pickled objects, and loading those can run any code. "
                "If you trust the file, pass --allow-pickle."
            )

    def check_frames(self, video_id: str, frames: Sequence[int]) -> None:
        """Refuse frames, numbered as in the file, that the video lacks."""
        if not frames:
            return
        offset, length = self.options.frame_offset, self.videos.length(video_id)
        if (last := int(max(frames)) + offset) >= length:
            raise self.error(
                f"it has labels up to frame {last}, but the video {video_id!r} has {length} frames "
                f"(0 to {length - 1}). Check the video, or renumber the frames with --frame-offset."
            )
        if (first := int(min(frames)) + offset) < 0:
            raise self.error(
                f"it has labels at frame {first} of the video {video_id!r}, whose first is 0. "
                f"If the file counts its frames otherwise, pass --frame-offset {offset - first}."
            )

    def check_rows(self, count: int) -> None:
        """Call this before making rows that the file does not spell out one by one."""
        fix = "Check its frame numbers, or import it in parts."
        ROWS.check(count, f"{self.path}: it makes {count:,} rows of one video", fix, LabelFileError)
        check_fits_in_memory(count * _BYTES_PER_ROW, f"{self.path}: its {count:,} rows", fix, LabelFileError)

    def mark_inspected(self, video_id: str, frames: Sequence[int]) -> None:
        """Say that these frames' labels are complete, so that one without objects is a true negative."""
        if isinstance(frames, range) and frames:
            self.check_frames(video_id, [frames[0], frames[-1]])
            check_frame_count(len(frames), str(self.path))
        self.inspected.setdefault(video_id, set()).update(frames)

    def label(self, name: str, skeleton: Skeleton | None = None, **fields: Any) -> str:
        """Declare a label, and return the name that its rows must carry."""
        name = self.options.rename.get(name.strip(), name.strip())
        if not name:
            raise self.error("one of its labels has no name.")
        known = self.labels.get(name)
        if known is None or (skeleton and not Skeleton.of(known)):
            label = Label(name=name, **fields)
            self.labels[name] = skeleton.on(label) if skeleton else label
        elif skeleton and (other := Skeleton.of(known)) and other.names != skeleton.names:
            raise self.error(f"the label {name!r} would have two different lists of keypoints.")
        return name

    def add_rows(self, video_id: str, rows: list[dict[str, Any]]) -> None:
        """Add what `marker` and `mask_row` made."""
        if (inset := self.inset(video_id)) != Inset():
            rows = list(self._with_masks_placed(video_id, rows, inset))
        if rows:
            self.drafts[video_id].append(hold(pa.Table.from_pylist(rows, DRAFT_SCHEMA)))

    def _with_masks_placed(self, video_id: str, rows: list[dict[str, Any]], inset: Inset) -> Iterator[dict[str, Any]]:
        size = self.videos.metadata(video_id).display_size
        for row in rows:
            if not row.get("mask"):
                yield row
            elif (placed := with_mask(row, inset.mask(row["mask"], size)))["x1"] > placed["x0"]:
                yield placed
            else:
                self.lose(video_id, [row["start_frame"]], "mask that covers no pixel of the video")

    def add_shapes(self, video_id: str, shapes: Sequence[Shape], policy: BoxPolicy | None = None) -> None:
        """`add_objects`, and a second row for each mask. A shape without a box gets its mask's bounds."""
        boxed = [replace(x, box=read_mask_header(x.mask).box) if x.mask and x.box is None else x for x in shapes]
        self.add_objects(video_id, Objects.of(boxed), policy)
        self.add_rows(video_id, [mask_row(x, x.mask) for x in shapes if x.mask])

    def add_objects(
        self, video_id: str, objects: Objects, policy: BoxPolicy | None = None, *, from_pixel_centre: bool = False
    ) -> None:
        """Add a row for each object, with its own box, else one around its keypoints, else its centre.

        `from_pixel_centre` says that (0, 0) is the first pixel's centre for the file's keypoints and centres.
        """
        for part in slices(len(objects.frames), _OBJECTS_AT_ONCE):
            self._add_objects(video_id, objects.part(part), policy, from_pixel_centre)
            if len(objects.frames) > _OBJECTS_AT_ONCE // 2:
                give_back_memory()

    def _add_objects(self, video_id: str, objects: Objects, policy: BoxPolicy | None, from_pixel_centre: bool) -> None:
        count_of = {name: self._keypoint_count(name) for name in set(objects.labels)}
        counts = np.array([count_of[name] for name in objects.labels], np.int64)
        placed = Placed.of(objects, self.inset(video_id), self.options.min_score, from_pixel_centre)
        boxes = placed.boxes(
            counts, self.videos.metadata(video_id).display_size, policy, self.options, self.summary.note
        )
        kept = has_area(boxes)
        for reason, applies in placed.reasons_for_no_box().items():
            self.lose(video_id, objects.frames[~kept & applies].tolist(), reason)
        if objects.is_ignored is not None and objects.is_ignored[kept].any():
            self.summary.note('Crowds and distractors are marked "ignore": samples have them only with ignored=True.')
        self.drafts[video_id].append(hold(objects.table(boxes, placed.points, counts, from_pixel_centre).filter(kept)))

    def _keypoint_count(self, label: str) -> int:
        skeleton = Skeleton.of(self.labels[label])
        return len(skeleton.names) if skeleton else 0
