"""Content hashes of files."""

import hashlib
import re
from contextlib import suppress

from vidlabel_data.files.atomic import write_atomically
from vidlabel_data.files.locations import is_url, open_binary, require_unchanged, stamped
from vidlabel_data.files.picture_lists import pictures_of
from vidlabel_data.files.stamps import NO_TAG, Stamped
from vidlabel_data.files.user_cache import user_cache_path


def hash_file(location: str) -> str:
    """`sha256:<hex>` of the whole file. Of a folder it is that of its pictures' `<hex>`, a line each and in order."""
    if isinstance(location, Stamped) and location.is_folder:
        lines = (hash_file(picture).removeprefix("sha256:") + "\n" for picture in pictures_of(location))
        return hash_bytes("".join(lines).encode())
    digest = hashlib.sha256()
    with open_binary(location) as file:
        while block := file.read(1 << 22):
            digest.update(block)
    return f"sha256:{digest.hexdigest()}"


def remembered_hash(location: str) -> str:
    """`hash_file`, remembered across processes by location and stamp."""
    version = stamped(location)
    if version.stamp.endswith(NO_TAG):
        return hash_file(version)
    note = user_cache_path("hashes", version, version.stamp)
    with suppress(OSError, UnicodeDecodeError):
        if re.fullmatch(r"sha256:[0-9a-f]{64}", known := note.read_text()):
            return known
    content_hash = hash_file(version)
    require_unchanged(version)
    with suppress(OSError):  # a read-only cache only costs time
        write_atomically(note, content_hash.encode(), durable=False)
    return content_hash


def is_same_content(old: Stamped, new: Stamped, content_hash: str | None) -> bool:
    """Whether a file was only touched, linked or copied back. `content_hash` is what `old` is known by.

    Without one, that is taken to be so only if nothing but a local file's change time is new.
    """
    if old.size != new.size:
        return False
    if content_hash and content_hash.startswith("sha256:"):
        return remembered_hash(new) == content_hash.strip()
    return not is_url(old) and old.stamp.rpartition("-")[0] == new.stamp.rpartition("-")[0]


def hash_bytes(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"
