"""Which frame of which recording each image of a COCO file is. Every converter numbers them in its own way."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from vidlabel_data.interchange.footage.picture_folders import register_pictures
from vidlabel_data.interchange.footage.pictures import LabelledImage, place_pictures
from vidlabel_data.interchange.footage.videos import frame_in_name
from vidlabel_data.interchange.formats.objects.coco_file import Coco, Image, Video
from vidlabel_data.interchange.formats.objects.sequences import pictures_of
from vidlabel_data.interchange.geometry.inset import stated_size
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.splits import split_named
from vidlabel_data.spec.picture_folders import is_picture_folder

_MOT_PICTURES = "img1"


def place_images(reading: Reading, coco: Coco, *, is_labelled: bool) -> list[tuple[str, int] | None]:
    """The (video, frame) of each image; None for one that `--video` rules out."""
    videos, folders = {str(video.id): video for video in coco.videos}, _folders(reading)
    groups: dict[str | None, list[int]] = defaultdict(list)
    for at, name in enumerate(_recordings(reading, coco.images, videos)):
        groups[name].append(at)
    pictures: dict[int, LabelledImage] = {}
    for name, places in groups.items():
        images = [coco.images[at] for at in places]
        stated = videos.get(str(images[0].video_id))
        video_id = reading.videos.find(name or "") if name or len(groups) > 1 else reading.options.video
        is_file = video_id is not None and not is_picture_folder(reading.videos.metadata(video_id))
        if reading.options.fps and not reading.options.video and not is_file:
            video_id = _registered(reading, images, folders, stated) or video_id
        target = video_id or (reading.options.video if len(groups) == 1 else None)
        frames = _frames(reading, images, target, folders, is_ours=coco.is_ours)
        if video_id is None and name and images[0].frame_id is not None and not reading.options.video:
            reading.summary.note("Each image became a video of one frame. To make a video of each folder, pass --fps.")
        for at, image, frame in zip(places, images, frames, strict=True):
            is_complete = is_labelled and image.is_labeled is not False and not image.not_exhaustive_category_ids
            pictures[at] = LabelledImage(image.file_name, image.size, name, frame, is_complete, video_id)
    found = place_pictures(reading, [pictures[at] for at in range(len(pictures))], folders)
    for places in groups.values():
        first, stated = pictures[places[0]], videos.get(str(coco.images[places[0]].video_id))
        if stated and (place := found[places[0]]) and place[0] in (first.video, reading.options.video):
            size = stated_size(stated.width, stated.height)
            reading.cover(place[0], size, stated.length, stated.fps)
    return found


def _folders(reading: Reading) -> list[Path]:
    """COCO's own layout is annotations/instances_val2017.json beside val2017/. Halves of MOT are both of train/."""
    here, stem = reading.path.absolute().parent, reading.path.stem
    split = stem.rpartition("_")[2]
    folders = [base / name for base in (here, here.parent) for name in ("", "images", split, f"images/{split}")]
    if named := "train" if "half" in stem else split_named(stem):
        folders.append(here.parent / named)
    return reading.root_or(*folders)


def _folder_of(image: Image) -> str:
    folder = PureWindowsPath(image.file_name).parent
    return (folder.parent if folder.name == _MOT_PICTURES else folder).as_posix().removeprefix(".")


def _recordings(reading: Reading, images: Sequence[Image], videos: dict[str, Video]) -> list[str | None]:
    """The name of each image's recording. Where the file names none, its folders may tell them apart."""
    names = {key: video.name or video.file_name for key, video in videos.items()}
    stated = [names.get(str(x.video_id)) if x.seq_id is None else str(x.seq_id) for x in images]
    if any(stated) or not (reading.options.video or reading.options.fps):
        return stated
    folders, keys = [_folder_of(image) for image in images], [image.video_id for image in images]
    if len(set(keys)) > 1 and len(set(folders)) < len(set(keys)):
        return [str(key) for key in keys]
    is_named = len(set(folders)) > 1 and any(reading.videos.find(folder) for folder in set(folders))
    if is_named or len(set(keys)) > 1 or not reading.options.video:
        return [folder or None for folder in folders]
    return stated


def _registered(reading: Reading, images: Sequence[Image], bases: Sequence[Path], stated: Video | None) -> str | None:
    """The video of the folder that these images are in."""
    paths = [PureWindowsPath(image.file_name) for image in images]
    if len({path.parent for path in paths}) > 1:
        raise reading.error(f"the recording of {images[0].file_name!r} is in several folders. Leave out --fps.")
    if (first := next((x for base in bases if (x := base / paths[0].as_posix()).is_file()), None)) is None:
        return None
    fps = stated.fps if stated else None
    return register_pictures(reading, [first.parent], fps=fps, listed=[[path.name for path in paths]])[0]


def _frames(
    reading: Reading, images: Sequence[Image], video_id: str | None, bases: Sequence[Path], *, is_ours: bool
) -> Sequence[int | None]:
    """Of one recording's images. None leaves it to the image's name."""
    given = [_stated_frame(image) for image in images]
    if video_id is None:
        return given
    # With an offset, the user has looked at the numbers as they are written.
    is_settled = is_ours or reading.options.frame_offset or any(image.frame_num is not None for image in images)
    frame_of = {name: at for at, name in enumerate(pictures_of(reading, video_id))}
    if frame_of and None not in (by_name := [frame_of.get(PureWindowsPath(x.file_name).name) for x in images]):
        folder = PureWindowsPath(images[0].file_name).parent.as_posix()
        if not is_settled or any(reading.videos.at(base / folder) == video_id for base in bases):
            return by_name
    if is_settled:
        return given
    if all(image.frame_index is not None for image in images):
        return [image.frame_index for image in images]
    if all(image.mot_frame_id is not None for image in images):
        return [(image.mot_frame_id or 0) - 1 for image in images]
    counts = [frame for frame in given if frame is not None]
    if len(counts) < len(images):
        return given
    numbers = [number for image in images if (number := frame_in_name(image.file_name)) is not None]
    is_numbered = len(numbers) == len(images)
    if is_numbered and min(numbers) > 0 and PureWindowsPath(images[0].file_name).parent.name == _MOT_PICTURES:
        return [number - 1 for number in numbers]
    _doubt_counts(reading, video_id, counts, numbers if is_numbered else counts)
    return given


def _stated_frame(image: Image) -> int | None:
    if image.seq_id is not None or image.frame_id is None or image.vid_id is not None:
        return image.frame_num
    return image.frame_id if image.video_id is not None or image.frame_num is None else image.frame_num


def _doubt_counts(reading: Reading, video_id: str, counts: Sequence[int], numbers: Sequence[int]) -> None:
    """A `frame_id` that goes up by one may only count the images in the file."""
    first = min(counts)
    if len(counts) < 2 or first > 1 or sorted(counts) != list(range(first, first + len(counts))):
        return
    if first == 1:
        problem = "starts at 1, and is taken to count from 0. If it counts from 1, pass --frame-offset -1"
    elif len(counts) == reading.videos.length(video_id):
        return
    elif {number - count for count, number in zip(counts, numbers, strict=True)} not in ({0}, {1}):
        problem = (
            f"runs from 0 to {max(counts)}, but the images' names from {min(numbers)} to {max(numbers)}. "
            "It is taken for the frame. If it is not, give each image its 'frame_num'"
        )
    else:
        return
    reading.doubt("frames that may be numbered otherwise", f"the 'frame_id' of {video_id!r} {problem}.")
