"""`--classes`, the names of splits, and text in UTF-16."""

import pytest

import vidlabel_data as vd
from tests.interchange.helpers import write
from vidlabel_data.interchange.parsing.class_names import read_classes
from vidlabel_data.interchange.parsing.text import read_text
from vidlabel_data.interchange.splits import split_named

FROM_0, FROM_1 = {0: "run, fast", 1: "sit"}, {1: "run, fast", 3: "sit"}


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("obj.names", "\ufeffrun, fast\r\n\r\nsit\r\n", FROM_0),
        ("classInd.txt", "3 sit\r\n1 run, fast\r\n", FROM_1),
        ("label_map.txt", "1: run, fast\n3: sit", FROM_1),
        ("a.csv", 'id,name\n0,"run, fast"\n1,sit', FROM_0),
        ("a.csv", "Classes\nName;ID;colour\nrun, fast;1;red\nsit;3;blue", FROM_1),
        ("a.csv", '"run, fast",1\nsit,3', FROM_1),
        ("a.csv", 'name,colour\n"run, fast",red\nsit,blue', FROM_0),
        ("a.csv", 'name\n"run, fast"\nsit', FROM_0),
        ("a.csv", 'id,name\n1.0,"run, fast"\n3.0,sit', FROM_1),
        ("a.json", '["run, fast", "sit"]', FROM_0),
        ("a.json", '{"sit": "3", "run, fast": "1"}', FROM_1),
        ("a.json", '{"id2label": {"1": "run, fast", "3": "sit"}}', FROM_1),
        ("a.json", '{"categories": [{"id": 3, "name": "sit"}, {"id": 1, "name": "run, fast"}]}', FROM_1),
        ("a.yaml", "nc: 2\nnames: ['run, fast', sit]", FROM_0),
        ("a.yaml", "names:\n  1: run, fast\n  3: sit", FROM_1),
        ("a.pbtxt.txt", "item {\n name: \"run, fast\"\n id: 1\n}\nitem {\n id: 3\n name: 'sit'\n}", FROM_1),
        ("a.pbtxt", 'label {\n name: "it\\\'s"\n label_id: 7\n label_type: PERSON\n}', {7: "it's"}),
        ("a.txt", "3 point shot\nlayup", {0: "3 point shot", 1: "layup"}),
        ("a.txt", "player 2\nplayer 1", {0: "player 2", 1: "player 1"}),
    ],
)
def test_every_usual_list_of_classes(tmp_path, name, text, expected):
    assert list(read_classes(write(tmp_path / name, text)).items()) == list(expected.items())


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("a.csv", "name,n\na,5\nb,2", "'n' may or may not"),
        ("a.txt", "\n", "no classes"),
        ("a.txt", "1 a\n1 b", "numbers 1 to several"),
        ("a.json", '{"a": [1]}', "number"),
    ],
)
def test_a_bad_list_of_classes_is_refused(tmp_path, name, text, said):
    with pytest.raises(vd.LabelFileError, match=said):
        read_classes(write(tmp_path / name, text))


def test_a_name_gives_its_one_split():
    names = {"ava_val_v2.2.csv": "val", "testlist01.txt": "test", "Validate.csv": "val", "obj_train_data": "train"}
    names |= dict.fromkeys(["trainval.txt", "train_and_val.csv", "contest.csv", "interval.txt"])
    assert {name: split_named(name) for name in names} == names


@pytest.mark.parametrize("content", ["a".encode("utf-16"), "a".encode("utf-16-be"), b"a\n" + "b".encode("utf-16-le")])
def test_utf16_is_named(tmp_path, content):
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(vd.LabelFileError, match="UTF-16"):
        read_text(tmp_path / "a.txt")
