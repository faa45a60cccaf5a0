"""The commands for other tools' labels."""

from collections.abc import Callable

from vidlabel_data.cli.export_command import export
from vidlabel_data.cli.import_command import import_

PANEL = "Other tools' labels"
COMMANDS: dict[str, Callable[..., None]] = {"import": import_, "export": export}
