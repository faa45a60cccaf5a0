import gc

import av
import numpy as np
import pytest
from av.stream import Disposition
from PIL import Image, ImageCms

from tests.videos import draw_frame, write_video
from vidlabel_data.errors import VidlabelWarning
from vidlabel_data.video import VideoReader, probe_video


def test_a_png_with_a_colour_profile_is_read_and_turned(tmp_path):
    profile, exif = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(draw_frame(5)).save(tmp_path / "a.png", icc_profile=profile, exif=exif)
    assert np.array_equal(VideoReader(tmp_path / "a.png").read([0])[0], np.rot90(draw_frame(5), -1))
    gc.collect()


def test_further_pages_of_a_tiff_are_warned_of(tmp_path, recwarn):
    first, second = (Image.fromarray(draw_frame(number)) for number in range(2))
    first.save(tmp_path / "page.tif")
    assert (probe_video(str(tmp_path / "page.tif"), "a")[0].frame_count, len(recwarn)) == (1, 0)
    first.save(tmp_path / "stack.tif", save_all=True, append_images=[second])
    with pytest.warns(VidlabelWarning, match="several pages"):
        probe_video(str(tmp_path / "stack.tif"), "a")


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_thumbnail_before_the_default_track_is_warned_of(tmp_path, name):
    with av.open(str(tmp_path / name), "w") as file:
        cover, film = (file.add_stream("mpeg4", 25, width=96, height=64) for _ in range(2))
        film.disposition = Disposition.default
        for stream in (cover, film, film):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(draw_frame(0))))
    with pytest.warns(VidlabelWarning, match="several video tracks"):
        probe_video(str(tmp_path / name), "a")


@pytest.mark.parametrize(("starts", "gap"), [((700, 0), 0), ((24950, 0), 0), ((0, 5000), 0), ((0, 125), 100)])
def test_time_goes_on_where_a_clock_restarts_and_a_short_gap_stays(tmp_path, starts, gap):
    path = tmp_path / "a.ts"
    path.write_bytes(b"".join(write_video(path, 25, bframes=0, pts=range(x, x + 25)).read_bytes() for x in starts))
    expected = np.append(np.arange(25), np.arange(25, 50) + gap) / 25
    assert VideoReader(path).timeline.times_s == pytest.approx(expected)
    assert probe_video(str(path), "a")[0].duration_s == pytest.approx(2 + gap / 25)


@pytest.mark.parametrize(("name", "codec"), [("a.wmv", "wmv2"), ("a.ts", "libx264")])
def test_a_high_speed_video_keeps_its_rate(tmp_path, name, codec):
    metadata, _ = probe_video(str(write_video(tmp_path / name, 100, (32, 32), codec, rate=1000)), "a")
    assert (float(metadata.fps), metadata.duration_s) == (1000, 0.1)
