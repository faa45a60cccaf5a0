"""Runs each page's examples from top to bottom, beside the demo's output.

`python` blocks run in one namespace. A `yaml` block that begins `# name.yaml` is saved as that file. The
`vidlabel-data` lines of `bash` blocks run, outside the reference. `py` and `console` blocks do not.
"""

import ast
import contextlib
import io
import re
import shlex
import shutil
import warnings
from pathlib import Path

import pytest

import vidlabel_data as vd
from tests.docs.downloads import RECIPES
from tests.docs.pages import DOCS, PAGES, README, ROOT, blocks, text_of
from vidlabel_data.cli import main

ON_FLIES = {"README", "pose"}
RUN_ELSEWHERE = {"tutorial"}


def examples(page):
    kinds = {"python", "yaml"} if page.parent.name == "reference" else {"python", "yaml", "bash", "text"}
    return [(kind, text) for kind, text in blocks(page) if kind in kinds]


def follow(page):
    """Returns the configs that the page saved. A `text` block after Python is what that prints."""
    namespace, configs, printed = {"__name__": "__main__"}, [], None
    for kind, text in examples(page):
        if kind == "python":
            with contextlib.redirect_stdout(printed := io.StringIO()):
                exec(compile(text, str(page), "exec"), namespace)
        elif kind == "text" and printed:
            assert printed.getvalue() == text
        elif kind == "bash":
            for line in re.findall(r"^vidlabel-data (.*)", text, re.MULTILINE):
                with pytest.raises(SystemExit, match=r"^0$"):
                    main(shlex.split(line, comments=True))
        elif name := re.match(r"# (\S+\.yaml)\n", text):
            Path(name[1]).write_text(text)
            configs.append(name[1])
    return configs


def marked(page):
    return pytest.param(page, id=page.stem, marks=[pytest.mark.h5py] * (page.stem in ON_FLIES))


@pytest.mark.parametrize("page", [marked(x) for x in PAGES if examples(x) and x.stem not in {*RECIPES, *RUN_ELSEWHERE}])
def test_examples_run(page, beside_demo, request):
    if page.stem in ON_FLIES:
        for path in (request.getfixturevalue("shared") / "samples/labels/sleap_slp").glob("centered_pair_*"):
            shutil.copy(path, beside_demo)
    for name in follow(page):
        config = vd.load_config(name)
        assert all(config.dataset(split)[0] for split in config.splits)


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_goes_from_the_download_to_labelled_batches(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    download, keys = RECIPES[name]
    download()
    configs = follow(DOCS / f"recipes/{name}.md")
    assert configs and "warning" not in capsys.readouterr().err
    with warnings.catch_warnings(action="error", category=vd.VidlabelWarning):
        for config in map(vd.load_config, configs):
            for split in config.splits:
                batch = next(iter(config.loader(split, num_workers=0)))
                assert all(len(batch[key]) for key in keys)
                assert "label" not in keys or batch["label"].min() >= 0


def test_the_first_batchs_boxes_lie_on_the_demos_balls(beside_demo):
    boxes = ast.literal_eval(re.search(r"^boxes = (.*)", text_of(DOCS / "start/first-batch.md"), re.MULTILINE)[1])
    balls = vd.Dataset.open("vidlabel-demo/dataset").annotations(label="ball", kind="box", frames=(0, 0)).to_pylist()
    assert boxes and boxes.items() <= {(x["video_id"], (x["x0"], x["y0"], x["x1"], x["y1"])) for x in balls}


def test_the_readme_goes_from_a_label_file_to_a_printed_batch():
    assert [kind for kind, _ in examples(README)][-3:] == ["bash", "python", "text"]


@pytest.mark.parametrize("path", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.stem)
def test_configs_load(path, beside_demo):
    shutil.copytree(path.parent, "configs")
    config = vd.load_config(Path("configs", path.name))
    assert config.splits
    if "vidlabel-demo" in config.dataset_location:  # the others run in their examples' tests
        for split in config.splits:
            assert len(next(iter(config.loader(split, num_workers=0)))["boxes"])
