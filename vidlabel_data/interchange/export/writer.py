"""What a format's writer declares, and what it is given."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from vidlabel_data.errors import LabelFileError
from vidlabel_data.interchange.export.items import Item, VideoItems
from vidlabel_data.interchange.export.record import Part
from vidlabel_data.interchange.export.source import Source
from vidlabel_data.spec.documents import Label
from vidlabel_data.spec.labelled import Sort
from vidlabel_data.store import VideoLocator
from vidlabel_data.store.ingest import Progress


@dataclass
class Export:
    source: Source
    target: Path
    locator: VideoLocator
    key: str
    images: bool
    cm_per_pixel: float | None
    is_for_review: bool  # frames were picked, or are to be filled in
    progress: Progress | None
    # The core fills these in.
    id: str = ""
    videos: list[VideoItems] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)  # the file's classes
    left_out: Counter[str] = field(default_factory=Counter)  # rows, by reason
    notes: list[str] = field(default_factory=list)

    @property
    def items(self) -> Iterator[Item]:
        return (item for video in self.videos for item in video.items)

    def note(self, count: int, text: str) -> None:
        """Say `text`, with the count in the place of its `{}`, unless that is 0."""
        if count:
            self.notes.append(text.replace("{}", f"{count:,}", 1))

    def check_keypoint_names(self) -> None:
        """For formats that know a keypoint by its name alone."""
        for label in self.labels:
            if (skeleton := self.source.skeletons.get(label.name)) and len(set(skeleton.names)) < len(skeleton.names):
                raise LabelFileError(
                    f"The label {label.name!r} has several keypoints of one name, which this format cannot tell apart. "
                    "Name them with `Dataset.set_label`, or export as COCO."
                )

    def note_made_up_tracks(self, count: int) -> None:
        self.note(count, "Objects put on a made-up track, since the format needs one: {}.")


@dataclass
class Written:
    path: Path
    holds: set[Part]
    is_new: bool = True
    files: dict[str, str] = field(default_factory=dict)  # by video, within `path`
    labels: list[str] | None = None  # the file's classes, if they are not the export's
    drops: Callable[[Item], set[Part]] = lambda _: set()  # parts that it holds, but not of this object

    def lacks(self, item: Item) -> list[Part]:
        """Keypoints that are lost count once, not again for their scores and flags."""
        holds = self.holds - self.drops(item)
        holds |= set() if "keypoints" in holds else {"scores", "visibility"}
        return [part for part in item.parts() if part not in holds]


@dataclass(frozen=True)
class Writer:
    name: str  # as `import` names the format
    write: Callable[[Export], Written]
    suffixes: tuple[str, ...] = ()  # an OUT that ends so is one new file
    sort: Sort = "objects"
    refuses: Callable[[Item], str | None] = lambda _: None  # why it cannot hold an object
    needs_skeleton: bool = False  # other labels are none of its classes
    lists_frames: bool = False  # a frame in the file passes for fully labelled, and one that is not says nothing
    rounding_px: float = 0.01


def refuse_ignored(item: Item) -> str | None:
    return 'marked "ignore"' if item.is_ignored else None


def refuse_existing(*paths: Path) -> None:
    """It may hold someone's corrections."""
    for path in paths:
        if path.exists():
            raise LabelFileError(f"{path} already exists. Remove it, or choose another name.")
