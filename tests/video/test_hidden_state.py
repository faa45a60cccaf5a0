import random
from functools import cache

import fsspec
import numpy as np
import pytest

from tests.video.hidden_state import HIDDEN_STATE, STAY_FAST
from tests.video.kinds import reader_with, recorded, recorded_by_packets
from tests.videos import decode_all
from vidlabel_data.errors import VideoError
from vidlabel_data.video import VideoReader, probe_video, resolve
from vidlabel_data.video.pyav import packet_table


@pytest.fixture(scope="module")
def specimen(tmp_path_factory):
    """`specimen(kind)` is the file and its pictures."""
    folder = tmp_path_factory.mktemp("hidden")
    return cache(lambda kind: (path := HIDDEN_STATE[kind](folder / kind), decode_all(path)))


def wrong_frames(open_reader, expected):
    """Every fourth frame with a new reader, the last first, and then all of them shuffled with one."""
    wrong = set()
    shuffled = random.Random(0).sample(range(len(expected)), len(expected))
    for frames in [*([frame] for frame in range(len(expected) - 1, 0, -4)), shuffled]:
        with open_reader() as video:
            wrong |= {frame for frame in frames if not np.array_equal(video.read([frame])[0], expected[frame])}
    return wrong


def as_first_released(path):
    """What the first release recorded: it took these files' packets for their frames."""
    metadata, index = recorded_by_packets(path)
    return metadata.model_copy(update={"extra": {"vidlabel_data": {"slow_reason": None}}}), index


@pytest.mark.parametrize("kind", HIDDEN_STATE)
def test_a_seek_gives_the_pictures_of_a_sequential_decode(specimen, kind, empty_cache):
    path, expected = specimen(kind)
    timeline = VideoReader(path).timeline
    assert (len(timeline), timeline.slow_reason is None) == (len(expected), kind in STAY_FAST)
    assert timeline.has_hidden_state
    assert wrong_frames(lambda: VideoReader(path), expected) == set()


@pytest.mark.parametrize("kind", [kind for kind in HIDDEN_STATE if not kind.endswith(".ts")])
def test_an_index_of_the_first_release_is_checked_before_it_is_used(specimen, kind, tmp_path, monkeypatch):
    path, expected = specimen(kind)
    facts = as_first_released(path)
    monkeypatch.setenv("VIDLABEL_DATA_CACHE", str(tmp_path))
    last = min(len(expected), facts[0].frame_count) - 1
    with reader_with(path, *facts) as video:
        assert video.timeline.from_index
        assert np.array_equal(video.read([last])[0], expected[last])
        assert len(video) == len(expected)


@pytest.mark.parametrize(("record", "passes"), [(as_first_released, 1), (recorded, 0)])
def test_an_ordinary_file_is_read_through_once_at_most(made, record, passes, empty_cache, monkeypatch):
    path, calls, read = made("b_frames.mp4"), [], resolve.read_packet_table
    facts = record(path)
    monkeypatch.setattr(resolve, "read_packet_table", lambda *x, **y: calls.append(1) or read(*x, **y))
    for _ in range(3):
        with reader_with(path, *facts) as video:
            video.read([36])
            assert (video.packets_decoded, video.timeline.has_hidden_state) == (1, False)
    assert len(calls) == passes


def on_a_server(path, monkeypatch):
    monkeypatch.setattr(packet_table, "_QUICKLY_FETCHED", 0)  # so that it counts as large
    fsspec.filesystem("memory").pipe_file(url := f"memory://hidden/{path.name}", path.read_bytes())
    return url


@pytest.mark.parametrize("kind", [x for x in HIDDEN_STATE if x.endswith(("mp4", "mov")) and x != "filler.mp4"])
def test_a_large_mp4_on_a_server_is_exact(specimen, kind, empty_cache, monkeypatch):
    path, expected = specimen(kind)
    url = on_a_server(path, monkeypatch)
    assert len(VideoReader(url)) == len(expected)
    assert wrong_frames(lambda: VideoReader(url), expected) == set()


def test_packets_without_a_picture_are_found_on_a_server(specimen, made, empty_cache, monkeypatch):
    assert len(VideoReader(on_a_server(made("packet_without_picture.mp4"), monkeypatch))) == 60
    # This one is as large as the pictures around it.
    url = on_a_server(specimen("filler.mp4")[0], monkeypatch)
    assert probe_video(url, "a", every_packet=True)[0].frame_count == 30


@pytest.mark.parametrize("kind", ["sets_once.mp4", "tagged_first.mp4", "palette.mov"])
def test_lasting_settings_are_restored_without_decoding_from_where_they_came(specimen, kind):
    path, expected = specimen(kind)
    with VideoReader(path) as video:
        video.read([len(expected) - 1])
        video.read([0])
        before = video.packets_decoded
        assert np.array_equal(video.read([len(expected) - 10])[0], expected[-10])
        assert video.packets_decoded - before <= 3


@pytest.mark.decord
@pytest.mark.parametrize("kind", HIDDEN_STATE)
def test_decord_refuses_them(specimen, kind):
    with pytest.raises(VideoError, match='Use backend="av"'):
        VideoReader(specimen(kind)[0], backend="decord").read([11])
