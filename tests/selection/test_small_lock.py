"""A lock that refers to the release's table of videos keeps the promises of one that copies them."""

import json
import shutil
from contextlib import nullcontext
from pathlib import Path

import pytest

import vidlabel_data as vd
from tests.s3 import s3, s3_server  # noqa: F401
from tests.selection.many import (
    IDS,
    SEEN,
    UNSTEADY,
    WAITING,
    count_reads,
    drop_table,
    edit_metadata,
    first_of,
    frames,
    length,
    lock_of,
    number_in,
    pinned,
    write,
    write_config,
)
from tests.store.datasets import edit_json
from vidlabel_data.config import lock
from vidlabel_data.config.text import ConfigText
from vidlabel_data.files.hashing import hash_file
from vidlabel_data.selection.pinning import pin

pytestmark = pytest.mark.filterwarnings("error::vidlabel_data.VidlabelWarning")
VIEWS = "views: ['top-*']\n"


def test_the_lock_names_no_video_and_gives_the_run_of_a_full_one(many, monkeypatch):
    config = pinned(many, VIEWS + "splits: {a: {fraction: 0.9}, b: {fraction: 0.1}}")
    assert lock_of(many)["video_table_hash"] == hash_file(many.release().location + "/videos.parquet")
    assert not any(video_id in json.dumps(lock_of(many)) for video_id in IDS)
    reads = count_reads(monkeypatch)
    small = config.dataset("a")
    assert reads["view"] == reads["metadata.json"] <= 21 < len(small.video_ids)
    drop_table(many)
    with pytest.raises(vd.ConfigError, match=r"Restore its videos\.parquet"):
        config.dataset("a")
    config = pinned(many, VIEWS + "splits: {a: {fraction: 0.9}, b: {fraction: 0.1}}")
    assert lock_of(many)["lock_version"] == 1 and config.dataset("a").fingerprint == small.fingerprint
    many.add_video_table()
    assert config.dataset("a").fingerprint == small.fingerprint


def test_what_was_edited_between_the_build_and_pin_is_locked(many):
    edit_json(many.location(f"views/top-{WAITING}.json"), frame_range=[1, 2])
    many.add_view(vd.View(view_id="top-new", video_id=UNSTEADY))
    many.delete_view(f"top-{SEEN}")
    edit_metadata(many, "v10", rotation=180)
    config = pinned(many, VIEWS)
    assert (sorted(lock_of(many)["views"]), list(lock_of(many)["videos"])) == (["top-new", "top-v01"], ["v10"])
    before = config.dataset()
    assert len(before) == sum(map(length, IDS[2:])) + 2 + 6 and before.video_ids == IDS[1:]
    many.delete_view("top-new")
    many.add_view(vd.View(view_id=f"top-{SEEN}", video_id=SEEN))
    edit_metadata(many, "v10", rotation=0)
    with pytest.warns(vd.VidlabelWarning, match="'video v10', 'view top-new'"):
        assert config.dataset().fingerprint == before.fingerprint


def test_a_fraction_keeps_the_members_that_it_had_when_it_was_pinned(many):
    built = frames(many, fraction=(0, 0.5)).video_ids
    for video_id in IDS:
        edit_metadata(many, video_id, content_hash=None)
    config = pinned(many, "fraction: [0, 0.5]")
    drop_table(plain := vd.Dataset.open(shutil.copytree(many.root, Path(many.root).with_name("plain"))))
    assert config.dataset().video_ids == frames(plain, fraction=(0, 0.5)).video_ids != built


def test_later_edits_change_nothing_and_are_warned_of(many):
    config = pinned(many, VIEWS)
    before = config.dataset()
    images = [before[first_of(video_id)]["image"] for video_id in (WAITING, UNSTEADY)]
    edit_metadata(many, WAITING, rotation=180)
    edit_json(many.location(f"views/top-{UNSTEADY}.json"), region=None)
    after = config.dataset()
    for image, video_id, change in zip(images, (WAITING, UNSTEADY), ("video v01", "view top-v04"), strict=True):
        with pytest.warns(vd.VidlabelWarning, match=f"'{change}'.*using the lock"):
            assert after[first_of(video_id)]["image"].equal(image)

    edit_metadata(many, WAITING, rotation=0)
    many.add_view(vd.View(view_id="top-v10", video_id="v10"), replace=True)
    assert many.build().release_id == before.release_id
    with pytest.warns(vd.VidlabelWarning, match="'view top-v10'"):
        assert config.dataset().fingerprint == before.fingerprint


def test_a_run_outlives_a_videos_documents_but_not_its_file(many):
    config = pinned(many, "verify: false")
    shutil.rmtree(many.location(f"videos/{WAITING}"))
    edit_metadata(many, UNSTEADY, content_hash=hash_file(str(write(many.root, UNSTEADY, first=999))))
    samples = config.dataset()
    with pytest.warns(vd.VidlabelWarning, match="'video v01'"):
        assert number_in(samples[first_of(WAITING) + 2]["image"]) == 22
    with pytest.raises(vd.VideoError, match="another video file than the lock"):
        list(vd.make_loader(samples, batch_size=16, num_workers=0, on_error="skip"))


def test_another_table_or_vocabulary_under_the_same_id_stops_the_run(many):
    config, release = pinned(many), many.release()
    for change, message in (("label", "other labels"), ("view", "other videos or views")):
        many.add_labels(["rest"]) if change == "label" else many.delete_view("top-v10")
        shutil.rmtree(release.location)
        assert many.build().release_id == release.release_id
        with pytest.raises(vd.ConfigError, match=message):
            config.dataset()


def test_pin_looks_at_every_video(many):
    write(many.root, WAITING, first=999)
    steps = []
    with pytest.warns(vd.VidlabelWarning, match="stop at the videos 'v01'"):
        pin(ConfigText(write_config(many)), bar=lambda title: nullcontext(lambda *step: steps.append(step)))
    assert steps == [(done + 1, 30) for done in range(30)]


@pytest.mark.parametrize("most_inside", [200, 0])
def test_hashes_that_only_pin_could_take_are_locked(many, monkeypatch, most_inside):
    monkeypatch.setattr(lock, "_MOST_NOTES_INSIDE", most_inside)
    edit_metadata(many, WAITING, content_hash=None)
    many.build()
    config, beside = pinned(many), Path(many.root).with_name("run.lock.parquet")
    assert (list(lock_of(many)["files"]), beside.exists()) == (([WAITING], False) if most_inside else ([], True))
    assert config.dataset().selection.videos.content_hashes()[1] == hash_file(many.location("footage/v01.mp4"))
    write(many.root, WAITING, first=999)
    with pytest.raises(vd.VideoError, match="its hash is"):
        config.dataset()[first_of(WAITING)]
    if not most_inside:
        beside.unlink()
        with pytest.raises(vd.ConfigError, match="a part of the lock, is missing"):
            config.dataset()


@pytest.mark.slow
def test_on_a_store_few_objects_are_read_and_a_replacement_is_noticed(many, s3, monkeypatch):  # noqa: F811
    monkeypatch.setattr(lock, "_MOST_NOTES_INSIDE", 0)
    footage, file = shutil.move(many.location("footage"), Path(many.root).with_name("footage")), f"{WAITING}.mp4"
    s3.upload(footage, "footage")
    config = pinned(many, f"roots: [{s3.url}/footage]")
    s3.reset_counts()
    assert number_in(config.dataset()[first_of(WAITING)]["image"]) == 20
    assert len(s3.reads(file)) == 1 and not s3.reads("v04.mp4")
    data = bytearray((footage / file).read_bytes())
    data[len(data) // 2] ^= 1
    (footage / file).write_bytes(data)
    s3.upload(footage / file, f"footage/{file}")
    with pytest.raises(vd.VideoError, match="its hash is"):
        config.dataset()[first_of(WAITING)]


@pytest.mark.slow
def test_a_new_process_takes_a_remote_video_that_its_parent_has_used(many, s3):  # noqa: F811
    edit_metadata(many, WAITING, content_hash=None, sources=[{"uri": s3.upload(write(many.root, WAITING), "v.mp4")}])
    many.build()
    samples = frames(many, allow_urls=[s3.url])
    assert number_in(samples[first_of(WAITING)]["image"]) == 20
    (batch,) = vd.make_loader(samples, batch_size=200, num_workers=1, multiprocessing_context="spawn")
    assert number_in(batch["image"][first_of(WAITING)]) == 20


def test_a_lock_of_an_unknown_version_says_so(tmp_path):
    (path := tmp_path / "run.lock").write_text('{"lock_version": 3}')
    with pytest.raises(vd.ConfigError, match=r"lock_version 3.*Upgrade"):
        lock.read_lock(path)
