import multiprocessing
import random
import time

import numpy as np
import psutil
import pytest

from tests.video.kinds import KINDS, packets_of
from tests.videos import decode_all, frame_number, write_video
from vidlabel_data.errors import VideoError
from vidlabel_data.video import VideoReader

pytestmark = pytest.mark.decord

ACCEPTED = {"b_frames.mp4", "b_frames.mkv", "pyramid.mp4", "variable_rate.mp4", "rotated.mp4", "mjpeg.mov"}


@pytest.mark.parametrize("kind", KINDS)
def test_decord_is_exact_or_refuses(made, kind):
    expected = decode_all(made(kind))
    frames = random.Random(0).sample(range(len(expected)), len(expected))
    with VideoReader(made(kind), backend="decord") as video:
        try:
            images = np.concatenate([video.read([frame]) for frame in frames] + [video.read(frames)])
        except VideoError as error:
            assert 'Use backend="av"' in str(error)
            assert kind not in ACCEPTED
            return
    expected = expected[frames * 2]
    assert [frame_number(image) for image in images] == [frame_number(image) for image in expected]
    assert np.abs(images - expected.astype(int)).mean(axis=(1, 2, 3)).max() < 3


def test_decord_refuses_a_damaged_file(tmp_path):
    path = write_video(tmp_path / "a.mp4")
    data, packet = bytearray(path.read_bytes()), packets_of(path)[13]
    data[packet["pos"] : packet["pos"] + packet["size"]] = bytes(packet["size"])
    path.write_bytes(data)
    with pytest.raises(VideoError, match=r'damaged.*backend="av"'):
        VideoReader(path, backend="decord").read([14])


def test_decord_crops_like_av_and_stops_at_the_end(made):
    route = {"region": (5, 9, 40, 60), "size": (20, 30)}
    video, reference = (VideoReader(made("rotated.mp4"), backend=name) for name in ("decord", "av"))
    assert np.abs(video.read([9], **route) - reference.read([9], **route).astype(int)).mean() < 3
    with pytest.raises(VideoError, match="has 60 frames"):
        video.read([60])


def test_decord_survives_a_fork(made):
    video = VideoReader(made("b_frames.mp4"), backend="decord")
    video.read([3])

    def read():
        assert frame_number(video.read([40])[0]) == 40

    child = multiprocessing.get_context("fork").Process(target=read, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
    assert frame_number(video.read([4])[0]) == 4


def test_an_idle_decord_reader_does_not_fill_memory(tmp_path):
    video = VideoReader(write_video(tmp_path / "a.mp4", frames=200, size=(640, 480)), backend="decord")
    video.read([3])
    before = psutil.Process().memory_info().rss
    time.sleep(1)
    assert psutil.Process().memory_info().rss - before < 20 * 640 * 480 * 3
