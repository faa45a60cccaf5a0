"""Absurd options, configs and documents get a short refusal, and their ordinary twins still work."""

import json
import warnings
from dataclasses import replace
from functools import reduce
from pathlib import Path

import pytest

import vidlabel_data as vd
from tests.interchange.helpers import dataset_of, files_of
from vidlabel_data import limits
from vidlabel_data.config import names
from vidlabel_data.config.options import DatasetOptions
from vidlabel_data.config.text import ConfigText
from vidlabel_data.selection import fractions, patterns


def config(tmp_path, text):
    (tmp_path / "run.yaml").write_text(f"dataset: dataset\nrelease: latest\n{text}\n")
    return ConfigText(tmp_path / "run.yaml")


def aliased(innermost, levels, form="[{}]"):
    """Each level holds the one below ten times."""
    text = f"&n0 {innermost}"
    for level in range(levels):
        text = f"&n{level + 1} " + form.format(text + f", *n{level}" * 9)
    return text


def nested(depth):
    return reduce(lambda inner, _: {"a": inner}, range(depth - 1), {})


def shared(levels):
    return reduce(lambda inner, _: [inner] * 1000, range(levels), "a")


def view(side=8, **fields):
    return vd.View(view_id="part", video_id="v", region=vd.Region(x=0, y=0, width=side, height=side), **fields)


@pytest.fixture
def few_repeats(monkeypatch):
    monkeypatch.setattr(limits, "REPEATS", replace(limits.REPEATS, most=5000))


def test_aliases_and_merge_keys_work(tmp_path):
    text = "splits: {a: &a {videos: &ids [u, v], masks: true}, b: {<<: *a, videos: w, exclude: *ids}}"
    options = config(tmp_path, text).split("b").options
    assert (options.videos, options.exclude, options.masks) == (["w"], ["u", "v"], True)


BAD_YAML = {
    "aliases": (f"videos: {aliased('clip', 9)}", "repeats its own parts"),
    "aliases in an argument": (f"augment: [{{RandomCrop: {{size: {aliased('8', 9)}}}}}]", "repeats its own parts"),
    "aliases of a long text": (f"videos: [&a {'x' * 10_000}{', *a' * 100}]", "repeats its own parts"),
    "aliases as a key": (f"class_map: {{? {aliased('a', 9)} : b}}", "repeats its own parts"),
    "merge keys": (f"class_map: {aliased('{a: b}', 9, '{{<<: [{}]}}')}", "repeats its own parts"),
    "deep": ("videos: " + "[" * 150 + "]" * 150, "limit of 100 levels"),
    "deeper than the parser goes": ("videos:\n" + "- " * 2000 + "a", "limit of 100 levels"),
    "cycle": ("splits: &all {train: {splits: *all}}", "holds itself"),
    "merge cycle": ("class_map: &all {<<: *all}", "holds itself"),
    "lists as a key": ("class_map: {[[a]]: b}", "not valid YAML"),
    "wrong tag": ("masks: !!bool maybe", "not valid YAML"),
    "long key": (f"? {'k' * 5000}\n: 1", "unknown key"),
    "long number": (f"step: 0x{'f' * 5000}", "'step' is"),
    "huge repeat": ("fraction: [0, 1]\ngroup_by: 'a{99999999999}'", "not a regular expression"),
    "deep pattern": (f"fraction: [0, 1]\ngroup_by: '{'(' * 2000}{')' * 2000}'", "not a regular expression"),
    "long file": ("#" * 2**22, "too large for a config"),
}


@pytest.mark.parametrize("case", BAD_YAML)
def test_an_absurd_config_gets_a_short_message(tmp_path, few_repeats, case):
    text, message = BAD_YAML[case]
    with pytest.raises(vd.ConfigError, match=message) as refusal:
        config(tmp_path, text)
    assert "run.yaml" in str(refusal.value) and len(str(refusal.value)) < 1000


def test_absurd_python_values_are_refused_likewise():
    cycle = []
    cycle.append({"RandomApply": {"transforms": cycle}})
    for options, message in [
        ({"videos": shared(4)}, "limit of 2,000,000 values"),
        ({"augment": cycle}, "holds itself"),
        ({"augment": [{"Resize": nested(5000)}]}, "limit of 100 levels"),
        ({"step": 10**5000}, "a number of 16,610 bits"),
    ]:
        with pytest.raises(vd.ConfigError, match=message):
            DatasetOptions.parse({"release": "latest", **options}, "FrameDataset")


def test_only_repeats_count_towards_their_limit(few_repeats):
    ids = [f"v{number}" for number in range(6000)]
    assert DatasetOptions.parse({"release": "latest", "videos": ids}, "").videos == ids


def test_a_message_does_not_spell_out_a_huge_value():
    with pytest.raises(vd.DatasetError, match=r"'name' is \[\[\[\["):
        vd.Label(name=shared(5))


def test_a_large_file_is_not_read_as_a_list_of_ids(tmp_path, monkeypatch):
    monkeypatch.setattr(names, "LIST_BYTES", replace(limits.LIST_BYTES, most=10))
    (tmp_path / "day.mp4").write_bytes(b"v" * 11)
    with pytest.raises(vd.ConfigError, match="too large for a list file"):
        config(tmp_path, "videos: ./day.mp4")


def places(pattern, *ids):
    return dict(zip(ids, fractions.split_places(list(ids), [None] * len(ids), pattern), strict=True))


def test_a_pattern_that_backtracks_is_stopped(monkeypatch):
    monkeypatch.setattr(patterns, "PATTERN_SECONDS", replace(limits.PATTERN_SECONDS, most=1))
    with pytest.raises(vd.ConfigError, match=r"backtracks .* 'word_word"):
        places(r"^(\w+_?)+-", "a-1", "word_" * 12)


@pytest.mark.parametrize(
    ("pattern", "group"),
    [(r"(?<=_)m\d+", "m12"), (r"(x)?(\d)\2_(m)", "\0" + "7\0m"), (r"^(\w+_?)+-", "a77_m12"), ("z*", "")],
)
def test_a_pattern_gives_the_groups_of_re(pattern, group):
    assert places(pattern, "a77_m12-b") == {"a77_m12-b": fractions._place(group)}


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("splits:\n  val:\n    videos:\n      # - v", "splits.val.videos"),
        ("splits:\n  train: {videos: u}\n  val:\n    # videos: v", "splits.val"),
        ("exclude: u\nsplits:\n  val:\n    exclude:", "splits.val.exclude"),
        ("splits:\n  a: &a\n    views:\n  b: {<<: *a}", "splits.a.views', 'splits.b.views"),
        ("output_size: [8, 8]\nfollow:\n  labels:", "follow.labels"),
        *((f"{key}:", key) for key in ("videos", "views", "labels", "kinds", "origins", "statuses", "clip")),
    ],
)
def test_an_empty_key_that_may_select_more_is_warned_of(tmp_path, text, key):
    with pytest.warns(vd.VidlabelWarning, match=f"nothing after '{key}',"):
        config(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "videos: null\nsplits: {a: {views: ~}, b: {}, c: null}",
        "exclude:\nroots:\nloader:\nsplits:\n  a:\n    exclude:",
        "augment:\n  - RandomHorizontalFlip:",
    ],
)
def test_null_and_harmless_empty_keys_are_quiet(tmp_path, text):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert config(tmp_path, text).splits


def test_tiles_are_counted_before_they_are_listed():
    assert len(vd.tile_views(view(200), (2, 2), overlap=0)) == 10_000
    with pytest.raises(vd.DatasetError, match="limit of 10,000 tiles"):
        vd.tile_views(view(2 * 10**9), (2, 2))


WRITES = {
    "label": lambda dataset, extra: dataset.add_labels([vd.Label(name="b", extra=extra)]),
    "changed label": lambda dataset, extra: dataset.set_label(vd.Label(name="a", extra=extra)),
    "view": lambda dataset, extra: dataset.add_view(view(extra=extra)),
    "row": lambda dataset, extra: dataset.add_annotations(
        [{"label": "a", "start_frame": 0, "origin": "human", "extra": extra}], "v"
    ),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_an_extra_is_written_only_if_it_reads_back(tmp_path, few_repeats, write):
    dataset = dataset_of(tmp_path, "v")
    dataset.add_labels(["a"])
    before = files_of(dataset)
    for extra in (nested(101), nested(5000), {"a": shared(4)}):
        with pytest.raises(vd.DatasetError, match="over the limit"):
            write(dataset, extra)
    assert files_of(dataset) == before
    write(dataset, nested(100))
    assert files_of(dataset) != before and dataset.validate() == []


def test_stored_documents_over_a_limit_still_open(tmp_path):
    dataset = dataset_of(tmp_path, "v")
    dataset.add_view(view(output_size=(16384, 8)))
    with pytest.raises(vd.DatasetError, match="limit of 16,384 pixels"):
        dataset.add_view(view(output_size=(16385, 8)), replace=True)
    Path(dataset.root, "views/part.json").write_bytes(view(output_size=(20_000, 8), extra=nested(150)).to_json())
    Path(dataset.root, "vocab.json").write_text(json.dumps({"labels": [{"name": "a", "extra": nested(150)}]}))
    dataset.add_labels(["b"])
    WRITES["row"](dataset, {})
    assert dataset.views()["part"].output_size == (20_000, 8)
    assert dataset.build().vocab.labels[0].extra == nested(150)
