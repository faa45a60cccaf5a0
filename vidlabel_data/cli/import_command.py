"""`import`."""

import os
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from vidlabel_data.cli.console import print_json, progress_bars, say
from vidlabel_data.errors import ConfigError

Folder = Annotated[str, Argument(metavar="DIR", help="The dataset's folder.")]
AsJson = Annotated[bool, Option("--json", help="Print the summary as JSON.")]


def _in(panel: str) -> Callable[..., Any]:
    return lambda help, *names, **settings: Option(*names, help=help, rich_help_panel=panel, **settings)


_rows, _boxes, _particular = _in("Rows"), _in("Boxes from keypoints"), _in("For some formats")


def import_(
    folder: Folder,
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Label files or folders.")],
    format: Annotated[str | None, Option(help="The format, if it is not recognised.")] = None,
    video: Annotated[str | None, Option(metavar="ID", help="The video, if no name matches.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the summary, and write nothing.")] = False,
    replace: Annotated[bool, Option("--replace", help="Swap out the rows from a file of this name.")] = False,
    allow_pickle: Annotated[bool, Option("--allow-pickle", help="Load pickles, which can run code.")] = False,
    corrects: Annotated[bool, Option("--corrects", help="The file is an export that a person reviewed.")] = False,
    export: Annotated[str | None, Option(metavar="ID", help="With --corrects: the export, if several fit.")] = None,
    frames: Annotated[str | None, Option(metavar="5,100-199", help="With --corrects: the frames reviewed.")] = None,
    as_json: AsJson = False,
    label: Annotated[str | None, _rows("The label of a tracker's objects.")] = None,
    rename: Annotated[list[str] | None, _rows("Rename a label. Repeatable.", metavar="OLD=NEW")] = None,
    frame_offset: Annotated[int | None, _rows("Add this to every frame number.")] = None,
    offset: Annotated[str | None, _rows("Labels of a crop: add its corner to every position.", metavar="X,Y")] = None,
    scale: Annotated[float | None, _rows("Labels of a scaled copy: multiply positions, before --offset.")] = None,
    origin: Annotated[str | None, _rows("human, model, ... Default: as the file says, or imported.")] = None,
    author: Annotated[str | None, _rows("Who made the labels.")] = None,
    status: Annotated[str | None, _rows("unreviewed (the default), approved or rejected.")] = None,
    box_policy: Annotated[
        str | None, _boxes("tight, isotropic or oriented, with settings: oriented,head_index=0,tail_index=4")
    ] = None,
    box_size: Annotated[float | None, _boxes("Side of the box around a lone point. Default: 32 px.")] = None,
    min_score: Annotated[float | None, _boxes("Keypoints that score less count as missing.")] = None,
    subject: Annotated[
        list[str] | None, _particular("BORIS: tie a subject to a track's id or name.", metavar="NAME=TRACK")
    ] = None,
    root: Annotated[Path | None, _particular("The folder of the images or videos that a file names.")] = None,
    classes: Annotated[
        str | None, _particular("The classes in the order of their numbers, or their count.", metavar="FILE|N")
    ] = None,
    skip_unreadable: Annotated[bool, _particular("Leave out missing and damaged videos.", "--skip-unreadable")] = False,
    fps: Annotated[float | None, _particular("The frame rate of picture folders, or Label Studio's.")] = None,
    time_offset: Annotated[float | None, _particular("Add these seconds to every time.")] = None,
    split: Annotated[str | None, _particular("The videos' split. Default: as the file or its name says.")] = None,
    annotators: Annotated[str | None, _particular("Label Studio: whose work to take first, as in 3,1.")] = None,
    vid_stride: Annotated[int | None, _particular("Ultralytics: the run's vid_stride.")] = None,
    last_column: Annotated[str | None, _particular("Ultralytics: score or track, if that is unclear.")] = None,
    cm_per_pixel: Annotated[float | None, _particular("The scale of positions in centimetres.")] = None,
    schema: Annotated[str | None, _particular("mosaic tracks: the table's schema.")] = None,
    strict_schema: Annotated[bool, _particular("mosaic tracks: refuse missing columns.", "--strict-schema")] = False,
    run: Annotated[str | None, _particular("mosaic tracks: the run to take.")] = None,
    revision: Annotated[int | None, _particular("Pose annotations: the revision. Default: newest.")] = None,
) -> None:
    """Bring in labels from trackers, labelling tools and the standard datasets."""
    # Arrow's allocator reads this as it loads. Giving freed memory back at once saves a tenth of a large import's.
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "0")
    from vidlabel_data.interchange import import_labels

    options: dict[str, Any] = {
        "dry_run": dry_run,
        "replace": replace,
        "allow_pickle": allow_pickle,
        "label": label,
        "rename": _pairs("--rename", rename),
        "frame_offset": frame_offset,
        "offset": offset,
        "scale": scale,
        "corrects": corrects,
        "export": export,
        "frames": frames,
        "classes": classes,
        "skip_unreadable": skip_unreadable,
        "fps": fps,
        "time_offset": time_offset,
        "split": split,
        "annotators": annotators,
        "vid_stride": vid_stride,
        "last_column": last_column,
        "origin": origin,
        "author": author,
        "status": status,
        "box_policy": _box_policy(box_policy),
        "box_size": box_size,
        "min_score": min_score,
        "subjects": _pairs("--subject", subject),
        "root": root,
        "cm_per_pixel": cm_per_pixel,
        "track_schema": schema,
        "strict_schema": strict_schema,
        "run": run,
        "revision": revision,
    }
    given = {name: value for name, value in options.items() if value is not None}
    with progress_bars("Importing", "Writing files") as (reading, writing):
        summary = import_labels(
            folder, files, format=format, video=video, progress=reading, writing_progress=writing, **given
        )
    if as_json:
        facts = {field.name: getattr(summary, field.name) for field in fields(summary)}
        print_json(facts | {"rows_added": summary.rows_added})
    else:
        say(summary)


def _pairs(option: str, items: list[str] | None) -> dict[str, str]:
    pairs = {}
    for item in items or ():
        name, _, value = (part.strip() for part in item.rpartition("="))
        if not name or not value:
            raise ConfigError(f"{option} takes NAME=VALUE, not {item!r}.")
        pairs[name] = value
    return pairs


def _box_policy(text: str | None) -> dict[str, str] | None:
    if text is None:
        return None
    method, *settings = text.split(",")
    return {"method": method.strip(), **_pairs("A setting of --box-policy", settings)}
