"""A dataset that the first release wrote opens whole, and takes more work."""

import json
import shutil

import pytest

import vidlabel_data as vd
from tests.released.stored_files import DATASET, assert_holds, in_brief, open_samples, recorded


def rows_of(table):
    return in_brief([repr(row) for row in table.select(list(vd.ANNOTATION_COLUMNS)).to_pylist()])


def contents():
    dataset, values = vd.Dataset.open(DATASET), {}
    for release in map(dataset.release, dataset.release_ids):
        clips = [rows_of(release.clip(video_id, 5, 40)) for video_id in release.video_ids]
        samples = open_samples(release=release.release_id)
        values[release.release_id] = [release.class_names, clips, samples.describe()["counts"]]
    samples = open_samples()
    return values | {
        "latest": dataset.release().release_id,
        "rows": rows_of(dataset.annotations()),
        "columns": [f"{field.name} {field.type}" for field in dataset.annotations().schema],
        "views": {name: view.model_dump(mode="json") for name, view in dataset.views().items()},
        "vocabulary": dataset.vocab.model_dump(mode="json"),
        "keyframes": {x: (index := dataset.frame_index(x)) and index.keyframes[:9] for x in dataset.video_ids},
        "skeletons": {name: [x.names, x.edges, x.symmetries] for name, x in samples.skeletons.items()},
        "track names": {video: list(names.items()) for video, names in samples.track_names.items()},
    }


record = contents


@pytest.mark.filterwarnings("error::vidlabel_data.VidlabelWarning")
def test_a_released_dataset_opens_whole():
    assert_holds(contents(), recorded("dataset"))
    assert vd.Dataset.open(DATASET).validate(deep=True) == []


def test_a_released_dataset_takes_new_rows_and_keeps_its_releases(tmp_path):
    dataset = vd.Dataset.open(shutil.copytree(DATASET, tmp_path / "dataset"))
    before, releases = dataset.release().clip("ann_1", 0, 95).to_pylist(), dataset.release_ids
    (added,) = dataset.add_annotations([{"label": "groom", "start_frame": 9, "origin": "model"}], "ann_1")
    after = dataset.build().clip("ann_1", 0, 95).to_pylist()
    assert [row for row in after if row["annotation_id"] != added] == before and len(after) == len(before) + 1
    assert set(releases) < set(dataset.release_ids) and dataset.validate() == []


def test_the_same_files_are_registered_with_the_same_facts(tmp_path):
    dataset = vd.Dataset.create(tmp_path)
    facts = {"content_hash", "frame_count", "fps", "timebase", "is_vfr", "width", "height", "rotation"}
    for video in dataset.add_videos(sorted(DATASET.glob("footage/[a-d]*"))):
        then = json.loads((DATASET / "videos" / video.video_id / "metadata.json").read_bytes())
        assert video.model_dump(mode="json", include=facts) == {key: then[key] for key in facts}
