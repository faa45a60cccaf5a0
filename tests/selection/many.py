"""A release of more videos than are looked at on opening. Video k shows the numbers from 20 * k on."""

import json
from collections import Counter
from pathlib import Path

import vidlabel_data as vd
from tests.datasets import marker
from tests.store.datasets import edit_json
from tests.videos import frame_number, write_video
from vidlabel_data.config.text import ConfigText
from vidlabel_data.selection.pinning import pin
from vidlabel_data.store.folder import Folder

IDS = [f"v{number:02}" for number in range(30)]
SEEN, WAITING, UNSTEADY, UNINDEXED = "v00", "v01", "v04", "v07"  # only the first is among the 20
SIZE, UNSTEADY_PTS = (48, 32), [0, 1, 2, 5, 6, 9]
TOP = {"x": 0, "y": 0, "width": 48, "height": 16}


def length(video_id):
    return 6 if video_id == UNSTEADY else 4 + IDS.index(video_id) % 3


def write(root, video_id, **changes):
    options = {"first": 20 * IDS.index(video_id), "gop": 3, "pts": UNSTEADY_PTS if video_id == UNSTEADY else None}
    return write_video(Path(root, "footage", f"{video_id}.mp4"), length(video_id), SIZE, **options | changes)


def make_many(root):
    dataset = vd.Dataset.create(root)
    with dataset.transaction() as change:
        change.add_labels(["jump"])
        for video_id in IDS:
            change.add_video(write(root, video_id))
            change.add_view(vd.View(view_id=f"top-{video_id}", video_id=video_id, region=TOP))
        change.add_annotations([marker(0, 1, video_id=video_id) for video_id in (WAITING, IDS[-1])])
    for video_id in IDS:
        edit_metadata(dataset, video_id, sources=[{"uri": f"footage/{video_id}.mp4"}])
    Path(dataset.location(f"videos/{UNINDEXED}/frame_index.json")).unlink()
    dataset.build()
    return root


def edit_metadata(dataset, video_id, **changes):
    edit_json(dataset.location(f"videos/{video_id}/metadata.json"), **changes)


def drop_table(dataset):
    """Make the newest release one as the first version of this package built them."""
    release = dataset.release()
    Path(release.location, "videos.parquet").unlink()
    files = {name: value for name, value in release.info.files.items() if name != "videos.parquet"}
    edit_json(Path(release.location, "release.json"), files=files)
    Path(dataset.location("compiled/EDITS")).unlink()


def frames(dataset, **options):
    return vd.FrameDataset(dataset, **{"release": "latest", "frames": "all"} | options)


def first_of(video_id):
    """The index of the video's first frame."""
    return sum(map(length, IDS[: IDS.index(video_id)]))


def number_in(image):
    return frame_number(image.permute(1, 2, 0).numpy())


def write_config(dataset, text=""):
    path = Path(dataset.root).with_name("run.yaml")
    path.write_text(f"dataset: dataset\nrelease: latest\nframes: all\n{text}")
    return path


def pinned(dataset, text=""):
    pin(ConfigText(path := write_config(dataset, text)))
    return vd.load_config(path)


def lock_of(dataset):
    return json.loads(Path(dataset.root).with_name("run.lock").read_bytes())


def count_reads(monkeypatch):
    """From now on, the documents read, by file name."""
    counts, read = Counter(), Folder.read

    def counted(folder, name, model):
        counts["view" if name.startswith("views/") else name.rpartition("/")[2]] += 1
        return read(folder, name, model)

    monkeypatch.setattr(Folder, "read", counted)
    return counts
