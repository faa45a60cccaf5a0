"""The classes that `--classes` gives, by the numbers under which label files know them."""

from pathlib import Path

from vidlabel_data.interchange.text import read_text


def read_classes(given: Path | int) -> dict[int, str]:
    """In the order of their numbers. A count gives the names "0", "1" and so on."""
    if isinstance(given, int):
        return {number: str(number) for number in range(given)}
    return dict(enumerate(filter(None, map(str.strip, read_text(given).splitlines()))))
