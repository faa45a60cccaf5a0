"""Which video and frame each track and picture of a CVAT file belongs to."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from vidlabel_data.interchange.fields import Fields
from vidlabel_data.interchange.formats.editors.cvat import figures
from vidlabel_data.interchange.formats.editors.cvat.document import parse, text_of
from vidlabel_data.interchange.formats.editors.cvat.figures import Figure
from vidlabel_data.interchange.formats.editors.cvat.groups import Drawn
from vidlabel_data.interchange.formats.editors.cvat.labels import declare_labels
from vidlabel_data.interchange.formats.editors.cvat.objects import add_drawn, add_tags
from vidlabel_data.interchange.formats.editors.cvat.tasks import Task, tasks_of
from vidlabel_data.interchange.formats.editors.cvat.tracks import fill_tracks
from vidlabel_data.interchange.pictures import LabelledImage, place_pictures
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.splits import set_split, split_of

PARTS = Fields("parts", read="version|meta|track|image")
TRACKS = Fields("tracks", read="id|label|source|task_id|subset|group_id")
IMAGES = Fields("images", read="id|name|width|height|task_id|subset", harmless="job_id")

Keypoints = dict[str, tuple[str, ...]]  # their names, by label


def read(reading: Reading) -> None:
    root = parse(reading)
    _check_fields(reading, root)
    if export_id := text_of(root, "meta/vidlabel_export"):
        reading.export_ids.add(export_id)
    tasks, keypoints = tasks_of(reading, root), declare_labels(reading, root)
    tracks, images = (_by_task(reading, tasks, root.findall(kind)) for kind in ("track", "image"))
    of_pictures = {task.id for task in tasks if not tracks[task.id] and _are_pictures(task, images[task.id])}
    of_videos = [task for task in tasks if task.id not in of_pictures]
    uses = Counter(task.source for task in of_videos)
    names = [(x.source, x.name) if uses[x.source] == 1 and x.source else (x.name, x.source) for x in of_videos]
    for task, video_id in zip(of_videos, reading.several_videos(names), strict=True):
        if video_id is None:
            reading.leave_out("of another video", sum(map(len, tracks[task.id] + images[task.id])))
            continue
        task.cover(reading, video_id)
        _set_split(reading, video_id, task.subset)
        if tracks[task.id] or not images[task.id]:
            _add_tracks(reading, video_id, task, tracks[task.id], keypoints, root.find("meta/dumped") is not None)
        if images[task.id]:
            frames = [(task.frame(reading, image.attrib["id"]), image) for image in images[task.id]]
            _add_images(reading, video_id, frames, keypoints, task.step)
    if of_pictures:
        _add_pictures(reading, [(x, image) for x in tasks if x.id in of_pictures for image in images[x.id]], keypoints)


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
            raise reading.error(f"its {part.tag} {part.get('id')} is of no task that it lists. Export each task.")
        found[task_id].append(part)
    return found


def _are_pictures(task: Task, images: Sequence[Element]) -> bool:
    if task.mode:
        return bool(images) and task.mode != "interpolation"
    return not all(re.fullmatch(r"frame_\d{6,}", image.get("name", "")) for image in images)


def _set_split(reading: Reading, video_id: str, subset: str) -> None:
    set_split(reading, video_id, split_of(reading, None if subset == "default" else subset))


def _add_tracks(
    reading: Reading, video_id: str, task: Task, tracks: Sequence[Element], keypoints: Keypoints, is_dumped: bool
) -> None:
    ids = [track.get("id") for track in tracks]
    keys = ids if all(ids) and len(set(ids)) == len(ids) else list(map(str, range(len(ids))))
    listed = []
    for track in tracks:
        names, shapes = keypoints.get(track.attrib["label"].strip(), ()), [x for x in track if x.tag != "attribute"]
        listed.append([Figure.of(shape, task.frame(reading, shape.attrib["frame"]), names) for shape in shapes])
    filled = fill_tracks(reading, video_id, task, listed, is_dumped)
    add_drawn(reading, video_id, [Drawn(*parts) for parts in zip(tracks, keys, filled, strict=True)], task.size)
    if task.last is not None:
        end = min(task.last + 1, reading.videos.length(video_id) - reading.options.frame_offset)
        reading.mark_inspected(video_id, range(task.first, end, task.step))


def _add_pictures(reading: Reading, images: Sequence[tuple[Task, Element]], keypoints: Keypoints) -> None:
    """An export with its pictures has them under `images/`, and a project's under `images/<subset>/`."""
    here = reading.path.absolute().parent
    folders = [reading.options.root] if reading.options.root else [here / "images", here]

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
        _set_split(reading, place[0], image.get("subset", task.subset))
    for video_id, own in frames.items():
        if len({frame for frame, _ in own}) < len(own):
            raise reading.error(f"several of its pictures match {video_id!r}. Export it with its images.")
        _add_images(reading, video_id, own, keypoints, step=1)


def _add_images(
    reading: Reading, video_id: str, frames: Sequence[tuple[int, Element]], keypoints: Keypoints, step: int
) -> None:
    """This layout lists every frame that was not deleted, and says nothing of tracks."""
    for size in (sizes := {_size(image) for _, image in frames} - {None}):
        reading.cover(video_id, size)
    tags = [(frame, tag) for frame, image in frames for tag in image.iterfind("tag")]
    shapes = [
        Figure.of(shape, frame, keypoints[shape.attrib["label"].strip()])
        for frame, image in frames
        for shape in image
        if shape.tag not in ("tag", "attribute")
    ]
    drawn = [Drawn(shape.element, None, [shape]) for shape in shapes if not shape.is_outside]
    reading.leave_out("outside (the object is not in view)", len(shapes) - len(drawn))
    add_drawn(reading, video_id, drawn, next(iter(sizes), None))
    add_tags(reading, video_id, tags, step)
    if shapes or not tags:  # whoever only tags frames has not searched them for objects
        length = reading.videos.length(video_id) - reading.options.frame_offset
        reading.mark_inspected(video_id, [frame for frame, _ in frames if frame < length])


def _size(image: Element) -> tuple[int, int] | None:
    width, height = int(image.get("width") or 0), int(image.get("height") or 0)
    return (width, height) if width and height else None
