"""Runs each page's examples from top to bottom, beside the demo's output.

`python` blocks run in one namespace. A `yaml` block that begins `# name.yaml` is saved as that file. The
`vidlabel-data` lines of `bash` blocks run on the pages that are written to be followed.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import vidlabel_data as vd
from tests.docs import limit_table
from tests.docs.option_tables import PAGE, current_page
from vidlabel_data.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FOLLOWED = {"first-batch", "configs", "speed", "cache", "checking", "pose"}


def blocks(page):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [
        (kind, text) for kind, text in found if kind in {"python", "yaml"} or (kind == "bash" and page.stem in FOLLOWED)
    ]


def marked(page):
    return pytest.param(page, id=page.stem, marks=[pytest.mark.h5py] * (page.stem == "pose"))


@pytest.mark.parametrize("page", [marked(page) for page in PAGES if blocks(page) and page.stem != "tutorial"])
def test_examples_run(page, beside_demo, request):
    if page.stem == "pose":
        for path in (request.getfixturevalue("shared") / "samples/labels/sleap_slp").glob("centered_pair_*"):
            shutil.copy(path, beside_demo)
    namespace = {"__name__": "__main__"}
    for kind, text in blocks(page):
        if kind == "python":
            exec(compile(text, str(page), "exec"), namespace)
        elif kind == "bash":
            for line in text.splitlines():
                with pytest.raises(SystemExit, match=r"^0$"):
                    main(shlex.split(line)[1:])
        elif name := re.match(r"# (\S+\.yaml)\n", text):
            Path(name[1]).write_text(text)


def test_the_readme_shows_what_its_example_prints(beside_demo, capsys):
    code, output = re.search(r"```python\n(.*?)```\n\n```text\n(.*?)```", PAGES[0].read_text(), re.DOTALL).groups()
    exec(code, {})
    assert capsys.readouterr().out == output


def test_the_followed_pages_have_examples():
    assert {page.stem for page in PAGES if blocks(page)} >= FOLLOWED | {"README"}


def test_the_option_tables_are_current():
    assert PAGE.read_text() == current_page(), "run `python -m tests.docs.option_tables`"


def test_the_table_of_limits_is_current():
    assert limit_table.PAGE.read_text() == limit_table.current_page(), "run `python -m tests.docs.limit_table`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("path", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.stem)
def test_configs_load(path, beside_demo):
    shutil.copytree(path.parent, "configs")
    config = vd.load_config(Path("configs", path.name))
    assert config.splits
    if "vidlabel-demo" in config.dataset_location:  # the others run in their examples' tests
        for split in config.splits:
            assert len(next(iter(config.loader(split, num_workers=0)))["boxes"])
