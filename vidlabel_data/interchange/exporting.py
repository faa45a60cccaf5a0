"""`export_labels`: a dataset's objects or bouts as another tool's files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vidlabel_data.errors import LabelFileError
from vidlabel_data.files.locations import local_path
from vidlabel_data.interchange.export.choosing import SPOILT, choose
from vidlabel_data.interchange.export.filters import FrameChoice, RowChoice, matching_videos
from vidlabel_data.interchange.export.record import Part
from vidlabel_data.interchange.export.recording import id_of, keep_record
from vidlabel_data.interchange.export.registry import WRITERS, writer_for
from vidlabel_data.interchange.export.source import Source
from vidlabel_data.interchange.export.writer import Export, Writer, refuse_existing
from vidlabel_data.spec.base import is_id
from vidlabel_data.store import Dataset, VideoLocator
from vidlabel_data.store.filters import Texts
from vidlabel_data.store.ingest import PathLike, Progress
from vidlabel_data.store.labelled.marking import Frames
from vidlabel_data.store.video_ids import plain_id

EXPORT_FORMATS = tuple(WRITERS)
_PART_NAMES: dict[Part, str] = {
    "box": "boxes",
    "mask": "masks",
    "keypoints": "sets of keypoints",
    "visibility": "sets of keypoints' occlusion flags",
    "scores": "sets of keypoint scores",
    "confidence": "confidences",
    "name": "track names",
    "attributes": "sets of attributes",
}


@dataclass(frozen=True)
class ExportSummary:
    path: Path  # the file, or the folder of the files, revision or run
    frames: int  # for bouts, 0
    objects: int
    left_out: Counter[str]  # rows, by reason
    is_new: bool  # false if a mosaic dataset already held the same
    format: str = ""
    bouts: int = 0
    lost: Counter[str] = field(default_factory=Counter)  # parts of what went out that the format has no place for
    notes: list[str] = field(default_factory=list)
    record: str | None = None  # the id under which the dataset remembers it

    def __str__(self) -> str:
        counts = [f"frames: {self.frames:,}", f"objects: {self.objects:,}"]
        lines = [
            f"wrote {self.path}" if self.is_new else f"unchanged since {self.path}",
            *(counts if self.frames else [f"bouts: {self.bouts:,}"]),
            f"rows left out: {self.left_out.total():,}",
            *(f"  {count:,} {reason}" for reason, count in self.left_out.most_common()),
            *([f"{self.format} has no place for:"] if self.lost else []),
            *(f"  {count:,} {part}" for part, count in self.lost.most_common()),
            *self.notes,
        ]
        return "\n".join(lines)


def export_labels(
    dataset: Dataset | PathLike,
    out: PathLike,
    *,
    format: str | None = None,
    release: str | None = None,
    videos: Sequence[str] = (),
    origins: Texts = None,
    statuses: Texts = None,
    min_confidence: float | None = None,
    frames: Frames | str | None = None,
    every: int = 1,
    incomplete: bool = False,
    key: str | None = None,
    images: bool = True,
    cm_per_pixel: float | None = None,
    record: bool = True,
    roots: Sequence[str] = (),
    progress: Progress | None = None,
) -> ExportSummary:
    """Write the objects or bouts of the live rows, or of a `release`, for `videos` (ids or globs).

    Without a `format`, the suffix of `out` decides: `.json`, `.slp`, `.xml`, `.txt` or `.csv`. Any other `out` is a
    mosaic dataset's folder, which gets the next revision of the set `key`. With `images`, formats that are made of
    pictures get their frames saved under `frames/`.

    `frames` (such as `range(100)` or `"5,100-199"`) and `every` choose frames. Of those, `incomplete` also writes the
    ones that have no labels or lost an object, for a person to fill in. With `record`, the dataset remembers what
    went out, for `import_labels(..., corrects=True)`.

    >>> print(export_labels("flies", "review.slp", origins="model", every=100))
    """
    folder = dataset if isinstance(dataset, Dataset) else Dataset.open(dataset)
    target = local_path(out).resolve()
    writer = writer_for(format or None, target, cm_per_pixel)
    if not is_id(key := plain_id(folder.root) if key is None else key):
        raise LabelFileError(f"The key {key!r} may hold only letters, digits, '.', '_' and '-'.")
    if target.is_file() or target.suffix.lower() in writer.suffixes:
        refuse_existing(target)
    choice = RowChoice(origins, statuses, min_confidence, chosen := FrameChoice(frames, every))
    if writer.sort == "markers" and every != 1:
        raise LabelFileError(f"--every cannot thin out bouts, which {writer.name} holds. Choose with --frames.")

    source, locator = Source(folder, release), VideoLocator(folder.root, roots)
    export = Export(source, target, locator, key, images, cm_per_pixel, incomplete or not chosen.is_all, progress)
    choose(export, writer, matching_videos(source.video_ids, videos), choice, incomplete)
    count, frame_count = sum(1 for _ in export.items), sum(len(video.frames) for video in export.videos)
    if not (count or frame_count or (incomplete and export.videos)):
        raise _nothing_to_export(export, writer)
    export.id = id_of(export, writer, chosen)
    try:
        written = writer.write(export)
    except OSError as error:
        raise LabelFileError(f"{target} cannot be written: {error}. Choose another place.") from error
    is_recorded = record and keep_record(export, writer, written, chosen)
    lost = Counter(_PART_NAMES[part] for item in export.items for part in written.lacks(item))
    objects, bouts = (count, 0) if writer.sort == "objects" else (0, count)
    return ExportSummary(
        written.path,
        frame_count,
        objects,
        +export.left_out,
        written.is_new,
        format=writer.name,
        bouts=bouts,
        lost=lost,
        notes=export.notes,
        record=export.id if is_recorded else None,
    )


def _nothing_to_export(export: Export, writer: Writer) -> LabelFileError:
    wanted = "bouts" if writer.sort == "markers" else "keypoints" if writer.needs_skeleton else "boxes or keypoints"
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in (+export.left_out).most_common())
    return LabelFileError(
        f"{export.source.folder.root} has no {wanted} to export as {writer.name}."
        + (f" Rows left out: {reasons}. Check the format and the filters." if reasons else "")
        + (" To export such frames all the same, pass --incomplete." if export.left_out[SPOILT] else "")
    )
