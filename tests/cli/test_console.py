import json

import pytest

from vidlabel_data.cli import console


def test_a_long_table_looks_like_a_short_one(capsys, monkeypatch):
    printed = []
    for most in (200, 1):
        monkeypatch.setattr(console, "_MOST_FITTED_ROWS", most)
        console.print_table(["video", "frames"], [("猫猫猫猫", 3), ("[b]\x1b", 12)])
        printed.append([line.rstrip() for line in capsys.readouterr().out.splitlines()])
    assert printed[0] == printed[1]


@pytest.mark.parametrize("items", [[], [{"a": [1]}], [{"a": 1}, {}, 3]])
def test_a_list_printed_item_by_item_is_the_same_json(items, capsys):
    console.print_json_list(iter(items))
    assert capsys.readouterr().out == json.dumps(items, indent=2) + "\n"


def test_a_log_gets_a_line_of_progress_now_and_then(capsys, monkeypatch):
    with console.progress_bars("Reading", "Writing") as (reading, writing):
        reading(1, 2000)
        monkeypatch.setattr(console, "_LOG_EVERY_S", 0)
        writing(1000, 2000)
    assert capsys.readouterr().err == "Writing: 1,000 of 2,000\n"
