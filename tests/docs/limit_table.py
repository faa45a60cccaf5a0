"""The table of `docs/reference/limits.md`, from the limits' definitions. Run this module to rewrite it."""

import re
from pathlib import Path

from vidlabel_data import limits

PAGE = Path(__file__).parents[2] / "docs/reference/limits.md"


def figure(limit):
    return f"{limit.most // 2**20:,} MiB" if limit.unit == "bytes" else f"{limit.most:,} {limit.unit}"


def current_page():
    rows = "".join(f"| {x.what} | {figure(x)} |\n" for x in vars(limits).values() if isinstance(x, limits.Limit))
    table = f"<!-- limits -->\n\n| What | At most |\n|---|---|\n{rows}\n<!-- end -->"
    return re.sub(r"<!-- limits -->.*?<!-- end -->", table, PAGE.read_text(), flags=re.DOTALL)


if __name__ == "__main__":
    PAGE.write_text(current_page())
