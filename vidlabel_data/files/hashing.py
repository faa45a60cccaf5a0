"""Content hashes of files."""

import hashlib
import re
from contextlib import suppress

from vidlabel_data.files.atomic import write_atomically
from vidlabel_data.files.locations import file_stamp, open_binary
from vidlabel_data.files.user_cache import user_cache_path


def hash_file(location: str) -> str:
    """`sha256:<hex>` of the whole file."""
    digest = hashlib.sha256()
    with open_binary(location) as file:
        while block := file.read(1 << 22):
            digest.update(block)
    return f"sha256:{digest.hexdigest()}"


def remembered_hash(location: str) -> str:
    """`hash_file`, remembered across processes by path, size and time."""
    note = user_cache_path("hashes", location, file_stamp(location))
    with suppress(OSError, UnicodeDecodeError):
        if re.fullmatch(r"sha256:[0-9a-f]{64}", known := note.read_text()):
            return known
    content_hash = hash_file(location)
    with suppress(OSError):  # a read-only cache only costs time
        write_atomically(note, content_hash.encode())
    return content_hash


def hash_bytes(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"
