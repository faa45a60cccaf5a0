"""Commands that make a dataset: init, add-video, add-labels, add-view, index and build."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

from vidlabel_data.cli.console import print_json, print_json_list, print_table, progress_bar, progress_bars, say
from vidlabel_data.cli.inspect_commands import AsJson, DatasetPath, Roots, info, schema, validate

if TYPE_CHECKING:
    from vidlabel_data.spec.documents import VideoMetadata

Workers = Annotated[int | None, Option(min=1, help="Videos to read at once.", show_default="one a core")]


def init(folder: DatasetPath) -> None:
    """Make an empty dataset."""
    from vidlabel_data.store import Dataset

    say(f"Made the dataset {Dataset.create(folder).root}.")
    say("Next: add-video for your own footage, or import for a standard dataset, which brings its videos.")


def add_video(
    folder: DatasetPath,
    files: Annotated[list[str], Argument(metavar="FILE...", help="Video files, folders, globs or URLs.")],
    video_id: Annotated[
        str | None, Option("--id", "--video-id", help="The id of a single video.", show_default="its name")
    ] = None,
    skip_unreadable: Annotated[
        bool, Option("--skip-unreadable", help="Warn of a file that cannot be read, and add the rest.")
    ] = False,
    workers: Workers = None,
    as_json: AsJson = False,
    fps: Annotated[
        float | None, Option(help="Take each folder of numbered pictures as one video, with this frame rate.")
    ] = None,
) -> None:
    """Register videos, with their size, true frame count, hash and frame index. The files stay put.

    If it is stopped, the same command goes on from there.
    """
    from vidlabel_data.errors import some
    from vidlabel_data.files.patterns import expand, expand_to_picture_folders
    from vidlabel_data.store import Dataset
    from vidlabel_data.store.ingest import VIDEO_SUFFIXES

    passed_over: set[str] = set()
    paths = expand(files, VIDEO_SUFFIXES, passed_over) if fps is None else expand_to_picture_folders(files)
    if passed_over:
        say(
            f"Passed over files with the suffixes {some(sorted(passed_over), 20)}. Name any that is a video.",
            stderr=True,
        )
    if video_id is not None and len(paths) > 1:
        raise BadParameter(f"it names one video, but there are {len(paths)} files.", param_hint="--id")
    with (
        progress_bars("Reading videos", "Writing files") as (reading, writing),
        Dataset.open(folder).transaction(progress=writing) as change,
    ):
        video_ids = change.register_videos(
            paths,
            video_ids=None if video_id is None else [video_id],
            workers=workers,
            progress=reading,
            skip_unreadable=skip_unreadable,
            fps=fps,
        )
    added = (_without_secrets(change.metadata(each)) for each in video_ids)
    if as_json:
        print_json_list(video.model_dump(mode="json") for video in added)
        return
    rows = (
        (x.video_id, "{}x{}".format(*x.display_size), x.frame_count, f"{float(x.fps):.4g}", x.sources[-1].uri)
        for x in added
    )
    print_table(["video", "size", "frames", "fps", "file"], rows)


def add_labels(
    folder: DatasetPath,
    names: Annotated[list[str], Argument(metavar="NAME...", help="New labels, in class order.")],
    parent: Annotated[str | None, Option(help="The label that these are kinds of.")] = None,
    description: Annotated[str | None, Option(help="What the labels mean.")] = None,
) -> None:
    """Append labels to the vocabulary. Existing labels keep their class indices."""
    from vidlabel_data.spec.documents import Label
    from vidlabel_data.store import Dataset

    dataset = Dataset.open(folder)
    new = set(dataset.add_labels(Label(name=name, parent=parent, description=description) for name in names))
    given = set(names)
    listed = [(index, name) for index, name in enumerate(dataset.vocab.names) if name in given]
    print_table(["class", "label", ""], ((i, x, "added" if x in new else "was there") for i, x in listed))


def add_view(
    folder: DatasetPath,
    view_id: Annotated[str, Argument(help="The view's id. With --tile, the start of each tile's id.")],
    video: Annotated[str, Option(help="The id of the video.")],
    region: Annotated[str | None, Option(metavar="X,Y,W,H", help="The crop, in displayed pixels.")] = None,
    output_size: Annotated[str | None, Option(metavar="WxH", help="Resize the crop to this.")] = None,
    frames: Annotated[
        list[str] | None, Option(metavar="FIRST-LAST", help="A time window, both ends included. Repeatable.")
    ] = None,
    label: Annotated[list[str] | None, Option(help="Allow only this label. Repeatable.")] = None,
    name: Annotated[str | None, Option(help="A name for people to read.")] = None,
    tile: Annotated[str | None, Option(metavar="WxH", help="Cover the crop with views of this size.")] = None,
    overlap: Annotated[float, Option(help="The least share of a tile that neighbours have in common.")] = 0.2,
    replace: Annotated[bool, Option("--replace", help="Replace a view that has the same id.")] = False,
) -> None:
    """Add a crop or time windows of a video as a view, or cut its picture into overlapping tiles."""

    from vidlabel_data.spec.tiles import tile_views
    from vidlabel_data.spec.view import Region, View
    from vidlabel_data.store import Dataset

    windows = [_numbers(text, "--frames", "0-99") for text in frames or []]
    fields: dict[str, Any] = {"view_id": view_id, "video_id": video, "name": name, "allowed_labels": label}
    if windows:
        fields |= {"frame_range": windows[0]} if len(windows) == 1 else {"frame_ranges": windows}
    if output_size:
        fields["output_size"] = _numbers(output_size, "--output-size", "224x224")
    with Dataset.open(folder).transaction() as change:
        if region or output_size or tile:
            whole = [0, 0, *change.metadata(video).display_size]
            crop = _numbers(region, "--region", "0,0,640,360") if region else whole
            fields["region"] = dict(zip(Region.model_fields, crop, strict=True))
        views = [View(**fields)]
        if tile:
            width, height = _numbers(tile, "--tile", "640x640")
            views = tile_views(views[0], (width, height), overlap=overlap)
        for view in views:
            change.add_view(view, replace=replace)
    for view in views:
        say(view.view_id)


def index(
    folder: DatasetPath,
    videos: Annotated[
        list[str] | None,
        Argument(metavar="[VIDEO]...", help="Video ids.", show_default="those without a sound index"),
    ] = None,
    root: Roots = None,
    workers: Workers = None,
) -> None:
    """Make frame indexes that are missing or stale, and correct frame counts from the files."""
    from vidlabel_data.store import Dataset

    with progress_bar("Indexing") as progress:
        made = Dataset.open(folder).index_videos(videos, roots=root or (), workers=workers, progress=progress)
    for video_id, made_index in made.items():
        if made_index is None:
            say(f"{video_id}: no index, as its timestamps do not identify frames. It is still read exactly.")
        else:
            say(f"{video_id}: {len(made_index.pts)} frames, {len(made_index.keyframes)} keyframes")
    if not made:
        say("Every video has a sound index.")


def build(
    folder: DatasetPath,
    status: Annotated[
        list[str] | None, Option(help="Take rows of this status.", show_default="all but rejected")
    ] = None,
    origin: Annotated[list[str] | None, Option(help="Take only rows of this origin.")] = None,
    kind: Annotated[list[str] | None, Option(help="Take only marker, box or mask rows.")] = None,
    video: Annotated[list[str] | None, Option(help="Take only this video.")] = None,
    view: Annotated[list[str] | None, Option(help="Take only rows of this view.")] = None,
    whole_frame: Annotated[
        bool, Option("--whole-frame", help="Take the rows that have no view, besides those of any --view.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Validate, freeze the rows as a release, and print its id. Each filter may be repeated."""
    from vidlabel_data.store import Dataset

    views = [*(view or []), *([None] if whole_frame else [])] or None
    release = Dataset.open(folder).build(statuses=status, origins=origin, kinds=kind, video_ids=video, view_ids=views)
    if as_json:
        print_json(release.info.model_dump(mode="json"))
        return
    say(
        f"rows: {release.info.n_rows:,}, videos: {release.info.n_videos:,}, in {release.location}",
        stderr=True,
    )
    say(release.release_id)


def add_video_table(
    folder: DatasetPath, release: Annotated[str, Option(help="A release id, or 'latest'.")] = "latest"
) -> None:
    """Give an older release, or another tool's, the table of its videos that lets it open quickly."""
    from vidlabel_data.store import Dataset

    done = Dataset.open(folder).add_video_table(release)
    say(f"Release {done.release_id} has a table of its {len(done.video_ids):,} videos.")


def _without_secrets(video: "VideoMetadata") -> "VideoMetadata":
    from vidlabel_data.files.urls import shown

    for source in video.sources:
        source.uri = shown(source.uri)
    return video


def _numbers(text: str, option: str, example: str) -> list[int]:
    """The whole numbers in `text`, which must be as many as in `example`."""
    parts, wanted = (re.split(r"\s*[,xX:-]\s*", each.strip()) for each in (text, example))
    if len(parts) != len(wanted) or not all(re.fullmatch(r"[0-9]{1,10}", part) for part in parts):
        raise BadParameter(f"{text!r} is not of the form {example}.", param_hint=option)
    return [int(part) for part in parts]


PANEL = "Datasets"
COMMANDS: dict[str, Callable[..., None]] = {
    "init": init,
    "add-video": add_video,
    "add-labels": add_labels,
    "add-view": add_view,
    "index": index,
    "validate": validate,
    "build": build,
    "add-video-table": add_video_table,
    "info": info,
    "schema": schema,
}
