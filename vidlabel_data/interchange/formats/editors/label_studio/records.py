"""Label Studio's records. Fields that they do not name are kept, so that they can be reported."""

from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from vidlabel_data.interchange.parsing.fields import Fields

KIND = "Label Studio export"
Frame = Annotated[int, Field(gt=-(2**31), lt=2**31)]  # from 1, at the project's rate

RESULTS = Fields(
    "results",
    read="id|type|value|from_name|to_name|origin|score",
    harmless="meta|readonly|hidden|source|parentID|original_length|original_width|original_height|"
    "from_id|to_id|direction|labels",
)
VALUES = Fields(
    "regions",
    read="sequence|framesCount|duration|labels|ranges|timelinelabels|choices|start|end|score",
    harmless="channel",
)
KEYS = Fields("key frames", read="frame|x|y|width|height|rotation|enabled|time|score|auto")


class Record(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False)


class Key(Record):
    """In percent of the picture, and turned about (x, y)."""

    frame: Frame
    x: float
    y: float
    width: float
    height: float
    rotation: float | None = None
    enabled: bool = False  # whether the box lasts beyond this frame
    time: float | None = None
    score: float | None = None
    auto: bool = False  # interpolated by the export, with a rounded time


class Range(Record):
    start: Frame | None = None
    end: Frame | None = None


class Value(Record):
    sequence: list[Key] = []
    frames_count: Frame | None = Field(None, alias="framesCount")
    duration: float | None = None
    labels: list[str] | None = None
    ranges: list[Range] = []
    timelinelabels: list[str] | None = None
    choices: list[str] = []
    start: float | None = None  # seconds, of a region drawn on the sound's waveform
    end: float | None = None
    score: float | None = None


class Result(Record):
    """One control's answer. The answers about one region share its id."""

    id: str | int | None = None
    type: str
    value: dict[str, Any] = {}
    from_name: str = ""
    to_name: str = ""
    origin: str | None = None
    score: float | None = None


class Annotation(Record):
    """Or a prediction."""

    result: list[Result] | None = None
    completed_by: int | str | dict[str, Any] | None = None
    was_cancelled: bool | None = Field(None, validation_alias=AliasChoices("was_cancelled", "skipped"))
    ground_truth: bool | None = None
    updated_at: str | float | None = Field(None, validation_alias=AliasChoices("updated_at", "created_at"))
    score: float | None = None

    @property
    def annotator(self) -> str:
        who = self.completed_by
        return str(who.get("id", who.get("email")) if isinstance(who, dict) else who)


class Task(Record):
    id: int | str | None = None
    data: dict[str, Any] = {}
    annotations: list[Annotation] = Field([], validation_alias=AliasChoices("annotations", "completions"))
    predictions: list[Annotation | int] = []  # an export may list only their ids
    drafts: list[Any] = []
    label_config: str = ""  # of its project, which only a webhook sends along
