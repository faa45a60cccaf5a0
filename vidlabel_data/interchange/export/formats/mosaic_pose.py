"""The next revision of `mosaic-pose-annotations` in a mosaic dataset."""

from pathlib import Path

from vidlabel_data.files.urls import file_name
from vidlabel_data.interchange.export.formats.pose_builder import PoseBuilder
from vidlabel_data.interchange.export.items import VideoItems
from vidlabel_data.interchange.export.pictures import is_still, own_pictures, picture_name, save_pictures
from vidlabel_data.interchange.export.writer import Export, Writer, Written, refuse_ignored
from vidlabel_data.interchange.mosaic.coco_export import to_coco
from vidlabel_data.interchange.mosaic.pose_document import FORMAT_NAME, PoseAnnotations, PoseFrame
from vidlabel_data.interchange.mosaic.pose_revisions import save_revision


def write(export: Export) -> Written:
    document = pose_document(export, export.target, {item.label for item in export.items})
    release = export.source.release
    facts = {
        "n_records": len(document.frames),
        "dataset_uuid": "",
        "dataset_name": export.target.name,
        "origin_ref": release.release_id if release else "",
        "origin": {"tool": "vidlabel_data", "dataset": file_name(export.source.folder.root)},
    }
    revision, is_new = save_revision(export.target, export.key, document.to_json(), to_coco(document), facts)
    labels = [pose.name for pose in document.poses]
    return Written(revision, {"box", "keypoints", "visibility", "label", "track", "name"}, is_new, labels=labels)


def pose_document(export: Export, root: Path, labels: set[str]) -> PoseAnnotations:
    """The export's frames and objects, in their order. The pictures that it names are saved under `root`."""
    builder, to_save = PoseBuilder(export.source.labels, labels), []
    for video in export.videos:
        pictures = own_pictures(video.metadata, export.locator) if export.images or is_still(video.metadata) else ()
        for number, items in video.by_frame().items():
            builder.add_frame(_frame(video, number, Path(pictures[number]) if pictures else None, root), items)
        to_save += [] if pictures else [video]
    save_pictures(export, to_save, root)
    return builder.document()


def _frame(video: VideoItems, number: int, own: Path | None, root: Path) -> PoseFrame:
    width, height = video.metadata.display_size
    own = own.relative_to(root) if own and own.is_relative_to(root) else own
    image = own.as_posix() if own else picture_name(video.metadata, number)
    frame = PoseFrame(image=image, width=width, height=height, usable=number not in video.incomplete)
    if not (own and is_still(video.metadata)):
        frame.sequence, frame.frame_index = video.id, number
    return frame


MOSAIC_POSE = Writer(FORMAT_NAME, write, refuses=refuse_ignored, lists_frames=True)
