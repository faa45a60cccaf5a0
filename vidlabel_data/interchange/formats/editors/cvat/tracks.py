"""The frames of a task's tracks, where the file leaves some out.

CVAT itself lists a track on every frame but the deleted ones. Files written for upload list only key shapes.
"""

from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from vidlabel_data.errors import LabelFileError
from vidlabel_data.interchange.formats.editors.cvat.figures import Figure
from vidlabel_data.interchange.formats.editors.cvat.tasks import Task
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.limits import check_fits_in_memory


class Stretch(NamedTuple):
    """A listed shape that is in view, and the frames between it and the next one, or the task's end."""

    figure: Figure
    target: Figure | None
    between: range


def fill_tracks(
    reading: Reading, video_id: str, task: Task, tracks: list[list[Figure]], is_dumped: bool
) -> list[list[Figure]]:
    """Each track on all frames on which it is in view. `is_dumped` says that the file bears CVAT's time stamp."""
    length = reading.frames_of(video_id).stop
    stretches = [list(_stretches(track, task, length, is_dumped)) for track in tracks]
    every = [stretch for own in stretches for stretch in own]
    reading.leave_out("outside (the object is not in view)", sum(map(len, tracks)) - len(every))
    reading.check_frames(video_id, listed := [stretch.figure.frame for stretch in every])
    reading.check_rows(sum(1 + len(stretch.between) for stretch in every))
    size = sum(stretch.figure.values.nbytes * len(stretch.between) for stretch in every)
    check_fits_in_memory(size, f"{reading.path}: its interpolated shapes", "Export each job.", LabelFileError)
    lists_all = any(not x.figure.is_key or (is_dumped and x.target and not x.between) for x in every)
    # Programs copy CVAT's <meta>. But where CVAT skips a frame, it does so in every track.
    lists_all = lists_all and set(listed).isdisjoint(frame for x in every if x.target for frame in x.between)
    deleted = {frame for stretch in every for frame in stretch.between}.difference(listed) if lists_all else set()
    reading.lose(video_id, sorted(deleted), "frames that were deleted in CVAT")

    def filled(stretch: Stretch) -> Iterator[Figure]:
        yield stretch.figure
        for frame in stretch.between if not lists_all and (stretch.target or stretch.figure.is_key) else ():
            reading.summary.note("Shapes between a track's listed frames were interpolated, as CVAT shows them.")
            yield stretch.figure.towards(stretch.target, frame)

    return [[figure for stretch in own for figure in filled(stretch)] for own in stretches]


def _stretches(track: list[Figure], task: Task, length: int, is_dumped: bool) -> Iterator[Stretch]:
    track = sorted(track, key=lambda figure: figure.frame)
    # CVAT writes a plain shape as a track. Near a task's end, and in a project's later tasks, it does not close it.
    is_plain_shape = is_dumped and len(track) == 1
    stays = task.last is not None and not is_plain_shape and all("keyframe" in x.element.attrib for x in track[-1:])
    for figure, target in zip_longest(track, track[1:]):
        if not figure.is_outside:
            end = target.frame if target else (task.last or 0) + 1 if stays else figure.frame
            yield Stretch(figure, target, range(figure.frame + task.step, min(end, length), task.step))
