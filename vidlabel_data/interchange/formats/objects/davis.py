"""DAVIS and YouTube-VOS: a PNG for each frame, in which a pixel's value is its object's number."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vidlabel_data.errors import LabelFileError, some
from vidlabel_data.interchange.footage.picture_folders import picture_names
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats.objects import youtube_vis
from vidlabel_data.interchange.formats.objects.davis_layout import Layout, ListedObject, layouts_in
from vidlabel_data.interchange.formats.objects.sequences import frames_named, videos_of
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.rows import Shape
from vidlabel_data.interchange.splits import set_split, split_named
from vidlabel_data.limits import MASK_OBJECTS
from vidlabel_data.spec.masks import check_mask_frame, encode_mask

_VOID = 255
_LABEL = "object"
_MOST_GREYS = 64  # more values than that, up to white, are the soft edges of a matte


def recognises(file: LabelFile) -> bool:
    """The pictures of YouTube-VIS are laid out alike."""
    if not file.path.is_dir() or not (layouts := layouts_in(file.path)):
        return False
    has_marks = any(x.masks.is_dir() or (x.root / "ImageSets").is_dir() for x in layouts)
    return has_marks and not youtube_vis.recognises(file)


def read(reading: Reading) -> None:
    if not (layouts := layouts_in(reading.path)):
        raise reading.error("expected a folder with JPEGImages and Annotations, each with a folder for each sequence.")
    sequences = [(layout, name) for layout in layouts for name in layout.names]
    folders = [folder if (folder := layout.pictures / name).is_dir() else None for layout, name in sequences]
    objects, splits = {x: x.objects() for x in layouts}, {x: x.splits() for x in layouts}
    # YouTube-VOS lacks a few pictures, which its meta.json does not list either.
    has_lists = all((layout.root / "meta.json").is_file() for layout in layouts)
    listed = [()] * len(sequences) if has_lists else None
    searched = [layout.pictures for layout in layouts]
    video_ids = videos_of(reading, [name for _, name in sequences], folders, searched, listed)
    names = {x.category for of in objects.values() for each in of.values() for x in each.values() if x.category}
    for name in sorted(names) if not reading.options.label else ():
        reading.label(name)
    for (layout, name), video_id in zip(sequences, video_ids, strict=True):
        if video_id is not None:
            reading.cover(video_id)
            split = reading.options.split or splits[layout].get(name) or split_named(layout.root.name)
            set_split(reading, video_id, split)
            _add_sequence(reading, video_id, layout, name, objects[layout].get(name, {}))
    for layout in layouts:
        if layout.others:
            others = some(str(other.relative_to(layout.root)) for other in layout.others)
            reading.summary.note(f"The masks are those in {layout.masks}. For {others}, name that folder.")
    reading.source = "Annotations"  # whichever folder was named, and whatever the download is called


def _add_sequence(
    reading: Reading, video_id: str, layout: Layout, name: str, objects: Mapping[int, ListedObject]
) -> None:
    folder, pictures = layout.masks / name, layout.pictures / name
    if not folder.is_dir() or not (files := picture_names(folder)):
        reading.summary.note("Sequences without masks were only registered.")
        return
    frames = frames_named(reading, video_id, files, picture_names(pictures) if pictures.is_dir() else files)
    masks = [_masks_in(reading, video_id, folder / file) for file in files]
    seen = Counter(number for each in masks for number in each)
    # The masks of 2016 are black and white. From 2017 on, 255 marks pixels that count for nothing.
    number_of = {_VOID: 1} if seen.keys() == {_VOID} else {}
    labels = {n: _label(reading, objects.get(number_of.get(n, n))) for n in sorted(seen) if number_of or n != _VOID}
    shapes = []
    for frame, each in zip(frames, masks, strict=True):
        for number, mask in each.items():
            label = labels.get(number) or next(iter(labels.values()))  # so that void adds no class
            shapes.append(
                Shape(frame, label, number_of.get(number, number), is_ignored=number not in labels, mask=mask)
            )
    reading.add_shapes(video_id, shapes)
    if _are_first_masks(files, seen, objects, reading.videos.length(video_id)):
        frames = frames[:1]
        reading.summary.note("Where masks only introduce new objects, only a sequence's first counts as complete.")
    reading.mark_inspected(video_id, frames)


def _are_first_masks(
    files: Sequence[str], seen: Counter[int], objects: Mapping[int, ListedObject], length: int
) -> bool:
    """A test set gives each object once, where it appears, and leaves the others out of that mask."""
    wanted = {frame for each in objects.values() for frame in each.frames}
    is_each_once = len(files) < length and all(count == 1 for number, count in seen.items() if number != _VOID)
    return len(files) > 1 and (is_each_once or not wanted <= {Path(file).stem for file in files})


def _label(reading: Reading, listed: ListedObject | None) -> str:
    return reading.label(reading.options.label or (listed and listed.category) or _LABEL)


def _masks_in(reading: Reading, video_id: str, path: Path) -> dict[int, bytes]:
    """The encoded mask of each value but 0."""
    with reading.within(path):
        pixels = _read_numbers(reading, video_id)
    numbers = np.unique(pixels[pixels > 0]).tolist()
    finding, fix = f"{path} has {len(numbers):,} values", "If it is a depth map, move it out of the masks' folder."
    MASK_OBJECTS.check(len(numbers), finding, fix, LabelFileError)
    return {number: encode_mask(pixels == number) for number in numbers}


def _read_numbers(reading: Reading, video_id: str) -> NDArray[np.integer]:
    try:
        with Image.open(reading.path, formats=["PNG", "BMP", "TIFF"]) as image:
            check_mask_frame(*image.size)
            reading.cover(video_id, image.size)
            mode, pixels = image.mode, np.asarray(image.convert("L") if image.mode in ("1", "LA") else image)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise reading.error(f"it cannot be read as a mask, which must be a whole PNG file: {error}.") from None
    if pixels.ndim == 3:
        if mode not in ("RGB", "RGBA") or (pixels[..., 1:3] != pixels[..., :1]).any():
            raise reading.error("it holds colours, not objects' numbers. Save it with its palette, as mode 'P'.")
        pixels = pixels[..., 0]
    if mode != "P" and pixels.max() == _VOID and len(np.unique(pixels[pixels > 0])) > _MOST_GREYS:
        raise reading.error("it holds shades of grey, not objects' numbers. Make it black and white.")
    return pixels


DAVIS = Format("davis", "davis", recognises, read, ("label", "fps", "split", "skip_unreadable"))
