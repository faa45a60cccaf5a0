"""The contract of a `FrameSource`. Every source is held to it."""

import shutil
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from tests.video.kinds import packets_of
from tests.videos import decode_all, frame_number, write_video
from vidlabel_data.errors import VideoError
from vidlabel_data.files.locations import stamped
from vidlabel_data.video import probe_video, resolve_timeline
from vidlabel_data.video.source import Video, Wanted
from vidlabel_data.video.sources import SOURCES

WHOLE, SIZE = (0, 0, 96, 64), (96, 64)


@pytest.fixture(params=[pytest.param(name, marks=[pytest.mark.decord] * (name == "decord")) for name in SOURCES])
def kind(request):
    return SOURCES[request.param]


def found(path):
    metadata, index = probe_video(str(path), "a")
    return Video(metadata, str(path), resolve_timeline(str(path), metadata, index), stamped(str(path)).stamp)


@pytest.fixture
def source(kind, made):
    with closing(kind.open(found(made("b_frames.mp4")))) as opened:
        yield opened


def whole(frames):
    return [Wanted(frame, WHOLE, SIZE) for frame in frames]


def as_array(image):
    """(height, width, 3), wherever the image lies."""
    return np.array(image.tolist(), np.uint8).transpose(1, 2, 0)


def numbers(images):
    return [frame_number(as_array(image)) for image in images]


def test_it_names_its_version(kind):
    assert isinstance(kind.version(), str) and kind.version()


def test_it_gives_the_frames_of_a_sequential_decode(source, made):
    frames, expected = [0, 1, 11, 12, 13, 40, 59], decode_all(made("b_frames.mp4"))
    images = list(source.images(whole(frames)))
    assert numbers(images) == frames
    assert all(np.abs(as_array(x) - expected[n].astype(int)).mean() < 3 for x, n in zip(images, frames, strict=True))


def test_an_image_does_not_depend_on_what_was_read_before(source):
    in_order = [as_array(image) for image in source.images(whole(range(60)))]
    next(source.images(whole([3, 50])))  # a pass that is given up
    for frame in np.random.default_rng(0).permutation(60)[:20].tolist():
        assert np.array_equal(as_array(next(source.images(whole([frame])))), in_order[frame])


@pytest.mark.parametrize("name", ["b_frames.mp4", "rotated.mp4"])
def test_it_crops_and_resizes_in_displayed_pixels(kind, made, name):
    expected = Image.fromarray(decode_all(made(name))[9])
    with closing(kind.open(found(made(name)))) as source:
        wanted = [Wanted(9, (5, 9, 40, 50), size) for size in ((40, 50), (20, 25))]
        for image, (_, _, size, *_) in zip(source.images(wanted), wanted, strict=True):
            reference = np.asarray(expected.crop((5, 9, 45, 59)).resize(size, Image.Resampling.BOX), int)
            assert image.shape == (3, *size[::-1]) and np.abs(as_array(image) - reference).mean() < 4


def test_it_draws_into_a_part_of_a_larger_image_and_nowhere_else(source):
    canvas, small = source.images([Wanted(5, WHOLE, SIZE), Wanted(5, WHOLE, (30, 20))])
    canvas[:] = 7
    list(source.images([Wanted(5, WHOLE, (30, 20), canvas[:, 10:30, 4:34])]))
    expected = np.full((64, 96, 3), 7, np.uint8)
    expected[10:30, 4:34] = as_array(small)
    assert np.array_equal(as_array(canvas), expected)


def test_a_frame_that_is_wanted_twice_is_decoded_once_and_work_is_counted(kind, made):
    counts = []
    for frames in ([20, 22], [20, 20, 20, 22, 22]):
        with closing(kind.open(found(made("b_frames.mp4")))) as source:
            assert numbers(source.images(whole(frames))) == frames and source.resize_s > 0
            counts.append(source.packets_decoded)
    assert 0 < counts[0] == counts[1] < 24


def test_a_frame_that_does_not_exist_is_an_error_in_its_place(source):
    image, error = source.images(whole([59, 60]))
    assert numbers([image]) == [59] and isinstance(error, VideoError) and "'a'" in str(error)


def test_damage_is_never_an_image(kind, tmp_path):
    path = write_video(tmp_path / "a.mp4")
    data, packet = bytearray(path.read_bytes()), packets_of(path)[13]
    data[packet["pos"] : packet["pos"] + packet["size"]] = bytes(packet["size"])
    path.write_bytes(data)
    video = found(path)
    try:
        before, damaged = kind.open(video).images(whole([3, 14]))
    except VideoError as refusal:
        assert "damaged" in str(refusal)
    else:
        assert numbers([before]) == [3] and isinstance(damaged, VideoError)


def test_another_file_than_the_one_found_is_refused(kind, made, tmp_path):
    video = found(shutil.copy(made("b_frames.mp4"), tmp_path / "a.mp4"))
    write_video(tmp_path / "b.mp4", first=1000).replace(tmp_path / "a.mp4")
    with pytest.raises(VideoError):
        list(kind.open(video).images(whole([3])))
