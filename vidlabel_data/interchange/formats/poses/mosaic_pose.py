"""`mosaic-pose-annotations`: a payload, a revision folder, or the folder of a set's revisions."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from vidlabel_data.errors import some
from vidlabel_data.interchange.footage.pictures import LabelledImage, place_pictures
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.mosaic.pose_document import (
    FORMAT_NAME,
    MANIFEST_FILE,
    ORIGINS,
    PAYLOAD_FILE,
    Pose,
    PoseAnnotations,
    PoseObject,
)
from vidlabel_data.interchange.mosaic.pose_revisions import SERIES_FOLDER, open_revision, revisions_in
from vidlabel_data.interchange.parsing.documents import read_document
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.rows import Shape, track_numbers
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.spec.table import EXTRA_KEY


def recognises(file: LabelFile) -> bool:
    if file.path.is_dir():
        return (file.path / PAYLOAD_FILE).is_file() or bool(_sets_in(file.path))
    return file.has_suffix(".json") and bool(re.search(f'"(bbox_policy|{FORMAT_NAME})"', file.head))


def read(reading: Reading) -> None:
    image_root = _choose_payload(reading)
    document = read_document(reading.path, PoseAnnotations, f"{FORMAT_NAME} file")
    labels, aliases = {pose.id: _label(reading, pose, document) for pose in document.poses}, document.alias_names()
    unfinished = [frame for frame in document.frames if not frame.usable]
    reading.leave_out("in a frame that is not usable", sum(len(frame.objects) for frame in unfinished))
    frames = [frame for frame in document.frames if frame.usable]
    pictures = [LabelledImage(f.image, (f.width, f.height), f.sequence, f.frame_index) for f in frames]
    found: dict[str, list[tuple[PoseObject, int, int]]] = defaultdict(list)
    for frame, place in zip(frames, place_pictures(reading, pictures, [image_root]), strict=True):
        if place is None:
            reading.leave_out("of another video", len(frame.objects))
        else:
            found[place[0]] += [(item, place[1], order) for order, item in enumerate(frame.objects)]
    # A frame that is no longer usable must lose the rows that an earlier revision gave it.
    for frame in unfinished if reading.options.replace else ():
        video_id = reading.videos.find(frame.sequence or "") or reading.videos.at(image_root / frame.image)
        if video_id and reading.options.video in (None, video_id):
            reading.cover(video_id)
    for video_id, items in found.items():
        number_of = track_numbers(_track_key(item) for item, _, _ in items)
        shapes = [
            _shape(
                item, frame, order, number_of[_track_key(item)], aliases.get((item.pose, item.alias)), labels[item.pose]
            )
            for item, frame, order in items
        ]
        reading.add_shapes(video_id, shapes, document.bbox_policy)


def _sets_in(folder: Path) -> list[Path]:
    """The folders of revisions that `folder` is, or holds as a series or as a mosaic dataset."""
    candidates = [folder, *sorted(folder.glob("*/")), *sorted((folder / SERIES_FOLDER).glob("*/"))]
    return [path for path in candidates if any(path.glob(f"rev*/{MANIFEST_FILE}"))]


def _choose_payload(reading: Reading) -> Path:
    """Point `reading` at the payload, and return the folder at which its image paths start."""
    path, wanted = reading.path, reading.options.revision
    if path.is_dir() and not (path / MANIFEST_FILE).is_file():
        if len(sets := _sets_in(path)) != 1:
            raise reading.error(f"name one set of revisions in it. It holds {some(map(str, sets))}.")
        revisions = revisions_in(sets[0])
        if wanted not in (None, *revisions):
            raise reading.error(f"it has no revision {wanted}. It has {some(sorted(revisions), 20)}.")
        path = revisions[wanted or max(revisions)]
    elif wanted is not None:
        raise reading.error("--revision picks from a folder that holds rev1, rev2, ..., and this is none.")
    if path.name in (PAYLOAD_FILE, MANIFEST_FILE) and path.with_name(MANIFEST_FILE).is_file():
        path = path.parent
    if not path.is_dir():
        return path.parent
    reading.path, manifest = open_revision(path)
    reading.source = manifest.key or path.resolve().parent.name  # so that one revision replaces another
    reading.summary.note(f"Read {reading.path}, whose digest is right.")
    return (path / manifest.image_root).resolve()


def _label(reading: Reading, pose: Pose, document: PoseAnnotations) -> str:
    """The label keeps what an export needs in order to write the same pose again."""
    edges = [edge for edge in pose.skeleton if 0 <= min(edge) <= max(edge) < len(pose.keypoints)]
    kept = {
        "pose_id": pose.id,
        "aliases": [alias.model_dump() for alias in pose.aliases],
        "bbox_policy": document.bbox_policy.model_dump(),
    }
    skeleton = Skeleton.named(pose.keypoints, edges, pose.symmetries) if pose.keypoints else None
    return reading.label(pose.name, skeleton, extra={EXTRA_KEY: kept})


def _track_key(item: PoseObject) -> object:
    """An alias names one individual, so it makes a track where the file gives none."""
    return item.track_id or (None if item.alias is None else ("alias", item.alias))


def _shape(item: PoseObject, frame: int, order: int, track: int, alias: str | None, label: str) -> Shape:
    details: dict[str, object] = {"order": order} if order else {}  # rows of one frame have no order of their own
    if _track_key(item) is not None and item.track_id != str(track):
        details |= {"name": item.track_id, "track": item.track_id}
    if alias is not None:
        details["name"] = alias
    if item.source_ref is not None:
        details["source_ref"] = item.source_ref
    x, y, width, height = item.bbox or [np.nan] * 4
    return Shape(
        frame,
        label,
        track,
        (x, y, x + width, y + height),
        [point or (np.nan, np.nan, 0) for point in item.keypoints],
        origin=item.origin and ORIGINS[item.origin],
        details=details,
    )


MOSAIC_POSE = Format(FORMAT_NAME, "mosaic", recognises, read, ("root", "revision"))
