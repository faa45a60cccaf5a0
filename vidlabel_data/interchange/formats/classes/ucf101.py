"""UCF101's `trainlist01.txt` to `testlist03.txt`. Each of the three folds has an attribute of its own."""

import re
from pathlib import Path, PureWindowsPath

from vidlabel_data.interchange.class_names import read_classes
from vidlabel_data.interchange.folder_walk import children, full_path
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats.classes.labelling import Clip, add_clips, bare, class_number, labels_for
from vidlabel_data.interchange.formats.classes.list_lines import Line, read_lines
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.splits import split_of

_LIST = re.compile(r"(?i)(?:train|test|val)list0*(\d+)\.txt$")
_CLIP = re.compile(r"\w[/\\]v_\w+_g\d+_c\d+\.\w")


def _lists(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [x for folder in (path, path / "ucfTrainTestlist") for x in children(folder) if _LIST.match(x.name)]


def recognises(file: LabelFile) -> bool:
    lists = (path for path in _lists(file.path) if _LIST.search(path.name) and path.is_file())
    return any(_CLIP.search(LabelFile(path, file.options).head) for path in lists)


def read(reading: Reading) -> None:
    lines, here = read_lines(reading), full_path(reading.path).parent
    names = [PureWindowsPath(line.name).parent.name for line in lines]
    if not all(names):
        raise reading.error("expected paths such as Archery/v_Archery_g01_c01.avi, whose folder is the class.")
    numbered = _numbered(reading, lines, names)
    own = read_classes(index) if (index := here / "classInd.txt").is_file() else None
    label_of = labels_for(reading, names, own or (numbered if len(numbered) == len(set(names)) else None))
    for number, name in numbered.items() if own and not reading.classes else ():
        if own and bare(own.get(number, "")) != bare(name):
            reading.doubt(
                "classes with another number",
                f"it gives {name!r} the number {number}, but {index} does not. The order of that file was taken.",
            )
    near = [x for base in (here, here.parent) for x in children(base) if bare(x.name) in ("ucf101", "videos")]
    video_ids = reading.register_available([line.name for line in lines], [*near, here, here.parent])
    fold, split = _LIST.search(reading.path.name), split_of(reading)
    clips = (Clip(video_id, label_of[name], split) for video_id, name in zip(video_ids, names, strict=True))
    add_clips(reading, clips, f"split{fold[1]}" if fold else "split")


def _numbered(reading: Reading, lines: list[Line], names: list[str]) -> dict[int, str]:
    """The classes by the numbers that a train list gives them."""
    numbered: dict[int, str] = {}
    for line, name in zip(lines, names, strict=True):
        if not line.values:
            continue
        number = class_number(line.values[0])
        if number is None or len(line.values) > 1 or numbered.setdefault(number, name) != name:
            raise reading.error(
                f"{line.name!r} is followed by {' '.join(line.values)!r}, which is not its folder's class number. "
                "To take the list's classes in place of the folders, pass --format class_list."
            )
    return dict(sorted(numbered.items()))


UCF101 = Format("ucf101", "ucf101", recognises, read, ("root", "classes", "skip_unreadable", "split"), files=_lists)
