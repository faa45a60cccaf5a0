"""What no format takes is refused with its cause."""

import pytest

from tests.interchange.helpers import dataset_of, write
from vidlabel_data.errors import LabelFileError
from vidlabel_data.interchange import import_labels

COCO = {"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": [], "categories": []}
YOLO = {"data.yaml": "train: images\nnames: [fly]\n", "labels/a.txt": "0 0.5 0.5 0.1 0.1\n"}


@pytest.mark.parametrize(
    ("files", "named", "cause"),
    [
        ({"a.MP4": "x"}, "a.MP4", "register it with add-video"),
        ({"a.tar.gz": "x"}, "a.tar.gz", "unpack it"),
        ({"a.xlsx": "x"}, "a.xlsx", "save it as CSV"),
        ({"a.json": "version https://git-lfs.github.com/spec/v1\n"}, "a.json", "git lfs pull"),
        ({"a.csv": "\n<!DOCTYPE html><html></html>"}, "a.csv", "web page"),
        ({"a.xml": "<annotation><object/></annotation>"}, "a.xml", "Pascal VOC"),
        ({"a.json.bak": COCO}, "a.json.bak", "suffix .json"),
        (YOLO, "labels/a.txt", "which is yolo, import that folder"),
        ({".DS_Store": "x"}, "", "holds no files"),
        ({"a.mp4": "x", "b.jpg": "x"}, "", "only videos or pictures"),
        ({"a.mp4": "x", "cut.h5": "x", "runs/a.txt": "1,1,2,2,5,5\n"}, "", "It holds 'runs/a.txt' (mot)"),
        ({"notes.md": "x"}, "", "name it with --format: activitynet, "),
    ],
)
def test_the_cause_is_named(tmp_path, files, named, cause):
    folder = tmp_path / "a/b/download"
    for name, content in files.items():
        write(folder / name, content)
    with pytest.raises(LabelFileError, match="its format is not recognised") as refusal:
        import_labels(dataset_of(tmp_path), folder / named)
    assert cause in str(refusal.value)
