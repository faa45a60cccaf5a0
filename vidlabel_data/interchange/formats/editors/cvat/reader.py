"""Which video and frame each track and picture of a CVAT file belongs to."""

import re
from collections import defaultdict
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from vidlabel_data.errors import brief, some
from vidlabel_data.interchange.footage.pictures import LabelledImage, place_pictures
from vidlabel_data.interchange.formats.editors.cvat import figures
from vidlabel_data.interchange.formats.editors.cvat.document import parse, text_of
from vidlabel_data.interchange.formats.editors.cvat.figures import Figure
from vidlabel_data.interchange.formats.editors.cvat.groups import Drawn
from vidlabel_data.interchange.formats.editors.cvat.labels import Keypoints, declare_labels
from vidlabel_data.interchange.formats.editors.cvat.objects import add_drawn, add_tags
from vidlabel_data.interchange.formats.editors.cvat.tasks import Task, tasks_by_video, tasks_of
from vidlabel_data.interchange.formats.editors.cvat.tracks import fill_tracks
from vidlabel_data.interchange.geometry.inset import stated_size
from vidlabel_data.interchange.parsing.fields import Fields
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.splits import set_split, split_of

PARTS = Fields("parts", read="version|meta|track|image")
TRACKS = Fields("tracks", read="id|label|source|task_id|subset|group_id")
IMAGES = Fields("images", read="id|name|width|height|task_id|subset", harmless="job_id")


def read(reading: Reading) -> None:
    root = parse(reading)
    _check_fields(reading, root)
    if export_id := text_of(root, "meta/vidlabel_export"):
        reading.export_ids.add(export_id)
    tasks, keypoints = tasks_of(reading, root), declare_labels(reading, root)
    tracks, images = (_by_task(reading, tasks, root.findall(kind)) for kind in ("track", "image"))
    is_dumped, lists_images = root.find("meta/dumped") is not None, any(images.values())
    of_pictures = {x.id: x for x in tasks if lists_images and not tracks[x.id] and _are_pictures(x, images[x.id])}
    by_video = tasks_by_video([task for task in tasks if task.id not in of_pictures])
    # Our export names its task by the video's id. The file's name may be any video's, as MOT's `img1` is.
    names = [(own[0].name, own[0].source) if export_id else given for given, own in by_video]
    for (_, own), video_id in zip(by_video, reading.several_videos(names), strict=True):
        if video_id is None:
            reading.leave_out(
                "of another video", sum(len(x) for task in own for x in tracks[task.id] + images[task.id])
            )
            continue
        drawn: list[Drawn] = []
        for task in own:
            task.cover(reading, video_id, is_alone=len(own) == 1)
            if tracks[task.id] or not lists_images:
                drawn += _read_tracks(reading, video_id, task, tracks[task.id], keypoints, is_dumped)
            frames = [(task.frame(reading, image.attrib["id"]), image) for image in images[task.id]]
            drawn += _read_images(reading, video_id, frames, keypoints, task.step)
        add_drawn(reading, video_id, drawn, own[0].size)
        _set_split(reading, video_id, [task.subset for task in own])
    if of_pictures:
        _add_pictures(reading, [(x, image) for x in of_pictures.values() for image in images[x.id]], keypoints)


def _check_fields(reading: Reading, root: Element) -> None:
    reading.check_fields(PARTS, {part.tag for part in root})
    for fields, path in ((TRACKS, "track"), (IMAGES, "image")):
        reading.check_fields(fields, {name for part in root.iterfind(path) for name in part.attrib})
        shapes = (shape for shape in root.iterfind(f"{path}//*") if shape.tag != "attribute")
        reading.check_fields(figures.FIELDS, {name for shape in shapes for name in shape.attrib})


def _by_task(reading: Reading, tasks: Sequence[Task], parts: Sequence[Element]) -> dict[str, list[Element]]:
    found: dict[str, list[Element]] = {task.id: [] for task in tasks}
    for part in parts:
        if (task_id := tasks[0].id if len(tasks) == 1 else part.get("task_id")) not in found:
            number = brief(part.get("id"))
            raise reading.error(f"its {part.tag} {number} is of no task that it lists. Export each task.")
        found[task_id].append(part)
    return found


def _are_pictures(task: Task, images: Sequence[Element]) -> bool:
    if task.mode:
        return task.mode != "interpolation"
    return not all(re.fullmatch(r"frame_\d{6,}", image.get("name", "")) for image in images)


def _set_split(reading: Reading, video_id: str, subsets: Sequence[str]) -> None:
    splits = dict.fromkeys(split_of(reading, None if subset == "default" else subset) for subset in subsets)
    if len(splits) == 1:
        set_split(reading, video_id, next(iter(splits)))
    else:
        finding = f"the video {video_id!r} has tasks in the subsets {some(dict.fromkeys(subsets))}"
        reading.doubt("videos in two splits", f"{finding}, so it gets no split. Part it with views.")


def _read_tracks(
    reading: Reading, video_id: str, task: Task, tracks: Sequence[Element], keypoints: Keypoints, is_dumped: bool
) -> list[Drawn]:
    ids = [track.get("id") for track in tracks]
    keys = ids if all(ids) and len(set(ids)) == len(ids) else list(map(str, range(len(ids))))
    listed = []
    for track in tracks:
        names, shapes = keypoints.get(track.attrib["label"].strip(), {}), [x for x in track if x.tag != "attribute"]
        listed.append([Figure.of(shape, task.frame(reading, shape.attrib["frame"]), names) for shape in shapes])
    filled = fill_tracks(reading, video_id, task, listed, is_dumped)
    if task.last is not None:
        end = min(task.last + 1, reading.frames_of(video_id).stop)
        reading.mark_inspected(video_id, range(task.first, end, task.step))
    return [Drawn(*parts) for parts in zip(tracks, keys, filled, strict=True)]


def _add_pictures(reading: Reading, images: Sequence[tuple[Task, Element]], keypoints: Keypoints) -> None:
    """An export with its pictures has them under `images/`, and a project's under `images/<subset>/`."""
    here = reading.path.absolute().parent
    folders = reading.root_or(here / "images", here)

    def picture(image: Element) -> LabelledImage:
        name, nested = image.attrib["name"], f"{image.get('subset', '.')}/{image.attrib['name']}"
        is_nested = "subset" in image.attrib and any((folder / nested).is_file() for folder in folders)
        return LabelledImage(nested if is_nested else name, _size(image), None, None)

    frames: dict[str, list[tuple[int, Element]]] = defaultdict(list)
    places = place_pictures(reading, [picture(image) for _, image in images], folders)
    for (task, image), place in zip(images, places, strict=True):
        if place is None:
            reading.leave_out("of another video", len(image))
            continue
        frames[place[0]].append((place[1], image))
        _set_split(reading, place[0], [image.get("subset", task.subset)])
    for video_id, own in frames.items():
        if len({frame for frame, _ in own}) < len(own):
            raise reading.error(f"several of its pictures match {video_id!r}. Export it with its images.")
        add_drawn(reading, video_id, _read_images(reading, video_id, own, keypoints, step=1), _size(own[0][1]))


def _read_images(
    reading: Reading, video_id: str, frames: Sequence[tuple[int, Element]], keypoints: Keypoints, step: int
) -> list[Drawn]:
    """This layout lists every frame that was not deleted, and says nothing of tracks."""
    for size in {_size(image) for _, image in frames} - {None}:
        reading.cover(video_id, size)
    tags = [(frame, tag) for frame, image in frames for tag in image.iterfind("tag")]
    shapes = [
        Figure.of(shape, frame, keypoints.get(shape.attrib["label"].strip(), {}))
        for frame, image in frames
        for shape in image
        if shape.tag not in ("tag", "attribute")
    ]
    drawn = [Drawn(shape.element, None, [shape]) for shape in shapes if not shape.is_outside]
    reading.leave_out("outside (the object is not in view)", len(shapes) - len(drawn))
    add_tags(reading, video_id, tags, step)
    if frames and (shapes or not tags):  # whoever only tags frames has not searched them for objects
        length = reading.frames_of(video_id).stop
        reading.mark_inspected(video_id, [frame for frame, _ in frames if frame < length])
    return drawn


def _size(image: Element) -> tuple[int, int] | None:
    width, height = int(image.get("width") or 0), int(image.get("height") or 0)
    return stated_size(width, height)
