"""`export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vidlabel_data.cli.console import print_json, progress_bar, say
from vidlabel_data.cli.import_command import AsJson, Folder

_OUT = "A .json (COCO), .slp, .xml (CVAT), .txt (MOT) or .csv (bouts) file, or a mosaic dataset's folder."
_FORMATS = (
    "coco, sleap_slp, cvat_video, mot, bouts_csv, mosaic-pose-annotations, mosaic_v1, mosaic_cm_v1 or mosaic_labels. "
    "Default: by OUT."
)


def export(
    folder: Folder,
    out: Annotated[Path, Argument(help=_OUT)],
    format: Annotated[str | None, Option(help=_FORMATS)] = None,
    release: Annotated[str | None, Option(help="A release's id, or latest. Default: the live rows.")] = None,
    video: Annotated[list[str] | None, Option(metavar="ID", help="An id or a glob. Repeatable.")] = None,
    key: Annotated[str | None, Option(help="The name of the set of revisions. Default: that of DIR.")] = None,
    images: Annotated[bool, Option(help="Save the frames as PNG files, for COCO and pose annotations.")] = True,
    root: Annotated[list[str] | None, Option(help="A folder to search for moved videos. Repeatable.")] = None,
    as_json: AsJson = False,
    origin: Annotated[list[str] | None, Option(help="Only rows of this origin, such as model. Repeatable.")] = None,
    status: Annotated[list[str] | None, Option(help="Repeatable. Default: all but rejected.")] = None,
    min_confidence: Annotated[float | None, Option(help="Leave out what has a lower confidence.")] = None,
    frames: Annotated[list[str] | None, Option(help="Only these frames, such as 5,100-199. Repeatable.")] = None,
    every: Annotated[int, Option(metavar="N", help="Only the frames 0, N, 2N, ...")] = 1,
    incomplete: Annotated[
        bool, Option("--incomplete", help="Also frames that have no labels or lost an object, to be filled in.")
    ] = False,
    cm_per_pixel: Annotated[float | None, Option(help="The scale, for mosaic_cm_v1.")] = None,
    record: Annotated[bool, Option(help="Remember in DIR what went out, for import --corrects.")] = True,
) -> None:
    """Write objects or bouts for another tool: to train on, to score, or for a person to correct."""
    from vidlabel_data.interchange import export_labels

    with progress_bar("Saving frames") as report:
        summary = export_labels(
            folder,
            out,
            format=format,
            release=release,
            videos=video or (),
            origins=origin,
            statuses=status,
            min_confidence=min_confidence,
            frames=",".join(frames) if frames else None,
            every=every,
            incomplete=incomplete,
            key=key,
            images=images,
            cm_per_pixel=cm_per_pixel,
            record=record,
            roots=root or (),
            progress=report,
        )
    if as_json:
        print_json(vars(summary) | {"path": str(summary.path)})
    else:
        say(summary)
