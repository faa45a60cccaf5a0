"""COCO: mosaic's layout of boxes, keypoints and tracks, with masks, scores and crowds added."""

from typing import Any, get_args

import numpy as np

from vidlabel_data.files.atomic import write_atomically
from vidlabel_data.interchange.export.formats.mosaic_pose import pose_document
from vidlabel_data.interchange.export.items import Item
from vidlabel_data.interchange.export.record import Part
from vidlabel_data.interchange.export.text_numbers import run_lengths
from vidlabel_data.interchange.export.writer import Export, Writer, Written, refuse_existing
from vidlabel_data.interchange.mosaic.coco_export import coco_lists
from vidlabel_data.interchange.mosaic.pose_document import compact_json
from vidlabel_data.spec.masks import decode_mask_crop


def write(export: Export) -> Written:
    refuse_existing(export.target)
    document = pose_document(export, export.target.parent, {label.name for label in export.labels})
    # Only a merge of labels moves one in the vocabulary, so its place there serves as its id.
    places = {label.name: number for number, label in enumerate(export.source.labels, start=1)}
    category_ids = {pose.id: places[pose.name] for pose in document.poses}
    objects = (items for video in export.videos for items in video.by_frame().values())
    frames = sorted(zip(document.frames, objects, strict=True), key=lambda pair: pair[0].image)
    coco = coco_lists(document, [frame for frame, _ in frames], category_ids)
    for image, (frame, _) in zip(coco["images"], frames, strict=True):
        if not frame.usable:
            image |= {"is_labeled": False, "not_exhaustive_category_ids": sorted(category_ids.values())}
    for annotation, item in zip(coco["annotations"], (x for _, items in frames for x in items), strict=True):
        annotation |= _additions(item)
        annotation["attributes"] = item.attributes | annotation["attributes"]
    write_atomically(export.target, compact_json(coco | {"info": {"vidlabel_export": export.id}}))
    return Written(export.target, set(get_args(Part)))


def _additions(item: Item) -> dict[str, Any]:
    # As text, since JavaScript would round the number.
    added: dict[str, Any] = {"vidlabel_id": str(item.id), "iscrowd": int(item.is_ignored)}
    if item.confidence is not None:
        added["score"] = item.confidence
    if item.scores:
        added["keypoint_scores"] = item.scores
    if item.mask:
        added["segmentation"] = runs = _runs(item.mask)
        added["area"] = sum(runs["counts"][1::2])
    return added


def _runs(mask: bytes) -> dict[str, list[int]]:
    """Run lengths down the columns of the whole frame, found without drawing it."""
    header, crop = decode_mask_crop(mask)
    height, width = header.frame_height, header.frame_width
    columns, rows = np.nonzero(np.diff(crop.T, prepend=0, append=0))
    places, counts = np.unique((columns + header.left) * height + rows + header.top, return_counts=True)
    # A run that ends at the foot of one column and starts again at the head of the next is one run.
    return {"size": [height, width], "counts": run_lengths(places[counts == 1], height * width)}


COCO = Writer("coco", write, (".json",), lists_frames=True, rounding_px=0.02)
