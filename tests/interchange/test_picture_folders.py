"""What a format's reader gets for folders of pictures and for packed pictures, through a format of the tests' own."""

import io
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vidlabel_data as vd
from tests.interchange.helpers import files_of, write
from tests.picture_folders import write_pictures
from tests.videos import draw_frame
from vidlabel_data.interchange import registry
from vidlabel_data.interchange.footage.packed_pictures import register_packed_pictures
from vidlabel_data.interchange.footage.picture_folders import picture_names, register_pictures
from vidlabel_data.interchange.format import Format
from vidlabel_data.interchange.rows import Objects, Shape


@pytest.fixture
def data(tmp_path):
    return vd.Dataset.create(tmp_path / "dataset")


@pytest.fixture
def run(data, tmp_path, monkeypatch):
    """Import a file whose reader calls `register`, and puts a box on the first frame of each video."""

    def run(register, **options):
        found = []

        def read(reading):
            found.extend(register(reading))
            for video_id in found:
                reading.add_objects(video_id, Objects.of([Shape(0, reading.label("a"), 0, [1, 2, 30, 40], ())]))

        own = Format("own", "sleap", lambda file: file.has_suffix(".own"), read, options=("fps",))
        monkeypatch.setitem(registry.FORMATS, "own", own)
        vd.import_labels(data, write(tmp_path / "a.own", ""), **options)
        return found

    return run


@pytest.mark.parametrize(
    ("stated", "options", "rate"), [(14, {"fps": 25}, 14), (None, {"fps": 25}, 25), (None, {}, 30)]
)
def test_the_rate_is_the_files_then_the_options_then_30_with_one_warning(run, data, tmp_path, stated, options, rate):
    folders = [write_pictures(tmp_path / name / "img1", range(1, 3)) for name in ("one", "two")]
    with warnings.catch_warnings(record=True, action="always") as caught:
        ids = run(lambda reading: [register_pictures(reading, [x], fps=stated)[0] for x in folders], **options)
    assert ids == ["one", "two"] and [float(data.metadata(x).fps) for x in ids] == [rate, rate]
    assert ["--fps" in str(x.message) for x in caught] == [True] * (rate == 30)


def test_a_known_folder_keeps_its_id_and_rate_and_must_be_unchanged(run, data, tmp_path):
    data.add_video(folder := write_pictures(tmp_path / "walk"), "mine", fps=10)
    assert run(lambda reading: register_pictures(reading, [folder])) == ["mine"]
    copy = shutil.copytree(folder, tmp_path / "copy" / "mine")
    with pytest.warns(vd.VidlabelWarning, match="--fps"):
        assert run(lambda reading: register_pictures(reading, [copy])) == ["mine"]
    assert float(data.metadata("mine").fps) == 10
    (folder / "00000.png").unlink()
    with pytest.raises(vd.VideoError, match="does not hold the 6 pictures"):
        run(lambda reading: register_pictures(reading, [folder]))


def test_uneven_steps_pass_only_if_the_file_lists_them_and_then_give_true_times(run, data, tmp_path):
    folder = write_pictures(tmp_path / "walk", [0, 5, 10, 25, 30])
    names = picture_names(folder)
    with pytest.raises(vd.VideoError, match=r"'00010.png' is followed by '00025.png'"):
        run(lambda reading: register_pictures(reading, [folder], fps=6))
    with pytest.raises(vd.LabelFileError, match=r"lists '00015.png'"):
        run(lambda reading: register_pictures(reading, [folder], fps=6, listed=[[*names, "00015.png"]]))
    run(lambda reading: register_pictures(reading, [folder], fps=6, listed=[names]))
    data.index_videos(["walk"])
    index, expected = data.frame_index("walk"), np.array([0, 5, 10, 25, 30]) / 30
    assert np.allclose(np.array(index.pts) * float(index.timebase), expected)
    assert np.allclose(vd.VideoReader(folder, metadata=data.metadata("walk")).timeline.times_s, expected)


def packed(*pictures):
    return lambda reading: register_packed_pictures(reading, r"D:\rig\flies.mp4", pictures).values()


def test_packed_pictures_become_stills_that_move_with_the_dataset(run, data, tmp_path):
    Image.fromarray(draw_frame(7)).save(content := io.BytesIO(), "png")
    pictures = (7, content.getvalue()), (900, draw_frame(900)), (901, draw_frame(901)[..., :1])
    assert run(packed(*pictures)) == run(packed(*pictures)) == ["flies_000007", "flies_000900", "flies_000901"]
    moved = vd.Dataset.open(Path(data.root).rename(tmp_path / "moved"))
    assert moved.validate() == [] and moved.metadata("flies_000900").extra["source_frame"] == 900
    moved.build()
    images = [x["image"].permute(1, 2, 0).numpy() for x in vd.FrameDataset(moved.root, release="latest")]
    assert np.array_equal(images, [draw_frame(7), draw_frame(900), draw_frame(901)[..., [0, 0, 0]]])


def test_another_picture_of_the_same_name_gets_another_id(run):
    (one,), (other,) = (run(packed((3, draw_frame(number)))) for number in (1, 2))
    assert one == "flies_000003" and other.startswith("flies_000003_")


def test_a_dry_run_and_a_failed_import_leave_no_picture(run, data):
    before = files_of(data)
    run(packed((1, draw_frame(1))), dry_run=True)
    with pytest.raises(vd.LabelFileError, match=r"frame 2 of 'flies.mp4'"):
        run(packed((1, draw_frame(1)), (2, b"not a picture")))
    assert files_of(data) == before
