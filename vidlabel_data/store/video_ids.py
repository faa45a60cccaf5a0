"""Choosing a video's id from its file's name."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import PurePath

from vidlabel_data.errors import DatasetError
from vidlabel_data.files.locations import as_location
from vidlabel_data.files.urls import is_url, shown
from vidlabel_data.limits import ID_LENGTH
from vidlabel_data.spec.base import is_id

PathLike = str | os.PathLike[str]
_DIGITS = 8  # of a hash in an id
_GENERIC_FOLDER = re.compile(r"img1|(img|image|frame|picture|rgb|color|jpegimage|jpg|png|data)s?", re.IGNORECASE)
_LONE_GREEK = re.compile(r"(?<![\u0370-\u03ff])[\u0370-\u03ff](?![\u0370-\u03ff])")


def check_new_id(text: str, noun: str) -> None:
    if not isinstance(text, str) or not is_id(text) or len(text) > ID_LENGTH.most:
        raise DatasetError(
            f"{text!r:.80} cannot be a {noun} id. Use up to {ID_LENGTH.most} letters, digits, '.', '_' and '-'."
        )


def default_id(path: PathLike) -> str:
    """The file's name without its suffix, in the characters of an id: `Café 1.mp4` gives `Cafe_1`.

    A name in another script gets a hash of itself in the place of its letters: `утро 1.mp4` gives `1_` and 8 digits.
    """
    return _distinct_id(_path(path).stem)


def as_named_file(folder: PathLike) -> str:
    """The path of a file that would get the ids of this folder of pictures. `MOT17-02/img1` is named `MOT17-02`."""
    location = shown(as_location(folder))
    path = PurePath(location if is_url(location) else os.path.normpath(location))
    return f"{path.parent if _GENERIC_FOLDER.fullmatch(path.name) and path.parent.name else path}.pictures"


def plain_id(path: PathLike) -> str:
    """`default_id`, but with `_` for each letter of another script."""
    return _as_id(_path(path).stem)


def id_choices(path: PathLike, content_hash: str) -> list[str]:
    """Ids for a file, the plainest first: `clip`, `cam2_clip`, `clip_3fa91c0b`."""
    return list(_choices(path, content_hash, _distinct_id))


def plain_id_choices(path: PathLike, content_hash: str) -> list[str]:
    """`id_choices` from `plain_id`. A stored dataset may know the file by one of these."""
    return list(_choices(path, content_hash, _as_id))


def _choices(path: PathLike, content_hash: str, as_id: Callable[[str], str]) -> Iterator[str]:
    yield (name := as_id(_path(path).stem))
    yield as_id(f"{_path(as_location(path)).parent.name}_{name}")
    yield f"{name}_{content_hash.partition(':')[2][:_DIGITS]}"


def _path(path: PathLike) -> PurePath:
    return PurePath(shown(path) if isinstance(path, str) else path)


def _as_id(text: str) -> str:
    letters = "".join(x for x in unicodedata.normalize("NFKD", text) if not unicodedata.combining(x))
    cleaned = re.sub(r"[^A-Za-z0-9._-]", "_", letters)[-(ID_LENGTH.most - _DIGITS - 1) :]
    return cleaned if is_id(cleaned) else "video"


def _distinct_id(text: str) -> str:
    plain, decomposed = _as_id(text), unicodedata.normalize("NFKD", text)  # macOS decomposes names, others do not
    if text.isascii() or _is_latin(decomposed):
        return plain
    rest = re.sub("_+", "_", plain).strip("_") or "video"
    return _as_id(f"{rest}_{hashlib.sha256(decomposed.encode(errors='surrogatepass')).hexdigest()[:_DIGITS]}")


def _is_latin(text: str) -> bool:
    """A Greek letter by itself counts as a symbol, as in `10µm`."""
    letters = [x for x in _LONE_GREEK.sub("", text) if x.isalnum()]
    return bool(letters) and all(
        x.isascii() or unicodedata.name(x, "").startswith(("LATIN", "MODIFIER")) for x in letters
    )
