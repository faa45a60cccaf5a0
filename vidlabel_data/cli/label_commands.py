from collections.abc import Callable

PANEL = "Other tools' labels"
COMMANDS: dict[str, Callable[..., None]] = {}
