"""What validation reports."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from vidlabel_data.errors import DatasetError

Level = Literal["error", "warning"]
_ERRORS_SHOWN = 10


class Issue(NamedTuple):
    """One broken rule. An error stops a build; a warning does not."""

    level: Level
    code: str
    message: str

    def __str__(self) -> str:
        return f"{self.level} {self.code}: {self.message}"


def raise_errors(issues: Iterable[Issue], outcome: str) -> None:
    """Raise a `DatasetError` that opens with `outcome` and lists the errors, if there are any."""
    errors = [f"  {issue.code}: {issue.message}" for issue in issues if issue.level == "error"]
    if errors:
        more = [f"  and {len(errors) - _ERRORS_SHOWN} more"] if len(errors) > _ERRORS_SHOWN else []
        raise DatasetError("\n".join([f"{outcome}:", *errors[:_ERRORS_SHOWN], *more]))
