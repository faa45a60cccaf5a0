"""Looking into `.npy` and `.npz` files before NumPy loads them."""

import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from vidlabel_data.interchange.parsing.declared_sizes import array_bytes
from vidlabel_data.interchange.parsing.plain_pickle import load_plain
from vidlabel_data.limits import check_unpacked


def holds_array(npz: Path, name: str) -> bool:
    with zipfile.ZipFile(npz) as archive:
        return f"{name}.npy" in archive.namelist()


def check_npy_size(path: Path) -> None:
    check_unpacked(_declared_bytes(path.open("rb")), path)


def check_npz_size(path: Path) -> None:
    """NumPy reads a member that is no array whole, so the members' own sizes count too."""
    with zipfile.ZipFile(path) as archive:
        check_unpacked(sum(max(x.file_size, _declared_bytes(archive.open(x))) for x in archive.infolist()), path)


def read_texts(npz: Path, name: str) -> list[str]:
    """Also from an array of objects, which NumPy would unpickle."""
    with zipfile.ZipFile(npz) as archive, archive.open(f"{name}.npy") as member:
        dtype, data = _read_header(member)[1], member.read()
    texts = load_plain(data).state[-1] if dtype.hasobject else np.frombuffer(data, dtype).astype(str).tolist()
    if not all(isinstance(text, str) for text in texts):
        raise ValueError(f"its {name} are not all text")
    return list(texts)


def _declared_bytes(file: IO[bytes]) -> int:
    """The size of the array in a file, which is closed afterwards. A file of another kind holds none."""
    with file:
        if not file.read(npy.MAGIC_LEN).startswith(npy.MAGIC_PREFIX):
            return 0
        file.seek(0)
        return array_bytes(*_read_header(file))


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    read = npy.read_array_header_1_0 if npy.read_magic(file)[0] == 1 else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype
