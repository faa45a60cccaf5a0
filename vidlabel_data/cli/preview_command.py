"""The `preview` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vidlabel_data.cli.console import say


def preview(
    config: Annotated[Path, Argument(help="A YAML config.", show_default=False)],
    split: Annotated[str | None, Option(help="The split to show.", show_default="the first")] = None,
    label: Annotated[list[str] | None, Option(help="Only samples with this class. A name or glob; repeatable.")] = None,
    view: Annotated[list[str] | None, Option(help="Only samples of this view, given likewise.")] = None,
    video: Annotated[list[str] | None, Option(help="Only samples of this video, given likewise.")] = None,
    count: Annotated[int | None, Option(help="Samples to show.", show_default="12 frames or 6 clips")] = None,
    seed: Annotated[int, Option(help="Another seed shows other samples and other augmentation.")] = 0,
    out: Annotated[Path, Option(help="The contact sheet to write.")] = Path("preview.png"),
    clips: Annotated[Path | None, Option(help="Also write each clip as a video, into this folder.")] = None,
) -> None:
    """Draw samples as the model will get them, with their labels."""
    from vidlabel_data.loading.config import MixConfig, load_config
    from vidlabel_data.tools import preview as tool

    loaded = load_config(config)
    split = split or loaded.splits[0]
    parts = loaded.parts(split) if isinstance(loaded, MixConfig) else [(loaded, split)]
    for number, (part, name) in enumerate(parts):
        shown = tool.preview(part, name, count=count, label=label, view=view, video=video, seed=seed)
        tag = "" if part is loaded else f"-{number}"
        say(shown.title, stderr=True)
        say(shown.save(out.parent / f"{out.stem}{tag}{out.suffix}"))
        for path in shown.save_clips(clips / f"part{tag}" if tag else clips) if clips else ():
            say(path)
