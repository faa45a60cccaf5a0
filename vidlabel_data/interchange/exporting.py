"""`export_labels`: boxes and keypoints as a `mosaic-pose-annotations` revision, or as COCO Keypoints."""

import fnmatch
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image

from vidlabel_data.errors import LabelFileError, suggest
from vidlabel_data.files.atomic import atomic_writer, write_atomically
from vidlabel_data.files.locations import is_url, local_path
from vidlabel_data.files.urls import file_name, shown
from vidlabel_data.interchange.labelled_views import frames_in
from vidlabel_data.interchange.mosaic.coco_export import to_coco
from vidlabel_data.interchange.mosaic.pose_document import FORMAT_NAME, PoseFrame
from vidlabel_data.interchange.mosaic.pose_export import PoseBuilder
from vidlabel_data.interchange.mosaic.pose_revisions import save_revision
from vidlabel_data.interchange.video_names import IMAGE_SUFFIXES
from vidlabel_data.interchange.videos import rows_by_video
from vidlabel_data.spec.base import is_id
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.spec.ignored import read_ignored
from vidlabel_data.spec.labelled import SUFFIX, Labelled
from vidlabel_data.spec.view import View
from vidlabel_data.store import Compiled, Dataset, VideoLocator, verify_video
from vidlabel_data.store.ingest import PathLike, Progress
from vidlabel_data.store.labelled.freezing import Hindsight
from vidlabel_data.store.parquet import read_table
from vidlabel_data.store.video_ids import plain_id

EXPORT_FORMATS = (FORMAT_NAME, "coco")
_FRAMES_PER_READ = 16


@dataclass(frozen=True)
class ExportSummary:
    path: Path  # the revision's folder, or the COCO file
    frames: int
    objects: int
    left_out: Counter[str]  # rows, by reason
    is_new: bool  # false if the latest revision already held the same

    def __str__(self) -> str:
        lines = [
            f"wrote {self.path}" if self.is_new else f"unchanged since {self.path}",
            f"frames: {self.frames:,}",
            f"objects: {self.objects:,}",
            f"rows left out: {self.left_out.total():,}",
            *(f"  {count:,} {reason}" for reason, count in self.left_out.most_common()),
        ]
        return "\n".join(lines)


def export_labels(
    dataset: Dataset | PathLike,
    out: PathLike,
    *,
    format: str | None = None,
    release: str | None = None,
    videos: Sequence[str] = (),
    key: str | None = None,
    images: bool = True,
    roots: Sequence[str] = (),
    progress: Progress | None = None,
) -> ExportSummary:
    """Write the boxes and keypoints of the live rows, or of a `release`, for `videos` (ids or globs).

    An `out` that ends in `.json` becomes a COCO file. Any other is a mosaic dataset's folder, which gets the
    next revision of the set `key`. With `images`, the labelled frames of videos are saved under `frames/`.
    """
    folder = dataset if isinstance(dataset, Dataset) else Dataset.open(dataset)
    target = local_path(out).resolve()
    format = format or ("coco" if target.suffix.lower() == ".json" else FORMAT_NAME)
    if format not in EXPORT_FORMATS:
        raise LabelFileError(f"Labels cannot be exported as {format!r}. {suggest(format, EXPORT_FORMATS)}")
    if not is_id(key := plain_id(folder.root) if key is None else key):
        raise LabelFileError(f"The key {key!r} may hold only letters, digits, '.', '_' and '-'.")
    if format == "coco" and target.exists():
        raise LabelFileError(f"{target} already exists. Remove it, or choose another name.")
    root, locator = target.parent if format == "coco" else target, VideoLocator(folder.root, roots)

    compiled = None if release is None else folder.release(release)
    video_ids = _matching(compiled.video_ids if compiled else folder.video_ids, videos)
    rows = read_table(compiled.table_location) if compiled else folder.annotations(video_id=video_ids)
    rows = rows.filter(pc.field("video_id").isin(pa.array(video_ids, pa.string())))
    is_ignored = read_ignored(rows["extra"]) & np.asarray(pc.not_equal(rows["status"], "rejected"))
    objects_of = rows_by_video(rows.filter((pc.field("kind") != "marker") & (pc.field("status") != "rejected")))
    rows, left_out = _exportable(rows.filter(~is_ignored))
    left_out += Counter({'marked "ignore"': int(is_ignored.sum())})
    labels, views = set(rows["label"].unique().to_pylist()), _labelled_views(folder, compiled, video_ids)
    builder = PoseBuilder((compiled or folder).vocab.labels, labels)
    rows_of, to_save = rows_by_video(rows), []
    for video_id in video_ids:
        metadata, own = folder.metadata(video_id), rows_of.get(video_id, rows.slice(0, 0))
        empty = _searched(metadata, views.get(video_id), labels) - _frames(objects_of.get(video_id, own))
        if numbers := sorted(empty | _frames(own)):
            still = _still_image(metadata, locator)
            frames = {number: _frame(metadata, number, still, root) for number in numbers}
            builder.add_frames(frames, own)
            to_save += [] if still else [(metadata, frames)]
    if not (document := builder.document()).frames:
        raise LabelFileError(f"{folder.root} has no boxes or keypoints to export.")

    for done, (metadata, frames) in enumerate(to_save if images else (), start=1):
        _save_pictures(locator, metadata, {number: root / frame.image for number, frame in frames.items()})
        if progress:
            progress(done, len(to_save))
    if format == "coco":
        write_atomically(target, to_coco(document))
        return ExportSummary(target, len(document.frames), len(rows), left_out, is_new=True)
    facts = {
        "n_records": len(document.frames),
        "dataset_uuid": "",
        "dataset_name": root.name,
        "origin_ref": compiled.release_id if compiled else "",
        "origin": {"tool": "vidlabel_data", "dataset": file_name(folder.root)},
    }
    revision, is_new = save_revision(root, key, document.to_json(), to_coco(document), facts)
    return ExportSummary(revision, len(document.frames), len(rows), left_out, is_new)


def _matching(video_ids: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """`video_ids` are sorted, so a pattern is tried only on those that start as it does."""
    chosen = set() if patterns else set(video_ids)
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        start = re.split(r"[*?\[]", pattern, maxsplit=1)[0]
        near = video_ids[bisect_left(video_ids, start) : bisect_left(video_ids, start + "\x7f")]
        if not (found := [name for name in near if fnmatch.fnmatchcase(name, pattern)]):
            raise LabelFileError(f"No video matches {pattern!r}. {suggest(pattern, video_ids)}")
        chosen.update(found)
    return sorted(chosen)


def _exportable(rows: pa.Table) -> tuple[pa.Table, Counter[str]]:
    reasons = {
        "rejected": pc.field("status") == "rejected",
        "marker or mask": pc.field("kind") != "box",
        "labelled in a view": pc.field("view_id").is_valid(),
    }
    left_out: Counter[str] = Counter()
    for reason, applies in reasons.items():
        kept = rows.filter(~applies)
        rows, left_out[reason] = kept, len(rows) - len(kept)
    return rows, +left_out


def _frames(rows: pa.Table) -> set[int]:
    return set(rows["start_frame"].to_pylist())


def _labelled_views(folder: Dataset, release: Compiled | None, video_ids: list[str]) -> dict[str, View]:
    """By video. A release has its own."""
    if release is not None and (stored := release.videos) is not None:
        texts = stored.views(np.arange(len(stored.ids)))
        return {x: View.model_validate_json(texts[x + SUFFIX]) for x in video_ids if x + SUFFIX in texts}
    views = [view for video_id in video_ids if (view := folder.find_view(video_id + SUFFIX))]
    return {view.video_id: view for view in (Hindsight(folder, release).of_live(views) if release else views)}


def _searched(metadata: VideoMetadata, view: View | None, labels: set[str]) -> set[int]:
    """The frames that are true negatives of all these labels if they have no row. A still image is one."""
    if view is None:
        return {0} if metadata.frame_count == 1 else set()
    labelled = Labelled.of(view)
    searches = list(labelled.searches("objects"))
    frames = frames_in(view.windows or [])
    for covering in {tuple(x.labels is None or label in x.labels for x in searches) for label in labels}:
        frames &= frames_in([each for x in compress(searches, covering) for each in x.frames])
    return frames.difference(*map(frames_in, (labelled.left_out or {}).get("objects", {}).values()))


def _still_image(metadata: VideoMetadata, locator: VideoLocator) -> Path | None:
    """The file itself, where it is a picture that other tools can open as it is."""
    is_image = any(shown(source.uri).lower().endswith(IMAGE_SUFFIXES) for source in metadata.sources)
    if metadata.frame_count != 1 or metadata.rotation or not is_image:
        return None
    return None if is_url(location := locator.locate(metadata)) else Path(location).resolve()


def _frame(metadata: VideoMetadata, number: int, still: Path | None, root: Path) -> PoseFrame:
    width, height = metadata.display_size
    if still:
        image = still.relative_to(root) if still.is_relative_to(root) else still
        return PoseFrame(image=image.as_posix(), width=width, height=height, usable=True)
    # Revisions share pictures, so another file under the same id must get another folder.
    name = f"{metadata.video_id}-{(metadata.content_hash or '')[-8:]}".rstrip("-")
    return PoseFrame(
        image=f"frames/{name}/frame_{number:06}.png",
        width=width,
        height=height,
        usable=True,
        sequence=metadata.video_id,
        frame_index=number,
    )


def _save_pictures(locator: VideoLocator, metadata: VideoMetadata, paths: dict[int, Path]) -> None:
    from vidlabel_data.video import VideoReader  # loads FFmpeg

    if not (numbers := [number for number, path in paths.items() if not path.exists()]):
        return
    verify_video(location := locator.locate(metadata), metadata)
    with VideoReader(location) as video:
        for start in range(0, len(numbers), _FRAMES_PER_READ):
            batch = numbers[start : start + _FRAMES_PER_READ]
            for number, pixels in zip(batch, video.read(batch), strict=True):
                with atomic_writer(paths[number]) as file:
                    Image.fromarray(pixels).save(file, "png", compress_level=1)
