"""Commands that only read: validate, info and schema."""

import importlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

from typer import Argument, Exit, Option

from vidlabel_data.cli.console import print_json, print_table, progress_bar, say
from vidlabel_data.errors import ConfigError, suggest

DatasetPath = Annotated[str, Argument(metavar="DIR", help="The dataset's folder.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Roots = Annotated[list[str] | None, Option(help="A folder to search for videos that have moved. Repeatable.")]

_LINES_SHOWN = 30
_SCHEMAS = {
    "manifest": "spec.documents.Manifest",
    "vocab": "spec.documents.Vocabulary",
    "metadata": "spec.documents.VideoMetadata",
    "frame_index": "spec.documents.FrameIndex",
    "view": "spec.view.View",
    "release": "spec.documents.ReleaseInfo",
    "config": "config.text.ConfigFile",
    "mix": "config.mix_text.MixFile",
    "lock": "config.lock.Lock",
}


def validate(
    folder: DatasetPath,
    deep: Annotated[bool, Option("--deep", help="Also decode every mask.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check a dataset against the format's rules. Errors give exit status 1; warnings do not."""
    from vidlabel_data.store import Dataset

    with progress_bar("Validating") as progress:
        issues = Dataset.open(folder).validate(deep=deep, progress=progress)
    errors = sum(issue.level == "error" for issue in issues)
    if as_json:
        print_json([issue._asdict() for issue in issues])
    else:
        for issue in issues:
            say(issue)
        say(f"{'Not valid' if errors else 'Valid'}. Errors: {errors}, warnings: {len(issues) - errors}.")
    if errors:
        raise Exit(1)


def info(
    folder: DatasetPath,
    root: Roots = None,
    allow_url: Annotated[list[str] | None, Option(help="Follow recorded URLs under this prefix.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show a dataset's videos, labels, views and releases, and which videos are missing or seek slowly."""
    from vidlabel_data.store import Dataset
    from vidlabel_data.store.summary import summarize

    with progress_bar("Looking at videos") as progress:
        summary = summarize(Dataset.open(folder), root or (), allow_url or False, progress)
    if as_json:
        print_json(summary)
        return
    say(f"{summary['root']} (spec {summary['spec_version']})")
    tallies = [_tally(summary[name]) for name in ("kinds", "statuses") if summary[name]]
    say("; ".join([f"rows: {summary['rows']:,}", *tallies]))
    videos = summary["videos"]
    _section(["video", "size", "frames", "fps", "codec", "index", "rows"], map(_video_line, videos))
    _section(["class", "label", "rows"], ((i, *pair) for i, pair in enumerate(summary["labels"].items())))
    _section(["view", "video", "region", "size", "frames", "rows"], map(_view_line, summary["views"]))
    releases = (_release_line(release, summary["latest"]) for release in reversed(summary["releases"]))
    _section(["release", "built", "rows", "videos", ""], releases)
    _section(["seeks slowly", "because"], ((x["video_id"], x["slow_reason"]) for x in videos if x["slow_reason"]))
    _section(["cannot be read", "because"], ((x["video_id"], x["problem"]) for x in videos if x["problem"]))


def schema(
    name: Annotated[str | None, Argument(help=f"One of {', '.join(_SCHEMAS)}.", show_default="all")] = None,
) -> None:
    """Print the JSON Schema of one of the format's documents, of a config or of its lock."""
    if name is not None and name not in _SCHEMAS:
        raise ConfigError(f"There is no schema {name!r}. {suggest(name, _SCHEMAS)}")
    print_json(_json_schema(name) if name else {each: _json_schema(each) for each in _SCHEMAS})


def _json_schema(name: str) -> Any:
    from pydantic import TypeAdapter  # a lock is one of two models

    module, _, model = f"vidlabel_data.{_SCHEMAS[name]}".rpartition(".")
    return TypeAdapter(getattr(importlib.import_module(module), model)).json_schema()


def _section(header: Sequence[str], lines: Iterable[Sequence[object]]) -> None:
    if listed := list(lines):
        say()
        print_table(header, listed[:_LINES_SHOWN])
        if len(listed) > _LINES_SHOWN:
            say(f"and {len(listed) - _LINES_SHOWN:,} more (--json lists them all)")


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _video_line(video: Mapping[str, Any]) -> Sequence[object]:
    size, fps, indexed = "{}x{}".format(*video["size"]), f"{video['fps']:.4g}", video["indexed"]
    codec = video["codec"] or "?"
    return video["video_id"], size, video["frames"], fps, codec, "yes" if indexed else "no", video["rows"]


def _view_line(view: Mapping[str, Any]) -> Sequence[object]:
    region = "{x},{y},{width},{height}".format(**view["region"]) if view["region"] else "all"
    size = "{}x{}".format(*view["output_size"]) if view["output_size"] else "as is"
    windows = view["frame_ranges"] or ([view["frame_range"]] if view["frame_range"] else [])
    frames = " ".join(f"{first}-{last}" for first, last in windows[:3]) + (" ..." if windows[3:] else "")
    return view["view_id"], view["video_id"], region, size, frames or "all", view["rows"]


def _release_line(release: Mapping[str, Any], latest: str | None) -> Sequence[object]:
    built, note = (
        release["created_at"][:16].replace("T", " "),
        "latest" if release["release_id"] == latest else "",
    )
    return release["release_id"], built, release["n_rows"], release["n_videos"], note
