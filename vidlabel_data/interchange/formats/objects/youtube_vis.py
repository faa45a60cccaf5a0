"""YouTube-VIS and OVIS: an annotation is a whole track, with a mask or null for each picture of its video."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats.objects.coco_annotations import Key
from vidlabel_data.interchange.formats.objects.coco_categories import Category, declare_categories
from vidlabel_data.interchange.formats.objects.coco_file import read_sections
from vidlabel_data.interchange.formats.objects.sequences import frames_named, videos_of
from vidlabel_data.interchange.geometry.inset import stated_size
from vidlabel_data.interchange.geometry.masks import RunLengths, Segmentation, encoded_mask
from vidlabel_data.interchange.parsing.class_names import unnamed_class
from vidlabel_data.interchange.parsing.documents import validated
from vidlabel_data.interchange.parsing.fields import Fields, extra_names
from vidlabel_data.interchange.parsing.folder_walk import folders_in
from vidlabel_data.interchange.parsing.text import inert
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.rows import Shape, track_numbers
from vidlabel_data.interchange.splits import set_split, split_named, split_of

_KIND = "YouTube-VIS file"
_NAMES = re.compile(r"(?i).*(instances|annotations|train|val|test).*\.json")
_VIDEO_FIELDS = Fields("videos", "length", "license|flickr_url|coco_url|date_captured|name|video_name")
_TRACK_FIELDS = Fields("annotations", "areas|length|width|height", "track_id|instance_id|noun_phrase")
_SECTIONS = Fields("sections", "videos|annotations|categories|video_np_pairs", "info|licenses")


class Video(BaseModel):
    model_config = ConfigDict(extra="allow")

    id: Key
    file_names: list[str] = Field(min_length=1)
    width: int | None = None
    height: int | None = None

    @property
    def folder(self) -> str:
        return PureWindowsPath(self.file_names[0]).parent.as_posix()


class Track(BaseModel):
    model_config = ConfigDict(extra="allow")

    id: Key | None = None
    video_id: Key
    category_id: Key
    segmentations: list[Segmentation] | None = None
    bboxes: list[tuple[float, float, float, float] | tuple[()] | None] | None = None
    occlusion: list[str | None] | None = None  # of OVIS
    iscrowd: bool | None = None
    score: float | None = None


class Document(BaseModel):
    model_config = ConfigDict(extra="allow")

    videos: list[Video]
    annotations: list[Track] | None = None  # kept secret for validation and test
    categories: list[Category] | None = None
    video_np_pairs: Any = None  # of SA-Co: the few categories that were looked for in each video


def files(path: Path) -> list[Path]:
    """A download has a file for each split: beside the splits' folders, or in them."""
    if not path.is_dir():
        return [path]
    folders = dict.fromkeys([path, *folders_in(path, lambda folder: folder != path and any(_files_in(folder)), 2)])
    return [file for folder in folders for file in _files_in(folder)]


def _files_in(folder: Path) -> Iterator[Path]:
    named = (file for file in sorted(folder.glob("[!.]*.json")) if _NAMES.fullmatch(file.name))
    return (file for file in named if file.is_file() and recognises(LabelFile(file)))


def recognises(file: LabelFile) -> bool:
    if file.path.is_dir():
        return bool(files(file.path))
    return file.has_suffix(".json") and bool(re.search(r'"(file_names|segmentations)"\s*:\s*\[', file.head))


def read(reading: Reading) -> None:
    document = validated(reading.path, read_sections(reading.path, _KIND, _compact), Document, _KIND)
    videos, tracks = document.videos, document.annotations or []
    reading.check_fields(_SECTIONS, document.model_extra or ())
    reading.check_fields(_VIDEO_FIELDS, extra_names(videos))
    reading.check_fields(_TRACK_FIELDS, extra_names(tracks))
    labels, tracks_of = _labels(reading, document.categories, tracks), _by_video(reading, videos, tracks)
    bases = _bases(reading)
    folders = [next((x / v.folder for x in bases if (x / v.folder / _names(v)[0]).is_file()), None) for v in videos]
    video_ids = videos_of(reading, [video.folder for video in videos], folders, bases[:3], list(map(_names, videos)))
    split = split_of(reading) or split_named(reading.path.absolute().parent.name)
    has_scores = any(track.score is not None for track in tracks)
    for video, video_id in zip(videos, video_ids, strict=True):
        own = tracks_of.pop(str(video.id), [])
        if video_id is None:
            reading.leave_out("tracks of a video that was left out", len(own))
            continue
        size = stated_size(video.width, video.height)
        reading.cover(video_id, size)
        set_split(reading, video_id, split)
        frames = frames_named(reading, video_id, video.file_names, video.file_names)
        keys = _track_keys(own)
        number_of = track_numbers(keys)
        shapes: list[Shape] = []
        for track, key in zip(own, keys, strict=True):
            label, canvas = labels[str(track.category_id)], size or reading.picture_size(video_id)
            shapes += _shapes(reading, track, label, number_of[key], frames, canvas)
        reading.add_shapes(video_id, shapes)
        is_predicted = any(track.score is not None for track in own) if own else has_scores
        if tracks and not is_predicted and not document.video_np_pairs:
            reading.mark_inspected(video_id, frames)
    if not tracks:
        reading.summary.note(f"{reading.source} has no annotations, so its videos were only registered.")
    elif document.video_np_pairs:
        reading.summary.note("Only some categories were looked for in each video, so no frame counts as complete.")


def _compact(record: dict[str, Any]) -> Any:
    """The masks are nearly all of a file, whose numbers would take gigabytes as lists."""
    try:
        return RunLengths.model_validate(record) if "counts" in record else record
    except ValidationError:
        return record


def _names(video: Video) -> list[str]:
    return [PureWindowsPath(name).name for name in video.file_names]


def _bases(reading: Reading) -> list[Path]:
    """Where the videos' folders are in the downloads of 2019, 2021 and OVIS, and in MMDetection's layout."""
    here = reading.path.absolute().parent
    split = split_named(reading.path.name)
    words = ("valid", "val") if split == "val" else (split,) if split else ()
    inside = [form.format(word) for word in words for form in ("{}", "{}_all_frames", "Images/{}")]
    roots = reading.root_or(here, here.parent)
    bases = [root / name / end for root in roots for name in (*inside, "") for end in ("JPEGImages", "")]
    return [base for base in bases if base.is_dir()] or roots


def _labels(reading: Reading, categories: Sequence[Category] | None, tracks: Sequence[Track]) -> dict[str, str]:
    used = dict.fromkeys(str(track.category_id) for track in tracks)
    if (classes := reading.classes) is not None:
        labels = {str(number): reading.label(name) for number, name in classes.items()}
    elif categories:
        labels = declare_categories(reading, categories, used.keys())
    else:
        labels = {key: reading.label(unnamed_class(key)) for key in sorted(used, key=lambda key: (len(key), key))}
        if labels:
            reading.summary.note("The file has no categories. To name its classes, pass --classes.")
    if unknown := [key for key in used if key not in labels]:
        raise reading.error(f"an annotation refers to the category {inert(unknown[0])}, which is not listed.")
    return labels


def _by_video(reading: Reading, videos: Sequence[Video], tracks: Sequence[Track]) -> dict[str, list[Track]]:
    by_id, found = {str(video.id): video for video in videos}, defaultdict(list)
    if len(by_id) < len(videos) or len({video.folder for video in videos}) < len(videos):
        raise reading.error("two of its videos have the same id or folder. Each needs its own.")
    for track in tracks:
        if (video := by_id.get(str(track.video_id))) is None:
            raise reading.error(f"an annotation refers to the video {track.video_id!r:.80}, which it does not list.")
        for name in ("segmentations", "bboxes", "occlusion"):
            if (values := getattr(track, name)) and len(values) != len(video.file_names):
                raise reading.error(
                    f"the annotation {track.id!r:.80} has {len(values)} {name}, but its video {video.folder!r} has "
                    f"{len(video.file_names)} pictures. It needs one for each, null where the object is absent."
                )
        found[str(track.video_id)].append(track)
    return found


def _track_keys(tracks: Sequence[Track]) -> list[object]:
    """A model's results have no ids, or all the same."""
    ids: list[object] = [None if track.id is None else str(track.id) for track in tracks]
    return ids if None not in ids and len(set(ids)) == len(ids) else list(range(1, len(ids) + 1))


def _shapes(
    reading: Reading, track: Track, label: str, number: int, frames: Sequence[int], size: tuple[int, int]
) -> Iterator[Shape]:
    for at, frame in enumerate(frames if track.segmentations or track.bboxes else ()):
        drawn = track.segmentations[at] if track.segmentations else None
        box = track.bboxes[at] if track.bboxes else None
        try:
            mask = encoded_mask(drawn, size) if drawn else None
        except ValueError as error:
            raise reading.error(f"mask {at + 1} of the annotation {track.id!r:.80} is not valid: {error}.") from None
        # Models write an empty mask or a box of zeros in the place of null.
        if not mask and not (box and any(box)):
            continue
        shape = Shape(frame, label, number, confidence=track.score, is_ignored=bool(track.iscrowd), mask=mask)
        if box and (not mask or min(box[2:]) > 0):
            shape.box = box[0], box[1], box[0] + box[2], box[1] + box[3]
        if track.occlusion and track.occlusion[at] not in (None, "no_occlusion"):
            shape.details = {"occlusion": track.occlusion[at]}
        yield shape


YOUTUBE_VIS = Format(
    "youtube_vis", "youtube-vis", recognises, read, ("root", "fps", "split", "classes", "skip_unreadable"), files=files
)
