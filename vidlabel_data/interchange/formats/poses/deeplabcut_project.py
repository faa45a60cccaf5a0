"""What the files around a DeepLabCut table say of the picture that was labelled. The table itself says nothing."""

import pickle
import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from PIL import Image

from vidlabel_data.errors import LabelFileError, some
from vidlabel_data.interchange.formats.poses.crops import set_crop
from vidlabel_data.interchange.parsing.documents import read_yaml
from vidlabel_data.interchange.parsing.plain_pickle import load_plain
from vidlabel_data.interchange.parsing.text import check_document_size
from vidlabel_data.interchange.reading import Reading

_LATER_STEPS = re.compile(r"(_(el|bx|sk|ctd|tr|filtered))+$")  # tracking and filtering add to the analysis's name
_RECORDS = ("_meta.pickle", "includingmetadata.pickle")  # the second until DeepLabCut 2.1
_PROJECT_DEPTH = 4  # from training-datasets/iteration-0/<set>/ up to the project


def check_analysis(reading: Reading, video_id: str) -> bool:
    """Apply the record that an analysis leaves beside its table, and say whether there is one."""
    stem = _LATER_STEPS.sub("", reading.path.stem)
    path = next(filter(Path.is_file, (reading.path.with_name(stem + ending) for ending in _RECORDS)), None)
    if path is None:
        return False
    check_document_size(path)
    try:
        record = load_plain(path.read_bytes())["data"]
        x1, x2, y1, y2 = map(int, record["cropping_parameters"])  # `frame_dimensions` has either order, by engine
        count, fps = int(record.get("nframes") or 0), float(record.get("fps") or 0)
    except (pickle.PickleError, EOFError, LookupError, TypeError, ValueError, AttributeError) as error:
        reading.doubt("unreadable records", f"{path.name} cannot be read ({error!r}), so a crop would go unseen.")
        return False
    width, height = reading.videos.metadata(video_id).display_size
    is_crop = bool(record.get("cropping")) and (x1, x2, y1, y2) != (0, width, 0, height)
    if is_crop:
        set_crop(reading, video_id, (x1, y1))
        if (x2 > width or y2 > height) and reading.options.scale is None:
            reading.doubt("crops past the picture", f"its crop ends at {x2},{y2}, but the video is {width}x{height}.")
    reading.cover(video_id, None if is_crop else (x2 - x1, y2 - y1), count, fps)
    return True


def image_file(reading: Reading, name: str) -> Path | None:
    written = PureWindowsPath(name)  # this kind of path takes both slashes
    folders = reading.root_or(*_folders_above(reading))
    places = [folder / written.as_posix() for folder in folders]
    if (beside := folders[0]).name == written.parent.name:
        places.append(beside / written.name)
    return next(filter(Path.is_file, places), None)


def check_images(reading: Reading, video_id: str, names: Sequence[str]) -> None:
    """Frames may have been extracted with the crop in `config.yaml`. Only their size tells whether they were."""
    sizes = sorted({_size_of(path) for name in names if (path := image_file(reading, name))})
    whole = reading.videos.metadata(video_id).display_size
    if len(sizes) > 1:
        listed = some(f"{width}x{height}" for width, height in sizes)
        raise reading.error(f"the images of {video_id!r} differ in size ({listed}). Import each size's rows apart.")
    if sizes == [whole]:
        return
    if crop := _configured_crop(reading, PureWindowsPath(names[0]).parent.name):
        x1, x2, y1, y2 = crop
        if sizes == [(x2 - x1, y2 - y1)]:
            set_crop(reading, video_id, (x1, y1))
        elif not sizes and (x1 or y1) and reading.options.offset is None:
            reading.doubt(
                "crops that may apply",
                f"config.yaml has a crop for {video_id!r}, and the images are not here to show whether it was used. "
                f"If they were cropped, pass --offset {x1},{y1}.",
            )
    reading.cover(video_id, sizes[0] if sizes else None)


def _folders_above(reading: Reading) -> list[Path]:
    return list(reading.path.absolute().parents[:_PROJECT_DEPTH])


def _size_of(path: Path) -> tuple[int, int]:
    with Image.open(path) as image:
        return image.size


def _configured_crop(reading: Reading, video: str) -> list[int] | None:
    """As x1, x2, y1, y2."""
    path = next(filter(Path.is_file, (folder / "config.yaml" for folder in _folders_above(reading))), None)
    try:
        config: Any = read_yaml(path) if path else {}
        videos = (config.get("video_sets_original") or {}) | (config.get("video_sets") or {})
        crops = [settings["crop"] for name, settings in videos.items() if PureWindowsPath(name).stem == video]
        x1, x2, y1, y2 = map(int, crops[0].split(","))
    except (LabelFileError, LookupError, TypeError, ValueError, AttributeError):  # it may be another tool's config
        return None
    return [x1, x2, y1, y2]
