"""What a YOLO dataset says of itself, in `data.yaml` or in a list of its classes."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

from vidlabel_data.errors import LabelFileError
from vidlabel_data.interchange.parsing.class_names import classes_in, read_classes, unnamed_class
from vidlabel_data.interchange.parsing.documents import read_yaml, validated
from vidlabel_data.interchange.parsing.fields import Fields
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.limits import MADE_UP_NAMES
from vidlabel_data.spec.keypoints import Skeleton

YAML_SUFFIXES = (".yaml", ".yml")
SPLITS = ("train", "val", "valid", "validation", "test", "minival")
# `download` is a script or an address. It is never run or followed.
FIELDS = Fields(
    "settings",
    read="|".join((*SPLITS, "path", "nc", "names", "kpt_shape", "flip_idx", "kpt_names")),
    harmless="download|roboflow|channels|task|kpt_oks_sigmas|yaml_file|license|description|version|url|skeleton",
)
_Places = str | list[str] | None


class Description(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    path: str | None = None
    train: _Places = None
    val: _Places = None
    valid: _Places = None
    validation: _Places = None
    test: _Places = None
    minival: _Places = None
    nc: int | None = Field(None, gt=0, le=1_000_000)
    names: list[Any] | dict[Any, Any] | None = None
    kpt_shape: tuple[Annotated[int, Field(gt=0, le=100_000)], Literal[2, 3]] | None = None
    flip_idx: list[NonNegativeInt] | None = None
    kpt_names: dict[str, list[str]] | list[str] | None = None

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.names and self.nc and len(self.names) != self.nc:
            raise ValueError(f"nc is {self.nc}, but there are {len(self.names)} names")
        if self.kpt_shape:
            count = self.kpt_shape[0]
            lists = list(self.kpt_names.values()) if isinstance(self.kpt_names, dict) else [self.kpt_names]
            if any(names and len(names) != count for names in [*lists, self.flip_idx]):
                raise ValueError(f"kpt_names and flip_idx must list the {count} keypoints of kpt_shape")
        return self

    @classmethod
    def at(cls, path: Path) -> Self:
        return validated(path, read_yaml(path), cls, "YOLO data.yaml")

    @classmethod
    def from_option(cls, reading: Reading) -> Self | None:
        """`--classes data.yaml` also gives the keypoints."""
        given = reading.options.classes
        return cls.at(given) if isinstance(given, Path) and given.suffix.lower() in YAML_SUFFIXES else None

    def classes(self, path: Path) -> dict[int, str] | None:
        if self.names:
            return classes_in(self.names, path)
        if not self.nc:
            return None
        MADE_UP_NAMES.check(self.nc, f"{path} counts {self.nc:,} classes", "Check nc, or name them.", LabelFileError)
        return {number: unnamed_class(number) for number in range(self.nc)}

    def skeleton(self, reading: Reading, number: int, name: str, count: int) -> Skeleton:
        names = self.kpt_names
        if isinstance(names, dict):
            names = names.get(str(number)) or names.get(name)
        if not (order := self.flip_idx):
            return Skeleton.named(names or map(str, range(count)))
        pairs = [(at, other) for at, other in enumerate(order) if at < other < count and order[other] == at]
        if 2 * len(pairs) != sum(at != other for at, other in enumerate(order)):
            reading.doubt("flips that are no swaps", "its flip_idx is not made of pairs, so the others stay in a flip.")
        return Skeleton.named(names or map(str, range(count)), symmetries=pairs)


def class_file(folder: Path) -> Path | None:
    """As labelImg, Label Studio, CVAT and Darknet write it."""
    named = (folder / "classes.txt", folder / "labels" / "classes.txt", folder / "_darknet.labels")
    return next((path for path in (*named, *sorted(folder.glob("[!.]*.names"))) if path.is_file()), None)


def listed_classes(folder: Path) -> dict[int, str] | None:
    return read_classes(path) if (path := class_file(folder)) else None
