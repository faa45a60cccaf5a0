"""Text that stays text in a spreadsheet, which would run `=1+1` and turn `007` or `1-2` into a number or a date."""

import re

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# Text that has the mark already gets another, so that `unescaped` always gives it back.
_AT_RISK = re.compile(
    rf"""(?isx) ['\s]* (?:
        [=+\-@\uff1d\uff0b\uff0d\uff20] .*
        | (?=.*\d) [\d\s.,:/%$()e+\-]+ (?:[ap]m)?
        | (?=.*\d) [\d\s./\-]* (?:{_MONTHS}) [a-z]{{0,6}} [\d\s./\-]*
        | true | false
    )"""
)


def escaped(text: str) -> str:
    """With an apostrophe in front, if a spreadsheet would take it for anything but text."""
    return f"'{text}" if _AT_RISK.fullmatch(text) else text


def unescaped(cell: str) -> str:
    """The text that `escaped` was given. A spreadsheet drops the apostrophe itself when a person edits the cell."""
    return cell[1:] if cell.startswith("'") and _AT_RISK.fullmatch(cell) else cell
