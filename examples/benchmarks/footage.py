"""Footage for the benchmarks, made from a folder of clips or from synthetic pictures."""

import itertools
from pathlib import Path

import av
import numpy as np
import pyarrow as pa

import vidlabel_data as vd


def source_clips(folder: Path | None, pattern: str) -> list[Path | int]:
    """Up to four files, or else the seeds of four synthetic scenes."""
    if folder is None:
        return list(range(4))
    if not (clips := sorted(folder.glob(pattern))[:4]):
        raise SystemExit(f"{folder} has no file that matches {pattern!r}.")
    return clips


def looped(clip: Path | int):
    while isinstance(clip, Path):
        with av.open(str(clip)) as container:
            yield from container.decode(video=0)
    random = np.random.default_rng(clip)
    texture = sum(random.integers(0, 64, (1536 // n, 1536 // n, 3)).repeat(n, 0).repeat(n, 1) for n in (4, 16, 64, 256))
    for number in itertools.count():
        moved = np.roll(texture.astype(np.uint8), (number, 3 * number), (0, 1))
        yield av.VideoFrame.from_ndarray(np.ascontiguousarray(moved[:720, :1280]), format="rgb24")


def encode(clip: Path | int, path: Path, frames: int, size: tuple[int, int], keyframe_every: int) -> None:
    write_video(itertools.islice(looped(clip), frames), path, size, keyframe_every)


def write_video(frames, path: Path, size: tuple[int, int], keyframe_every: int) -> None:
    """x264 with its defaults, but for keyframes at a fixed distance."""
    with av.open(str(path), "w") as container:
        options = {"x264-params": f"keyint={keyframe_every}:scenecut=0"}
        stream = container.add_stream("libx264", rate=30, options=options)
        stream.codec_context.width, stream.codec_context.height = size
        stream.thread_type = "FRAME"  # PyAV's default would cut each picture into slices
        for source in frames:
            planes = source.reformat(*size, "yuv420p").to_ndarray()
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")))
        container.mux(stream.encode())


def distinct_copy(source: Path, path: Path) -> Path:
    """The same pictures under another hash, so that no cache can serve one video with another's frames."""
    name = path.name.encode()
    path.write_bytes(source.read_bytes() + (8 + len(name)).to_bytes(4) + b"free" + name)
    return path


def make_dataset(folder: Path, clips, *, videos, frames, size, keyframe_every, region=None) -> vd.Dataset:
    """Videos with two boxes in each frame and one view each. A finished dataset in `folder` is used again."""
    if (folder / "compiled/LATEST").exists():
        return vd.Dataset.open(folder)
    dataset, files = vd.Dataset.create(folder), folder / "files"
    files.mkdir()
    for number, clip in enumerate(clips):
        encode(clip, files / f"source-{number}.mp4", frames, size, keyframe_every)
    paths = [
        distinct_copy(files / f"source-{number % len(clips)}.mp4", files / f"{number:05}.mp4")
        for number in range(videos)
    ]
    frame, track = np.divmod(np.arange(2 * frames), 2)
    x, y = size[0] / 2 - 20.0 * track, size[1] / 2 + 0.0 * track
    same = {"label": ["thing"] * len(frame), "origin": ["other"] * len(frame)}
    rows = pa.table({"start_frame": frame, "track_id": track, "x0": x, "y0": y, "x1": x + 16, "y1": y + 16} | same)
    crop = region and vd.Region(**dict(zip(("x", "y", "width", "height"), region, strict=True)))
    with dataset.transaction() as change:
        change.add_labels(["thing"])
        for video in change.add_videos(paths):
            change.add_annotations(rows, video.video_id)
            change.add_view(vd.View(view_id=video.video_id, video_id=video.video_id, region=crop))
    dataset.build()
    return dataset
