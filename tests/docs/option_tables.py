"""The tables of `docs/options.md`, from the options' own definitions. Run this module to rewrite them."""

import json
import re
from pathlib import Path

from pydantic import ByteSize

from vidlabel_data.selection import options

PAGE = Path(__file__).parents[2] / "docs/options.md"


def default_of(field):
    if field.is_required():
        return "required"
    if isinstance(field.default, ByteSize):
        return f"`{field.default.human_readable().replace('.0', '')}`"
    return "" if field.default in (None, [], {}) else f"`{json.dumps(field.default).replace(chr(34), '')}`"


def table(match):
    fields = getattr(options, match[1]).model_fields.items()
    rows = "".join(f"| `{name}` | {default_of(field)} | {field.description} |\n" for name, field in fields)
    return f"<!-- {match[1]} -->\n\n| Option | Default | Meaning |\n|---|---|---|\n{rows}\n<!-- end -->"


def current_page():
    return re.sub(r"<!-- (\w+) -->.*?<!-- end -->", table, PAGE.read_text(), flags=re.DOTALL)


if __name__ == "__main__":
    PAGE.write_text(current_page())
