"""What `<meta>` says of the footage: which video, and which of its frames."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from xml.etree.ElementTree import Element

from vidlabel_data.interchange.formats.editors.cvat.document import text_of
from vidlabel_data.interchange.geometry.inset import stated_size
from vidlabel_data.interchange.parsing.fields import Fields
from vidlabel_data.interchange.reading import Reading

FIELDS = Fields(
    "tasks",
    read="id|name|size|mode|subset|start_frame|stop_frame|frame_filter|labels|original_size|source|flipped",
    harmless="overlap|bugtracker|created|updated|segments|owner|assignee|z_order|video_attributes",
)


@dataclass
class Task:
    """Or a job, which is a stretch of a task. Frames are the video's own, also where a task takes every n-th."""

    id: str
    name: str
    source: str
    subset: str
    mode: str  # "interpolation" for a video, "annotation" for pictures
    is_job: bool
    size: tuple[int, int] | None
    first: int
    last: int | None
    step: int
    count: int | None
    offset: int = 0  # what a project adds to the frames, so that they run on through the tasks of a subset

    def frame(self, reading: Reading, written: str) -> int:
        frame = int(written) - self.offset
        # The frame that ends a shape may lie one step past the task.
        if self.offset and self.last is not None and not self.first <= frame <= self.last + self.step:
            raise reading.error(
                f"its frame {written} is not among those of the task {self.name!r}, which follow from the tasks "
                "listed before it. Export that task on its own."
            )
        return frame

    def cover(self, reading: Reading, video_id: str, is_alone: bool) -> None:
        """Hold the task's facts against the video."""
        length = self.count if self.last is None else self.last + 1
        if length and (spare := reading.videos.length(video_id) - length) > 0:
            is_part = self.is_job or self.first > 0 or not is_alone or (self.last is None and self.step > 1)
            length = None if is_part or spare < self.step else length
        reading.cover(video_id, self.size, length)
        if self.is_job and self.last is not None:
            reading.speak_for(video_id, self.first, self.last)


def tasks_of(reading: Reading, root: Element) -> list[Task]:
    meta = next(root.iterfind("meta"), Element("meta"))
    listed = meta.findall("project/tasks/task") or meta.findall("task") or meta.findall("job") or [Element("task")]
    reading.check_fields(FIELDS, {field.tag for element in listed for field in element})
    if text_of(meta, "*/flipped").lower() == "true":
        raise reading.error("its pictures were turned over for labelling (<flipped>). Turn its shapes back first.")
    tasks = [_task(element, meta) for element in listed]
    for before, task in pairwise(tasks):
        # Tasks are listed by subset and id. No subset and one named "default" are two, but are written alike.
        if task.subset == before.subset and int(task.id) > int(before.id):
            if before.count is None:
                raise reading.error(f"its task {before.name!r} has no <size>, which places the next one's frames.")
            task.offset = before.offset + before.first + before.step * before.count
    return tasks


def tasks_by_video(tasks: Sequence[Task]) -> list[tuple[tuple[str, str], list[Task]]]:
    """The names of each video, and its tasks. Tasks on one file name are of one video if they share no frames."""
    by_source: dict[str, list[Task]] = defaultdict(list)
    for task in tasks:
        by_source[task.source].append(task)
    found = []
    for source, own in by_source.items():
        pairs = pairwise(sorted(own, key=lambda task: task.first))
        if source and all(before.last is not None and before.last < after.first for before, after in pairs):
            found.append(((source, own[0].name), own))
        else:
            found += [((task.name, source), [task]) for task in own]
    return found


def _task(element: Element, meta: Element) -> Task:
    def text(path: str) -> str:
        return text_of(element, path) or text_of(meta, path)

    def number(path: str) -> int | None:
        return int(text(path)) if text(path) else None

    width, height = number("original_size/width"), number("original_size/height")
    step = re.search(r"step\s*=\s*(\d+)", text("frame_filter"))
    return Task(
        id=text("id"),
        name=text("name"),
        source=text("source"),
        subset=text("subset"),
        mode=text("mode"),
        is_job=element.tag == "job",
        size=stated_size(width, height),
        first=number("start_frame") or 0,
        last=number("stop_frame"),
        step=max(1, int(step[1])) if step else 1,
        count=number("size"),
    )
