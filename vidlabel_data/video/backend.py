"""The small interface behind `VideoReader`. A new decoder implements it and joins `reader.BACKENDS`."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import av

from vidlabel_data.video.timeline import Timeline


class Backend(Protocol):
    """An open video. Failures that concern the whole file are raised as `faults.UnreadableError`."""

    timeline: Timeline
    """The one given, or a truer one once the file has contradicted that."""
    surprises: list[str]
    """`display.surprises`, known by the time that the first picture is given."""

    def __init__(self, location: str, timeline: Timeline, content_hash: str | None) -> None: ...

    @property
    def packets_decoded(self) -> int: ...

    def decode(self, frames: Sequence[int]) -> Iterator[av.VideoFrame | None]:
        """The stored picture, not rotated, of each of the rising `frames`; None for a damaged one."""

    def close(self) -> None: ...
