"""All that differs between the supported versions of the libraries. It imports none of them."""

from importlib.metadata import version
from typing import Any


def _major(package: str) -> int:
    return int(version(package).partition(".")[0])


# Tags need not be UTF-8. PyAV 18 raises for those unless told not to; 19 never does, and has no such argument.
AV_OPEN_OPTIONS: dict[str, Any] = {"metadata_errors": "ignore"} if _major("av") < 19 else {}
