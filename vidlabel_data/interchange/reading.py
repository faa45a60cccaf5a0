"""What a format is, and the object through which its reader hands over what it finds."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pyarrow as pa

from vidlabel_data.errors import LabelFileError, some
from vidlabel_data.files.locations import local_path
from vidlabel_data.interchange.boxes import BoxPolicy, Floats, has_area, widened
from vidlabel_data.interchange.declared_sizes import check_frame_count
from vidlabel_data.interchange.options import ImportOptions
from vidlabel_data.interchange.rows import DRAFT_SCHEMA, Objects
from vidlabel_data.interchange.summary import ImportSummary
from vidlabel_data.interchange.videos import Videos
from vidlabel_data.limits import ROWS, check_fits_in_memory
from vidlabel_data.spec.documents import Label
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.store.held_rows import Held, hold

DEFAULT_LABEL = "animal"
_BYTES_PER_ROW = 500  # the least that a row takes on its way in


@dataclass
class LabelFile:
    """A file or folder that the user named, as far as is needed to recognise its format."""

    path: Path
    options: ImportOptions

    def has_suffix(self, *suffixes: str) -> bool:
        return self.path.is_file() and self.path.suffix.lower() in suffixes

    @cached_property
    def head(self) -> str:
        """The file's start in lower case. NULs are dropped, so a UTF-16 file reaches its reader's message."""
        with self.path.open("rb") as file:
            return file.read(1 << 18).replace(b"\0", b"").decode("ascii", "ignore").lower()


@dataclass(frozen=True)
class Format:
    name: str
    tool: str  # for the rows' `tool` column
    recognises: Callable[[LabelFile], bool]
    read: Callable[["Reading"], None]
    options: tuple[str, ...] = ()  # those it takes beyond the ones that apply to every format
    schema: str | None = None  # of the track table that a converter emits
    files: Callable[[Path], list[Path]] = lambda path: [path]  # those that a named path stands for


class Reading:
    """One file on its way in. The reader asks it for videos, and gives it labels and rows."""

    def __init__(
        self, file: LabelFile, format: Format, videos: Videos, summary: ImportSummary, shared: dict[Any, Any]
    ) -> None:
        self.path, self.options, self.format = file.path, file.options, format
        self.videos, self.summary = videos, summary
        self.shared = shared  # among the files of one import: what a reader would otherwise work out for each
        self.source = self.path.absolute().name  # under which a later import finds these rows again
        self.labels: dict[str, Label] = {}
        self.drafts: dict[str, list[Held]] = {}
        self.inspected: dict[str, set[int]] = {}
        self.lost_objects: dict[str, set[int]] = {}  # the frames of objects that were left out

    def error(self, problem: str) -> LabelFileError:
        return LabelFileError(f"{self.path}: {problem}")

    def require_pickle(self) -> None:
        if not self.options.allow_pickle:
            raise self.error(
                "it holds pickled objects, and loading those can run any code. "
                "If you trust the file, pass --allow-pickle."
            )

    def leave_out(self, reason: str, count: int = 1) -> None:
        self.summary.left_out += Counter({reason: int(count)})

    def video(self, *names: str, size: Sequence[int] | None = None) -> str:
        """The video of a file that labels one: `--video`, else by `names` or the file's own name."""
        video_id = self.options.video or self.videos.find(*names) or self.videos.find_for(self.path)
        if video_id is None:
            raise self._unmatched([next(filter(None, names), self.path.stem)], "Name it with --video ID")
        self.cover(video_id, size)
        return video_id

    def several_videos(self, names: Sequence[Sequence[str]]) -> list[str | None]:
        """A video for each part of a file, by its possible names. With `--video`, other parts get None."""
        if len(names) <= 1:
            return [self.video(*candidates) for candidates in names]
        found = [self.videos.find(*candidates) for candidates in names]
        if (chosen := self.options.video) is not None:
            if chosen not in found:
                listed = some(candidates[0] for candidates in names)
                raise self.error(f"it labels several videos ({listed}), and none has the name of {chosen!r}.")
            found = [video_id if video_id == chosen else None for video_id in found]
        elif unknown := [part[0] for part, video_id in zip(names, found, strict=True) if video_id is None]:
            raise self._unmatched(unknown, "Pass --video ID to import one video's labels only")
        for video_id, count in Counter(filter(None, found)).items():
            if count > 1:
                parts = [part[0] for part, match in zip(names, found, strict=True) if match == video_id]
                raise self.error(f"{some(parts)} all match the video {video_id!r}. Register each with add-video.")
            self.cover(video_id)
        return found

    def register(self, names: Sequence[str], folders: Sequence[Path]) -> list[str]:
        """A video for each named file, registered if need be. A still image is a video of one frame.

        Relative names start at `--root`, else at one of `folders`. A name that leads to no file may still
        be that of a video in the dataset.
        """
        folders = [self.options.root] if self.options.root else folders
        paths = {name: _located(name, folders) for name in dict.fromkeys(names)}
        known = {name: self.videos.find_file(name) for name, path in paths.items() if path is None}
        if missing := [name for name, video_id in known.items() if video_id is None]:
            raise self.error(
                f"it names {some(missing, 3)}, which cannot be found in {some(map(str, folders))} "
                "or among the dataset's videos. Give the folder that its paths start from with --root."
            )
        if len(set(known.values())) < len(known):
            raise self.error("several of its files are missing and share a name. Give their folder with --root.")
        files = {name: path for name, path in paths.items() if path}
        video_of = known | dict(zip(files, self.videos.register(list(files.values())), strict=True))
        video_ids = [str(video_of[name]) for name in names]
        for video_id in dict.fromkeys(video_ids):
            self.cover(video_id)
        return video_ids

    def _unmatched(self, names: Sequence[str], advice: str) -> LabelFileError:
        return self.error(
            f"no video of the dataset matches {some(names)}. {advice}, or register it with add-video. "
            f"The dataset has {some(self.videos.ids)}."
        )

    def cover(self, video_id: str, size: Sequence[int] | None = None) -> None:
        """Say that the file is about this video, even if it has no rows, and at which (width, height)."""
        self.drafts.setdefault(video_id, [])
        actual = self.videos.metadata(video_id).display_size
        if size is not None and tuple(size) != actual:
            raise self.error(
                f"it labels a picture of {size[0]}x{size[1]}, but the video {video_id!r} is "
                f"{actual[0]}x{actual[1]}. Register the video that was labelled."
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
        self.drafts[video_id].append(hold(pa.Table.from_pylist(rows, DRAFT_SCHEMA)))

    def add_objects(self, video_id: str, objects: Objects, policy: BoxPolicy | None = None) -> None:
        """Add a row for each object, with its own box, else one around its keypoints, else its centre."""
        points = objects.placed_points(self.options.min_score)
        count_of = {name: self._keypoint_count(name) for name in set(objects.labels)}
        counts = np.array([count_of[name] for name in objects.labels], np.int64)
        own = np.full((len(points), 4), np.nan) if objects.boxes is None else objects.boxes
        boxes, size = own.copy(), self.videos.metadata(video_id).display_size
        has_points = ~np.isnan(points).all(axis=(1, 2))
        for count in set(count_of.values()):
            if (rows := ~has_area(own) & has_points & (counts == count)).any():
                chosen = self.options.box_policy or policy or BoxPolicy.default_for(count)
                self.summary.note(f"Boxes were derived from keypoints by the policy {chosen.method!r}.")
                derived = chosen.boxes(points[rows, :count], size)
                is_inside = ((points[rows] >= 0) & (points[rows] <= size)).all(axis=2).any(axis=1)
                derived[~is_inside & ~has_area(derived)] = np.nan
                boxes[rows] = self._widened(derived)
        if objects.centres is not None:
            rows = ~has_area(own) & ~has_points & np.isfinite(objects.centres).all(axis=1)
            boxes[rows] = self._widened(np.tile(objects.centres[rows], 2))
        kept, has_box = has_area(boxes), np.isfinite(own).all(axis=1)
        self.lost_objects.setdefault(video_id, set()).update(objects.frames[~kept].tolist())
        self.leave_out("all keypoints outside the picture", (~kept & has_points).sum())
        self.leave_out("box without area", (~kept & ~has_points & has_box).sum())
        self.leave_out("no position", (~kept & ~has_points & ~has_box).sum())
        if objects.is_ignored is not None and objects.is_ignored[kept].any():
            self.summary.note('Crowds and distractors are marked "ignore": samples have them only with ignored=True.')
        self.drafts[video_id].append(hold(objects.table(boxes, points, counts).filter(kept)))

    def _keypoint_count(self, label: str) -> int:
        skeleton = Skeleton.of(self.labels[label])
        return len(skeleton.names) if skeleton else 0

    def _widened(self, boxes: Floats) -> Floats:
        grown = widened(boxes, side := self.options.box_size)
        if not np.array_equal(grown, boxes, equal_nan=True):
            self.summary.note(f"A lone point, or points in a line, got a box {side:g} px across (--box-size).")
        return grown


def _located(name: str, folders: Sequence[Path]) -> Path | None:
    written = PureWindowsPath(name)  # this kind of path takes both slashes
    paths = [folder / local_path(form) for folder in folders for form in (name, written.as_posix())]
    if written.anchor:  # an absolute path from another machine
        paths += [folder / written.name for folder in folders]
    return next((path for path in paths if path.is_file()), None)
