"""`export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vidlabel_data.cli.console import print_json, progress_bar, say
from vidlabel_data.cli.import_command import AsJson, Folder


def export(
    folder: Folder,
    out: Annotated[Path, Argument(help="A mosaic dataset's folder, or a COCO file that ends in .json.")],
    format: Annotated[str | None, Option(help="mosaic-pose-annotations or coco. Default: by OUT.")] = None,
    release: Annotated[str | None, Option(help="A release's id, or latest. Default: the live rows.")] = None,
    video: Annotated[list[str] | None, Option(metavar="ID", help="An id or a glob. Repeatable.")] = None,
    key: Annotated[str | None, Option(help="The name of the set of revisions. Default: that of DIR.")] = None,
    images: Annotated[bool, Option(help="Save the labelled frames as PNG files.")] = True,
    root: Annotated[list[str] | None, Option(help="A folder to search for moved videos. Repeatable.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write boxes and keypoints as a new revision of pose annotations, or as COCO Keypoints."""
    from vidlabel_data.interchange import export_labels

    with progress_bar("Saving frames") as report:
        summary = export_labels(
            folder,
            out,
            format=format,
            release=release,
            videos=video or (),
            key=key,
            images=images,
            roots=root or (),
            progress=report,
        )
    if as_json:
        print_json(vars(summary) | {"path": str(summary.path)})
    else:
        say(summary)
