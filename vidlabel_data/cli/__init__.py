"""The `vidlabel-data` command: arguments and printing. Commands import their work late, for a quick --help."""

import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from vidlabel_data import __version__
from vidlabel_data.cli import config_commands, dataset_commands, label_commands, upkeep_commands
from vidlabel_data.cli.console import say
from vidlabel_data.errors import VidlabelError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for _module in (dataset_commands, label_commands, upkeep_commands, config_commands):
    for _name, _command in _module.COMMANDS.items():
        app.command(_name, rich_help_panel=_module.PANEL)(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Make, check and load datasets of labelled video."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit. A user's mistake ends in one message, not a traceback."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}", stderr=True)
        try:
            app(arguments, prog_name="vidlabel-data")
        except (VidlabelError, OSError) as error:
            say(f"error: {error}", stderr=True)
            sys.exit(1)
