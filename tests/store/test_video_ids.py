import re
import unicodedata

import pytest

from tests.videos import write_video
from vidlabel_data.cli import main
from vidlabel_data.interchange.footage.video_names import MEDIA_SUFFIXES
from vidlabel_data.interchange.formats.classes.class_list import resembles
from vidlabel_data.interchange.options import ImportOptions
from vidlabel_data.interchange.reading import LabelFile
from vidlabel_data.store import Dataset
from vidlabel_data.store.ingest import VIDEO_SUFFIXES
from vidlabel_data.store.video_ids import default_id

LATIN = {
    "Café 1.mp4": "Cafe_1",
    "Straße.mp4": "Stra_e",
    "Łódź (2).mp4": "_odz__2_",
    "10µm TNFα.avi": "10_m_TNF_",  # noqa: RUF001
    "a — b.mov": "a___b",
    "what?.mp4": "what_",
    "https://host/my%20clip.mp4?token=a.b.c": "my_20clip",
    f"{'x' * 250}.mp4": "x" * 191,
}


def test_latin_names_give_their_plain_ids():
    assert {name: default_id(name) for name in LATIN} == LATIN


def test_names_in_other_scripts_give_distinct_ids_on_every_system():
    names = ["猫咪", "小狗", "утро_1", "ночь_1", "cam_猫", "cam_狗", "γάτα", "ώρα", "🐱", "🐶", "한글", "猫" * 300]
    ids = [default_id(f"{name}.mp4") for name in names]
    assert len(set(ids)) == len(names) and all(re.fullmatch(r"(video|1|cam)_[0-9a-f]{8}", x) for x in ids)
    assert [default_id(unicodedata.normalize("NFD", f"{name}.mp4")) for name in names] == ids


def test_a_file_that_is_stored_under_its_plain_id_is_known_again(tmp_path):
    path, dataset = write_video(tmp_path / "猫咪.mp4", 3), Dataset.create(tmp_path / "data")
    dataset.add_video(path, "__")
    assert [dataset.add_video(path).video_id, dataset.add_videos([path])[0].video_id] == dataset.video_ids * 2


def test_add_video_names_the_suffixes_that_it_passes_over(tmp_path, capsys):
    for first, name in enumerate(["a.mp4", "b.MOD", "c.odd"]):
        write_video(tmp_path / "in/new.mp4", 3, first=first).rename(tmp_path / "in" / name)
    dataset = Dataset.create(tmp_path / "data")
    with pytest.raises(SystemExit):
        main(["add-video", dataset.root, str(tmp_path / "in")])
    assert dataset.video_ids == ["a", "b"] and "'.odd'" in capsys.readouterr().err


def test_importers_take_every_video_suffix_but_no_number_for_one(tmp_path):
    assert set(MEDIA_SUFFIXES) >= VIDEO_SUFFIXES
    for text, is_list in (("cam1.264,cat", True), ("1,2,12.264,7.265", False)):
        (tmp_path / "list.csv").write_text(text)
        assert resembles(LabelFile(tmp_path / "list.csv", ImportOptions())) == is_list
