import errno
import multiprocessing
import os
import shutil
import signal
import time

import pytest

import vidlabel_data as vd
from tests.datasets import assert_same, make_dataset, marker
from tests.video.hidden_state import NEED_A_DECODE
from vidlabel_data.frames.cache.entry import CachedFrame
from vidlabel_data.frames.cache.space import CacheSpace

RUN_BYTES = 12 * (3 * 64 * 96 + 16)


def frames(dataset, **options):
    return vd.FrameDataset(dataset, release="latest", **{"frames": "all"} | options)


def epoch(dataset, **options):
    loader = vd.make_loader(dataset, **{"batch_size": 8, "shuffle": "uniform"} | options)
    return list(loader), loader.report()["measured"]["frames_decoded"]


def assert_same_epoch(one, other):
    for batch, expected in zip(one, other, strict=True):
        assert_same(batch, expected)


def entries(folder):
    return sorted(folder.rglob("*.frames"))


def test_workers_decode_each_run_once_and_then_never(street, tmp_path):
    plain, _ = epoch(frames(street))
    for expected in (180, 0):
        batches, decoded = epoch(frames(street, cache=tmp_path), num_workers=2)
        assert decoded == expected
        assert_same_epoch(batches, plain)


@pytest.mark.parametrize(
    "options",
    [
        {"views": "*", "stride": 5, "step": 7},
        {"jitter": True, "stride": 2},
        {"follow": True, "output_size": (16, 16)},
        {"anchor": "marker", "spread": True, "jitter": True},
    ],
)
def test_clips_from_the_cache_are_the_same(street, tmp_path, options):
    def clips(**more):
        return vd.ClipDataset(street, release="latest", length=4, **options | more)

    assert_same_epoch(epoch(clips(cache=tmp_path), shuffle=True)[0], epoch(clips(), shuffle=True)[0])
    batches, decoded = epoch(clips(cache=tmp_path), seed=1)
    assert decoded == 0
    assert_same_epoch(batches, epoch(clips(), seed=1)[0])


def test_other_pixels_and_other_frames_never_get_a_stale_entry(street, tmp_path):
    for options in [{"step": 5}, {}, {"output_size": (32, 32)}, {"output_size": (32, 32), "fit": "crop"}]:
        assert_same_epoch(epoch(frames(street, cache=tmp_path, **options))[0], epoch(frames(street, **options))[0])


def test_an_unverified_file_cannot_fill_the_entries_of_its_hash(tmp_path):
    dataset = make_dataset(tmp_path, {"a": [], "b": []}, frames=12)
    options, path = {"videos": "a", "cache": tmp_path / "cache"}, tmp_path / "videos/a.mp4"
    expected, original = frames(dataset, videos="a")[3], path.read_bytes()
    shutil.copy(tmp_path / "videos/b.mp4", path)
    frames(dataset, verify=False, **options)[3]
    path.write_bytes(original)
    for verify in (True, False):
        assert_same(frames(dataset, verify=verify, **options)[3], expected)


def test_damaged_entries_cost_only_their_decode(street, tmp_path):
    plain, _ = epoch(frames(street, cache=tmp_path))
    cut, garbled, flipped, swapped, other = entries(tmp_path)[:5]
    os.truncate(cut, 100)
    garbled.write_bytes(b"\xff" * RUN_BYTES)
    flipped.write_bytes(flipped.read_bytes()[:-3] + b"bad")
    shutil.copy(other, swapped)
    batches, decoded = epoch(frames(street, cache=tmp_path))
    assert_same_epoch(batches, plain)
    assert 36 < decoded <= 48 and epoch(frames(street, cache=tmp_path))[1] == 0


def die_while_writing(dataset):
    write = CachedFrame.write
    CachedFrame.write = lambda spot, image: (
        os.kill(os.getpid(), signal.SIGKILL) if spot.row == 5 else write(spot, image)
    )
    dataset[0]


def test_a_killed_writer_leaves_no_lock_and_no_wrong_frame(street, tmp_path):
    process = multiprocessing.get_context("fork").Process(
        target=die_while_writing, args=[frames(street, cache=tmp_path)]
    )
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL and entries(tmp_path)
    assert_same_epoch(epoch(frames(street, cache=tmp_path))[0], epoch(frames(street))[0])


def test_a_full_disk_falls_back_to_held_frames(street, tmp_path, monkeypatch):
    def no_space(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(CachedFrame, "write", no_space)
    with pytest.warns(vd.VidlabelWarning, match="cannot be written"):
        batches, decoded = epoch(frames(street, cache=tmp_path), shuffle=True)
    assert_same_epoch(batches, epoch(frames(street), shuffle=True)[0])
    assert decoded <= 180 + 12


@pytest.mark.filterwarnings("ignore::vidlabel_data.VidlabelWarning")
def test_the_size_is_bounded_and_other_datasets_give_way(street, tmp_path):
    options = {"cache": tmp_path, "cache_size": 6 * RUN_BYTES}
    assert_same_epoch(
        epoch(frames(street, exclude="a", **options), num_workers=2)[0], epoch(frames(street, exclude="a"))[0]
    )
    assert sum(path.stat().st_size for path in entries(tmp_path)) == 6 * RUN_BYTES
    assert [epoch(frames(street, videos="a", **options))[1] for _ in range(2)] == [60, 0]
    assert sum(path.stat().st_size for path in entries(tmp_path)) <= 6 * RUN_BYTES


@pytest.mark.filterwarnings("ignore::vidlabel_data.VidlabelWarning")
def test_a_full_cache_is_scanned_once_for_all_readers(street, tmp_path, monkeypatch):
    def scans_of(**options):
        scans.clear()
        epoch(frames(street, cache=tmp_path, **{"cache_size": 6 * RUN_BYTES, "exclude": "a"} | options))
        return len(scans)

    scans, scan = [], CacheSpace._make_room
    monkeypatch.setattr(CacheSpace, "_make_room", lambda *arguments: scans.append(0) or scan(*arguments))
    assert [scans_of(), scans_of(), scans_of()] == [2, 0, 0]  # the first scan starts the ledger
    assert scans_of(exclude="b") and scans_of()  # each makes room at the other's cost
    assert scans_of(cache_size=4 * RUN_BYTES) and len(entries(tmp_path)) == 4

    for path in entries(tmp_path):
        path.unlink()
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 3600)
    assert scans_of(cache_size=4 * RUN_BYTES) and len(entries(tmp_path)) == 4


def test_entries_that_an_earlier_reader_may_have_got_wrong_are_not_served(tmp_path, monkeypatch):
    dataset = make_dataset(tmp_path, {"plain": []}, frames=12)
    dataset.add_video(NEED_A_DECODE[name := next(iter(NEED_A_DECODE))](tmp_path / name), video_id="hidden")
    dataset.add_annotations([marker(0, 1)], video_id="hidden")
    dataset.build()
    with monkeypatch.context() as earlier:
        earlier.setattr("vidlabel_data.frames.cache.cache.has_hidden_state", lambda *_: False)
        epoch(frames(dataset, cache=tmp_path / "cache"), batch_size=1)
    decoded = [
        epoch(frames(dataset, videos=video, cache=tmp_path / "cache"))[1] for video in ("plain", "hidden", "hidden")
    ]
    assert [count > 0 for count in decoded] == [False, True, False]
