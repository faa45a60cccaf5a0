"""COCO: boxes, masks and keypoints, of still images or of the frames of videos."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats.objects import youtube_vis
from vidlabel_data.interchange.formats.objects.coco_annotations import ATTRIBUTES, FIELDS, Annotation, Columns
from vidlabel_data.interchange.formats.objects.coco_categories import declare_categories
from vidlabel_data.interchange.formats.objects.coco_file import Coco, read_coco
from vidlabel_data.interchange.formats.objects.coco_frames import place_images
from vidlabel_data.interchange.formats.objects.coco_rows import RowMaker
from vidlabel_data.interchange.parsing.text import inert
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.splits import set_split, split_named, usual_split
from vidlabel_data.intervals import Ints
from vidlabel_data.store.validation.rows import group_positions

_ROBOFLOW = "_annotations.coco.json"
_IGNORED_PERSON = "-1"  # a category that CenterTrack's converter uses, and does not list


def files(path: Path) -> list[Path]:
    """Roboflow's download has a folder for each split, with the images and one file."""
    if not path.is_dir():
        return [path]
    found = (path / split / _ROBOFLOW for split in ("", "train", "valid", "val", "test"))
    return [file for file in found if file.is_file()]


def recognises(file: LabelFile) -> bool:
    if file.path.is_dir():
        return bool(files(file.path))
    marks = (r'"images"\s*:\s*\[\s*\{', '"file_name"'), ('"image_id"', '"category_id"')
    return resembles(file) and any(all(re.search(mark, file.head) for mark in pair) for pair in marks)


def resembles(file: LabelFile) -> bool:
    """A long list of categories may fill the file's start."""
    lists = r'"(images|annotations|categories)"\s*:\s*\[\s*[{\]]|"category_id"'
    return file.has_suffix(".json") and bool(re.search(lists, file.head)) and not youtube_vis.recognises(file)


def read(reading: Reading) -> None:
    coco, columns, listed = read_coco(reading)
    reading.check_fields(FIELDS, columns.field_names)
    reading.check_fields(ATTRIBUTES, columns.attribute_names)
    if "caption" in columns.field_names and not coco.categories:
        raise reading.error(
            "it holds COCO's captions, which cannot be imported. Give a file of instances or keypoints."
        )
    _name_keypoints(reading, coco, columns)
    labels = declare_categories(reading, coco.categories, {traits.category for traits in columns.distinct_traits})
    # A benchmark's test file lists images, and keeps their objects secret.
    is_labelled = bool(listed) or coco.is_ours or split_named(reading.path.name) != "test"
    rows = np.array([*listed, *_ignored_regions(coco, columns, labels)], np.int64)
    del listed
    _settle_traits(reading, coco, columns, labels, rows)
    images = _images_of(reading, coco, columns, rows)
    _doubt_values(reading, columns, rows)
    places = place_images(reading, coco, is_labelled=is_labelled)
    video_ids = list(dict.fromkeys(place[0] for place in places if place))
    number_of = {video_id: number for number, video_id in enumerate(video_ids, start=1)}
    videos, frames = np.array([(number_of[x[0]], x[1]) if x else (0, 0) for x in places], np.int64).reshape(-1, 2).T
    maker = RowMaker(reading, columns, coco.categories, labels)
    for group in group_positions(np.unique(videos[images], return_inverse=True)[1]) if len(rows) else ():
        if (place := places[first := images[group[0]]]) is None:
            reading.leave_out("of another video", len(group))
        else:
            maker.add(place[0], rows[group], frames[images[group]], coco.images[first].size)
    folder = reading.path.absolute().parent.name if reading.path.name == _ROBOFLOW else ""
    for video_id in video_ids:
        set_split(reading, video_id, reading.options.split or usual_split(folder))


def _name_keypoints(reading: Reading, coco: Coco, columns: Columns) -> None:
    """Many of MMPose's datasets keep the names in a config. Their keypoints get numbers for names."""
    unnamed = {str(category.id): category for category in coco.categories if not category.keypoints}
    ends, points = np.asarray(columns.point_ends), np.asarray(columns.points)
    for row in np.flatnonzero(np.diff(ends) >= 3).tolist() if unnamed else ():
        key = columns.distinct_traits[columns.traits[row]].category
        if key in unnamed and (values := points[ends[row] : ends[row + 1]]).any():
            unnamed.pop(key).keypoints = [f"point_{number}" for number in range(len(values) // 3)]
            reading.summary.note("Keypoints without names are point_0, point_1 and so on. A flip swaps none of them.")


def _ignored_regions(coco: Coco, columns: Columns, labels: Mapping[str, str]) -> list[int]:
    """PoseTrack outlines the crowds that nobody labelled. Each becomes an ignored object."""
    rows = []
    for image in coco.images if labels else ():
        for xs, ys in zip(image.ignore_regions_x or (), image.ignore_regions_y or (), strict=True):
            if len(xs) >= 3:
                outline = [value for corner in zip(xs, ys, strict=True) for value in corner]
                region = {"image_id": image.id, "category_id": next(iter(labels)), "segmentation": [outline]}
                rows.append(columns.append(Annotation.model_validate(region | {"ignore": True})))
    return rows


def _settle_traits(reading: Reading, coco: Coco, columns: Columns, labels: Mapping[str, str], rows: Ints) -> None:
    """Apply what depends on the rest of the file, and refuse a category that it does not list."""
    for number in np.unique(np.asarray(columns.traits)[rows]).tolist():
        traits = columns.distinct_traits[number]
        if traits.category == _IGNORED_PERSON and traits.category not in labels and len(labels) == 1:
            traits = traits._replace(category=next(iter(labels)), is_ignored=True)
        elif traits.category not in labels:
            raise reading.error(
                f"an annotation refers to the category {inert(traits.category)}, which it does not list."
            )
        if traits.is_cvats_mask and coco.is_ours:
            traits = traits._replace(is_ignored=True)
        elif traits.is_cvats_mask:
            reading.summary.note("CVAT marks every painted mask `iscrowd`. They were taken for ordinary objects.")
        columns.distinct_traits[number] = traits


def _images_of(reading: Reading, coco: Coco, columns: Columns, rows: Ints) -> Ints:
    """For each row, the place of its image in the file's list."""
    place_of = {str(image.id): at for at, image in enumerate(coco.images)}
    if len(place_of) < len(coco.images):
        ((key, _),) = Counter(str(image.id) for image in coco.images).most_common(1)
        raise reading.error(f"two of its images have the same id, {inert(key)}.")
    keys = list(columns.image_numbers)
    numbers = np.asarray(columns.images)[rows]
    places: Ints = np.array([place_of.get(key, -1) for key in keys], np.int64)[numbers]
    if (places < 0).any():
        key = keys[numbers[places.argmin()]]
        raise reading.error(f"an annotation refers to the image {inert(key)}, which it does not list.")
    return places


def _doubt_values(reading: Reading, columns: Columns, rows: Ints) -> None:
    scores, boxes = np.asarray(columns.confidence)[rows], np.asarray(columns.boxes).reshape(-1, 4)[rows]
    if outside := np.count_nonzero((scores < 0) | (scores > 1)):
        reading.doubt("scores outside 0 to 1", f"{outside:,} of its scores are not from 0 to 1, and are cut to that.")
    if 0 < np.fmax.reduce(boxes, axis=None, initial=0) <= 1.5 and (boxes % 1 > 0).any():
        reading.doubt("boxes that look like fractions", "all its boxes lie within one pixel, but COCO's are in pixels.")


COCO = Format("coco", "coco", recognises, read, ("root", "fps", "split"), files=files, resembles=resembles)
