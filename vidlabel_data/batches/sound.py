"""The sound of a batch's samples."""

import time
import weakref
from collections import OrderedDict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from vidlabel_data.errors import VideoError
from vidlabel_data.frame_keys import CropKeys, video_of
from vidlabel_data.frames.costs import Costs
from vidlabel_data.intervals import Floats, Ints
from vidlabel_data.limits import check_fits_in_memory
from vidlabel_data.selection.selection import Selection
from vidlabel_data.store import verify_video
from vidlabel_data.video.pyav.sound import Sound
from vidlabel_data.video.sound.track import SoundTrack

_OPEN_FILES, _KEPT_TRACKS, _KEPT_BYTES = 8, 256, 64 << 20


class Heard(NamedTuple):
    sound: Sound
    has_track: bool


def sound_spans(selection: Selection, frames: CropKeys) -> tuple[Floats, Ints]:
    """For (n, length) frames: when the first begins, and the samples from there to the end of the last."""
    assert selection.options.audio is not None
    first, last = (selection.crops.video_keys(CropKeys(x)) for x in (frames.min(axis=1), frames.max(axis=1)))
    start_s = selection.videos.times_at(first)
    exact = (selection.videos.ends_at(last) - start_s) * selection.options.audio.rate
    return start_s, np.rint(exact.round(4)).astype(np.int64)  # equal spans are equally long, even at a half


class Sounds:
    """A selection's sound tracks, of which the ones used last stay open and keep what they have decoded."""

    def __init__(self, selection: Selection, costs: Costs) -> None:
        assert selection.options.audio is not None
        self._selection, self._audio, self._costs = selection, selection.options.audio, costs
        self._tracks: OrderedDict[int, SoundTrack] = OrderedDict()
        weakref.finalize(self, _close, self._tracks)

    def read(self, frames: CropKeys) -> tuple[list[Heard], dict[int, VideoError]]:
        """The sound of each row of (n, length) frames that can be read, and the errors of the others, by row."""
        since, (start_s, counts) = time.perf_counter(), sound_spans(self._selection, frames)
        fix = "Shorten the clip, or lower the rate of `audio`."
        check_fits_in_memory(4 * self._audio.channels * int(counts.max()) * len(counts), "A batch's sound", fix)
        keys, found, failures = self._selection.crops.video_keys(frames[:, 0]), {}, {}
        for at in np.argsort(keys, kind="stable").tolist():
            try:
                found[at] = self._heard(int(video_of(keys[at])), float(start_s[at]), int(counts[at]))
            except VideoError as error:
                failures[at] = error
        self._costs.sound_s += time.perf_counter() - since
        return [found[at] for at in sorted(found)], failures

    def require(self, frames: CropKeys) -> list[Heard]:
        heard, failures = self.read(frames)
        for error in failures.values():
            raise error
        return heard

    def track(self, number: int) -> SoundTrack:
        tracks = self._tracks
        if number not in tracks:
            video = self._selection.videos[number]
            if self._selection.options.verify:
                verify_video(video.location, video.metadata, stamp=video.stamp)
            tracks[number] = SoundTrack(video, self._audio.rate, self._audio.channels)
        tracks.move_to_end(number)
        return tracks[number]

    def _heard(self, number: int, start_s: float, count: int) -> Heard:
        track = self.track(number)
        packets, size = track.packets_decoded, track.nbytes
        try:
            sound = track.read(start_s, count)
        finally:
            self._costs.sound_packets_decoded += max(track.packets_decoded - packets, 0)
            if track.packets_decoded != packets or not size:
                self._make_room()
        return Heard(np.zeros((self._audio.channels, count), np.float32) if sound is None else sound, sound is not None)

    def _make_room(self) -> None:
        size = 0
        for age, (number, track) in enumerate(reversed(list(self._tracks.items()))):
            size += track.nbytes
            if age and (age >= _KEPT_TRACKS or size > _KEPT_BYTES):
                self._tracks.pop(number).close()
            elif age >= _OPEN_FILES:
                track.close()


def _close(tracks: Mapping[int, SoundTrack]) -> None:
    for track in tracks.values():
        track.close()
