import random

import av
import numpy as np
import pytest
import xxhash
from hypothesis import given
from hypothesis import strategies as st

from tests.video.kinds import FAST, KINDS, reader_with, recorded, recorded_by_packets
from tests.videos import decode_all, frame_number, write_video
from vidlabel_data.versions import AV_OPEN_OPTIONS
from vidlabel_data.video import VideoReader, probe_frame_index


def assert_same(images, expected):
    assert [frame_number(image) for image in images] == [frame_number(image) for image in expected]
    assert images.shape == expected.shape


def assert_exact(video, expected):
    """Single frames in a shuffled order, then clips, then everything, all on one reader."""
    order = random.Random(0).sample(range(len(expected)), len(expected))
    requests = [[frame] for frame in order] + [range(x, len(expected), 4)[:5] for x in order[:8]] + [order]
    with video:
        for frames in requests:
            images, wanted = video.read(frames), expected[list(frames)]
            assert_same(images, wanted)
            # A picture of another size is scaled on another route than the reference's.
            assert np.array_equal(images, wanted) or "resized" in video.location, frames
        assert len(video) == len(expected)


@pytest.mark.parametrize("kind", KINDS)
def test_a_reader_alone_is_exact(made, kind, empty_cache):
    video, expected = VideoReader(made(kind)), decode_all(made(kind))
    assert len(video) == len(expected)
    assert (video.timeline.slow_reason is None) == (kind in FAST)
    assert_exact(video, expected)
    assert (video.timeline.slow_reason is None) == (kind in FAST)
    assert video.timeline.times_s[0] == video.timeline.run_starts[0] == 0
    assert (np.diff(video.timeline.times_s) > 0).all()
    assert (np.diff(video.timeline.run_starts) > 0).all()


@pytest.mark.parametrize("record", [recorded, recorded_by_packets])
@pytest.mark.parametrize("kind", KINDS)
def test_a_good_or_misleading_index_is_exact(made, kind, record, tmp_path, monkeypatch):
    facts = record(made(kind))
    monkeypatch.setenv("VIDLABEL_DATA_CACHE", str(tmp_path))  # as on another machine
    video, expected = reader_with(made(kind), *facts), decode_all(made(kind))
    assert len(video) == len(expected)
    assert_exact(video, expected)


@pytest.mark.parametrize("kind", ["made_up_pts.mp4", "made_up_pts_open_gop.mkv", "intra_refresh.mp4"])
def test_the_very_first_read_sees_through_a_misleading_index(made, kind):
    facts, expected = recorded_by_packets(made(kind)), decode_all(made(kind))
    for frame in range(30):
        with reader_with(made(kind), *facts) as video:
            assert video.timeline.from_index
            assert np.array_equal(video.read([frame])[0], expected[frame]), frame


@pytest.mark.parametrize("kind", KINDS)
def test_an_index_lists_the_timestamps_of_the_decoded_pictures(made, kind):
    pictures = []
    with av.open(str(made(kind))) as container:
        for packet in container.demux(video=0):
            try:
                pictures += packet.decode()
            except av.InvalidDataError:
                assert not pictures
    pts = [picture.pts for picture in pictures]
    index = probe_frame_index(made(kind))
    if None in pts or pts != sorted(set(pts)):
        assert index is None
    else:
        assert index.pts == pts
        if kind in FAST:
            assert index.keyframes == [n for n, picture in enumerate(pictures) if picture.key_frame or n == 0]


CONTAINERS = {
    "libx264": ["mp4", "mkv", "ts", "avi", "h264", "flv"],
    "libx265": ["mp4", "mkv", "ts"],
    "mpeg4": ["mp4", "avi", "mkv"],
    "mpeg2video": ["mpg", "ts", "mov"],
    "libvpx-vp9": ["webm", "mp4"],
}


@given(data=st.data(), codec=st.sampled_from(list(CONTAINERS)), frames=st.integers(8, 40))
def test_any_encoding_in_any_order(tmp_path_factory, data, codec, frames):
    path = write_video(
        tmp_path_factory.mktemp("any") / f"a.{data.draw(st.sampled_from(CONTAINERS[codec]))}",
        frames=frames,
        codec=codec,
        gop=data.draw(st.integers(1, 20)),
        bframes=data.draw(st.integers(0, 3)),
        rate=data.draw(st.sampled_from([24, 25, "30000/1001", 60])),
        params=data.draw(st.sampled_from(["open-gop=0", "open-gop=1"])),
    )
    expected = decode_all(path)
    requests = st.lists(st.integers(0, len(expected) - 1), min_size=1, max_size=5)
    with VideoReader(path) as video:
        assert len(video) == len(expected)
        for request in data.draw(st.lists(requests, min_size=4, max_size=10)):
            assert np.array_equal(video.read(request), expected[request])


def checksum(image):
    return xxhash.xxh3_64_intdigest(np.ascontiguousarray(image).data)


@pytest.mark.filterwarnings("ignore::vidlabel_data.errors.VidlabelWarning")
@pytest.mark.parametrize("number", range(22))
def test_public_footage_is_exact(shared, number):
    path = sorted(set((shared / "samples/videos").iterdir()) - {shared / "samples/videos/SOURCES.md"})[number]
    with VideoReader(path) as video, av.open(str(path), **AV_OPEN_OPTIONS) as container:
        frames = [*random.Random(number).sample(range(len(video)), 3), len(video) - 1]
        expected, size = {}, None
        for frame, picture in enumerate(container.decode(video=0)):
            size = size or (picture.width, picture.height)
            if frame in frames:
                image = picture.reformat(*size, threads=1).to_ndarray(format="rgb24", threads=1)
                expected[frame] = checksum(np.rot90(image, round(picture.rotation / 90)))
        assert len(video) == frame + 1
        assert {frame: checksum(video.read([frame])[0]) for frame in frames} == expected
