"""What the manual names exists, every page can be reached, and it stays short."""

import re

import pytest
import typer.main

import vidlabel_data as vd
from tests.docs import limit_table, option_tables
from tests.docs.pages import DOCS, PAGES, README, ROOT, anchors, links, prose, text_of, word_count
from vidlabel_data.cli import app
from vidlabel_data.interchange.registry import FORMATS

FLAG = r"(?<![\w-])--[a-z][a-z-]*"
FLAGS = {
    name: {"--help", *(flag for parameter in command.params for flag in parameter.opts + parameter.secondary_opts)}
    for name, command in typer.main.get_command(app).commands.items()
}
# Other libraries' names, which our code has no reason to hold.
FOREIGN = {
    "all_gather_object",
    "setup_dataloaders",
    "split_batches",
    "even_batches",
    "dispatch_batches",
    "device_placement",
}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@pytest.fixture(scope="module")
def code():
    folders = ("vidlabel_data", "examples", "tests/generated")
    return "\n".join(text_of(path) for folder in folders for path in (ROOT / folder).rglob("*.py"))


@each_page
def test_links_lead_to_their_headings(page):
    assert [
        (to, anchor) for to, anchor in links(page) if not to.exists() or (anchor and anchor not in anchors(to))
    ] == []


@each_page
def test_commands_take_the_flags_that_they_are_given(page):
    for name, arguments in re.findall(
        r"(?:^|\$ |`|/)vidlabel-data ([a-z][a-z-]*)([^`#\n]*)", text_of(page), re.MULTILINE
    ):
        assert set(re.findall(FLAG, arguments)) <= FLAGS[name], name


def test_flags_and_names_in_the_text_exist(code):
    flags = set().union(*FLAGS.values(), re.findall(rf'add_argument\(\s*"({FLAG})"', code))
    words = FOREIGN.union(re.findall(r"\w+", code))
    unknown = []
    for page in PAGES:
        spans = " ".join(re.findall(r"`([^`]+)`", prose(page)))
        unknown += [(page.stem, flag) for flag in re.findall(FLAG, spans) if flag not in flags]
        unknown += [(page.stem, name) for name in re.findall(r"\bvd\.(\w+)", text_of(page)) if name not in vd.__all__]
        options = re.findall(r"`([a-z_]+)(?:`|: |=)", prose(page)) + re.findall(r"[{,] ?([a-z_]+): ", spans)
        unknown += [(page.stem, name) for name in options if name not in words]
    assert unknown == []


def test_the_readme_lists_every_page():
    assert set(PAGES) - {to for to, _ in links(README)} == {README}


def test_every_recipes_config_is_linked():
    linked = {to for page in PAGES for to, _ in links(page)}
    assert {path.name for path in set((ROOT / "configs/recipes").glob("*.yaml")) - linked} == {
        "mix_balls.yaml",
        "mix_blocks.yaml",
    }


def test_the_table_of_formats_is_complete():
    table = re.search(r"## Formats\n\n.*?\|---\|\n(.*?)\n\n", text_of(DOCS / "guides/importing.md"), re.DOTALL)[1]
    assert sorted(re.findall(r"`([\w-]+)`", table)) == sorted(FORMATS)


@pytest.mark.parametrize("module", [option_tables, limit_table], ids=lambda module: module.PAGE.stem)
def test_generated_tables_are_current(module):
    assert module.PAGE.read_text() == module.current_page(), f"run `python -m {module.__name__}`"


def test_what_is_read_through_stays_under_12000_words():
    assert 0 < sum(word_count(page) for page in PAGES if page.parent.name in {"start", "recipes", "guides"}) < 12_000
