"""Files of JSON and YAML, and the records in them. An error names the file, and the place in it."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from vidlabel_data.errors import LabelFileError
from vidlabel_data.files.bounded_yaml import load_yaml
from vidlabel_data.interchange.parsing.text import read_text
from vidlabel_data.limits import CONFIG_BYTES
from vidlabel_data.spec.base import explain

Model = TypeVar("Model", bound=BaseModel)


def read_json(path: Path, kind: str, compact: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    """`compact` replaces each object as soon as it is parsed. Unlike faster parsers, this one reads Python's NaN."""
    text = read_text(path)
    try:
        return json.loads(text, object_hook=compact)
    except (ValueError, RecursionError) as error:
        raise LabelFileError(f"{path} is not a valid {kind}: Invalid JSON: {error}.") from None


def read_yaml(path: Path) -> Any:
    CONFIG_BYTES.check(size := path.stat().st_size, f"{path} has {size:,} bytes", "Shorten it.", LabelFileError)
    return load_yaml(read_text(path), path, LabelFileError)[0]


def read_document(path: Path, model: type[Model], kind: str) -> Model:
    """For JSON that one model describes whole."""
    try:
        return model.model_validate_json(read_text(path))
    except ValidationError as error:
        raise _invalid(path, model, kind, error) from None


def validated(path: Path, record: Any, model: type[Model], kind: str) -> Model:
    """For what has been parsed already: a file's content, or a part of it."""
    try:
        return model.model_validate(record)
    except ValidationError as error:
        raise _invalid(path, model, kind, error) from None


def _invalid(path: Path, model: type[BaseModel], kind: str, error: ValidationError) -> LabelFileError:
    return LabelFileError(f"{path} is not a valid {kind}: {explain(error, model)}")
