"""The types of options' values, and the other spellings that each accepts."""

import os
import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from vidlabel_data.limits import CLIP_FRAMES, IMAGE_SIDE
from vidlabel_data.spec.documents import Kind, Status
from vidlabel_data.spec.table import ORIGIN_PATTERN


def _as_text(value: Any) -> Any:
    """Paths and numbers are text here. A number read from YAML remembers its spelling, so 007 stays 007."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return getattr(value, "spelling", str(value)) if isinstance(value, int | float) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | os.PathLike) else value


def _as_folder(value: Any) -> Any:
    if value is True:
        raise ValueError("give a folder, such as 'frame-cache'")
    return None if value is False else value


def _as_device(value: Any) -> Any:
    """As torch takes it: a name, a `torch.device` or a GPU's number."""
    if type(value).__name__ == "device":
        return str(value)
    return f"cuda:{value}" if isinstance(value, int) and not isinstance(value, bool) else value


def _as_size(value: Any) -> Any:
    if isinstance(value, str | int | float):
        raise ValueError("give the width and the height, such as [224, 224]")
    return value


def _as_named_transforms(value: Any) -> Any:
    if any(map(callable, value if isinstance(value, list | tuple) else [value])):
        raise ValueError("give names, as in YAML. Transform objects go in `transform=vd.Augment([...])`")
    return value


def or_else(advice: str) -> WrapValidator:
    """For a value of several kinds, of which pydantic would list each one's complaint. Keys keep their own errors."""

    def validated(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError:
            if isinstance(value, dict):
                raise
            raise ValueError(advice) from None

    return WrapValidator(validated)


def _has_a_unit(size: ByteSize) -> ByteSize:
    if size < 1000:
        raise ValueError("a bare number counts bytes. Give a unit, such as '2GiB'")
    return size


def _have_prefixes(names: list[str]) -> list[str]:
    for name in names:
        if not re.match(r"(marker|video|object|segment|frame)\..", name):
            raise ValueError(f"{name!r} must be a key after marker., video., object., segment. or frame.")
    return list(dict.fromkeys(names))


def _is_a_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"it is not a regular expression ({error})") from None
    return pattern


Pattern = Annotated[str, AfterValidator(_is_a_pattern)]
Bytes = Annotated[ByteSize, AfterValidator(_has_a_unit)]
Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], BeforeValidator(_as_list, json_schema_input_type=str | list[str])]
Origin = Annotated[str, Field(pattern=ORIGIN_PATTERN)]
Share = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(gt=0, le=IMAGE_SIDE.most)]
Gap = Annotated[int, Field(gt=0, le=CLIP_FRAMES.most)]
Folder = Annotated[Text | None, BeforeValidator(_as_folder)]
Device = Annotated[str | None, BeforeValidator(_as_device)]
Size = Annotated[tuple[Side, Side] | None, BeforeValidator(_as_size)]
Kinds = Annotated[list[Kind], BeforeValidator(_as_list)]
Origins = Annotated[list[Origin], BeforeValidator(_as_list)]
Statuses = Annotated[list[Status], BeforeValidator(_as_list)]
ExtraKeys = Annotated[Texts, AfterValidator(_have_prefixes)]
NamedTransforms = Annotated[list[str | dict[str, dict[str, Any] | None]], BeforeValidator(_as_named_transforms)]
Jitter = Annotated[bool | Literal["each"], or_else("give true, false or 'each'")]
AUDIO_ADVICE = or_else("give true, or options such as {rate: 16000, channels: 1}")
Stride = Annotated[
    Gap | tuple[Gap, Gap], or_else(f"give a number from 1 to {CLIP_FRAMES.most:,}, or two such as [1, 10]")
]
