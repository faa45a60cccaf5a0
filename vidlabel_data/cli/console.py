"""Printing. Users' text stays text: no markup is read in it, and control characters are escaped."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain

from rich.cells import cell_len
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TaskID
from rich.table import Table
from rich.text import Text

_MOST_FITTED_ROWS = 200  # fitting a row to the terminal takes a millisecond
_LOG_EVERY_S = 30.0


def inert(value: object) -> str:
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], str(value))


def say(text: object = "", *, stderr: bool = False) -> None:
    print(inert(text), file=sys.stderr if stderr else sys.stdout, flush=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_json_list(items: Iterable[object]) -> None:
    """`print_json` of a list that is never in memory whole."""
    opening = "["
    for item in items:
        print(opening, json.dumps([item], indent=2)[2:-2], sep="\n", end="")
        opening = ","
    print("[]" if opening == "[" else "\n]")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [[inert(cell) for cell in row] for row in chain([header], rows)]
    if len(lines) > _MOST_FITTED_ROWS:
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            print("  ".join(x + " " * (width - cell_len(x)) for x, width in zip(line, widths, strict=True)).rstrip())
        return
    table = Table(box=None, pad_edge=False)
    for name in lines[0]:
        table.add_column(Text(name), overflow="fold")
    for line in lines[1:]:
        table.add_row(*map(Text, line))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yield `report(done, total)`, which draws on standard error. If that is a log, it gets a line now and then."""
    with progress_bars(title) as (report,):
        yield report


@contextmanager
def progress_bars(*titles: str) -> Iterator[list[Callable[[int, int], None]]]:
    """`progress_bar` for the stages of one job. Each after the first shows once it reports."""
    console, logged_at = Console(stderr=True), time.monotonic()
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())

    def report(task: TaskID, title: str, done: int, total: int) -> None:
        nonlocal logged_at
        if not bar.disable:
            bar.update(task, completed=done, total=total, visible=True)
        elif time.monotonic() - logged_at >= _LOG_EVERY_S:
            logged_at = time.monotonic()
            say(f"{title}: {done:,} of {total:,}", stderr=True)

    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        yield [partial(report, bar.add_task(x, total=None, visible=x == titles[0]), x) for x in titles]
