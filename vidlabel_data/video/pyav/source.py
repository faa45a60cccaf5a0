"""The PyAV source: the fast path while the file bears it out, the careful path after that."""

from collections.abc import Iterator, Sequence

from vidlabel_data.video.faults import IndexMismatchError, UnsoundTableError
from vidlabel_data.video.file_source import FileSource
from vidlabel_data.video.pyav.by_checksum import ChecksumDecoder
from vidlabel_data.video.pyav.by_timestamp import TimestampDecoder
from vidlabel_data.video.pyav.display import surprises
from vidlabel_data.video.pyav.picture import Picture
from vidlabel_data.video.timeline import Timeline
from vidlabel_data.video.trust import checked_timeline, true_timeline


class AvDecoder:
    def __init__(self, location: str, timeline: Timeline, content_hash: str | None) -> None:
        self.timeline = timeline
        self.surprises: list[str] = []
        self._location, self._content_hash = location, content_hash
        self._decoder: TimestampDecoder | ChecksumDecoder | None = None
        self._packets_before = 0
        self._has_looked = False

    @property
    def packets_decoded(self) -> int:
        return self._packets_before + (self._decoder.packets_decoded if self._decoder else 0)

    def decode(self, frames: Sequence[int]) -> Iterator[Picture | None]:
        done = 0
        while done < len(frames):
            if self._decoder is None:
                self.timeline = checked_timeline(self._location, self.timeline, self._content_hash)
            # A corrected timeline may be shorter than the one that the frames were chosen from.
            rest = [frame for frame in frames[done:] if frame < len(self.timeline)]
            if not rest:
                yield from [None] * (len(frames) - done)
                return
            try:
                decoder = self._decoder = self._decoder or self._open()
                for picture in decoder.decode(rest):
                    if picture is not None and not self._has_looked:
                        self.surprises, self._has_looked = surprises(picture, decoder.demuxer), True
                    done += 1
                    yield None if picture is None else Picture(picture)
            except (UnsoundTableError, IndexMismatchError) as fault:
                self.close()
                self.timeline = true_timeline(self._location, self.timeline, self._content_hash, fault)

    def _open(self) -> TimestampDecoder | ChecksumDecoder:
        return (ChecksumDecoder if self.timeline.checksums else TimestampDecoder)(self._location, self.timeline)

    def close(self) -> None:
        if self._decoder is not None:
            self._packets_before += self._decoder.packets_decoded
            self._decoder.close()
            self._decoder = None


class PyAVSource(FileSource):
    library, decoder = "av", AvDecoder
