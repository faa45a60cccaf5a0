"""Looking into HDF5 files, without letting them run code."""

import io
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from vidlabel_data.errors import require
from vidlabel_data.interchange.format import LabelFile
from vidlabel_data.interchange.parsing.declared_sizes import array_bytes
from vidlabel_data.limits import check_unpacked

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")


def open_hdf5(path: Any) -> Any:
    return require("h5py", "import").File(path, "r")


def check_data_sets(file: Any, path: Path) -> None:
    """A data set's shape takes no room in the file. SLEAP's embedded pictures are never read, and do not count."""
    nodes = dict(file.items())  # these may be links, which a visit passes over
    file.visititems(lambda name, node: None if name.endswith("/video") else nodes.update({name: node}))
    data_sets = [node for node in nodes.values() if getattr(node, "shape", None) is not None]
    check_unpacked(sum(array_bytes(node.shape, node.dtype) for node in data_sets), path)


def pandas_keys(file: Any) -> list[str]:
    """The top-level groups of an open file that pandas wrote."""
    return [key for key, node in file.items() if node is not None and "pandas_type" in node.attrs]


def holds_data_frame(file: LabelFile) -> bool:
    with open_hdf5(file.path) as opened:
        return bool(pandas_keys(opened))


def could_run_code(file: Any) -> bool:
    """Whether PyTables, which unpickles attributes and object arrays unasked, might run code.

    pandas keeps its column names as pickled lists and tuples. Those name no class or function, and are safe.
    """
    h5py = require("h5py", "import")
    groups, seen = [file], {file.id}
    while groups:
        group = groups.pop()
        if any(not isinstance(group.get(key, getlink=True), h5py.HardLink) for key in group):
            return True  # a link leads to nodes that this walk does not see
        for node in (group, *group.values()):
            if isinstance(node, h5py.Dataset) and node.dtype.hasobject:
                return True
            if any(_names_code(text) for text in _text_attributes(node)):
                return True
            if isinstance(node, h5py.Group) and node.id not in seen:
                seen.add(node.id)
                groups.append(node)
    return False


def _text_attributes(node: Any) -> Iterator[bytes]:
    """Only text is ever unpickled. Other kinds are not read: h5py cannot convert all of PyTables' booleans."""
    h5t = require("h5py", "import").h5t
    for name in node.attrs:
        stored = node.attrs.get_id(name)
        if (kind := stored.get_type()).get_class() != h5t.STRING or stored.shape is None:
            continue
        if kind.is_variable_str():
            yield from (text.encode(errors="surrogateescape") for text in np.ravel(node.attrs[name]))
        else:
            # In the file's own type, as PyTables reads it. A conversion would end the text at its first NUL.
            stored.read(texts := np.zeros(stored.shape, stored.dtype), mtype=kind)
            yield from texts.ravel().tolist()


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        raise PermissionError


def _names_code(data: bytes) -> bool:
    if not data.endswith(b"."):  # how PyTables tells a pickle
        return False
    try:
        _PlainUnpickler(io.BytesIO(data), encoding="latin1").load()
    except PermissionError:
        return True
    except Exception:  # Ordinary text may end in a full stop too.
        return b"\n" in data or not data.isascii()
    return False
