"""COCO: boxes, masks and keypoints, of still images or of the frames of videos."""

import re
from collections import defaultdict
from typing import Any

import numpy as np
from pydantic import BaseModel

from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats.objects.coco_masks import RunLengths, draw_mask
from vidlabel_data.interchange.pictures import LabelledImage, place_pictures
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.rows import Objects, Shape, mask_row, track_numbers
from vidlabel_data.interchange.text import read_document
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.spec.masks import encode_mask

Key = int | str


class Video(BaseModel):
    id: Key
    name: str | None = None
    file_name: str | None = None


class Image(BaseModel):
    id: Key
    file_name: str
    width: int | None = None
    height: int | None = None
    seq_id: Key | None = None  # with frame_num: mosaic's export
    frame_num: int | None = None
    video_id: Key | None = None  # with frame_id: COCO for video
    frame_id: int | None = None


class Category(BaseModel):
    id: Key
    name: str
    keypoints: list[str] | None = None
    skeleton: list[tuple[int, int]] | None = None


class Annotation(BaseModel):
    image_id: Key
    category_id: Key
    bbox: list[float] | None = None
    keypoints: list[float] | None = None
    segmentation: list[list[float]] | RunLengths | None = None
    iscrowd: bool | None = None
    ignore: bool | None = None  # of MMDetection and the tracking datasets
    score: float | None = None
    track_id: Key | None = None
    instance_id: Key | None = None
    attributes: Any = None

    def attribute(self, name: str) -> Any:
        return self.attributes.get(name) if isinstance(self.attributes, dict) else None

    @property
    def track(self) -> str | None:
        stated = (self.track_id, self.instance_id, self.attribute("track_id"))
        return next((str(key) for key in stated if key not in (None, "", -1)), None)


class Coco(BaseModel):
    images: list[Image]
    annotations: list[Annotation]
    categories: list[Category]
    videos: list[Video] = []


def recognises(file: LabelFile) -> bool:
    lists = r'"(images|annotations|categories)"\s*:\s*\[\s*[{\]]'
    return file.has_suffix(".json") and bool(re.search(lists, file.head))


def read(reading: Reading) -> None:
    coco = read_document(reading.path, Coco, "COCO file")
    categories = {str(c.id): (c, reading.label(c.name, _skeleton(c))) for c in coco.categories}
    sequences = {str(video.id): video.name or video.file_name for video in coco.videos}
    # COCO's own layout is annotations/instances_val2017.json beside val2017/.
    here, split = reading.path.absolute().parent, reading.path.stem.rpartition("_")[2]
    folders = [base / name for base in (here, here.parent) for name in ("", "images", split, f"images/{split}")]
    places = place_pictures(reading, [_picture(image, sequences) for image in coco.images], folders)
    place_of = {str(image.id): place for image, place in zip(coco.images, places, strict=True)}
    if len(place_of) < len(places):
        raise reading.error("two of its images have the same id.")
    found: dict[str, list[tuple[int, Annotation]]] = defaultdict(list)
    for item in coco.annotations:
        for what, key, known in (
            ("image", item.image_id, place_of),
            ("category", item.category_id, categories),
        ):
            if str(key) not in known:
                raise reading.error(f"an annotation refers to the {what} {key!r}, which the file does not list.")
        if (place := place_of[str(item.image_id)]) is None:
            reading.leave_out("of another video")
        else:
            found[place[0]].append((place[1], item))
    for video_id, items in found.items():
        _add_video(reading, video_id, items, categories)


def _skeleton(category: Category) -> Skeleton | None:
    if not category.keypoints:
        return None
    edges = np.array(category.skeleton or [], np.int64).reshape(-1, 2)
    edges -= 0 not in edges  # COCO counts from 1, but some tools write from 0
    return Skeleton.named(category.keypoints, edges[(edges < len(category.keypoints)).all(axis=1)].tolist())


def _picture(image: Image, sequences: dict[str, str | None]) -> LabelledImage:
    size = (image.width, image.height) if image.width and image.height else None
    if image.seq_id is not None:
        return LabelledImage(image.file_name, size, str(image.seq_id), image.frame_num)
    if sequence := sequences.get(str(image.video_id)):
        return LabelledImage(image.file_name, size, sequence, image.frame_id)
    return LabelledImage(image.file_name, size, None, image.frame_num)


def _add_video(
    reading: Reading,
    video_id: str,
    items: list[tuple[int, Annotation]],
    categories: dict[str, tuple[Category, str]],
) -> None:
    size = reading.videos.metadata(video_id).display_size
    masks = [_mask(reading, item, size) for _, item in items]
    # A box and a mask are one object only if they share a track, so each mask needs one.
    keys = [item.track or (("mask", at) if masks[at] else None) for at, (_, item) in enumerate(items)]
    number_of, shapes, mask_rows = track_numbers(keys), [], []
    for (frame, item), key, mask in zip(items, keys, masks, strict=True):
        category, label = categories[str(item.category_id)]
        shape = Shape(frame, label, number_of[key], confidence=item.score, is_ignored=bool(item.iscrowd or item.ignore))
        shape.keypoints = _keypoints(reading, item, category)
        if name := item.attribute("alias") or (item.track != str(shape.track) and item.track):
            shape.details = {"name": str(name)}
        if mask:
            mask_rows.append(row := mask_row(shape, mask))
            shape.box = row["x0"], row["y0"], row["x1"], row["y1"]
        if item.bbox and len(item.bbox) != 4:
            raise reading.error(f"the bbox {item.bbox} of the image {item.image_id!r} is not [x, y, width, height].")
        if item.bbox and (not mask or (min(item.bbox[2:]) > 0 and np.isfinite(item.bbox).all())):
            x, y, width, height = item.bbox
            shape.box = x, y, x + width, y + height
        shapes.append(shape)
    reading.add_objects(video_id, Objects.of(shapes))
    if mask_rows:
        reading.add_rows(video_id, mask_rows)


def _keypoints(reading: Reading, item: Annotation, category: Category) -> Any:
    if not item.keypoints or not (category.keypoints or any(item.keypoints)):
        return ()
    if len(item.keypoints) != 3 * (count := len(category.keypoints or [])):
        raise reading.error(
            f"an annotation of the image {item.image_id!r} has {len(item.keypoints)} keypoint values, "
            f"but {category.name!r} names {count} keypoints, which need {3 * count}."
        )
    points = np.reshape(item.keypoints, (-1, 3))
    points[:, 2] = np.where(np.isin(points[:, 2], (0, 1)), points[:, 2], 2)  # predictions put a score there
    return points


def _mask(reading: Reading, item: Annotation, size: tuple[int, int]) -> bytes | None:
    try:
        pixels = draw_mask(item.segmentation, size) if item.segmentation else None
    except ValueError as error:
        raise reading.error(f"a mask of the image {item.image_id!r} is not valid: {error}.") from None
    return encode_mask(pixels) if pixels is not None and pixels.any() else None


COCO = Format("coco", "coco", recognises, read, ("root",))
