"""Frames decoded ahead of their sample's turn. Holding them saves time and never changes a sample."""

from collections import Counter
from collections.abc import Iterable

from vidlabel_data.loading.renderer import Image


class HeldFrames:
    def __init__(self, memory: int = 0, pass_id: int = 0) -> None:
        self.pass_id = pass_id
        self.bytes = self.peak_bytes = 0
        self._memory = memory
        self._images: dict[int, Image] = {}
        self._uses = Counter[int]()

    def get(self, key: int) -> Image | None:
        return self._images.get(key)

    def is_awaited(self, key: int) -> bool:
        """Whether a later sample will use the frame, and it is not here yet."""
        return key in self._uses and key not in self._images

    def expect(self, keys: Iterable[int]) -> None:
        self._uses.update(keys)

    def release(self, keys: Iterable[int]) -> None:
        for key in keys:
            self._uses[key] -= 1
            if self._uses[key] <= 0:
                self._drop(key)

    def hold(self, key: int, image: Image) -> None:
        if image.nbytes > self._memory:
            return
        # The order keeps within the budget. This matters only if batches reach other workers than it meant.
        while self.bytes + image.nbytes > self._memory:
            self._drop(next(iter(self._images)))
        self._images[key] = image
        self.bytes += image.nbytes
        self.peak_bytes = max(self.peak_bytes, self.bytes)

    def _drop(self, key: int) -> None:
        del self._uses[key]
        if (image := self._images.pop(key, None)) is not None:
            self.bytes -= image.nbytes
