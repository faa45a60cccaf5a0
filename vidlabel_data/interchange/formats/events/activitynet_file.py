"""ActivityNet's JSON, and its dialects: THUMOS, HACS, FineAction, ActionFormer's, BMN's, results and captions.

Those of sentences include Charades-STA, TACoS and Ego4D's queries, as papers on grounding lay them out.
"""

from typing import Annotated, Any, Self

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    RootModel,
    field_validator,
    model_validator,
)

from vidlabel_data.interchange.parsing.fields import Fields

FILE_FIELDS = Fields("files", read="database|results|taxonomy", harmless="version|external_data")
VIDEO_FIELDS = Fields(
    "videos",
    read="annotations|subset|duration|duration_second|video_duration|fps|num_frames|resolution|timestamps|sentences",
    harmless="url|video_url|filename|video_name|recipe_type|rfps|frame|frame_num|actual_frame_num|duration_frame|"
    "feature_frame|actions|action_labels|framestamps|decode_fps|video_fps|encoded_sentences|"
    "video_id|clip_id|parent_start_sec|parent_end_sec|v_duration",  # an Ego4D clip's times are its own
)
SEGMENT_FIELDS = Fields(
    "segments",
    read="segment|timestamp|label|label_id|score|sentence|query",
    harmless="segment(frames)|id|annotation_uid|annotation_idx",
)

_Stated = Annotated[float | None, BeforeValidator(lambda value: value or None)]


class _Record(BaseModel):
    """Numbers may be text, as THUMOS's bounds and HACS's durations are."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False, coerce_numbers_to_str=True)


class Segment(_Record):
    segment: tuple[float, float] = Field(validation_alias=AliasChoices("segment", "timestamp"))
    label: str | None = None
    label_id: int | None = None
    score: float | None = None
    sentence: str | None = Field(None, validation_alias=AliasChoices("sentence", "query"))


class Entry(_Record):
    """One video."""

    annotations: list[Segment] = []
    timestamps: list[tuple[float, float]] = []
    sentences: list[str] = []
    subset: str | None = None
    duration: _Stated = Field(None, validation_alias=AliasChoices("duration", "duration_second", "video_duration"))
    fps: _Stated = None
    num_frames: _Stated = None
    resolution: Any = None

    @field_validator("annotations", mode="before")
    @classmethod
    def _is_not_of_kinetics(cls, annotations: Any) -> Any:
        if isinstance(annotations, dict):
            raise ValueError("it is Kinetics' JSON, whose videos are cut already. Pass --format kinetics")
        return annotations

    @model_validator(mode="after")
    def _sentences_become_segments(self) -> Self:
        if not self.model_fields_set & {"annotations", "timestamps", "subset", "duration"}:
            raise ValueError("a video needs `annotations`, or `timestamps` and `sentences`")
        if len(self.timestamps) != len(self.sentences):
            raise ValueError(f"it has {len(self.timestamps)} timestamps, but {len(self.sentences)} sentences")
        per_second = self._timestamps_per_second()
        self.annotations += [
            Segment(segment=(start / per_second, end / per_second), sentence=sentence)
            for (start, end), sentence in zip(self.timestamps, self.sentences, strict=True)
        ]
        return self

    def _timestamps_per_second(self) -> float:
        """TACoS has the keys of ActivityNet Captions, but gives its length, and so its timestamps, in frames."""
        if self.duration or not (self.num_frames and self.timestamps):
            return 1
        if not self.fps or self.fps < 0:
            raise ValueError("it has `num_frames` and no `duration`, so its timestamps are frames, and need `fps`")
        self.duration = self.num_frames / self.fps
        return self.fps


class Node(_Record):
    number: str = Field(alias="nodeId")
    name: str = Field(alias="nodeName")
    parent: str | None = Field(None, alias="parentId")


class Database(_Record):
    database: dict[str, Entry] = {}
    results: dict[str, list[Segment]] = {}
    taxonomy: list[Node] = []


class Entries(RootModel[dict[str, Entry]]):
    """A file that holds nothing but its videos."""
