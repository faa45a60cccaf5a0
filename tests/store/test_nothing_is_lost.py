"""Real processes that write at once, or are killed at each step of a write."""

import itertools
import multiprocessing
import os
import signal
from pathlib import Path

from tests.store.datasets import box, writable_copy
from vidlabel_data.spec.view import View

FORK = multiprocessing.get_context("fork")


def test_concurrent_writers_keep_each_others_work(ds, two_videos):
    start = FORK.Barrier(4)

    def write(writer):
        start.wait()
        ds.add_video(two_videos[0], f"video{writer}")
        ds.add_labels([f"label{writer}"])
        ds.add_view(View(view_id=f"view{writer}", video_id="a"))
        for frame in range(5):
            ds.add_annotations([box(frame, track_id=writer)], "a")
        ds.build()

    writers = [FORK.Process(target=write, args=(writer,)) for writer in range(4)]
    for process in writers:
        process.start()
    for process in writers:
        process.join()
    assert [process.exitcode for process in writers] == [0] * 4
    assert (len(ds.video_ids), len(ds.vocab.names), len(ds.manifest.views)) == (6, 6, 5)
    assert len(ds.annotations()) == ds.release().info.n_rows == 20
    assert ds.validate() == []


def killed_copies(ds, folder, work):
    """Copies of the dataset on which `work` was killed at its first, second, ... sync or rename."""

    def die_at(step, dataset):
        steps = itertools.count()

        def fatal(original):
            def call(*arguments):
                if next(steps) == step:
                    os.kill(os.getpid(), signal.SIGKILL)
                return original(*arguments)

            return call

        os.fsync, os.rename, os.replace = map(fatal, (os.fsync, os.rename, os.replace))
        work(dataset)

    for step in itertools.count():
        copy = writable_copy(Path(ds.root), folder / str(step))
        process = FORK.Process(target=die_at, args=(step, copy))
        process.start()
        process.join()
        if process.exitcode == 0:
            return
        assert process.exitcode == -signal.SIGKILL
        yield copy


def test_a_killed_append_is_whole_or_absent(ds, tmp_path):
    ds.add_annotations([box()], "a")

    def append(dataset):
        with dataset.transaction() as change:
            change.add_labels(["van"])
            change.add_annotations([box(1, label="van", video_id=video_id) for video_id in "ab"])

    outcomes = set()
    for copy in killed_copies(ds, tmp_path, append):
        assert {issue.code for issue in copy.validate()} <= {"unfinished_write"}
        outcomes.add((copy.build().info.n_rows, "van" in copy.vocab.names))
        assert copy.validate() == []
        assert not list(Path(copy.root).glob("*.tmp"))
    assert outcomes == {(1, False), (3, True)}


def test_a_killed_build_is_whole_or_absent(ds, tmp_path):
    ds.add_annotations([box()], "a")
    earlier = ds.build().release_id
    ds.add_annotations([box()], "b")
    outcomes = set()
    for copy in killed_copies(ds, tmp_path, lambda dataset: dataset.build()):
        assert copy.release().release_id == earlier
        folders = [path.name for path in Path(copy.location("compiled")).glob("r*")]
        outcomes.add(tuple(sorted(copy.release(name).info.n_rows for name in folders)))
        assert copy.build().info.n_rows == 2
    assert outcomes == {(1,), (1, 2)}


def test_recovery_does_not_follow_links_out_of_the_dataset(ds, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "precious").write_text("keep")
    for name in ("committed.tmp", "staged.tmp"):
        Path(ds.root, name).symlink_to(outside)
    ds.add_labels(["van"])
    Path(ds.root, "committed.tmp").mkdir()
    Path(ds.root, "committed.tmp", "videos").symlink_to(outside)
    ds.add_labels(["tram"])
    assert (outside / "precious").read_text() == "keep"
