"""The plain data in a pickle. None of the classes or functions that it names is imported or called."""

import io
import pickle
from typing import Any

import numpy as np


class Unbuilt:
    """Stands for any object that is not plain data, and keeps what that would have been made from."""

    args: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *args: Any) -> None:
        self.args = args

    def __new__(cls, *args: Any, **_: Any) -> "Unbuilt":
        (unbuilt := super().__new__(cls)).args = args
        return unbuilt

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def _ignore(self, *_: Any) -> None:
        """The members of a subclass of list, dict or set."""

    append = extend = add = __setitem__ = __call__ = _ignore


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("numpy") and name == "scalar":
            return lambda dtype, data: _numpy_scalar(dtype, data)  # a new function, since a pickle can set attributes
        return Unbuilt


def load_plain(data: bytes) -> Any:
    """Lists, dicts, texts and numbers, NumPy's too, come back as they were. All else is an `Unbuilt`."""
    return _Unpickler(io.BytesIO(data), encoding="latin1").load()


def _numpy_scalar(dtype: Unbuilt, data: object) -> Any:
    kind, byte_order = dtype.args[0], dtype.state[1]
    if kind[0] not in "biufU" or not isinstance(data, bytes) or not data:
        return Unbuilt()
    return np.frombuffer(data, byte_order + kind)[0].item()
