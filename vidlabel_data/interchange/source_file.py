"""One file of an import: its options, its errors, and what it says of its videos."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vidlabel_data.errors import LabelFileError, some, warn
from vidlabel_data.interchange.footage import facts
from vidlabel_data.interchange.footage.videos import Videos
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.geometry.inset import Inset, Size
from vidlabel_data.interchange.parsing.fields import Fields
from vidlabel_data.interchange.summary import ImportSummary
from vidlabel_data.store.held_rows import Held

_DOUBTS_SHOWN = 3  # of a kind, in one import


class SourceFile:
    def __init__(
        self, file: LabelFile, format: Format, videos: Videos, summary: ImportSummary, shared: dict[Any, Any]
    ) -> None:
        self.path, self.options, self.format = file.path, file.options, format
        self.videos, self.summary = videos, summary
        self.shared = shared  # among the files of one import: what a reader would otherwise work out for each
        self.source = self.path.absolute().name  # under which a later import finds these rows again
        self.drafts: dict[str, list[Held]] = {}  # for each video that the file is about
        self.spans: dict[str, tuple[int, int]] = {}  # see `speak_for`
        self._insets: dict[str, Inset] = {}

    @contextmanager
    def within(self, path: Path) -> Iterator[None]:
        """While one file of a folder is read, errors and warnings name that file."""
        named, self.path = self.path, path
        try:
            yield
        finally:
            self.path = named

    def error(self, problem: str) -> LabelFileError:
        return LabelFileError(f"{self.path}: {problem}")

    def ambiguous(self, one: str, other: str, fix: str) -> LabelFileError:
        """For a file with two readings that give different labels. `fix` names the flag that decides."""
        return self.error(f"it can be read in two ways: {one}, or {other}. {fix}")

    def doubt(self, kind: str, problem: str) -> None:
        """Warn of something that may make labels wrong. All of a `kind` are counted, and the first few shown."""
        self.summary.doubts[kind] += 1
        if self.summary.doubts[kind] <= _DOUBTS_SHOWN:
            warn(f"{self.path}: {problem}")

    def leave_out(self, reason: str, count: int = 1) -> None:
        self.summary.left_out += Counter({reason: int(count)})

    def check_fields(self, fields: Fields, names: Iterable[str]) -> None:
        """Given all names that the file's records of one kind have, list those not kept, and warn of unknown ones."""
        seen = self.summary.fields_left_out
        if new := set(fields.dropped(names)).difference(seen.get(fields.of, ())):
            seen[fields.of] = sorted([*seen.get(fields.of, ()), *new])
        if unknown := fields.unknown(new):
            self.doubt(
                "unknown fields",
                f"its {fields.of} have {some(unknown, 10)}, which {self.format.name} does not define. "
                "They are left out: check with `preview` that they do not move, turn or hide the labels.",
            )

    def cover(
        self, video_id: str, size: Sequence[int] | None = None, frame_count: int | None = None, fps: float | None = None
    ) -> None:
        """Say that the file is about this video, even if it has no rows, and give all that it states of the video.

        Another (width, height) is refused. Another length or rate warns, since the labels may still be right.
        """
        self.drafts.setdefault(video_id, [])
        if size is None and not frame_count and not fps:
            return
        video = self.videos.metadata(video_id)
        if size is not None and (problem := facts.size_problem(video, (size[0], size[1]), self.inset(video_id))):
            raise self.error(problem)
        if frame_count and (problem := facts.length_problem(video, frame_count, self.options.frame_offset)):
            self.doubt("another length than the video's", problem)
        if fps and (problem := facts.rate_problem(video, fps)):
            self.doubt("another frame rate than the video's", problem)

    def frames_of(self, video_id: str) -> range:
        """All that the video has, numbered as in the file: before `--frame-offset` is added."""
        return range(-self.options.frame_offset, self.videos.length(video_id) - self.options.frame_offset)

    def speak_for(self, video_id: str, first: int, last: int) -> None:
        """Say that the file is one of several of its name, and is about these frames only, numbered as in the file.

        What its namesakes gave for other frames is then no conflict, and `--replace` leaves it alone.
        """
        self.spans[video_id] = first + self.options.frame_offset, last + self.options.frame_offset

    def set_inset(self, video_id: str, inset: Inset) -> None:
        """Say, before `cover`, that the file states a crop or a scale. `--offset` and `--scale` take its place."""
        self._insets[video_id] = inset

    def inset(self, video_id: str) -> Inset:
        offset, scale = self.options.offset, self.options.scale
        if offset is None and scale is None:
            return self._insets.get(video_id, Inset())
        return Inset(offset, (scale or 1.0, scale or 1.0))

    def picture_size(self, video_id: str) -> Size:
        """In the file's pixels: a canvas for the masks of a file that states no size."""
        return self.inset(video_id).largest_picture(self.videos.metadata(video_id).display_size)

    def whole_picture(self, video_id: str) -> Size:
        """By what to multiply positions that are fractions of the picture."""
        if self.options.offset is not None:
            raise self.error("its positions are fractions of a picture of unknown size, so --offset cannot place them.")
        return self.picture_size(video_id)
