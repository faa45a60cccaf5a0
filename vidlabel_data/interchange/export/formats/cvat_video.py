"""CVAT for video 1.1 (XML): one file for each video, and the labels that their tasks need."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from vidlabel_data.errors import LabelFileError
from vidlabel_data.files.urls import file_name
from vidlabel_data.interchange.export.formats.cvat_labels import IGNORED, attributes_of, is_mask, label_specs
from vidlabel_data.interchange.export.items import Item, VideoItems
from vidlabel_data.interchange.export.new_files import only_video, write_files
from vidlabel_data.interchange.export.record import Part
from vidlabel_data.interchange.export.text_numbers import decimal, run_lengths
from vidlabel_data.interchange.export.tracks import give_all_a_track
from vidlabel_data.interchange.export.writer import Export, Writer, Written
from vidlabel_data.spec.masks import decode_mask_crop

_HOLDS: set[Part] = {"box", "mask", "keypoints", "visibility", "label", "track", "ignore", "attributes"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write(export: Export) -> Written:
    export.note_made_up_tracks(
        sum(give_all_a_track(x.items, kind=lambda item: bool(item.points)) for x in export.videos)
    )
    export.check_keypoint_names()
    target, specs = export.target, label_specs(export)
    if target.suffix.lower() in CVAT_VIDEO.suffixes:
        folder, listing = target.parent, f"{target.stem}.labels.json"
        names = {only_video(export, "cvat_video").id: target.name}
    else:
        folder, listing, names = target, "labels.json", {video.id: f"{video.id}.xml" for video in export.videos}
    files = {names[video.id]: _document(export, video, specs) for video in export.videos}
    write_files(folder, {listing: json.dumps(specs, indent=2).encode()} | files)
    export.notes.append(f"When making the task in CVAT, paste {folder / listing} under Labels, Raw.")
    return Written(target, _HOLDS, files=names if folder == target else {}, drops=_dropped)


def _dropped(item: Item) -> set[Part]:
    """An object is one shape, so that a person moves or deletes all of it: skeleton, else mask, else box."""
    return {"box", "mask"} if item.points else {"box"} if item.mask else set()


def _document(export: Export, video: VideoItems, specs: list[dict[str, Any]]) -> bytes:
    root = Element("annotations")
    _texts(root, version="1.1")
    root.append(_meta(export, video, specs))
    root.extend(list(_tracks(export, video)))
    indent(root)
    text = tostring(root, "unicode")
    if found := _NOT_IN_XML.search(text):
        raise LabelFileError(f"A label or attribute holds the character {found[0]!r}, which XML cannot. Rename it.")
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()


def _texts(parent: Element, /, **children: object) -> Element:
    for tag, text in children.items():
        SubElement(parent, tag).text = str(text)
    return parent


def _meta(export: Export, video: VideoItems, specs: list[dict[str, Any]]) -> Element:
    meta, metadata = _texts(Element("meta"), vidlabel_export=export.id), video.metadata
    # Readers take every frame of a stated range for labelled. CVAT itself ignores all of `meta` in an upload.
    size = len(video.frames)
    is_searched = not video.incomplete and video.frames[-1] - video.frames[0] == size - 1
    task = SubElement(meta, "job" if is_searched and size != metadata.frame_count else "task")
    _texts(task, name=video.id, size=size if is_searched else metadata.frame_count, mode="interpolation")
    if is_searched:
        _texts(task, start_frame=video.frames[0], stop_frame=video.frames[-1])
    labels = SubElement(task, "labels")
    for spec in specs:
        label = _texts(
            SubElement(labels, "label"), **{key: spec[key] for key in ("name", "type", "svg") if key in spec}
        )
        attributes = SubElement(label, "attributes")
        for attribute in spec["attributes"]:
            _texts(SubElement(attributes, "attribute"), **attribute | {"values": attribute["default_value"]})
        for point in spec.get("sublabels", ()):
            _texts(SubElement(labels, "label"), name=point["name"], type="points", parent=spec["name"])
    width, height = metadata.display_size
    _texts(SubElement(task, "original_size"), width=width, height=height)
    _texts(task, source=file_name(metadata.sources[0].uri) if metadata.sources else video.id)
    return meta


def _tracks(export: Export, video: VideoItems) -> Iterator[Element]:
    by_track: dict[int, list[Item]] = defaultdict(list)
    for item in video.items:
        by_track[item.file_track or 0].append(item)
    free, length = count(max(by_track, default=0) + 1), video.metadata.frame_count
    for number, items in sorted(by_track.items()):
        label = items[0].label
        # An attribute keeps its value until a later shape gives another, so each shape states all of them.
        defaults = {name: "" for item in items if not is_mask(item) for name in attributes_of(item)}
        defaults |= {IGNORED: "false"} if IGNORED in defaults else {}
        defaults |= {"track_id": str(number)} if any(map(is_mask, items)) else {}  # CVAT numbers tracks anew
        names = export.source.skeletons[label].names if items[0].points else ()
        about = {"label": label, "source": "auto" if all(item.is_predicted for item in items) else "manual"}
        if drawn := [item for item in items if not is_mask(item)]:
            shapes = _shapes(drawn, _skeleton_of(names) if names else _box, defaults, length)
            yield _track({"id": str(number)} | about, shapes)
        for item in filter(is_mask, items):
            yield _track({"id": str(next(free))} | about, _shapes([item], _mask, {}, length))


def _track(about: dict[str, str], shapes: Iterator[Element]) -> Element:
    track = Element("track", about)
    track.extend(list(shapes))
    return track


def _shapes(
    items: list[Item], draw: Callable[[Item, bool], Element], defaults: dict[str, str], length: int
) -> Iterator[Element]:
    """CVAT carries a shape on to the next one, or to the video's end, unless one that is `outside` stops it."""
    for item, following in zip(items, [*(item.frame for item in items[1:]), length], strict=True):
        for is_outside in (False, True) if following != item.frame + 1 else (False,):
            shape = draw(item, is_outside)
            flags = _flags(is_outside, bool(item.ours.get("occluded")))
            shape.attrib = {"frame": str(item.frame + is_outside), **flags, **shape.attrib, "z_order": "0"}
            for name, value in (defaults | attributes_of(item)).items():
                SubElement(shape, "attribute", name=name).text = value
            yield shape


def _flags(is_outside: bool, is_occluded: bool) -> dict[str, str]:
    return {"keyframe": "1", "outside": str(int(is_outside)), "occluded": str(int(is_occluded))}


def _box(item: Item, _: bool) -> Element:
    return Element("box", dict(zip(("xtl", "ytl", "xbr", "ybr"), map(decimal, item.box), strict=True)))


def _mask(item: Item, _: bool) -> Element:
    header, crop = decode_mask_crop(item.mask or b"")
    runs = run_lengths(np.flatnonzero(np.diff(crop.ravel(), prepend=0)), crop.size)
    place = {name: str(getattr(header, name)) for name in ("left", "top", "width", "height")}
    return Element("mask", {"rle": ", ".join(map(str, runs))} | place)


def _skeleton_of(names: Sequence[str]) -> Callable[[Item, bool], Element]:
    def draw(item: Item, is_outside: bool) -> Element:
        skeleton, (x0, y0, x1, y1) = Element("skeleton"), item.box
        for name, point in zip(names, item.points, strict=True):
            x, y, visibility = point or ((x0 + x1) / 2, (y0 + y1) / 2, 0)  # a missing point too must lie somewhere
            flags = _flags(is_outside or not visibility, visibility == 1)
            SubElement(skeleton, "points", {"label": name, **flags, "points": f"{decimal(x)},{decimal(y)}"})
        return skeleton

    return draw


CVAT_VIDEO = Writer("cvat_video", write, (".xml",))
