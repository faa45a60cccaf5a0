"""Adding videos in parallel, and going on after being stopped."""

import json
import os
import signal
import sys
import threading
from pathlib import Path

import pytest

from tests.growth import clips, summed
from tests.store.datasets import files_in
from tests.store.test_nothing_is_lost import FORK, killed_copies
from tests.videos import write_video
from vidlabel_data.errors import VideoError, VidlabelWarning
from vidlabel_data.interchange import import_labels
from vidlabel_data.store import Dataset
from vidlabel_data.store.ingest import in_parallel, ingester


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VIDLABEL_DATA_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def examined(monkeypatch):
    """How many files a step reads in this process."""
    return summed(monkeypatch, ingester, "examine")


@pytest.fixture
def paths(tmp_path):
    return clips(tmp_path, 6, "cam{}/clip.mp4")


@pytest.fixture
def uninterrupted(tmp_path, paths, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("VIDLABEL_DATA_CACHE", str(tmp_path / "another cache"))
        (dataset := Dataset.create(tmp_path / "reference")).add_videos(paths, workers=1)
    return documents(dataset)


def documents(dataset):
    """The JSON files, apart from when each video was added."""
    files = Path(dataset.root).rglob("*.json")
    return {x.relative_to(dataset.root): json.loads(x.read_bytes()) | {"ingested_at": None} for x in files}


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_second_run_reads_only_what_the_first_did_not(stop, tmp_path, paths, uninterrupted, examined):
    dataset = Dataset.create(tmp_path / "data")
    before = files_in(dataset)

    def first_run():
        def examine(file, video_id, real=ingester.examine):
            if file == str(paths[4]):
                os.kill(os.getpid(), stop)
                raise VideoError("stopped in this file")
            return real(file, video_id)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        ingester.examine, sys.stderr = examine, None
        dataset.add_videos(paths[:5], workers=1)

    (process := FORK.Process(target=first_run)).start()
    process.join()
    assert process.exitcode != 0
    assert files_in(dataset) == before
    assert examined(lambda: dataset.add_videos(paths)) == 2
    assert documents(dataset) == uninterrupted


def test_a_run_that_is_killed_while_it_writes_ends_the_same(ds, tmp_path, paths, examined):
    (reference := Dataset.create(tmp_path / "reference")).add_videos(paths[:2])
    added = {name: content for name, content in documents(reference).items() if name.parts[0] == "videos"}
    outcomes = set()
    for copy in killed_copies(ds, tmp_path, lambda dataset: dataset.add_videos(paths[:2])):
        outcomes.add(len(copy.video_ids))
        assert examined(lambda copy=copy: copy.add_videos(paths[:2])) == 0
        assert (copy.video_ids, copy.validate()) == (["a", "b", "cam0_clip", "cam1_clip"], [])
        assert added.items() <= documents(copy).items()
    assert outcomes == {2}


def test_a_bad_file_does_not_cost_an_import_the_good_ones(tmp_path, paths, examined):
    dataset, good = Dataset.create(tmp_path / "data"), paths[3].read_bytes()
    paths[3].write_text("cut off")
    with pytest.raises(VideoError, match="1 of 6"):
        import_labels(dataset, tmp_path / "footage")
    assert dataset.video_ids == []
    paths[3].write_bytes(good)
    assert examined(lambda: import_labels(dataset, tmp_path / "footage")) == 1
    assert len(dataset.annotations()) == 6


def test_a_changed_file_or_a_damaged_entry_is_read_again(tmp_path, paths, cache, examined):
    Dataset.create(tmp_path / "first").add_videos(paths)
    write_video(paths[0], frames=7)
    assert examined(lambda: Dataset.create(tmp_path / "second").add_videos(paths)) == 1
    for at, entry in enumerate((cache / "findings").iterdir()):
        data = entry.read_bytes()
        entry.write_bytes([b"", data[:-9], data[:40] + bytes([data[40] ^ 1]) + data[41:]][at % 3])
    third = Dataset.create(tmp_path / "third")
    assert examined(lambda: third.add_videos(paths)) == 6
    assert documents(third) == documents(Dataset.open(tmp_path / "second"))
    assert third.metadata("cam0_clip").frame_count == 7


def test_processes_give_the_same_dataset_warnings_and_errors(tmp_path, paths, uninterrupted, examined, monkeypatch):
    monkeypatch.setattr(ingester, "MANY_FILES", 2)
    dataset, bad = Dataset.create(tmp_path / "data"), tmp_path / "bad.mp4"
    bad.write_text("no video")
    slanted = write_video(tmp_path / "slanted.mp4", frames=2, rotation=30)

    def add():
        with pytest.raises(VideoError, match=r"(?s)1 of 8.*bad\.mp4.*not a video file"):
            dataset.add_videos([*paths, bad, slanted], workers=2)

    with pytest.warns(VidlabelWarning, match="slanted"):
        assert examined(add) == 1  # the bad one, for its error
    with pytest.warns(VidlabelWarning, match="slanted"):  # now from the cache
        Dataset.create(tmp_path / "other").add_video(slanted)
    assert examined(lambda: dataset.add_videos(paths, workers=2)) == 0
    assert documents(dataset) == uninterrupted


@pytest.mark.parametrize("program", ["/no/such/python", "false"])
def test_where_no_process_starts_the_threads_do_the_work(program, tmp_path, paths, uninterrupted, monkeypatch):
    monkeypatch.setattr(ingester, "MANY_FILES", 2)
    monkeypatch.setattr(sys, "executable", program)
    (dataset := Dataset.create(tmp_path / "data")).add_videos(paths, workers=2)
    assert documents(dataset) == uninterrupted


def test_progress_is_not_held_up_by_a_slow_first_file():
    others_done = threading.Event()

    def work(item):
        assert item or others_done.wait(30)
        return -item

    assert in_parallel(work, range(4), 2, lambda done, _: done == 3 and others_done.set()) == [0, -1, -2, -3]


def test_writing_and_validating_report_progress(tmp_path, paths):
    dataset, written, validated = Dataset.create(tmp_path / "data"), [], []
    with dataset.transaction(progress=lambda *counts: written.append(counts)) as change:
        assert change.register_videos(paths[:2]) == ["cam0_clip", "cam1_clip"]
    dataset.validate(progress=lambda *counts: validated.append(counts))
    assert (written, validated) == ([(5, 5)], [(1, 2), (2, 2)])


def test_running_it_again_writes_only_the_new_videos(tmp_path, paths):
    dataset, totals = Dataset.create(tmp_path / "data"), []
    dataset.add_videos(paths[:5])
    with dataset.transaction(progress=lambda _, total: totals.append(total)) as change:
        change.add_videos(paths)
    assert totals == [3]  # its metadata, its index and the manifest
