"""The videos of a standard dataset, whose label file gives only their names: no folder and no suffix."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from vidlabel_data.errors import some
from vidlabel_data.files.picture_names import PICTURE_SUFFIXES
from vidlabel_data.files.urls import shown
from vidlabel_data.interchange.footage.picture_folders import register_available_pictures
from vidlabel_data.interchange.footage.video_names import name_parts
from vidlabel_data.interchange.parsing.folder_walk import walk
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.store.ingest import VIDEO_SUFFIXES

OPTIONS = ("label", "root", "classes", "skip_unreadable", "fps", "time_offset", "split")  # of such datasets
_CLIP = re.compile(r"(.+)_(\d{6})_(\d{6})")  # as Kinetics names a clip: the video, its first second and its last
_DEPTH = 3  # of folders, as in videos/train/archery/
_LABEL_FOLDERS = ("annotations", "annotation", "labels", "captions")


def _key(name: str) -> str:
    """ActivityNet's files and captions have a `v_` that its labels lack. An id of 11 signs may itself start so."""
    stem = name_parts(name)[0]
    return stem if len(stem) == 11 else stem.removeprefix("v_")


def _key_of_clip(name: str) -> str:
    return _key(clip[1] if (clip := _CLIP.fullmatch(name_parts(name)[0])) else name)


def _names_of(reading: Reading, video_id: str) -> list[str]:
    return [*(shown(source.uri) for source in reading.videos.metadata(video_id).sources), video_id]


def clip_start_s(reading: Reading, video_id: str) -> int | None:
    """Where a clip starts in the video from which it was cut, if its name says so."""
    clips = (_CLIP.fullmatch(name_parts(name)[0]) for name in _names_of(reading, video_id))
    return next((int(clip[2]) for clip in clips if clip and clip[2] < clip[3]), None)


def registered(reading: Reading, name: str) -> str | None:
    return reading.videos.find(name, _key(name), f"v_{name}")


def find_named(reading: Reading, names: Collection[str], *, clips: bool = False) -> dict[str, list[str]]:
    """The video of each name that has one. With `clips`, those that were cut from it will do.

    It looks under `--root`, then among the dataset's videos; or without that flag there first, then beside the file.
    """
    if reading.options.video:
        return {name: [video_id] for name, video_id in _chosen(reading, names).items()}
    root, found = reading.options.root, dict[str, list[str]]()
    folder = root or reading.path.absolute().parent
    if not root:
        folder = folder.parent if folder.name.casefold() in _LABEL_FOLDERS else folder
        found |= _in_dataset(reading, names, clips)
    paths = _on_disk(reading, folder, [name for name in names if name not in found], clips)
    if root:
        found |= _in_dataset(reading, [name for name in names if name not in paths], clips)
    reading.skip_missing([name for name in names if name not in found and name not in paths], [folder])

    every = list(dict.fromkeys(path for of_name in paths.values() for path in of_name))
    files, folders = [x for x in every if not x.is_dir()], [x for x in every if x.is_dir()]
    video_of = dict(
        zip(files, reading.register_available([str(x.relative_to(folder)) for x in files], [folder]), strict=True)
    )
    video_of |= zip(folders, register_available_pictures(reading, folders), strict=True)
    found |= {name: [video_id for x in of_name if (video_id := video_of[x])] for name, of_name in paths.items()}

    name_of: dict[str, str] = {}
    for name, video_ids in found.items():
        for video_id in video_ids:
            if name_of.setdefault(video_id, name) != name:
                raise reading.error(f"{name_of[video_id]!r} and {name!r} both match the video {video_id!r}.")
            reading.cover(video_id)
    return {name: found[name] for name in names if found.get(name)}


def _chosen(reading: Reading, names: Collection[str]) -> dict[str, str]:
    video_id = reading.video()
    keys = {key(name) for name in _names_of(reading, video_id) for key in (_key, _key_of_clip)}
    matches = [name for name in names if len(names) == 1 or _key(name) in keys]
    if names and not matches:
        raise reading.error(f"it labels several videos ({some(names)}), and none has the name of {video_id!r}.")
    reading.leave_out("other video", len(names) - len(matches))
    return dict.fromkeys(matches[:1], video_id)


def _in_dataset(reading: Reading, names: Collection[str], clips: bool) -> dict[str, list[str]]:
    found = {name: [video_id] for name in names if (video_id := registered(reading, name))}
    if clips and len(found) < len(names):
        cut_from: dict[str, list[str]] = defaultdict(list)
        for video_id in reading.videos.ids:
            for key in {_key_of_clip(x) for x in _names_of(reading, video_id) if _key_of_clip(x) != _key(x)}:
                cut_from[key].append(video_id)
        found = {name: cut_from[_key(name)] for name in names if _key(name) in cut_from} | found
    return found


def _on_disk(reading: Reading, folder: Path, names: list[str], clips: bool) -> dict[str, list[Path]]:
    if not names:
        return {}
    wanted, by_key = set(map(_key, names)), defaultdict[str, list[Path]](list)
    for path in _media_under(folder, lambda name: _key(name) in wanted or (clips and _key_of_clip(name) in wanted)):
        by_key[_key(path.name)].append(path)
    by_name: dict[str, list[Path]] = defaultdict(list)
    for key, paths in by_key.items():
        files = [path for path in paths if path.is_file()]  # rather than the pictures that were extracted from them
        # Some downloaders save a video under each of its classes.
        distinct = list({path.stat().st_size: path for path in reversed(files)}.values())[::-1] or paths
        if len(distinct) > 1:
            raise reading.error(
                f"the video {key!r} may be each of {some(map(str, distinct), 3)}. "
                "Give the folder of the right ones with --root, or register them with add-video."
            )
        if key in wanted or _key_of_clip(key) not in by_key:  # the whole video rather than its clips
            by_name[key if key in wanted else _key_of_clip(key)] += distinct
    return {name: by_name[_key(name)] for name in names if _key(name) in by_name}


def _media_under(root: Path, is_wanted: Callable[[str], bool]) -> Iterator[Path]:
    """Video files and folders of pictures, in a fixed order."""
    suffixes = tuple(VIDEO_SUFFIXES)
    for folder, files in walk(root, _DEPTH):
        if folder != root and is_wanted(folder.name) and any(x.lower().endswith(PICTURE_SUFFIXES) for x in files):
            yield folder
        videos = (name for name in files if name.lower().endswith(suffixes))
        yield from (path for name in videos if is_wanted(name) and (path := folder / name).is_file())
