"""A folder of pictures keeps the contract of a `FrameSource`, and gives the pixels that each picture has alone."""

import os
import re
import shutil

import numpy as np
import pytest
from PIL import Image

import vidlabel_data as vd
from tests.picture_folders import write_pictures
from tests.video import test_sources as contract
from tests.videos import draw_frame, frame_number
from vidlabel_data.files.locations import stamped
from vidlabel_data.video import resolve_timeline
from vidlabel_data.video.pixel_kinds import PIXEL_KINDS
from vidlabel_data.video.source import Video, Wanted
from vidlabel_data.video.sources import source_for


def opened(path, tmp_path, **rate):
    data = vd.Dataset.create(tmp_path / f"dataset-{path.name}")
    metadata = data.add_video(path, "a", **rate)
    timeline = resolve_timeline(str(path), metadata, data.frame_index("a"))
    video = Video(metadata, str(path), timeline, stamped(str(path)).stamp)
    return source_for(video, "av").open(video)


@pytest.fixture(scope="module")
def sixty(tmp_path_factory):
    return write_pictures(tmp_path_factory.mktemp("sixty") / "a", range(60), "{}.jpg")


@pytest.mark.parametrize(
    "rule",
    [
        contract.test_an_image_does_not_depend_on_what_was_read_before,
        contract.test_it_draws_into_a_part_of_a_larger_image_and_nowhere_else,
        contract.test_a_frame_that_does_not_exist_is_an_error_in_its_place,
    ],
)
def test_the_contract(sixty, tmp_path, rule):
    rule(opened(sixty, tmp_path, fps=30))


def test_only_wanted_pictures_are_decoded_and_each_once(sixty, tmp_path):
    source, frames = opened(sixty, tmp_path, fps=30), [2, 9, 10, 10, 10, 59]
    assert contract.numbers(source.images(contract.whole(frames))) == frames and source.packets_decoded == 4


def turned(orientation):
    (exif := Image.Exif())[0x0112] = orientation
    return {"exif": exif}


KINDS = {
    "420.jpg": ("RGB", {}),
    "444.jpg": ("RGB", {"subsampling": 0}),
    "progressive.jpg": ("RGB", {"progressive": True}),
    "gray.jpg": ("L", {}),
    "cmyk.jpg": ("CMYK", {}),
    "turned.jpg": ("RGB", turned(6)),
    "turned.png": ("RGB", turned(8)),
    "bad_exif.jpg": ("RGB", {"exif": b"Exif\0\0not a table"}),
    "misnamed.jpg": ("RGB", {"format": "png"}),
    "gray.png": ("L", {}),
    "palette.png": ("P", {}),
    "alpha.png": ("RGBA", {}),
    "deep.png": ("I;16", {}),
    "deep.tif": ("I;16", {}),
    "rgb.tiff": ("RGB", {"compression": "tiff_lzw"}),
    "rgb.BMP": ("RGB", {}),
    "rgb.webp": ("RGB", {}),
}


@pytest.mark.parametrize("name", KINDS)
def test_a_picture_has_the_pixels_that_it_has_as_a_still(tmp_path, name):
    (mode, options), folder = KINDS[name], tmp_path / "folder"
    folder.mkdir()
    for frame in range(2):
        pixels = draw_frame(frame, (97, 63))
        image = Image.fromarray(pixels[..., 0] * np.uint16(201)) if mode == "I;16" else Image.fromarray(pixels)
        image.convert(mode).save(last := folder / f"{frame}_{name}", **options)
    in_folder, alone = opened(folder, tmp_path, fps=30), opened(last, tmp_path)
    assert in_folder.size == alone.size == ((63, 97) if "turned" in name else (97, 63))
    for kind in (PIXEL_KINDS[x] for x in ("rgb", "gray", "gray16")):
        for region, size in [((0, 0, *alone.size), alone.size), ((3, 5, 50, 41), (20, 20))]:
            (found,) = in_folder.images([Wanted(1, region, size, kind=kind)])
            assert np.array_equal(found, next(alone.images([Wanted(0, region, size, kind=kind)])))
    if mode == "I;16":
        (found,) = in_folder.images([Wanted(1, (0, 0, 97, 63), (97, 63), kind=PIXEL_KINDS["gray16"])])
        assert np.array_equal(found[0], np.asarray(image))


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "webp"])
def test_a_picture_that_is_cut_off_is_an_error_in_its_place(tmp_path, suffix):
    folder = write_pictures(tmp_path / "a", range(3), f"{{}}.{suffix}")
    os.truncate(cut := folder / f"1.{suffix}", cut.stat().st_size * 3 // 4)
    (_, before), (_, error), (_, after) = vd.VideoReader(folder).pictures([0, 1, 2])
    assert [frame_number(x.interleaved()) for x in (before, after)] == [0, 2]
    assert isinstance(error, vd.VideoError) and cut.name in str(error)


def swap(folder):
    for old, new in [("00001", "x"), ("00004", "00001"), ("x", "00004")]:
        (folder / f"{old}.bmp").rename(folder / f"{new}.bmp")


def overwrite(folder):
    """With the same size and the same modification time."""
    before = (path := folder / "00004.bmp").stat()
    path.write_bytes((folder / "00000.bmp").read_bytes())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("change", [swap, overwrite, lambda folder: (folder / "00004.bmp").unlink()])
def test_a_picture_that_changes_while_it_is_open_is_never_served(tmp_path, change):
    source = opened(folder := write_pictures(tmp_path / "a", name="{:05}.bmp"), tmp_path, fps=30)
    assert contract.numbers(source.images(contract.whole([0]))) == [0]
    change(folder)
    with pytest.raises(vd.VideoError, match="a picture has been changed, added or removed"):
        list(source.images(contract.whole([4])))


def test_a_folder_that_is_copied_back_while_it_is_open_reads_on(tmp_path):
    source = opened(folder := write_pictures(tmp_path / "a"), tmp_path, fps=30)
    next(source.images(contract.whole([0])))
    shutil.copytree(folder.rename(tmp_path / "b"), folder, copy_function=shutil.copy)
    assert contract.numbers(source.images(contract.whole([4]))) == [4]


@pytest.mark.parametrize("backend", ["av", "decord"])
def test_a_reader_takes_a_folder_without_a_dataset(sixty, backend):
    with vd.VideoReader(sixty, backend=backend) as video:
        assert (len(video), video.size) == (60, (96, 64))
        assert [frame_number(x) for x in video.read([10, 2, 10, 59])] == [10, 2, 10, 59]


def test_a_reader_refuses_gaps_and_other_sizes_by_name(tmp_path):
    folder = write_pictures(tmp_path / "a", [0, 1, 3])
    with pytest.raises(vd.VideoError, match=re.escape("'00001.png' is followed by '00003.png'")):
        len(vd.VideoReader(folder))
    write_pictures(folder, [2], size=(48, 64))
    with pytest.raises(vd.VideoError, match=re.escape("'00002.png' is 48x64")):
        vd.VideoReader(folder).read(2)
