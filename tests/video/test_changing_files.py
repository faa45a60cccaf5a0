"""Interrupts, outages and files that change: none may pass for the end of a file, for damage or for its frames."""

import hashlib
import multiprocessing
import os
import pickle
import shutil
import sys
from types import SimpleNamespace

import fsspec
import numpy as np
import pytest

from tests.videos import decode_all, draw_frame, frame_number, write_video
from vidlabel_data.errors import ConfigError, StorageError, VideoError, VidlabelError
from vidlabel_data.files import hashing, remote
from vidlabel_data.files.locations import file_stamp
from vidlabel_data.spec.view import Region
from vidlabel_data.video import VideoReader, probe_video
from vidlabel_data.video.pyav.file_bytes import FileBytes

FRAMES = 48


def grainy(number, size):
    picture = draw_frame(number, size)
    picture[size[1] // 2 :] = np.random.default_rng(number).integers(256, size=picture[size[1] // 2 :].shape)
    return picture


@pytest.fixture(scope="module")
def takes(tmp_path_factory):
    """The bytes of files that take many reads. `other` has the size of `mp4`, fewer frames and other numbers."""
    folder = tmp_path_factory.mktemp("takes")
    files = {
        kind: write_video(folder / f"a.{kind}", FRAMES, (192, 128), draw=grainy).read_bytes()
        for kind in ("mp4", "mkv", "ts")
    }
    other = write_video(folder / "other.mp4", 40, (192, 128), first=500).read_bytes()
    room = len(files["mp4"]) - len(other)
    return files | {"other": other + (room.to_bytes(4) + b"free").ljust(room, b"\0")}


@pytest.fixture
def store(monkeypatch, tmp_path):
    """A store of one object, `data`, at `url`. It calls `on_fetch(start)` before it gives a range."""
    state = SimpleNamespace(url=f"single://{tmp_path.name}/video", data=b"", on_fetch=lambda start: None)

    class Single(fsspec.AbstractFileSystem):
        protocol, cachable = "single", False

        def info(self, path, **_):
            return {"size": len(state.data), "type": "file", "ETag": hashlib.md5(state.data).hexdigest()}

        def cat_file(self, path, start=None, end=None, **_):
            state.on_fetch(start)
            return state.data[start:end]

    fsspec.register_implementation("single", Single, clobber=True)
    monkeypatch.setattr(remote, "RETRY_DELAYS_S", (0,))
    monkeypatch.setattr(remote, "FIRST_BLOCK", 8192)
    monkeypatch.setattr(remote, "LARGEST_BLOCK", 8192)
    return state


def numbers(video, frames=range(FRAMES)):
    return [frame_number(image) for image in video.read(frames)]


@pytest.mark.parametrize("kind", ["mp4", "mkv", "ts"])
@pytest.mark.parametrize(
    ("fault", "raised"),
    [(KeyboardInterrupt, KeyboardInterrupt), (SystemExit, SystemExit), (EOFError, StorageError)],
)
def test_a_fault_in_fetching_is_raised_and_leaves_nothing_behind(store, takes, kind, fault, raised):
    def fail_midway(start):
        if 0.3 < start / len(store.data) < 0.7:
            raise fault

    store.data, store.on_fetch = takes[kind], fail_midway
    video = VideoReader(store.url)
    with pytest.raises(raised):
        numbers(video)
    store.on_fetch = lambda start: None
    assert (len(VideoReader(store.url)), numbers(video)) == (FRAMES, list(range(FRAMES)))


@pytest.mark.parametrize("kind", ["mp4", "mkv"])
@pytest.mark.parametrize("callback", [FileBytes.read, FileBytes.seek])
def test_ctrl_c_on_entering_any_callback_reaches_the_user(tmp_path, takes, kind, callback):
    """That is where Python raises a signal that came while FFmpeg was at work."""
    (path := tmp_path / "video").write_bytes(takes[kind])
    hook = sys.unraisablehook

    def read(interrupt_at):
        entered = []

        def on_event(frame, event, _):
            if event == "call" and frame.f_code is callback.__code__:
                entered.append(event)
                if len(entered) == interrupt_at:
                    raise KeyboardInterrupt

        sys.setprofile(on_event)
        try:
            return numbers(VideoReader(path), [40]), len(entered)
        finally:
            sys.setprofile(None)

    def interrupt_each():
        _, calls = read(None)
        for call in range(1, calls + 1):
            with pytest.raises(KeyboardInterrupt):
                read(call)
        assert calls > 2 and read(None) == ([40], calls) and sys.unraisablehook is hook

    # In a child: once PyAV has printed an interrupt, Python 3.15 ends with the status of one, whatever follows.
    child = multiprocessing.get_context("fork").Process(target=interrupt_each, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("work", [lambda url: len(VideoReader(url)), hashing.remembered_hash])
def test_nothing_is_remembered_of_a_file_that_changed_meanwhile(store, takes, work):
    store.data, store.on_fetch = takes["mp4"], lambda start: setattr(store, "data", takes["other"])
    with pytest.raises(VidlabelError, match="has changed"):
        work(store.url)
    store.data, store.on_fetch = takes["mp4"], lambda start: None
    assert work(store.url) in (FRAMES, hashing.hash_bytes(takes["mp4"]))


@pytest.fixture
def path(tmp_path, takes):
    (tmp_path / "a.mp4").write_bytes(takes["mp4"])
    os.utime(tmp_path / "a.mp4", (1e9, 1e9))
    return tmp_path / "a.mp4"


def recorded(path):
    metadata, _ = probe_video(str(path), "a")
    return metadata.model_copy(update={"content_hash": hashing.hash_file(str(path))})


def swap(path, data):
    path.with_name("new").write_bytes(data)
    path.with_name("new").replace(path)


def rewrite_keeping_the_time(path, data):
    path.write_bytes(data)
    os.utime(path, (1e9, 1e9))


@pytest.mark.parametrize("change", [swap, rewrite_keeping_the_time])
@pytest.mark.parametrize("moment", ["before opening", "while open", "in a new worker"])
def test_a_changed_file_is_refused_until_the_original_is_back(path, takes, change, moment):
    video = VideoReader(path, metadata=recorded(path), stamp=file_stamp(str(path)))
    if moment != "before opening":
        assert numbers(video, [0]) == [0]
    change(path, takes["other"])
    if moment == "in a new worker":
        video = pickle.loads(pickle.dumps(video))
    with pytest.raises(VideoError, match=r"a\.mp4.*replaced or changed"):
        video.read([30])
    change(path, takes["mp4"])
    assert numbers(video, [30]) == [30]


@pytest.mark.parametrize("backend", ["av", "decord"])
def test_a_reader_without_a_stamp_keeps_to_the_file_that_it_first_saw(path, takes, backend):
    if backend == "decord":
        pytest.importorskip("torch"), pytest.importorskip("decord")
    with VideoReader(path, backend=backend) as video:
        video.read([0])
        path.chmod(0o600)
        assert numbers(video, [20]) == [20]
        swap(path, takes["other"])
        with pytest.raises(VideoError, match="replaced or changed"):
            video.read([39])


@pytest.mark.parametrize(
    "disturb",
    [
        os.utime,
        lambda x: x.chmod(0o600),
        lambda x: os.link(x, f"{x}.{x.stat().st_nlink}"),
        lambda x: swap(x, x.read_bytes()),
    ],
)
def test_a_file_with_the_same_content_goes_on_in_the_middle_of_a_pass(path, disturb):
    expected = decode_all(shutil.copy(path, path.with_name("copy.mp4")))
    with VideoReader(path, metadata=recorded(path)) as video:
        for frame, picture in video.pictures(range(FRAMES)):
            assert (picture.interleaved() == expected[frame]).all()
            if frame % 20 == 5:
                disturb(path)


def test_slips_in_a_read_are_understood_or_named(path):
    expected = decode_all(path)[5:6]
    with VideoReader(path) as video:
        for frames in (5, np.int64(5), np.array(5), [5.0]):
            assert np.array_equal(video.read(frames), expected)
        for region in ((16.0, 8, np.float32(32), 24), Region(x=16, y=8, width=32, height=24)):
            assert np.array_equal(video.read([5], region=region), expected[:, 8:32, 16:48])
        refused = [
            ({"frames": [1.5]}, "frames is"),
            ({"frames": None}, "frames is"),
            ({"region": (0.5, 0, 8, 8)}, "region is"),
            ({"region": (0, 0, 8)}, "region is"),
            ({"size": 32}, "size is"),
            ({"size": (10**6, 10**6)}, "over the limit"),
            ({"frames": range(10**20)}, "would take"),
            ({"frames": [0] * 10**5, "size": (16384, 16384)}, "would take"),
        ]
        for arguments, message in refused:
            with pytest.raises(ConfigError, match=message):
                video.read(**{"frames": [5]} | arguments)
