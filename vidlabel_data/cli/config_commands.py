from collections.abc import Callable

PANEL = "Training configs"
COMMANDS: dict[str, Callable[..., None]] = {}
