"""The chosen videos, by number."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from vidlabel_data.config.options import DatasetOptions
from vidlabel_data.frame_keys import VideoKeys, frame_of, video_key, video_of
from vidlabel_data.intervals import Floats, Ints, distinct_rows, slices
from vidlabel_data.selection.choice import Choice
from vidlabel_data.selection.texts import digest_of_list
from vidlabel_data.selection.videos import Finder
from vidlabel_data.store.video_table.reading import StoredVideo
from vidlabel_data.video.source import Video

_NUMBERS = ["frames", "width", "height", "rotation", "step", "timebase_num", "timebase_den"]
_REMEMBERED_BYTES, _BYTES_OF_OBJECTS = 64 << 20, 4096  # in each process; for each video, besides its timestamps
_AT_ONCE = 1 << 14


class VideoTable:
    """Columns with one entry for each video, in the order of their ids. `table[number]` is the video's file.

    They come from the release's table, but for the videos that were looked at on opening. All is in a few arrays,
    since workers share those, while each would have its own copy of objects.
    """

    def __init__(self, choice: Choice, options: DatasetOptions) -> None:
        finder = Finder(choice, options)
        found = finder.at_opening(list(choice.pinned.moved_on) if choice.pinned else [])
        self.ids, self.looked_at = choice.video_ids, np.array(list(found), np.int64)
        self._finder = finder if len(found) < len(self) else None
        self._used: dict[int, tuple[StoredVideo, Video | None]] = {}
        self._used_bytes = 0

        videos = list(found.values())
        self.slow_ids = [video.metadata.video_id for video in videos if video.timeline.slow_reason]
        self._slot = np.full(len(self), -1, np.int32)
        self._slot[self.looked_at] = np.arange(len(videos))
        self._times_s = _Ragged([video.timeline.times_s for video in videos])
        rest = (
            replace(x, timeline=replace(x.timeline, times_s=np.zeros(0), run_starts=np.zeros(0, int))) for x in videos
        )
        self._rest = _Ragged([np.frombuffer(pickle.dumps(video), np.uint8) for video in rest])

        numbers, hashes, runs = self._stored_columns(choice)
        numbers[:, self.looked_at] = np.transpose(
            [(len(x.timeline), *x.metadata.display_size, x.metadata.rotation, 0, 1, 1) for x in videos]
        )
        self.lengths, self.display_sizes, self._rotations = numbers[0].copy(), numbers[1:3].T.copy(), numbers[3].copy()
        self._steady = numbers[4:].T.copy()  # ticks a frame, or 0, and the timebase
        own_hashes = pa.array([video.metadata.content_hash for video in videos], pa.string())
        self._hashes = pc.replace_with_mask(hashes, pa.array(self._slot >= 0), own_hashes)
        own_runs = [video_key(number, video.timeline.run_starts) for number, video in found.items()]
        all_runs = np.concatenate([runs[self._slot[video_of(runs)] < 0], *own_runs])
        self._runs = VideoKeys(np.sort(all_runs, kind="stable"))

    def _stored_columns(self, choice: Choice) -> tuple[Ints, pa.Array, VideoKeys]:
        numbers = np.zeros((len(_NUMBERS), len(self)), np.int64)
        if self._finder is None or choice.stored is None:
            return numbers, pa.nulls(len(self), pa.string()), VideoKeys(np.zeros(0, np.int64))
        table = choice.stored.columns([*_NUMBERS, "content_hash", "keyframes"], choice.rows)
        for row, name in zip(numbers, _NUMBERS, strict=True):
            row[:] = table[name].fill_null(0).to_numpy()
        hashes, keyframes = table["content_hash"].combine_chunks(), table["keyframes"].combine_chunks()
        if (notes := self._finder.file_notes) is not None:
            hashes = pc.coalesce(hashes, notes["content_hash"].combine_chunks())
        return numbers, hashes, video_key(pc.list_parent_indices(keyframes), keyframes.flatten())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_used": {}, "_used_bytes": 0}

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, number: int) -> Video:
        if (slot := self._slot[number]) < 0:
            assert self._finder is not None
            stored, found = self._stored(number)
            if found is None:
                self._used[number] = stored, (found := self._finder.at_first_use(number, stored))
            return found
        video: Video = pickle.loads(self._rest[slot].data)
        first, end = np.searchsorted(self._runs, video_key([number, number + 1], 0))
        timeline = replace(video.timeline, times_s=self._times_s[slot], run_starts=frame_of(self._runs[first:end]))
        return replace(video, timeline=timeline)

    def was_looked_at(self, number: int) -> bool:
        """On opening."""
        return bool(self._slot[number] >= 0)

    def ids_of(self, numbers: Ints) -> list[str]:
        return self.ids.take(numbers)[:]  # type: ignore[no-any-return]

    def content_hashes(self) -> list[str | None]:
        return self._hashes.to_pylist()  # type: ignore[no-any-return]

    def run_keys(self) -> VideoKeys:
        return self._runs

    def times_at(self, keys: VideoKeys) -> Floats:
        """It takes no video's file."""
        video, frame = video_of(keys), frame_of(keys)
        slot, times = self._slot[video], _steady_times(frame, *np.moveaxis(self._steady[video], -1, 0))
        times[slot >= 0] = self._times_s.values[(self._times_s.bounds[slot] + frame)[slot >= 0]]
        for number in np.unique(video[(slot < 0) & (self._steady[video, 0] == 0)]).tolist():
            times[video == number] = _times_of(self._stored(number)[0])[frame[video == number]]
        return times

    def ends_at(self, keys: VideoKeys) -> Floats:
        """A frame ends where the next begins. A video's last is shown as long as the one before it."""
        video = video_of(keys)
        last = self.lengths[video] - 1
        times = self.times_at(video_key(video, np.minimum(frame_of(keys) + 1, last)))
        durations = times - self.times_at(video_key(video, np.maximum(last - 1, 0)))
        for at in np.flatnonzero(last == 0).tolist():
            rate = self[int(video[at])].metadata.fps
            durations[at] = rate.den / rate.num if rate.num > 0 else 0
        return np.where(frame_of(keys) < last, times, times + durations)

    def clocks(self) -> tuple[list[Floats], Ints]:
        """The distinct lists of frame times, and each video's. Steady videos of one rate and length share theirs."""
        is_steady, clock = self._steady[:, 0] > 0, np.empty(len(self), np.int64)
        kinds, clock[is_steady] = distinct_rows(np.column_stack([self.lengths, self._steady])[is_steady])
        clocks = [_steady_times(np.arange(length), *rate) for length, *rate in kinds]
        known: dict[bytes, int] = {}
        for number, times in self._unsteady_times(np.flatnonzero(~is_steady)):
            clock[number] = known.setdefault(times.tobytes(), len(clocks) + len(known))
        return [*clocks, *(np.frombuffer(times) for times in known)], clock

    def digests(self) -> tuple[str, str]:
        """Of each video's id, hash, rotation and length, and of its keyframes. Saved states hold these."""

        def files(part: slice) -> pa.Array:
            # A hash may end in a newline, which is all that JSON would escape here.
            quoted = _joined('"', pc.replace_substring(self._hashes[part], "\n", r"\n"), '"')
            numbers = _joined(_as_text(self._rotations[part]), ", ", _as_text(self.lengths[part]))
            return _joined('["', self.ids.array[part], '", ', quoted.fill_null("null"), ", ", numbers, "]")

        def keyframes(part: slice) -> pa.Array:
            bounds = np.searchsorted(self._runs, video_key(np.arange(part.start, part.stop + 1), 0))
            frames = _as_text(frame_of(self._runs[bounds[0] : bounds[-1]]))
            return _joined("[", pc.binary_join(pa.LargeListArray.from_arrays(bounds - bounds[0], frames), ", "), "]")

        parts = slices(len(self), _AT_ONCE)
        return digest_of_list(map(files, parts)), digest_of_list(map(keyframes, parts))

    def _stored(self, number: int) -> tuple[StoredVideo, Video | None]:
        if (known := self._used.get(number)) is None:
            assert self._finder is not None
            known = self._finder.stored(np.array([number]))[0], None
            if self._used_bytes > _REMEMBERED_BYTES:  # all at once, which needs no lock between threads
                self._used, self._used_bytes = {}, 0
            self._used[number] = known
            self._used_bytes += _BYTES_OF_OBJECTS + _times_of(known[0]).nbytes
        return known

    def _unsteady_times(self, numbers: Ints) -> Iterator[tuple[int, Floats]]:
        is_here = self._slot[numbers] >= 0
        yield from ((number, self._times_s[self._slot[number]]) for number in numbers[is_here].tolist())
        if self._finder is not None:
            yield from zip(numbers[~is_here].tolist(), self._finder.stored_times(numbers[~is_here]), strict=True)


def _times_of(video: StoredVideo) -> Floats:
    assert video.timeline is not None
    return video.timeline.times_s


def _steady_times(frames: Ints, step: Any, numerator: Any, denominator: Any) -> Floats:
    """Rounded as `seconds_from_first` does."""
    return np.asarray((frames * step).astype(np.float64) * numerator / denominator)


def _as_text(numbers: Ints) -> pa.Array:
    return pa.array(numbers).cast(pa.string())


def _joined(*pieces: Any) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, "")


class _Ragged:
    """Arrays of any lengths, end to end."""

    def __init__(self, parts: Sequence[NDArray[Any]]) -> None:
        self.values, self.bounds = np.concatenate(parts), np.cumsum([0, *map(len, parts)])

    def __getitem__(self, number: int) -> NDArray[Any]:
        return self.values[self.bounds[number] : self.bounds[number + 1]]
