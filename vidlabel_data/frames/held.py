"""Frames decoded ahead of their sample's turn. Holding them saves time and never changes a sample."""

from collections.abc import Iterable, Mapping

from vidlabel_data.frames.cuts import Memory
from vidlabel_data.frames.patches import Patch
from vidlabel_data.video.source import Image


class HeldFrames:
    """Drawn patches, each until its last use."""

    def __init__(self, budget: int, memory: Memory) -> None:
        self.bytes = self.peak_bytes = 0
        self._budget, self._memory = budget, memory
        self._spare: list[Image] = []
        self._images: dict[Patch, Image] = {}
        self._uses: dict[Patch, int] = {}

    def get(self, patch: Patch) -> Image | None:
        return self._images.get(patch)

    def is_awaited(self, patch: Patch) -> bool:
        """Whether a later sample will use the patch, and it is not here yet."""
        return patch in self._uses and patch not in self._images

    def count_uses(self, changes: Mapping[Patch, int]) -> None:
        for patch, change in changes.items():
            self._uses[patch] = self._uses.get(patch, 0) + change
            if self._uses[patch] <= 0:
                self._drop(patch)

    def blanks(self, patches: Iterable[Patch]) -> dict[Patch, Image]:
        """Images to draw in, for as many as the budget has room for. They count only once `hold` has them."""
        blanks, room = {}, self._budget
        for patch in patches:
            width, height = patch[-2:]
            if (size := self._bytes_of(patch)) <= room:
                room -= size
                # The order keeps within the budget. This matters only if batches reach other workers than it meant.
                while self.bytes > room:
                    self._drop(next(iter(self._images)))
                blanks[patch] = self._blank((self._memory.kind.channels, height, width))
        return blanks

    def hold(self, images: Mapping[Patch, Image]) -> None:
        self._images.update(images)
        self.bytes += sum(map(self._bytes_of, images))
        self.peak_bytes = max(self.peak_bytes, self.bytes)

    def _blank(self, shape: tuple[int, ...]) -> Image:
        """Using spent images again spares the heap its holes, and the pages their first touch."""
        while self._spare:
            if (image := self._spare.pop()).shape == shape:
                return image
        return self._memory.empty(shape)

    def _drop(self, patch: Patch) -> None:
        del self._uses[patch]
        if (image := self._images.pop(patch, None)) is not None:
            self.bytes -= self._bytes_of(patch)
            self._spare.append(image)

    def _bytes_of(self, patch: Patch) -> int:
        return self._memory.kind.nbytes * patch[-2] * patch[-1]
