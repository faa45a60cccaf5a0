"""The tables of `docs/reference/options.md`, from the options and fields. Run this module to rewrite them."""

import json
import re
from pathlib import Path

import numpy as np
from pydantic import ByteSize

from vidlabel_data.batches.fields import FIELDS
from vidlabel_data.config import options

PAGE = Path(__file__).parents[2] / "docs/reference/options.md"


def default_of(field):
    if field.is_required():
        return "required"
    if isinstance(field.default, ByteSize):
        return f"`{field.default.human_readable().replace('.0', '')}`"
    return "" if field.default in (None, [], {}) else f"`{json.dumps(field.default).replace(chr(34), '')}`"


def key_table():
    rows = ""
    for name, field in FIELDS.items():
        axis = {"frame": [] if field.needs == "FrameDataset" else ["T"], "object": ["N"], "segment": ["M"]}.get(
            field.axis, []
        )
        kind = field.dtype and f"{np.dtype(field.dtype)} ({', '.join(map(str, [*axis, *field.shape]))})"
        rows += f"| `{name}` | {kind or ''} | {f'`{field.needs}`' if field.needs else ''} | {field.make.__doc__} |\n"
    return f"<!-- FIELDS -->\n\n| Key | Tensor | Only with | Meaning |\n|---|---|---|---|\n{rows}\n<!-- end -->"


def table(match):
    if match[1] == "FIELDS":
        return key_table()
    fields = getattr(options, match[1]).model_fields.items()
    rows = "".join(f"| `{name}` | {default_of(field)} | {field.description} |\n" for name, field in fields)
    return f"<!-- {match[1]} -->\n\n| Option | Default | Meaning |\n|---|---|---|\n{rows}\n<!-- end -->"


def linked_table(match):
    """Docstrings name a guide without its folder."""
    return table(match).replace("](", "](../guides/")


def current_page():
    return re.sub(r"<!-- (\w+) -->.*?<!-- end -->", linked_table, PAGE.read_text(), flags=re.DOTALL)


if __name__ == "__main__":
    PAGE.write_text(current_page())
