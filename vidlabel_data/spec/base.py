"""What every document shares: strict keys, id and hash patterns, and errors that name the field."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, ClassVar, Self, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, ValidationError, WrapValidator

from vidlabel_data.errors import DatasetError, brief, suggest

SPEC_VERSION = "0.6.0"
_ID_CHARACTERS = frozenset("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-")


def is_id(text: str) -> bool:
    """Whether `text` may name a video, a view or a release. Such a name cannot leave its folder."""
    return text not in ("", ".", "..") and _ID_CHARACTERS.issuperset(text)


def _checked_id(text: str) -> str:
    if not is_id(text):
        raise ValueError("an id holds only letters, digits, '.', '_' and '-', and is not '.' or '..'")
    return text


def _checked_ids(ids: Any, check_each: Callable[[Any], Any]) -> Any:
    """A million ids are checked as one text. Only a list with a fault goes id by id, to name it."""
    if type(ids) is list and set(map(type, ids)) == {str} and {"", ".", ".."}.isdisjoint(ids):
        text = "".join(ids)
        if text.isascii() and not text.encode().translate(None, "".join(_ID_CHARACTERS).encode()):
            return list(ids)
    return check_each(ids)


Id = Annotated[str, AfterValidator(_checked_id)]
Ids = Annotated[list[Id], WrapValidator(_checked_ids)]
Offset = Annotated[int, Field(ge=0, lt=2**31)]  # in pixels, like Size
Size = Annotated[int, Field(gt=0, lt=2**31)]
Hash = Annotated[str, StringConstraints(pattern=r"^[a-z0-9]+:[0-9a-f]+\n?$")]


class Document(BaseModel):
    """A JSON document of the format, or a part of one."""

    model_config = ConfigDict(extra="forbid")
    writes_nulls: ClassVar[bool] = True
    indent: ClassVar[int | None] = 2

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise DatasetError(f"This {type(self).__name__} is not valid: {explain(error, type(self))}") from None

    # As on pydantic's own RootModel: parsing goes on without `__init__`, so nested errors keep their whole path.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @classmethod
    def from_json(cls, data: bytes, where: str) -> Self:
        """Parse a file's bytes; `where` names the file in errors."""
        try:
            return cls.model_validate_json(data.decode("utf-8-sig"))
        except UnicodeDecodeError as error:
            raise DatasetError(f"{where} is not UTF-8 text ({error.reason}). Save it as UTF-8.") from None
        except ValidationError as error:
            raise DatasetError(f"{where} is not valid: {explain(error, cls)}") from None

    def to_json(self) -> bytes:
        try:
            return self.model_dump_json(indent=self.indent, exclude_none=not self.writes_nulls).encode()
        except ValueError as error:
            raise DatasetError(f"A {type(self).__name__} holds what JSON cannot store: {error}") from None


def explain(error: ValidationError, model: type[BaseModel], most: int = 5) -> str:
    """Word pydantic's findings for a user: the field, the value and what is allowed."""
    findings = []
    for found in error.errors()[:most]:
        place = ".".join(f"{part!s:.80}" for part in found["loc"])
        message = found["msg"].removeprefix("Value error, ").rstrip(".")
        if found["type"] == "extra_forbidden":
            known = _keys_at(model, found["loc"][:-1])
            findings.append(f"unknown key {place!r}. {suggest(str(found['loc'][-1]), known)}")
        elif found["type"] == "missing":
            findings.append(f"{place!r} is required.")
        elif not place:
            findings.append(f"{message}.")
        else:
            findings.append(f"{place!r} is {brief(found['input'])}: {message[0].lower()}{message[1:]}.")
    return " ".join(findings)


def _keys_at(model: type[BaseModel], path: tuple[int | str, ...]) -> list[str]:
    for part in path:
        if part in model.model_fields:
            model = next(_models_in(model.model_fields[str(part)].annotation), model)
    return list(model.model_fields)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def version_problem(spec_version: str) -> str | None:
    """Why data of this version cannot be used, or None. Only the major version has to match."""
    if spec_version.partition(".")[0] == SPEC_VERSION.partition(".")[0]:
        return None
    return (
        f"has spec version {spec_version!r}, but this package implements {SPEC_VERSION}, another major "
        "version. Use a release of vidlabel-data that supports it."
    )
