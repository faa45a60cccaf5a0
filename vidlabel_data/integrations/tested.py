"""The frameworks' versions that the tests run on, and the check of what is used beyond their public hooks."""

from collections.abc import Mapping
from importlib.metadata import version

from vidlabel_data.errors import MissingExtraError, some

TESTED = {"accelerate": "1.10 to 1.16", "transformers": "5.25 to 5.27"}


def require_inner_parts(package: str, found: Mapping[str, bool]) -> None:
    """Stop at once if a release has dropped one: without it, samples could be lost or repeated unseen."""
    if missing := [name for name, is_there in found.items() if not is_there]:
        raise MissingExtraError(
            f"{package} {version(package)} lacks {some(missing)}, on which vidlabel-data relies. "
            f"Install a version that it is tested with ({TESTED[package]}), or a newer vidlabel-data."
        )
