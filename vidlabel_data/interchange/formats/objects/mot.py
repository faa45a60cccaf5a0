"""MOTChallenge: `frame, id, left, top, width, height, flag or score, ...`, with frames counted from 1."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vidlabel_data.errors import some
from vidlabel_data.interchange.footage.picture_folders import picture_names, register_available_pictures
from vidlabel_data.interchange.footage.videos import frame_in_name
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats.objects.mot_dialects import LABELS_FILE, Kind, objects_of
from vidlabel_data.interchange.formats.objects.mot_layout import (
    MotSequence,
    sequence_folders,
    sequence_of,
    sequences_in,
    without_copies,
)
from vidlabel_data.interchange.formats.objects.mot_table import WHOLE_NUMBER, read_rows
from vidlabel_data.interchange.formats.objects.sequences import pictures_of
from vidlabel_data.interchange.parsing.folder_walk import children, subfolders
from vidlabel_data.interchange.parsing.text import TEXT_SUFFIXES
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.splits import set_split
from vidlabel_data.intervals import Ints
from vidlabel_data.spec.picture_folders import is_picture_folder

_ROW = re.compile(rf'(?m)(^|\r)[ "]*({WHOLE_NUMBER})[ ",;\t]+-?({WHOLE_NUMBER})([ ",;\t]+[-+]?\.?\d[-+\de.]*){{4}}')
_TRUTH = "gt.txt"
_FILES_LOOKED_AT = 20


def recognises(file: LabelFile) -> bool:
    return file.path.is_dir() and any(sequence_folders(file.path))


def files(path: Path) -> list[Path]:
    """A tracker's results are a folder with nothing below it, and a file for each sequence."""
    if not path.is_dir() or subfolders(path) or (path / "seqinfo.ini").is_file():
        return [path]
    return [file for file in children(path, ".txt") if file.name != LABELS_FILE] or [path]


def resembles(file: LabelFile) -> bool:
    if file.path.is_dir():  # a tracker that found nothing writes an empty file
        first = [LabelFile(path) for path in files(file.path)[:_FILES_LOOKED_AT] if path.is_file()]
        filled = [each for each in first if each.head.strip()]
        return bool(filled) and all(map(resembles, filled))
    return file.has_suffix(*TEXT_SUFFIXES) and bool(_ROW.search(file.head))


def read(reading: Reading) -> None:
    named = reading.path
    sequences = _chosen(reading, sequences_in(named)) if named.is_dir() else [sequence_of(named)]
    if not sequences:
        raise reading.error("expected a sequence with gt/gt.txt or seqinfo.ini, or folders of such sequences.")
    if named.is_dir() or (sequences[0].is_visdrone and sequences[0].names):
        reading.source = _TRUTH  # whether the file, its sequence or the download was named
    for sequence, video_id in zip(sequences, _videos(reading, sequences), strict=True):
        if video_id is None:
            reading.leave_out("sequences that were left out")
            continue
        reading.path, info = sequence.rows or named, sequence.info
        reading.cover(video_id, info.size, info.seqlength, info.framerate)
        set_split(reading, video_id, reading.options.split or sequence.split)
        if sequence.rows:
            _add_rows(reading, video_id, sequence)
        else:
            reading.summary.note("Sequences without ground truth were only registered. Name det/det.txt to import it.")
    reading.path = sequences[0].rows or named if len(sequences) == 1 else named


def _chosen(reading: Reading, sequences: list[MotSequence]) -> list[MotSequence]:
    """One of the copies of a sequence, unless the dataset has the videos of others."""
    distinct = without_copies(sequences)
    if len(distinct) == len(sequences):
        return sequences
    known = [x for x in sequences if reading.videos.find(x.names[-1])]
    stems = {x.names[-1].rpartition("-")[0] for x in known}
    chosen = [x for x in sequences if x in known or (x in distinct and x.names[-1].rpartition("-")[0] not in stems)]
    reading.summary.note(
        f"{len(sequences) - len(chosen)} sequences repeat others for another detector, and were skipped."
    )
    return chosen


def _videos(reading: Reading, sequences: Sequence[MotSequence]) -> list[str | None]:
    """The dataset's video of a sequence's name, else its own pictures."""
    if reading.options.video or (len(sequences) == 1 and not sequences[0].pictures):
        return reading.several_videos([list(filter(None, x.names)) or [""] for x in sequences])
    found = [_known(reading, sequence) for sequence in sequences]
    by_rate = defaultdict(list)
    for at, sequence in enumerate(sequences):
        if found[at] is None and sequence.pictures:
            by_rate[sequence.info.framerate].append((at, sequence.pictures))
    for rate, group in by_rate.items():
        video_ids = register_available_pictures(reading, [folder for _, folder in group], fps=rate or None)
        for (at, _), video_id in zip(group, video_ids, strict=True):
            found[at] = video_id
    lost = [x.names[-1] for x, video_id in zip(sequences, found, strict=True) if video_id is None and x.rows]
    if lost and not reading.options.skip_unreadable:
        raise reading.error(
            f"the sequences {some(lost)} have no pictures, and no video of the dataset has their names. "
            "Register those with add-video, or pass --skip-unreadable to leave them out."
        )
    for video_id, count in Counter(filter(None, found)).items():
        if count > 1:
            twins = [x.names[-1] for x, match in zip(sequences, found, strict=True) if match == video_id]
            raise reading.error(f"the sequences {some(twins)} are all the video {video_id!r}. Import one of them.")
    return found


def _known(reading: Reading, sequence: MotSequence) -> str | None:
    """A namesake that is another folder of pictures is another video: each split may have its `seq1`."""
    if sequence.pictures and reading.videos.at(sequence.pictures):
        return None  # registering it again checks that it still holds the same pictures
    video_id = reading.videos.find(*sequence.names)
    if video_id and sequence.pictures and is_picture_folder(reading.videos.metadata(video_id)):
        return None
    return video_id


def _add_rows(reading: Reading, video_id: str, sequence: MotSequence) -> None:
    path = reading.path.absolute()
    words = [*re.findall("[a-z]+", path.stem.lower()), path.parent.name]
    is_truth = "gt" in words or (sequence.is_visdrone and bool(sequence.names))
    rows = read_rows(reading)
    objects = objects_of(reading, rows, Kind(is_truth, sequence.is_visdrone and rows.width == 10))
    objects.frames = _on_pictures(reading, video_id, objects.frames)
    if len(objects.frames):
        reading.check_frames(video_id, [objects.frames.min(), objects.frames.max()])
    if re.search("val.half|half.val", path.name) and not reading.options.frame_offset and 0 in objects.frames:
        problem = "a second half starts at its frame 1. If the video is the whole sequence, pass --frame-offset."
        reading.doubt("frames that may be numbered otherwise", problem)
    reading.add_objects(video_id, objects)
    if is_truth and objects.confidence is None:
        is_whole = path.name == _TRUTH or sequence.is_visdrone
        length = sequence.info.seqlength or (len(picture_names(sequence.pictures)) if sequence.pictures else 0)
        if frames := _searched(reading, video_id, objects.frames, length if is_whole else 0):
            reading.mark_inspected(video_id, frames)


def _on_pictures(reading: Reading, video_id: str, frames: Ints) -> Ints:
    """In a folder that does not start at 1, a row's frame may be its picture's place, or the number in its name."""
    numbers = [frame_in_name(name) or 0 for name in pictures_of(reading, video_id)]
    if not len(frames) or reading.options.frame_offset or numbers == list(range(1, len(numbers) + 1)):
        return frames
    if not np.isin(frames + 1, numbers).all():
        return frames
    if frames.min() < 0 or frames.max() >= len(numbers):
        reading.summary.note("Frames were taken for the numbers in the pictures' names, which do not start at 1.")
        return np.searchsorted(numbers, frames + 1)
    reading.doubt(
        "frames that may be numbered otherwise",
        f"its frame 1 is taken for the first picture of {video_id!r}, which has the number {numbers[0]}. "
        f"If it means the numbers in the pictures' names, pass --frame-offset {1 - numbers[0]}.",
    )
    return frames


def _searched(reading: Reading, video_id: str, frames: Ints, length: int) -> range:
    """All of a sequence of known `length`, else from its first row to its last. Some label only every nth frame."""
    distinct, offset = np.unique(frames), reading.options.frame_offset
    step = int(np.gcd.reduce(np.diff(distinct))) if len(distinct) > 1 else 1
    if length and step == 1:
        return range(max(0, -offset), min(length, reading.videos.length(video_id) - offset))
    return range(distinct[0], distinct[-1] + 1, step) if len(distinct) else range(0)


MOT = Format(
    "mot",
    "motchallenge",
    recognises,
    read,
    ("label", "classes", "fps", "split", "skip_unreadable"),
    files=files,
    resembles=resembles,
)
