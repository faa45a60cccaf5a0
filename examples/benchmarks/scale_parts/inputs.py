"""Pinned datasets of very many short videos, made without `add-video`. Each video has a hash of its own."""

import shutil
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
from footage import encode

import vidlabel_data as vd
from vidlabel_data.config.lock import read_lock, write_lock
from vidlabel_data.config.text import ConfigText
from vidlabel_data.files.hashing import hash_bytes, hash_file
from vidlabel_data.selection.pinning import pin
from vidlabel_data.selection.texts import Texts
from vidlabel_data.spec.documents import Manifest, VideoSource
from vidlabel_data.store.video_table.columns import SCHEMA, VIDEOS, row_of
from vidlabel_data.store.video_table.writing import GROUP_VIDEOS, write_groups

FRAMES = 32
CONFIG = """\
dataset: dataset
release: latest
frames: all
anchor: video
clip: {length: 8, stride: 2}
loader: {batch_size: 16, shuffle: true, seed: 0, num_workers: 0}
"""
_UNVERIFIED = "verify: false\n"  # only while pinning, which then hashes no file. The lock is the same
_BYTES_PER_VIDEO = 4 * 4096  # a block each: the file, its folder and two documents


class Copies:
    """One registered video, from which the documents of its copies are made. A copy ends in a box with its number."""

    def __init__(self, folder: Path) -> None:
        self.root = folder / "dataset"
        with tempfile.TemporaryDirectory() as scratch:
            encode(0, model := Path(scratch, "model.mp4"), FRAMES, (32, 32), FRAMES)
            self._data = model.read_bytes()
            model.write_bytes(self._file(0))
            dataset = vd.Dataset.create(Path(scratch, "dataset"))
            self.video, self.index = dataset.add_video(model), dataset.frame_index("model")

    def _file(self, number: int) -> bytes:
        return self._data + (12).to_bytes(4) + b"free" + number.to_bytes(4)

    def hash_of(self, number: int) -> str:
        return hash_bytes(self._file(number))

    def write(self, numbers) -> None:
        for number in numbers:
            path, documents = self.root / file_of(number), self.root / "videos" / id_of(number)
            for folder in (path.parent, documents):
                folder.mkdir(parents=True, exist_ok=True)
            path.write_bytes(self._file(number))
            hashed = {"content_hash": self.hash_of(number)}
            named = {"video_id": id_of(number), "sources": [VideoSource(uri=str(path))]}
            (documents / "metadata.json").write_bytes(self.video.model_copy(update=hashed | named).to_json())
            (documents / "frame_index.json").write_bytes(self.index.model_copy(update=hashed).to_json())


def id_of(number: int) -> str:
    return f"clip{number:07}"


def file_of(number: int) -> str:
    return f"footage/{number // 1000:04}/{id_of(number)}.mp4"


def whole_dataset(folder: Path, videos: int) -> Path:
    """All files and documents, built and pinned as a user would. Returns the config, which is kept for next time."""
    if not (folder / "run.lock").exists():
        folder.mkdir(parents=True, exist_ok=True)
        if shutil.disk_usage(folder).free < 2 * videos * _BYTES_PER_VIDEO:
            raise SystemExit(f"{videos:,} videos take {videos * _BYTES_PER_VIDEO / 1e9:.1f} GB: too much for {folder}.")
        build_s, pin_s = _build_and_pin(folder, videos)
        print(f"(made {videos:,} videos: `build` took {build_s:.1f} s, `pin` unverified {pin_s:.1f} s)", flush=True)
    return folder / "run.yaml"


def _build_and_pin(folder: Path, videos: int) -> tuple[float, float]:
    shutil.rmtree(folder / "dataset", ignore_errors=True)
    dataset = vd.Dataset.create(folder / "dataset")
    Copies(folder).write(range(videos))
    (folder / "dataset/manifest.json").write_bytes(Manifest(videos=list(map(id_of, range(videos)))).to_json())
    (config := folder / "run.yaml").write_text(CONFIG + _UNVERIFIED)
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):  # it has no rows
        dataset.build()
    built = time.perf_counter()
    pin(ConfigText(config))
    config.write_text(config.read_text().removesuffix(_UNVERIFIED))
    return built - start, time.perf_counter() - built


def table_alone(folder: Path, videos: int) -> Path:
    """A release and a lock of one video, stretched to many. Only videos that the first batch needs are written."""
    if (folder / "finished").exists():
        return folder / "run.yaml"
    folder.mkdir(parents=True, exist_ok=True)
    _build_and_pin(folder, 1)
    copies, ids = Copies(folder), list(map(id_of, range(videos)))
    release = vd.Dataset.open(copies.root).release()
    first = copies.video.model_copy(update={"video_id": ids[0], "sources": [VideoSource(uri=file_of(0))]})
    model = row_of(first, copies.index) | {"has_namesake": False, "view_ids": [], "views": []}

    def row(number: int) -> dict:
        content_hash = copies.hash_of(number)
        metadata = model["metadata"].replace(ids[0], ids[number]).replace(model["content_hash"], content_hash)
        own = {"video_id": ids[number], "content_hash": content_hash, "metadata": metadata}
        return model | own | {"facts": int(content_hash[-16:], 16)}

    parts = (range(at, min(at + GROUP_VIDEOS, videos)) for at in range(0, videos, GROUP_VIDEOS))
    table = Path(release.location, VIDEOS)
    write_groups(table, (pa.Table.from_pylist(list(map(row, x)), SCHEMA) for x in parts), release.table_hash, "")
    release.info.files[VIDEOS], release.info.extra["video_ids"] = hash_file(str(table)), ids
    table.with_name("release.json").write_bytes(release.info.to_json())
    (copies.root / "manifest.json").write_bytes(Manifest(videos=ids).to_json())
    lock = read_lock(folder / "run.lock")
    lock.video_table_hash, members = release.info.files[VIDEOS], lock.splits["all"].videos
    members.count, members.digest = videos, Texts(ids).digest()
    write_lock(folder / "run.lock", lock)

    copies.write(np.linspace(0, videos - 1, 20).round().astype(int).tolist())
    copies.write(first_needed(folder / "run.yaml"))
    (folder / "finished").touch()
    return folder / "run.yaml"


def first_needed(config: Path) -> list[int]:
    """The numbers of the videos that opening and the first batch look at. Each video is one sample."""
    loader = vd.load_config(config).loader()
    return [*loader.dataset.selection.videos.looked_at.tolist(), *map(int, next(iter(loader.batch_sampler)))]
