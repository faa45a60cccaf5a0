"""UCF101's `trainlist01.txt` to `testlist03.txt`. Each of the three folds has an attribute of its own."""

import re
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats.classes.labelling import Clip, add_clips, bare, labels_for
from vidlabel_data.interchange.formats.classes.list_lines import Line, read_lines
from vidlabel_data.interchange.formats.classes.media import register_named
from vidlabel_data.interchange.parsing.class_names import class_number, read_classes
from vidlabel_data.interchange.parsing.folder_walk import children, full_path, names_in
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.splits import split_of

_LIST = re.compile(r"(?i)(?:train|test|val)list0*(\d+)\.txt$")
_CLIP = re.compile(r"\w[/\\]v_\w+_g\d+_c\d+")  # UCF101-24 leaves out the suffix


def _lists(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    folders = (path, path / "ucfTrainTestlist")
    return [folder / name for folder in folders for name in names_in(folder) if _LIST.match(name)]


def recognises(file: LabelFile) -> bool:
    """A folder that has the classes' folders directly inside is left to class_folders."""
    lists = (path for path in _lists(file.path) if _LIST.search(path.name) and path.is_file())
    has_list = any(_CLIP.search(LabelFile(path, file.options).head) for path in lists)
    return has_list and not (file.path.is_dir() and any(file.path.glob("*/v_*_g*_c*.*")))


def read(reading: Reading) -> None:
    lines, here = read_lines(reading), full_path(reading.path).parent
    names = [PureWindowsPath(line.name).parent.name for line in lines]
    if not all(names):
        raise reading.error("expected paths such as Archery/v_Archery_g01_c01.avi, whose folder is the class.")
    is_class_list = reading.options.format is None and _is_class_list(lines, reading.options.root or here)
    label_of = _labels(reading, set(names), _numbered(reading, lines, names), here / "classInd.txt", is_class_list)
    near = [x for base in (here, here.parent) for x in children(base) if bare(x.name) in ("ucf101", "videos")]
    video_ids = register_named(reading, [line.name for line in lines], [*near, here, here.parent])
    fold, split = _LIST.search(reading.path.name), split_of(reading)
    clips = (Clip(video_id, label_of[name], split) for video_id, name in zip(video_ids, names, strict=True))
    add_clips(reading, clips, f"split{fold[1]}" if fold else "split")


def _is_class_list(lines: list[Line], folder: Path) -> bool:
    """Whether it is a whole list of paths and numbers, without any knowledge of UCF101's folders."""
    return all(line.values for line in lines) and any((folder / line.name).is_file() for line in lines)


def _labels(
    reading: Reading, names: set[str], numbered: dict[int, str], index: Path, is_class_list: bool
) -> Mapping[str, str | None]:
    """Configs and datasets that were made from a class_list call the classes by their numbers, which must stay."""
    if reading.classes:
        return labels_for(reading, names)
    own = read_classes(index) if index.is_file() else {}
    number_of = {name: str(number) for classes in (own, numbered) for number, name in classes.items()}
    known = set(reading.videos.vocabulary)
    numbers = set(filter(str.isdecimal, known))
    if known.isdisjoint(names):
        # A test list has no numbers. Those of classInd.txt stand in only if the dataset counts as it does.
        counts_alike = numbers and (numbered or numbers <= set(number_of.values()))
        if names <= number_of.keys() and (is_class_list or counts_alike):
            reading.summary.note("The classes keep their numbers. For names in a new dataset: --classes classInd.txt.")
            return {name: reading.label(number) for name, number in number_of.items() if name in names}
        if numbers:
            problem = f"the dataset's classes are numbers, but this list's are names: number them alike in {index}."
            reading.doubt("classes with another number", problem)
    for number, name in numbered.items():
        if own and bare(own.get(number, "")) != bare(name):
            reading.doubt(
                "classes with another number",
                f"it gives {name!r} the number {number}, but {index} does not. The order of that file was taken.",
            )
    return labels_for(reading, names, own or (numbered if len(numbered) == len(names) else None))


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


_OPTIONS = ("root", "classes", "skip_unreadable", "split", "fps")
UCF101 = Format("ucf101", "class_list", recognises, read, _OPTIONS, files=_lists)
