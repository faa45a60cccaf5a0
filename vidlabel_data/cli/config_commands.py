"""Commands that work on a training config."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from vidlabel_data.cli.console import counted, print_json, print_table, progress_bar, say
from vidlabel_data.cli.preview_command import preview

if TYPE_CHECKING:
    from vidlabel_data.tools.check import SplitReport

ConfigPath = Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML config.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Workers = Annotated[int | None, typer.Option(min=0, help="Worker processes.")]


def demo(folder: Annotated[Path, typer.Argument(help="Where to leave the files.")] = Path("vidlabel-demo")) -> None:
    """Make a small labelled dataset, pin it, and load an epoch of clips."""
    from vidlabel_data.tools.demo import run_demo

    for line in run_demo(folder):
        say(line)


def pin(
    config: ConfigPath,
    release: Annotated[str | None, typer.Option(help="Move to this release: an id, or 'latest'.")] = None,
) -> None:
    """Turn `latest` into a release id, and write the lock that fixes the run's data."""
    from vidlabel_data.config.lock import notes_path
    from vidlabel_data.config.mix_text import configs_in
    from vidlabel_data.config.text import ConfigText
    from vidlabel_data.selection import pinning

    for path in configs_in(config):
        text = ConfigText(path)
        locked = pinning.pin(text, release, progress_bar)
        files = " and ".join(path.name for path in (text.lock_path, notes_path(text.lock_path)) if path.exists())
        say(f"Pinned {path} to {locked.release}. Keep {files} beside it, in version control too.")
        rows = [(name, *counts) for name, counts in locked.splits.items()]
        print_table(["split", "videos", "views", "classes"], rows)


def check(
    config: ConfigPath,
    decode: Annotated[bool, typer.Option("--decode", help="Also read every frame used, to find damaged ones.")] = False,
    ranks: Annotated[int | None, typer.Option(min=1, help="Plan the order for this many ranks.")] = None,
    as_json: AsJson = False,
) -> None:
    """A dry run: what each split holds and costs. Fails on a leak between splits, or a missing or changed file."""
    from vidlabel_data.config.mix_text import read_config

    text = read_config(config)
    from vidlabel_data.tools import check_mix

    result = check_mix.check_any(text, progress_bar, decode, ranks)
    if as_json:
        print_json(asdict(result) | {"ok": not result.errors})
    else:
        for name, report in result.splits.items():
            _print_split(name, report)
        for level, messages in (("warning", result.warnings), ("error", result.errors)):
            for message in messages:
                say(f"{level}: {message}", stderr=True)
        found = f"{counted(len(result.errors), 'error')}, {counted(len(result.warnings), 'warning')}"
        say(f"{'Failed' if result.errors else 'Passed'}: {found}.")
    raise typer.Exit(1 if result.errors else 0)


def _print_split(name: str, report: "SplitReport") -> None:
    from vidlabel_data.limits import readable

    views = f", {counted(report.views, 'view')}" if report.views else ""
    ranks = f" on each of {report.ranks:,} ranks" if report.ranks > 1 else ""
    shared = ", since workers share runs to mix better" if report.shares_runs else ""
    steps, videos = counted(report.steps, "step"), counted(report.videos, "video")
    rows = {
        "samples": f"{report.samples:,} in {steps}{ranks}, from {videos}{views}",
        "decode cost": f"at most {report.decoded_per_used:g} frames decoded for each frame used{shared}",
        "mixing": f"{report.mixing:g} distinct runs in a batch ({report.uniform_mixing:g} if shuffled uniformly)",
        "memory": f"{readable(report.held_bytes)} of held frames",
        "shared memory": readable(report.shared_memory_bytes),
        "cache": f"{readable(report.cache_bytes)} would hold every frame used",
    }
    print_table([name, f"release {report.release}"], rows.items())
    say()
    columns = {"objects": "objects"}
    # A sample's label comes from markers. Without any, a column of zeros would look like lost labels.
    if any(x["markers"] or x["samples"] for x in report.classes.values()):
        columns |= {"markers": "markers", "samples": "samples with this label"}
    counts = [(label, *(f"{x[key]:,}" for key in columns)) for label, x in report.classes.items()]
    print_table(["class", *columns.values()], counts)
    say()


def cache(
    config: ConfigPath,
    split: Annotated[list[str] | None, typer.Option(help="Only this split; may be repeated.")] = None,
    workers: Workers = None,
    estimate: Annotated[bool, typer.Option("--estimate", help="Only print the size.")] = False,
    share: Annotated[bool, typer.Option(help="Under torchrun, fill only this rank's share.")] = True,
) -> None:
    """Fill the config's frame cache ahead of training. Run it again to resume."""
    from vidlabel_data.config.mix_text import MixText, is_mix
    from vidlabel_data.errors import ConfigError

    if not is_mix(config):
        return _fill_cache(config, split, workers, estimate, share)
    mixed = MixText(config)
    parts = [part for name in split or mixed.splits for part in mixed.split(name).parts]
    if not (cached := dict.fromkeys((x.path, name) for x, name in parts if x.split(name).options.cache)):
        raise ConfigError(f"No part of {config} has a cache. Add `cache: FOLDER` to their configs.")
    for path, name in cached:
        say(path)
        _fill_cache(path, [name], workers, estimate, share)
    return None


def _fill_cache(config: Path, split: list[str] | None, workers: int | None, estimate: bool, share: bool) -> None:
    from vidlabel_data.config.text import ConfigText
    from vidlabel_data.errors import ConfigError
    from vidlabel_data.limits import readable
    from vidlabel_data.loading.config import Config
    from vidlabel_data.loading.sampler import find_rank
    from vidlabel_data.tools.fill_cache import CacheFilling

    text = ConfigText(config)
    loaded, (rank, ranks) = Config(text), find_rank() if share else (0, 1)
    cached = [name for name in loaded.splits if text.split(name).options.cache]
    fillings = {name: CacheFilling(loaded.dataset(name), rank, ranks) for name in split or cached or loaded.splits}
    for name, filling in fillings.items():
        options = text.split(name).options
        say(
            f"{name}: {readable(filling.total_bytes)} in {options.cache}, which may hold {readable(options.cache_size)}"
        )
    if estimate:
        return
    for name, filling in fillings.items():
        with progress_bar(f"Caching {name}") as progress:
            filled = filling.run(workers, progress)
        whose = f" (rank {rank} of {ranks})" if ranks > 1 else ""
        say(f"{name}: {len(filling.share):,} runs{whose}, {filled.frames_decoded:,} frames decoded")
        if filled.images_absent:
            raise ConfigError(
                f"{filled.images_absent:,} frames of {name} are not in the cache. Either it is full (raise "
                "cache_size, or free the disk), or they cannot be read (`vidlabel-data check --decode` lists those)."
            )


def bench(
    config: ConfigPath,
    split: Annotated[str | None, typer.Option(help="By default the first.")] = None,
    seconds: Annotated[float, typer.Option(min=0, help="Stop after this long, or at the epoch's end.")] = 30,
    workers: Workers = None,
    device: Annotated[str | None, typer.Option(help="In place of the loader's `device`.")] = None,
    as_json: AsJson = False,
) -> None:
    """Measure samples per second, show where the time goes, and say what to change."""
    from vidlabel_data.loading.config import MixConfig, load_config
    from vidlabel_data.tools import bench as benching

    loaded = load_config(config)
    if isinstance(loaded, MixConfig):
        raise loaded.refusal("bench")
    given: dict[str, Any] = {"num_workers": workers, "device": device}
    overrides = {name: value for name, value in given.items() if value is not None}
    loader = loaded.loader(split or loaded.splits[0], **overrides)
    with progress_bar("Loading") as progress:
        result = benching.bench(loader, seconds, progress)
    if as_json:
        print_json(asdict(result))
        return
    part = "a whole epoch" if result.whole_epoch else "the start of an epoch"
    say(f"{result.samples_per_s:,g} samples/s: {result.samples:,} in {result.seconds:g} s, {part}.")
    if result.share_of_bare is not None:
        bare = f"{result.bare_frames_per_s:,.0f} frames/s on {result.cores} {'cores' if result.cores > 1 else 'core'}"
        say(f"In frames delivered, that is {result.share_of_bare:.2g}x bare decoding ({bare}).")
    say(f"The first batch took {result.first_batch_s:g} s. Decoded per frame used: {result.decoded_per_used:g}.")
    if not result.whole_epoch and result.decoded_per_used > result.planned_decoded_per_used:
        say(f"An epoch decodes ahead at first; in all it comes to {result.planned_decoded_per_used:g} or less.")
    say(f"A batch mixes {result.mixing:g} runs ({result.uniform_mixing:g} if shuffled uniformly).\n")
    print_table(["work", "time"], [(work, f"{share:.0%}") for work, share in result.time_shares.items()])
    stages, tail = result.transforms, f"on whole batches, on {result.device or 'the workers'}"
    places = {"in the one crop": stages.folded, "sample by sample": stages.one_by_one, tail: stages.on_batches}
    if rows := [(", ".join(names), place) for place, names in places.items() if names]:
        say()
        print_table(["transforms", "run"], rows)
    say("\n" + "\n".join(f"- {tip}" for tip in result.advice or ["Nothing to change."]))


PANEL = "Training"
COMMANDS: dict[str, Callable[..., None]] = {x.__name__: x for x in (demo, pin, check, preview, cache, bench)}
