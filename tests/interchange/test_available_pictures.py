"""Folders of pictures that an import cannot take as they are."""

import pytest
from PIL import Image

from tests.interchange.helpers import dataset_of, write
from vidlabel_data.errors import VidlabelWarning
from vidlabel_data.interchange import import_labels


def sequence(folder, numbers):
    write(folder / "gt/gt.txt", "1,1,1,1,5,5,1,1,1\n")
    (folder / "img1").mkdir()
    for number in numbers:
        Image.new("RGB", (16, 16), (number, ord(folder.name), 0)).save(folder / f"img1/{number}.png")
    return folder


def test_a_rate_that_comes_too_late_says_how_to_correct_the_folders(tmp_path):
    dataset, folder = dataset_of(tmp_path), sequence(tmp_path / "a", (1, 2))
    import_labels(dataset, folder, fps=10)
    with pytest.warns(VidlabelWarning, match="keeps 10 frames a second.*add-video --fps") as caught:
        import_labels(dataset, folder, fps=25)
    assert (len(caught), float(dataset.metadata("a").fps)) == (1, 10)
