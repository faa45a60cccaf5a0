"""The compact cache: each crop as short runs of H.264. Every image passes through that coding, stored or not."""

import os
import time
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import cast

import numpy as np
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from vidlabel_data.errors import VideoError
from vidlabel_data.frame_keys import CropKeys, crop_key, crop_of, frame_of
from vidlabel_data.frames.cache.base import Cache
from vidlabel_data.frames.cache.cache import PIXELS_VERSION
from vidlabel_data.frames.cache.entry import ENTRY_SUFFIX, RUN_ROWS, RUN_TABLE_BYTES, CachedRun
from vidlabel_data.frames.cache.runs import RUN_SPACING, CodedRun, Runs
from vidlabel_data.frames.costs import Costs
from vidlabel_data.frames.cuts import Cut
from vidlabel_data.frames.drawing import Videos
from vidlabel_data.intervals import Ints, group_starts
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.selection.selection import Selection
from vidlabel_data.video.pyav.picture import Pixels
from vidlabel_data.video.pyav.short_runs import ShortRun, ShortRunDecoder, encoder_version

_CODING_VERSION = 1  # raised whenever runs are laid out, converted or stored differently
_FILE_FRAMES = RUN_ROWS * RUN_SPACING  # so a short clip is one file
_WRITE_BYTES = 8 * 2**20  # room is claimed for this much at once
_UNSTORED_BYTES = 32 * 2**20  # the latest runs that did not fit are kept, since their neighbours often come next
_TRIAL_RUNS = 12
_USUAL_SHARE = 1 / 40  # of the raw size


class CompactCache(Cache):
    """A `Drawer`, whose regions are in the pixels of a crop's image. It keeps no file open."""

    def __init__(self, folder: Path, selection: Selection, samples: Samples, videos: Videos, costs: Costs) -> None:
        self._runs, self._costs, self._decoder = Runs(selection, samples, videos), costs, ShortRunDecoder()
        super().__init__(folder, selection, samples, videos, self._runs.chunks)
        self._version = f"compact {_CODING_VERSION} {PIXELS_VERSION} {encoder_version()}"
        self._folder_names = np.zeros(len(selection.views), "S32")
        self._unstored: OrderedDict[int, CodedRun] = OrderedDict()
        self._unstored_bytes = 0

    def draw(self, cuts: Sequence[Cut]) -> dict[int, VideoError]:
        runs = self._runs.holding(CropKeys(np.array([cut.key for cut in cuts], np.int64)))[0]
        wanted: dict[int, dict[int, list[Cut]]] = {}  # by run and position
        for run, cut in zip(runs.tolist(), cuts, strict=True):
            wanted.setdefault(run, {}).setdefault(cut.key - run, []).append(cut)

        self._costs.frames_from_cache += self._draw_stored(wanted)
        if absent := [run for run in wanted if run not in self._unstored]:
            self._fill_all(CropKeys(np.array(absent)))
            self._draw_stored(wanted)
        failures: dict[int, VideoError] = {}
        for run, coded in self._without_the_disk(list(wanted)):
            self._draw_run(coded.run, wanted[run])
            failures |= {run + position: coded.failures[run + position] for position in wanted[run]}
        return failures

    def absent(self, keys: CropKeys) -> CropKeys:
        runs = CropKeys(np.unique(self._runs.holding(keys)[0]))
        present = [run + position for run, stored in self._stored(runs) for position in stored.positions]
        return keys[~np.isin(keys, present)]

    def bytes_needed(self) -> int:
        """An estimate, from coding a few runs that are spread over the dataset."""
        runs = CropKeys(np.concatenate([self._runs.used_in(chunk) for chunk in range(len(self.chunks))]))
        frame_bytes = self._samples.footage.frame_bytes
        raw_ends = np.cumsum(self._runs.lengths(runs) * frame_bytes[crop_of(runs)])
        tried = runs[np.unique(np.searchsorted(raw_ends, (np.arange(_TRIAL_RUNS) + 0.5) / _TRIAL_RUNS * raw_ends[-1]))]
        shares = [
            len(coded.run.to_bytes()) / (len(coded.run.packets) * frame_bytes[run >> 32])
            for run, coded in self._runs.coded(tried)
            if coded.run.packets
        ]
        files = np.unique(crop_key(crop_of(runs), frame_of(runs) // _FILE_FRAMES))
        return int(raw_ends[-1] * np.mean(shares or _USUAL_SHARE)) + len(files) * RUN_TABLE_BYTES

    def _draw_stored(self, wanted: dict[int, dict[int, list[Cut]]]) -> int:
        """Draw what the disk has, take it out of `wanted`, and count it."""
        count = 0
        for run, stored in self._stored(CropKeys(np.array(list(wanted), np.int64))):
            count += self._draw_run(stored, wanted[run])
            if not wanted[run]:
                del wanted[run]
        return count

    def _draw_run(self, run: ShortRun, wanted: dict[int, list[Cut]]) -> int:
        """What is left in `wanted`, the run lacks."""
        count = 0
        for position, picture in self._decoder.pictures(run, set(wanted)):
            since = time.perf_counter()
            for _, region, out in wanted.pop(position):
                size = out.shape[2], out.shape[1]
                picture.render(region or (0, 0, *run.size), size, cast(Pixels, out), is_folded=region is not None)
                count += 1
            self._costs.resize_s += time.perf_counter() - since
        return count

    def _without_the_disk(self, runs: list[int]) -> Iterator[tuple[int, CodedRun]]:
        """For runs that did not fit, and for the error of a frame that a stored run lacks."""
        kept = {run: self._unstored[run] for run in runs if run in self._unstored}
        yield from kept.items()
        if others := [run for run in runs if run not in kept]:
            for run, coded in self._runs.coded(CropKeys(np.array(others))):
                self._keep(run, coded)
                yield run, coded

    def _keep(self, run: int, coded: CodedRun) -> None:
        if coded.is_lasting and coded.run.packets and run not in self._unstored:
            self._unstored[run] = coded
            self._unstored_bytes += coded.run.nbytes
            while self._unstored_bytes > _UNSTORED_BYTES:
                self._unstored_bytes -= self._unstored.popitem(last=False)[1].run.nbytes

    def _stored(self, runs: CropKeys) -> Iterator[tuple[int, ShortRun]]:
        for run, place in self._locate(runs).items():
            if (data := place.read()) is not None:
                yield run, ShortRun.from_bytes(data)

    def _store(self, chunk: int) -> None:
        places = self._locate(self._runs.used_in(chunk))
        distinct = {place: run for run, place in places.items()}  # views of one region share their runs
        absent = CropKeys(np.array([run for place, run in distinct.items() if place.read() is None], np.int64))
        made: list[tuple[CachedRun, bytes]] = []
        size = 0
        for run, coded in self._runs.coded(absent):
            if coded.is_lasting:
                made.append((places[run], coded.run.to_bytes()))
                if (size := size + len(made[-1][1])) > _WRITE_BYTES:
                    self._write(made)
                    made, size = [], 0
            if self.is_full:
                return
        self._write(made)

    def _write(self, made: list[tuple[CachedRun, bytes]]) -> None:
        new_files = [path for path in {place.path for place, _ in made} if not Path(path).exists()]
        if not made or not self._reserve(sum(len(data) for _, data in made) + len(new_files) * RUN_TABLE_BYTES):
            return
        for path, parts in groupby(sorted(made), lambda part: Path(part[0].path)):
            # Chunks share a file. Its lock is named without the cache's path, which may differ between machines.
            with self._lock("file-locks", f"{path.parent.name} {path.name}"):
                path.parent.mkdir(exist_ok=True)
                for place, data in parts:
                    place.write(data)

    def _locate(self, runs: CropKeys) -> dict[int, CachedRun]:
        """Where each run belongs. A run of a video that fails verification belongs nowhere."""
        crop, (file, row) = crop_of(runs), np.divmod(frame_of(runs) // RUN_SPACING, RUN_ROWS)
        columns = np.column_stack([runs, self._selection.crops.view[crop], crop, file * _FILE_FRAMES, row]).tolist()
        found = {}
        for (run, view, crop_number, begin, row_number), content in zip(columns, self._contents(runs), strict=True):
            with suppress(VideoError):
                folder = (self._folder_names[view] or self._verified_folder(view)).decode()
                path = f"{self._folder}{os.sep}{folder}{os.sep}{self._crop_name(crop_number)}-{begin}{ENTRY_SUFFIX}"
                found[run] = CachedRun(path, row_number, xxh3_64_intdigest(content.data, int(folder[-15:], 16)))
        return found

    def _contents(self, runs: CropKeys) -> list[Ints]:
        """For each run, numbers that say what it shows, given its folder."""
        if not self._runs.are_followed or not len(runs):
            return list(np.column_stack([frame_of(runs), self._runs.holding(runs)[1]]))
        which, keys = self._runs.frames(runs)
        rows = np.column_stack([frame_of(runs[which]), frame_of(keys), self._selection.crops.geometry(keys).rows()])
        return np.split(rows, group_starts(which)[1:])

    def _crop_name(self, crop: int) -> str:
        """Two views that follow one track over other frames would otherwise replace each other's runs for ever."""
        crops = self._selection.crops
        if not self._runs.are_followed:
            return f"slid-{crops.tag[crop]}" if crops.tag[crop] else "fixed"
        own = slice(*np.searchsorted(crops.windows.first, crop_key([crop, crop + 1], 0)))
        windows = np.append(frame_of(crops.windows.first[own]), frame_of(crops.windows.last[own]))
        return f"{crops.tag[crop]}-{xxh3_64_hexdigest(windows.data)}"

    def _verified_folder(self, view: int) -> bytes:
        self._videos.verify(int(self._selection.views.video[view]))
        self._folder_names[view] = name = self._folder_of(view, self._version).name.encode()
        return name

    def _versions(self) -> tuple[int | str, ...]:
        return (self._version,)
