"""Many strings in one array, which workers share, while each would have its own copy of a list."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from vidlabel_data.intervals import Ints, slices

_AT_ONCE = 1 << 16


class Texts(Sequence[str]):
    def __init__(self, values: "pa.Array | Sequence[str]") -> None:
        self.array: pa.Array = values if isinstance(values, pa.Array) else pa.array(values, pa.string())

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, position: Any) -> Any:
        found = self.array[position]
        return found.to_pylist() if isinstance(position, slice) else found.as_py()

    def __iter__(self) -> Iterator[str]:
        return (text for part in slices(len(self), _AT_ONCE) for text in self[part])

    def take(self, positions: Ints) -> "Texts":
        return Texts(self.array.take(positions))

    def positions_of(self, texts: Iterable[str]) -> Ints:
        """Of those of the texts that are here, rising."""
        is_in = pc.is_in(self.array, pa.array(list(texts), pa.string()))
        return pc.indices_nonzero(is_in).to_numpy().astype("int64")  # type: ignore[no-any-return]

    def digest(self) -> str:
        return digest_of_list(self.array[part] for part in slices(len(self), _AT_ONCE))


def digest_of_list(parts: Iterable[pa.Array]) -> str:
    """What `selection.digest` gives for a list, from the JSON of its items. No part is empty."""
    digest = hashlib.sha256(b"[")
    for number, items in enumerate(parts):
        digest.update(b", " * bool(number))
        digest.update(pc.binary_join(pa.ListArray.from_arrays([0, len(items)], items), ", ")[0].as_buffer())
    digest.update(b"]")
    return digest.hexdigest()[:12]
