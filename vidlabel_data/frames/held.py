"""Frames decoded ahead of their sample's turn. Holding them saves time and never changes a sample."""

from collections.abc import Callable, Mapping

from vidlabel_data.video.source import Image


class HeldFrames:
    """Images by frame key, each until its last use."""

    def __init__(self, memory: int, empty: Callable[[tuple[int, ...]], Image]) -> None:
        self.bytes = self.peak_bytes = 0
        self._memory, self._empty = memory, empty
        self._spare: list[Image] = []
        self._images: dict[int, Image] = {}
        self._uses: dict[int, int] = {}

    def get(self, key: int) -> Image | None:
        return self._images.get(key)

    def is_awaited(self, key: int) -> bool:
        """Whether a later sample will use the frame, and it is not here yet."""
        return key in self._uses and key not in self._images

    def count_uses(self, changes: Mapping[int, int]) -> None:
        for key, change in changes.items():
            self._uses[key] = self._uses.get(key, 0) + change
            if self._uses[key] <= 0:
                self._drop(key)

    def _blank(self, shape: tuple[int, ...]) -> Image:
        """Using spent images again spares the heap its holes, and the pages their first touch."""
        while self._spare:
            if (image := self._spare.pop()).shape == shape:
                return image
        return self._empty(shape)

    def hold(self, key: int, image: Image) -> None:
        """Keep a copy."""
        if image.nbytes > self._memory:
            return
        # The order keeps within the budget. This matters only if batches reach other workers than it meant.
        while self.bytes + image.nbytes > self._memory:
            self._drop(next(iter(self._images)))
        self._images[key] = self._blank(image.shape)
        self._images[key][:] = image
        self.bytes += image.nbytes
        self.peak_bytes = max(self.peak_bytes, self.bytes)

    def _drop(self, key: int) -> None:
        del self._uses[key]
        if (image := self._images.pop(key, None)) is not None:
            self.bytes -= image.nbytes
            self._spare.append(image)
