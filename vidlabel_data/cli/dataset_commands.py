from collections.abc import Callable

PANEL = "Datasets"
COMMANDS: dict[str, Callable[..., None]] = {}
