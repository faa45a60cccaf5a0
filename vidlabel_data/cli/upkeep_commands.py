"""Commands that keep a dataset in order: rename-label, remove-video and diff."""

from collections.abc import Callable
from typing import Annotated

from typer import Argument, Option

from vidlabel_data.cli.console import print_json, say
from vidlabel_data.cli.inspect_commands import AsJson, DatasetPath

DryRun = Annotated[bool, Option("--dry-run", help="Show what would change, and write nothing.")]


def rename_label(
    folder: DatasetPath,
    old: Annotated[str, Argument(help="The label's name.")],
    new: Annotated[str, Argument(help="Its new name. If a label has that already, the two are merged.")],
    keep_negatives: Annotated[
        bool, Option("--keep-negatives", help="In a merge: a frame searched for either label was searched for both.")
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Rename a label in the vocabulary, the rows and the views. Releases and locks load as they did."""
    from vidlabel_data.store import Dataset

    _report(Dataset.open(folder).rename_label(old, new, keep_negatives=keep_negatives, dry_run=dry_run), dry_run)


def remove_video(
    folder: DatasetPath,
    video_ids: Annotated[
        list[str], Argument(metavar="ID...", help="The videos' ids. If one begins with -, give them last, after --.")
    ],
    dry_run: DryRun = False,
) -> None:
    """Take videos out, with their rows and views. Their files stay, and releases and locks load as they did."""
    from vidlabel_data.store import Dataset

    _report(Dataset.open(folder).remove_video(video_ids, dry_run=dry_run), dry_run)


def diff(
    folder: DatasetPath,
    first: Annotated[
        str | None, Argument(metavar="R1", help="A release's id. Default: the one before the latest.")
    ] = None,
    second: Annotated[str, Argument(metavar="R2", help="Another, or latest.")] = "latest",
    as_json: AsJson = False,
) -> None:
    """Show which rows, labels, videos and views differ between two releases."""
    from vidlabel_data.store import Dataset

    found = Dataset.open(folder).diff(first, second)
    if as_json:
        print_json(vars(found))
    else:
        say(found)


def _report(summary: object, dry_run: bool) -> None:
    say(f"Dry run: nothing was written.\n{summary}" if dry_run else summary)


PANEL = "Upkeep"
COMMANDS: dict[str, Callable[..., None]] = {"rename-label": rename_label, "remove-video": remove_video, "diff": diff}
