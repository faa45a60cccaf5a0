"""The manual's pages, and what the tests look for in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
README, DOCS = ROOT / "README.md", ROOT / "docs"
PAGES = [README, *sorted(DOCS.rglob("*.md"))]

_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page):
    """The language and the text of each fenced block."""
    return _BLOCK.findall(text_of(page))


def prose(page):
    return _BLOCK.sub("", text_of(page))


def links(page):
    """The file and the anchor of each link into the repository."""
    found = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page))
    return [((page.parent / target).resolve() if target else page, anchor) for target, anchor in found]


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def word_count(page):
    """As `wc -w` counts, less generated tables."""
    return len(re.sub(r"<!-- \w+ -->.*?<!-- end -->", "", text_of(page), flags=re.DOTALL).split())
