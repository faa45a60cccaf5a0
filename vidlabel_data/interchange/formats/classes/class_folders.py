"""A folder for each class, as such or inside a folder for each split."""

import re
from pathlib import Path, PurePath

from vidlabel_data.errors import some
from vidlabel_data.files.picture_names import PICTURE_SUFFIXES
from vidlabel_data.interchange.footage.picture_folders import register_available_pictures
from vidlabel_data.interchange.footage.video_names import MEDIA_SUFFIXES
from vidlabel_data.interchange.format import Format, LabelFile, never
from vidlabel_data.interchange.formats.classes.labelling import Clip, add_clips, labels_for
from vidlabel_data.interchange.parsing.folder_walk import files_in, subfolders
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.splits import split_named, split_of, usual_split

# Such a folder is a part of a project, whose labels are in a file.
_NO_CLASS = re.compile(r"(?i)videos?|clips|images?|imgs?|img1|jpegimages|(raw)?frames|sequences")


def _is_media(path: Path) -> bool:
    return path.suffix.lower() in MEDIA_SUFFIXES


def resembles(file: LabelFile) -> bool:
    if not file.path.is_dir() or (file.path / "labeled-data").is_dir():  # DeepLabCut's
        return False
    classes = (folder for folder in subfolders(file.path) if not _NO_CLASS.fullmatch(folder.name))
    return any(any(map(_is_media, files_in(folder))) for folder in classes)


def read(reading: Reading) -> None:
    root, paths = reading.path, list[PurePath]()
    for path in files_in(root):
        if _is_media(path) and path.parent != root:
            paths.append(path.relative_to(root))
        else:
            reading.leave_out("file that is no video in a class folder")
    if not paths:
        raise reading.error("expected a folder that holds one folder of videos for each class.")
    folders: dict[PurePath, None] = {}
    if reading.options.fps:  # as for add-video, a rate makes a folder of pictures one video
        folders = {x.parent: None for x in paths if x.suffix.lower() in PICTURE_SUFFIXES and len(x.parts) > 2}
        paths = [path for path in paths if path.parent not in folders or path.suffix.lower() not in PICTURE_SUFFIXES]
        if stills := [path.as_posix() for path in paths if path.suffix.lower() in PICTURE_SUFFIXES]:
            reading.doubt(
                "stills despite --fps",
                f"{some(stills, 3)} lie directly in a class's folder, so each is a video of one frame. "
                "To make each such folder one video, without a class, use add-video --fps.",
            )
    places = _places(reading, [*paths, *folders])
    label_of = labels_for(reading, (name for _, name in places if name))
    video_ids = reading.register_available([path.as_posix() for path in paths], [root])
    video_ids += register_available_pictures(reading, [root / folder for folder in folders])
    pairs = zip(video_ids, places, strict=True)
    add_clips(reading, (Clip(video_id, name and label_of[name], split) for video_id, (split, name) in pairs))


def _places(reading: Reading, paths: list[PurePath]) -> list[tuple[str | None, str | None]]:
    """The split and the class of each video."""
    tops = list(dict.fromkeys(path.parts[0] for path in paths))
    splits = {top: split_of(reading, split) for top in tops if (split := split_named(top))}
    is_deep = [len(path.parts) > 2 for path in paths]
    # "train" is also a vehicle, and "train_station" a place: only a split's own name outweighs a video one down.
    if len(splits) == len(tops) and (all(is_deep) or (any(is_deep) and all(map(usual_split, tops)))):
        _check_not_frames(reading, paths, 3)
        return [(splits[x.parts[0]], x.parts[1] if len(x.parts) > 2 else None) for x in paths]
    if all(is_deep):
        _check_not_frames(reading, paths, 2)
        raise reading.error(
            f"its videos lie two folders down, so {some(str(reading.path / top) for top in tops)} may be splits "
            "rather than classes. Import each folder that holds class folders, with --split, or a path,label list."
        )
    if len(tops) > 1 and all(map(usual_split, tops)) and reading.options.format is None:
        raise reading.ambiguous(
            f"{some(tops)} are splits whose classes another file lists",
            "they are the classes",
            "Import that file, or pass --format class_folders.",
        )
    split = split_of(reading)
    return [(split, path.parts[0]) for path in paths]


def _check_not_frames(reading: Reading, paths: list[PurePath], depth: int) -> None:
    if all(len(path.parts) > depth and path.suffix.lower() in PICTURE_SUFFIXES for path in paths):
        raise reading.ambiguous(
            f"the pictures in {paths[0].parent.as_posix()!r} are the frames of one video",
            "they are stills, and the folders above their class are splits",
            "For frames, give their rate with --fps. For stills, import the folder that holds the class folders.",
        )


_OPTIONS = ("classes", "skip_unreadable", "split", "fps")
CLASS_FOLDERS = Format("class_folders", "class_folders", never, read, _OPTIONS, resembles=resembles)
