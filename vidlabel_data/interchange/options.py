"""The options of an import: one definition for Python and the command line."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from vidlabel_data.errors import ConfigError
from vidlabel_data.interchange.geometry.boxes import BoxPolicy
from vidlabel_data.spec.base import explain
from vidlabel_data.spec.documents import Status
from vidlabel_data.spec.table import ORIGIN_PATTERN

Name = Annotated[str, Field(min_length=1)]


class ImportOptions(BaseModel):
    """`vidlabel-data import --help` explains each option."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    format: str | None = None
    video: str | None = None
    replace: bool = False
    dry_run: bool = False
    allow_pickle: bool = False
    rename: dict[str, Name] = {}
    frame_offset: int = Field(0, gt=-(2**31), lt=2**31)
    origin: str | None = Field(None, pattern=ORIGIN_PATTERN)
    author: str | None = None
    status: Status = "unreviewed"
    box_policy: BoxPolicy | None = None
    box_size: float = Field(32.0, ge=1)
    min_score: float | None = None
    offset: tuple[float, float] | None = None
    scale: float | None = Field(None, ge=1e-3, le=1e3)
    corrects: bool = False
    export: Name | None = None
    frames: Any = None  # as `export_labels` takes them

    # Only some formats take these: see `Format.options`.
    label: Name | None = None
    root: Path | None = None
    classes: Annotated[int, Field(gt=0, le=1_000_000)] | Path | None = Field(None, union_mode="left_to_right")
    skip_unreadable: bool = False
    fps: float | None = Field(None, gt=0, le=1e6)
    time_offset: float | None = None
    split: Name | None = None
    annotators: tuple[str, ...] = ()
    vid_stride: int | None = Field(None, gt=0, lt=2**31)
    last_column: Literal["score", "track"] | None = None
    subjects: dict[str, NonNegativeInt | str] = {}
    cm_per_pixel: float | None = Field(None, gt=0)
    track_schema: str | None = None
    strict_schema: bool = False
    run: str | None = None
    revision: PositiveInt | None = None

    @field_validator("box_policy", mode="before")
    @classmethod
    def _a_methods_name_will_do(cls, policy: Any) -> Any:
        return {"method": policy} if isinstance(policy, str) else policy

    @field_validator("offset", mode="before")
    @classmethod
    def _a_pair_may_be_text(cls, offset: Any) -> Any:
        if isinstance(offset, str) and offset.count(",") != 1:
            raise ValueError("give two numbers, as X,Y")
        return offset.split(",") if isinstance(offset, str) else offset

    @field_validator("annotators", mode="before")
    @classmethod
    def _ids_may_be_numbers_or_one_text(cls, annotators: Any) -> Any:
        listed = str(annotators).split(",") if isinstance(annotators, str | int) else annotators or ()
        return [str(name).strip() for name in listed]

    @model_validator(mode="after")
    def _suit_a_correction(self) -> Self:
        if self.export and not self.corrects:
            raise ValueError("export names what a file corrects, so it needs corrects")
        if self.frames is not None and not self.corrects:
            raise ValueError("frames names those that a person reviewed, so it needs corrects")
        if self.corrects and (self.replace or self.status == "rejected"):
            raise ValueError("corrects gives each row its status and erases none, so leave out replace and status")
        return self

    @classmethod
    def checked(cls, options: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(options)
        except ValidationError as error:
            raise ConfigError(f"The import's options are not valid: {explain(error, cls)}") from None
