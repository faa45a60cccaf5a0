"""The folders of DAVIS, YouTube-VOS and their followers: JPEGImages beside Annotations, with a folder a sequence."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, RootModel

from vidlabel_data.interchange.parsing.documents import read_document
from vidlabel_data.interchange.parsing.folder_walk import folders_in, subfolders
from vidlabel_data.interchange.parsing.text import read_text

PICTURES = "JPEGImages"
_MASKS = ("Annotations", "Annotations_unsupervised")
_RESOLUTIONS = ("480p", "Full-Resolution", "1080p")  # the first is what results are published for


class ListedObject(BaseModel):
    category: str | None = None
    frames: list[str] = []


class _ListedVideo(BaseModel):
    objects: dict[int, ListedObject] = {}


class _Meta(BaseModel):
    videos: dict[str, _ListedVideo]


class _Semantics(RootModel[dict[str, dict[int, str]]]):
    pass


@dataclass(frozen=True)
class Layout:
    root: Path
    masks: Path  # the folder of the sequences' folders. A test set may have none
    pictures: Path
    only: str | None = None  # the one sequence that was named
    others: tuple[Path, ...] = ()  # the sets of masks that were not chosen

    @property
    def names(self) -> list[str]:
        found = {folder.name for parent in (self.masks, self.pictures) for folder in subfolders(parent)}
        return [self.only] if self.only else sorted(found)

    def objects(self) -> dict[str, dict[int, ListedObject]]:
        """What YouTube-VOS's meta.json or DAVIS's list of classes says of each sequence's objects."""
        if (meta := self.root / "meta.json").is_file():
            return {name: x.objects for name, x in read_document(meta, _Meta, "meta.json").videos.items()}
        # The unsupervised masks number their objects otherwise, and that download has a list of its own.
        is_for_these = _MASKS[1] not in self.masks.parts or not (self.root / _MASKS[0]).is_dir()
        if not (semantics := self.root / "davis_semantics.json").is_file() or not is_for_these:
            return {}
        listed = read_document(semantics, _Semantics, "list of DAVIS's classes").root
        return {name: {n: ListedObject(category=x) for n, x in each.items()} for name, each in listed.items()}

    def splits(self) -> dict[str, str]:
        """By sequence. The lists of 2016 have a line for each picture; the latest year's count."""
        found: dict[str, str] = {}
        for path in sorted(self.root.glob("ImageSets/*/[!.]*.txt")):
            lines = [line.split()[0] for line in read_text(path).splitlines() if line.strip()]
            if path.stem != "trainval":
                found |= {PurePosixPath(line).parent.name or line: path.stem for line in lines}
        return found


def layouts_in(path: Path) -> list[Layout]:
    """Of a download, one of its splits, a set of masks in it, or one sequence's masks."""
    path = path.absolute()
    for masks in (path, *path.parents[:2]):
        if masks.name in _MASKS and _is_root(masks.parent):
            return [_layout(masks.parent, masks.name, path.relative_to(masks).parts)]
    return [_layout(root, None, ()) for root in folders_in(path, _is_root, 2)]


def _is_root(folder: Path) -> bool:
    """Pascal VOC has the same names, but no folders in them."""
    if (folder / PICTURES).is_dir():
        return bool(subfolders(folder / PICTURES)) and not any(folder.glob("Annotations/*/*.xml"))
    patterns = [f"{masks}/{size}/*/*.png" for masks in _MASKS for size in _RESOLUTIONS if (folder / masks).is_dir()]
    return any(any(folder.glob(pattern)) for pattern in patterns)


def _layout(root: Path, kind: str | None, inside: tuple[str, ...]) -> Layout:
    kinds = [kind] if kind else [name for name in _MASKS if (root / name).is_dir()] or [_MASKS[0]]
    sizes = [x for x in _RESOLUTIONS if any((root / name / x).is_dir() for name in (*kinds, PICTURES))]
    pictures = {size: root / PICTURES / size for size in sizes or [""]}
    if usual := next((pictures[size] for size in sizes if pictures[size].is_dir()), None):
        # Projects keep masks of their own for the usual pictures: in Annotations/2017, or directly in Annotations.
        own = (x.name for name in kinds for x in subfolders(root / name) if x.name not in sizes)
        pictures |= {"" if (usual / name).is_dir() else name: usual for name in own}
    if inside and inside[0] in pictures:
        pictures, inside = {inside[0]: pictures[inside[0]]}, inside[1:]
    choices = [(root / name / size, folder) for name in kinds for size, folder in pictures.items()]
    choices.sort(key=lambda pair: (not pair[0].is_dir(), not pair[1].is_dir()))
    others = tuple(masks for masks, _ in choices[1:] if masks.is_dir())
    return Layout(root, *choices[0], inside[0] if inside else None, others)
