"""One video's part of a returned file, in the terms of one export: which parts, labels and frames came back."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vidlabel_data.interchange.corrections.items import Item, Track, file_items
from vidlabel_data.interchange.corrections.likeness import Likeness
from vidlabel_data.interchange.export.filters import frame_ranges
from vidlabel_data.interchange.export.record import ExportRecord, Part
from vidlabel_data.interchange.formats.objects.mot_dialects import CLASSES
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.intervals import Intervals, Ints
from vidlabel_data.spec.labelled import as_intervals

_TOOLS_WITHOUT_POSE_BOXES = ("sleap", "deeplabcut", "cvat")
_CONVERTED_PX = 0.02  # what another format than the export's may round away besides


@dataclass
class Returned:
    """Frames are the video's own."""

    reading: Reading
    video_id: str
    items: list[Item]
    listed: set[int] | None  # the frames that it names. None where a frame without objects has no entry
    vouched: set[int]  # those that it says are labelled in full
    lost: set[int]  # those with an object that the reader had to leave out
    stated: Intervals[Ints] | None  # those that `--frames` says were reviewed

    @classmethod
    def of(cls, reading: Reading, video_id: str) -> "Returned":
        offset = reading.options.frame_offset
        items = file_items(reading.take_draft(video_id), offset)
        if items:
            reading.check_frames(video_id, [min(x.first for x in items), max(x.last for x in items)])
        vouched, named, lost = (
            {frame + offset for frame in frames.get(video_id, ())}
            for frames in (reading.inspected, reading.listed, reading.lost_objects)
        )
        # MOT's reader infers its frames from the rows, and the first or last may have been deleted.
        name = reading.format.name
        is_of_all_frames = name in ("mot", "mosaic_tracks") or (
            name == "cvat_video" and video_id not in reading.inspected
        )
        listed = None if is_of_all_frames else vouched | named | lost | {x.first for x in items}
        stated = None if reading.options.frames is None else as_intervals(frame_ranges(reading.options.frames))
        return cls(reading, video_id, items, listed, vouched, lost, stated)

    def likeness(self, record: ExportRecord, items: Sequence[Item], sent: Sequence[Item]) -> Likeness:
        """An editor that wrote the file anew may have dropped a whole part, such as all masks. No person did that."""
        reading, held = self.reading, set(record.holds)
        is_converted = reading.format.name != record.format
        if is_converted or (record.format == "coco" and record.export_id not in reading.export_ids):
            has: dict[Part, bool] = {
                "mask": any(x.mask for x in items),
                "keypoints": any(x.keypoints for x in items),
                "visibility": any(point[2] == 1 for x in items for point in x.keypoints or ()),
                "ignore": any(x.is_ignored for x in items),
                "name": any("subject" in x.notes for x in items),
                "track": _has_tracks(items, sent),
            }
            held -= {part for part, is_there in has.items() if not is_there}
        return Likeness(
            held,
            record.rounding_px + _CONVERTED_PX * is_converted,
            reading.videos.metadata(self.video_id).display_size,
            poses_have_boxes=record.format not in ("sleap_slp", "cvat_video")
            and reading.format.tool not in _TOOLS_WITHOUT_POSE_BOXES,
            shifts_old_points=record.format == "sleap_slp",
            box_step=_step([edge for x in items for edge in x.box or ()]),
            point_step=_step([value for x in items for point in x.keypoints or () for value in point[:2]]),
        )

    def of_sort(self, record: ExportRecord, today: Callable[[str], str]) -> tuple[list[Item], dict[str, str]]:
        """Copies of the objects or the bouts, whichever went out, and today's name for each of their labels."""
        items = [x for x in self.items if (x.box is None) == (record.sort == "markers")]
        labels = {name: today(self._as_written(name, record)) for name in dict.fromkeys(x.label for x in items)}
        return [replace(x, label=labels[x.label], track=Track(), notes=dict(x.notes)) for x in items], labels

    def _as_written(self, label: str, record: ExportRecord) -> str:
        """MOT has only numbers, and the list of their names may not have come back with it."""
        options, path = self.reading.options, self.reading.path
        if record.format != "mot" or options.classes or options.label or label in options.rename.values():
            return label
        if "label" not in record.holds and label == CLASSES[0]:  # what the reader calls objects without a class
            return record.labels[0]
        names = CLASSES if set(record.labels) <= set(CLASSES) else record.labels
        if found := re.fullmatch(r"class_(\d+)", label):
            number = int(found[1])
        elif label in CLASSES and path.suffix == ".txt" and not path.with_name("labels.txt").exists():
            number = CLASSES.index(label) + 1
        else:
            return label
        return names[number - 1] if 0 < number <= len(names) else label


def _step(coordinates: Sequence[float]) -> float:
    """Some editors save whole pixels or tenths. Then all of the file's coordinates show it."""
    values = np.array(coordinates, np.float64)
    return next((x for x in (1.0, 0.1) if np.allclose(values, np.round(values / x) * x, rtol=0, atol=1e-3)), 0.0)


def _has_tracks(items: Sequence[Item], sent: Sequence[Item]) -> bool:
    """A reader ties each mask to its box by a track of one frame, whatever the file has."""
    lengths, numbers_sent = Counter(x.file_track for x in items), {x.file_track for x in sent}
    is_any_long = len(numbers_sent - {None}) < sum(x.file_track is not None for x in sent)
    return any(x.file_track is not None and (not x.mask or lengths[x.file_track] > 1 or not is_any_long) for x in items)
