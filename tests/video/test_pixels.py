import json

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.videos import decode_all, draw_frame, write_video
from vidlabel_data.errors import ConfigError, VidlabelWarning
from vidlabel_data.video import Picture, VideoReader, probe_video

MATRICES = {"bt601": (6, 0.299, 0.114), "bt709": (1, 0.2126, 0.0722), "bt2020": (9, 0.2627, 0.0593)}
COLOURS = [(200, 30, 40), (20, 180, 60), (30, 50, 220), (0, 0, 0), (255, 255, 255)]


def write_colours(path, matrix, full_range, bits):
    """A flat frame for each colour, with Y, U and V worked out here from the standards' formulas."""
    code, red_weight, blue_weight = MATRICES[matrix]
    pix_fmt, scale = ("yuv420p", 1) if bits == 8 else ("yuv420p10le", 4)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=25, width=64, height=48, options={"qp": "0"})
        stream.codec_context.pix_fmt = pix_fmt
        stream.codec_context.colorspace, stream.codec_context.color_range = code, 1 + full_range
        for red, green, blue in np.array(COLOURS) / 255:
            luma = red_weight * red + (1 - red_weight - blue_weight) * green + blue_weight * blue
            chroma = np.array([(blue - luma) / (1 - blue_weight), (red - luma) / (1 - red_weight)]) / 2
            values = [255 * luma, *(128 + 255 * chroma)] if full_range else [16 + 219 * luma, *(128 + 224 * chroma)]
            frame = av.VideoFrame(64, 48, pix_fmt)
            for plane, value in zip(frame.planes, values, strict=True):
                np.frombuffer(plane, "u1" if bits == 8 else "u2")[:] = round(value * scale)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("bits", [8, 10])
@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize("matrix", MATRICES)
def test_known_colours_on_every_route(tmp_path, matrix, full_range, bits):
    routes = [{}, {"region": (3, 5, 21, 17)}, {"size": (20, 20)}, {"region": (3, 5, 21, 17), "size": (9, 30)}]
    with VideoReader(write_colours(tmp_path / "a.mp4", matrix, full_range, bits)) as video:
        for route in routes:
            images = video.read(range(len(COLOURS)), **route).astype(int)
            assert np.abs(images - np.array(COLOURS)[:, None, None]).max() <= 3, route


def smooth(width, height):
    y, x = np.mgrid[:height, :width]
    return (128 + 80 * np.stack([np.sin(x / 4), np.sin(y / 4), np.sin((x - y) / 5)], -1)).astype(np.uint8)


def resized(image, region, size):
    x, y, width, height = region
    crop = Image.fromarray(np.ascontiguousarray(image[y : y + height, x : x + width]))
    return np.asarray(crop.resize(size, Image.Resampling.BOX)).astype(int)


FORMATS = ["yuv420p", "yuvj420p", "yuv422p", "yuv444p", "yuv420p10le", "yuv422p10le", "yuv411p", "gray", "bgra"]


@pytest.mark.parametrize("pix_fmt", FORMATS)
@pytest.mark.parametrize("stored", [(96, 64), (97, 65), (100, 66)])
@given(data=st.data(), rotation=st.sampled_from([0, 90, 180, 270]))
def test_a_crop_without_resizing_is_a_slice_of_the_plain_picture(pix_fmt, stored, data, rotation):
    frame = av.VideoFrame.from_ndarray(smooth(*stored)).reformat(format=pix_fmt, threads=1)
    plain = np.rot90(frame.to_ndarray(format="rgb24", threads=1), -rotation // 90)
    x, y = data.draw(st.integers(0, 40)), data.draw(st.integers(0, 40))
    width, height = data.draw(st.integers(1, plain.shape[1] - x)), data.draw(st.integers(1, plain.shape[0] - y))
    crop = Picture(frame, rotation).render((x, y, width, height), (width, height))
    assert np.array_equal(crop.transpose(1, 2, 0), plain[y : y + height, x : x + width])


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("pix_fmt", FORMATS)
def test_resizing_shifts_nothing_at_any_offset(pix_fmt, rotation):
    frame = av.VideoFrame.from_ndarray(smooth(96, 80)).reformat(format=pix_fmt, threads=1)
    plain = np.rot90(frame.to_ndarray(format="rgb24", threads=1), -rotation // 90)
    for x, y, width, height in [(8, 8, 48, 48), (9, 8, 48, 48), (8, 9, 48, 48), (9, 9, 45, 51), (8, 8, 51, 45)]:
        size = (width // 3, height // 3)
        image = Picture(frame, rotation).render((x, y, width, height), size).transpose(1, 2, 0)
        errors = {
            (dx, dy): (image - resized(plain, (x + dx, y + dy, width, height), size)).std()
            for dx in (-1, 0, 1)
            for dy in (-1, 0, 1)
        }
        assert min(errors, key=errors.get) == (0, 0)
        assert np.abs(image - resized(plain, (x, y, width, height), size)).mean() < 3


@given(data=st.data(), pix_fmt=st.sampled_from(FORMATS))
def test_any_region_gives_the_same_bytes_each_time(data, pix_fmt):
    frame = av.VideoFrame.from_ndarray(smooth(97, 65)).reformat(format=pix_fmt, threads=1)
    x, y = data.draw(st.integers(0, 96)), data.draw(st.integers(0, 64))
    region = (x, y, data.draw(st.integers(1, 97 - x)), data.draw(st.integers(1, 65 - y)))
    size = (data.draw(st.integers(1, 300)), data.draw(st.integers(1, 300)))
    picture = Picture(frame)
    first = picture.render(region, size)
    picture.render((1, 1, 30, 30), (7, 9))
    canvas = np.zeros((3, size[1] + 2, size[0] + 2), np.uint8)
    picture.render(region, size, canvas[:, 1:-1, 1:-1])
    assert np.array_equal(canvas[:, 1:-1, 1:-1], first)
    assert canvas.sum() == first.sum()


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_rotation_comes_from_the_file_unless_metadata_overrules_it(tmp_path, rotation):
    path = write_video(tmp_path / "a.mp4", frames=2, rotation=rotation)
    metadata, _ = probe_video(str(path), "a")
    assert (metadata.rotation, metadata.width, metadata.height) == (rotation, 96, 64)
    image = VideoReader(path).read([1])[0]
    assert np.abs(image - np.rot90(draw_frame(1), -rotation // 90).astype(int)).mean() < 8
    upright = VideoReader(path, metadata=metadata.model_copy(update={"rotation": 0})).read([1])[0]
    assert np.array_equal(np.rot90(upright, -rotation // 90), image)


SURPRISES = {
    "mirror": lambda stream: stream.set_display_rotation(0, hflip=True),
    "turn it by 30 degrees": lambda stream: stream.set_display_rotation(-30),
    r"non-square pixels \(2:1\)": lambda stream: setattr(stream.codec_context, "sample_aspect_ratio", 2),
    r"HDR \(PQ\)": lambda stream: setattr(stream.codec_context, "color_trc", 16),
}


@pytest.mark.parametrize("words", SURPRISES)
def test_what_a_player_would_show_differently_is_warned_of(tmp_path, words):
    path = write_video(tmp_path / "a.mp4", frames=2, prepare=SURPRISES[words])
    with pytest.warns(VidlabelWarning, match=words):
        probe_video(str(path), "a")
    with pytest.warns(VidlabelWarning, match=words):
        assert VideoReader(path).read([0]).shape == (1, 64, 96, 3)


@pytest.mark.parametrize("route", [{"region": (90, 0, 10, 10)}, {"region": (-1, 0, 5, 5)}, {"size": (0, 5)}])
def test_impossible_geometry_is_refused(made, route):
    with pytest.raises(ConfigError, match=r"region|size"):
        VideoReader(made("b_frames.mp4")).read([0], **route)


def test_an_upright_photo_follows_its_exif_orientation(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # turn clockwise for display
    Image.fromarray(draw_frame(5)).save(tmp_path / "a.jpg", exif=exif)
    image = VideoReader(tmp_path / "a.jpg").read([0])[0]
    assert np.array_equal(image, decode_all(tmp_path / "a.jpg")[0])
    assert image.shape == (96, 64, 3)


def test_pixels_match_the_conformance_images(shared):
    corpus = shared / "conformance"
    for case in json.loads((corpus / "expected/samples.json").read_text()):
        expected = np.load(corpus / f"expected/{case['case']}.npz")["image"]
        view = json.loads((corpus / f"dataset/views/{case['view_id']}.json").read_text()) if case["view_id"] else {}
        region = tuple(view["region"][key] for key in ("x", "y", "width", "height")) if "region" in view else None
        with VideoReader(next((corpus / "videos").glob(f"{case['video_id']}.*"))) as video:
            image = video.read([case["frame"]], region=region, size=expected.shape[1::-1])[0]
        # The reference aliases where one axis grows while the other shrinks.
        assert np.abs(image - expected.astype(int)).mean() <= (5 if "output_size" in view else 1), case["case"]
