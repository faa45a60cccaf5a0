"""Which of a video's annotations and predictions is imported."""

import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from vidlabel_data.errors import brief, some
from vidlabel_data.interchange.formats.editors.label_studio.clock import Clock
from vidlabel_data.interchange.formats.editors.label_studio.layouts import read_tasks
from vidlabel_data.interchange.formats.editors.label_studio.media import find_videos, video_fields
from vidlabel_data.interchange.formats.editors.label_studio.records import Annotation, Task
from vidlabel_data.interchange.formats.editors.label_studio.regions import add_boxes, add_markers, regions_of
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.splits import set_split, split_of

_DOWNLOAD = re.compile(r"(.*project-\d+)-at-\d{4}(-\d\d){4}-[0-9a-f]{8}( ?\(\d+\))?\.json")


class Answer(NamedTuple):
    task: Task
    annotation: Annotation
    is_predicted: bool


def read(reading: Reading) -> None:
    if download := _DOWNLOAD.fullmatch(reading.source):  # the name holds the time, so a newer one would double rows
        reading.source = f"{download[1]}.json"
    by_path: dict[str, list[Task]] = defaultdict(list)  # JSON-MIN repeats a task for each of its annotations
    for task in read_tasks(reading):
        by_path[_path_of(reading, task)].append(task)
    answers = {path: answer for path, tasks in by_path.items() if (answer := _chosen(reading, path, tasks))}
    has_boxes = any(x.type == "videorectangle" for answer in answers.values() for x in answer.annotation.result or ())
    controls: dict[str, set[str]] = defaultdict(set)
    for answer, video_id in zip(answers.values(), find_videos(reading, list(answers)), strict=True):
        if video_id is None:
            continue
        reading.cover(video_id)
        set_split(reading, video_id, split_of(reading))
        regions = regions_of(reading, video_id, answer.annotation, answer.is_predicted)
        clock = Clock(reading, video_id, answer.task, [region.value for region in regions], answer.is_predicted)
        if boxes := [region for region in regions if region.value.sequence]:
            add_boxes(reading, video_id, boxes, clock)
        add_markers(reading, video_id, [region for region in regions if not region.value.sequence], clock)
        # Other kinds of track are left out, so a frame without a box need not be empty.
        kinds = {result.type for result in answer.annotation.result or () if "sequence" in result.value}
        is_complete = not any(kind.startswith("video") and kind != "videorectangle" for kind in kinds)
        if has_boxes and is_complete and not answer.is_predicted and reading.videos.metadata(video_id).frame_count:
            reading.mark_inspected(video_id, clock.frames)
        for region in regions:
            for choice in region.value.choices:
                controls[choice].add(region.control)
    if shared := [choice for choice, names in controls.items() if len(names) > 1]:
        reading.doubt(
            "choices of several questions",
            f"{some(shared)} answers several questions, and is one label for all. A row's `control` says which.",
        )


def _path_of(reading: Reading, task: Task) -> str:
    """Empty if the task has no data, as with a model's bare answer."""
    fields = video_fields(task.data)
    if len(set(fields.values())) > 1:
        answers = [x for x in (*task.annotations, *task.predictions) if isinstance(x, Annotation)]
        targets = {result.to_name for answer in answers for result in answer.result or ()} - {""} or {"video"}
        if len(targets) > 1 or (target := targets.pop()) not in fields:
            raise reading.error(
                f"its task {brief(task.id)} has several videos ({some(fields)}), and no row can span them."
            )
        return fields[target]
    if task.data and not fields and not reading.options.video:
        raise reading.error(
            f"its task {brief(task.id)} names no video among {some(task.data)}. "
            "Export a project of pictures as COCO, or name the video with --video ID."
        )
    return next(iter(fields.values()), "")


def _chosen(reading: Reading, path: str, tasks: Sequence[Task]) -> Answer | None:
    """Only one, since two would hold each object twice. A person's goes before a model's."""
    if not path and len(tasks) > 1:
        raise reading.error(f"its {len(tasks)} records name no videos, so they cannot be told apart. Export the tasks.")
    every = [Answer(task, annotation, False) for task in tasks for annotation in task.annotations]
    submitted = [answer for answer in every if not answer.annotation.was_cancelled]
    predicted = [Answer(task, x, True) for task in tasks for x in task.predictions if isinstance(x, Annotation)]
    reading.leave_out("cancelled annotation", len(every) - len(submitted))
    reading.leave_out("draft", sum(len(task.drafts) for task in tasks))
    reading.leave_out("prediction given only by its id", sum(len(x.predictions) for x in tasks) - len(predicted))
    reading.leave_out("prediction for an annotated task", len(predicted) if submitted else 0)
    if not (answers := submitted or predicted):
        reading.leave_out("task without labels")
        return None
    reading.leave_out(f"another {'annotation' if submitted else 'prediction'} of the same video", len(answers) - 1)
    annotators = list(dict.fromkeys(answer.annotation.annotator for answer in submitted))
    if preferred := next((name for name in reading.options.annotators if name in annotators), None):
        answers = [answer for answer in answers if answer.annotation.annotator == preferred]
    answers = [answer for answer in answers if answer.annotation.ground_truth] or answers
    if len(rivals := list(dict.fromkeys(answer.annotation.annotator for answer in answers))) > 1:
        raise reading.ambiguous(
            f"{path!r} as annotator {brief(rivals[0])} labelled it",
            f"as annotator {brief(rivals[1])} did",
            f"Pass --annotators {shlex.quote(','.join(rivals))} or another order: "
            "each video takes the first who labelled it.",
        )
    return max(reversed(answers), key=lambda answer: str(answer.annotation.updated_at or ""))
