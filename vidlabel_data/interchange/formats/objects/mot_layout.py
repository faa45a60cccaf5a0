"""The folders of MOTChallenge, its followers, and VisDrone."""

import configparser
import filecmp
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, NonNegativeFloat, NonNegativeInt

from vidlabel_data.errors import LabelFileError
from vidlabel_data.interchange.geometry.inset import stated_size
from vidlabel_data.interchange.parsing.documents import validated
from vidlabel_data.interchange.parsing.folder_walk import folders_in, subfolders
from vidlabel_data.interchange.parsing.text import read_text
from vidlabel_data.interchange.splits import split_named, usual_split

_DETECTORS = ("FRCNN", "SDP", "DPM")  # most converters keep the first
_OR_ZERO = BeforeValidator(lambda text: text or 0)


class Info(BaseModel):
    """seqinfo.ini, where 0 means unknown."""

    name: str = ""
    imdir: str = "img1"
    framerate: Annotated[NonNegativeFloat, _OR_ZERO] = 0
    seqlength: Annotated[NonNegativeInt, _OR_ZERO] = 0
    imwidth: Annotated[NonNegativeInt, _OR_ZERO] = 0
    imheight: Annotated[NonNegativeInt, _OR_ZERO] = 0

    @property
    def size(self) -> tuple[int, int] | None:
        return stated_size(self.imwidth, self.imheight)


@dataclass(frozen=True)
class MotSequence:
    rows: Path | None  # a test sequence has none
    names: tuple[str, ...]  # by which its video may be known
    info: Info
    pictures: Path | None = None
    split: str | None = None
    is_visdrone: bool = False


def sequence_folders(folder: Path) -> Iterator[Path]:
    """In a sequence, a split, or a download inside the folder that it was unpacked into."""
    return folders_in(folder, lambda x: _is_sequence(x) or _is_visdrone(x), 3)


def sequences_in(folder: Path) -> list[MotSequence]:
    found = []
    for each in sequence_folders(folder):
        if _is_sequence(each):
            found.append(_sequence(each, truth if (truth := each / "gt" / "gt.txt").is_file() else None))
        else:
            names = {x.name for x in subfolders(each / "sequences")} | {x.stem for x in _visdrone_files(each)}
            found += [_visdrone_sequence(each, name) for name in sorted(names)]
    return found


def sequence_of(file: Path) -> MotSequence:
    """Of a file that was named by itself."""
    parent = file.absolute().parent
    if parent.name in ("gt", "det"):
        return _sequence(parent.parent, file)
    if parent.name == "annotations" and _is_visdrone(parent.parent):
        return _visdrone_sequence(parent.parent, file.stem)
    return MotSequence(file, (), Info(), is_visdrone=bool(re.match(r"uav\d{7}_", file.name)))


def without_copies(sequences: Sequence[MotSequence]) -> list[MotSequence]:
    """MOT17 has each sequence once for each of three detectors, with the same pictures and ground truth."""
    by_name = {(x.split, x.names[-1]): x for x in sequences if x.names}

    def is_copy(sequence: MotSequence) -> bool:
        stem, _, detector = sequence.names[-1].rpartition("-")
        better = _DETECTORS[: _DETECTORS.index(detector)] if detector in _DETECTORS else ()
        twins = (by_name.get((sequence.split, f"{stem}-{name}")) for name in better)
        return any(twin and (twin.pictures or not sequence.pictures) and _same_rows(twin, sequence) for twin in twins)

    return [sequence for sequence in sequences if not is_copy(sequence)]


def _same_rows(one: MotSequence, other: MotSequence) -> bool:
    return filecmp.cmp(one.rows, other.rows, shallow=False) if one.rows and other.rows else one.rows == other.rows


def _is_sequence(folder: Path) -> bool:
    marks = ("gt/gt.txt", "seqinfo.ini", "det/det.txt")
    return any((folder / mark).is_file() for mark in marks)


def _is_visdrone(folder: Path) -> bool:
    """Its test sets have only the pictures."""
    if not (names := [x.name for x in subfolders(folder / "sequences")]):
        return False
    return (folder / "annotations" / f"{names[0]}.txt").is_file() or bool(re.match(r"uav\d{7}_", names[0]))


def _visdrone_files(folder: Path) -> Iterator[Path]:
    return folder.glob("annotations/[!.]*.txt")


def _visdrone_sequence(folder: Path, name: str) -> MotSequence:
    rows, pictures = folder / "annotations" / f"{name}.txt", folder / "sequences" / name
    split = split_named(folder.absolute().name)
    return MotSequence(
        rows if rows.is_file() else None, (name,), Info(), pictures if pictures.is_dir() else None, split, True
    )


def _sequence(folder: Path, rows: Path | None) -> MotSequence:
    info, place = _read_info(folder / "seqinfo.ini"), folder.resolve() if folder.name == ".." else folder.absolute()
    pictures = folder / Path(info.imdir or "img1").name
    has_pictures = pictures.is_dir() and any(pictures.iterdir())  # CVAT's export without images has an empty one
    split = usual_split(place.parent.name.rstrip("0123456789"))  # DanceTrack has train1 and train2
    return MotSequence(rows, (info.name, place.name), info, pictures if has_pictures else None, split)


def _read_info(path: Path) -> Info:
    parser = configparser.ConfigParser(interpolation=None, default_section="Sequence", strict=False)
    try:
        parser.read_string(read_text(path) if path.is_file() else "", path.name)
    except configparser.Error as error:
        raise LabelFileError(f"{path} is not a valid seqinfo.ini: {error}") from None
    facts: dict[str, Any] = dict(parser.defaults())
    return validated(path, facts, Info, "seqinfo.ini")
