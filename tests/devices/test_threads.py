"""Worker threads: by themselves, and as the workers of a loader with `backend="nvdec"`."""

import gc
import subprocess
import sys
import threading

import pytest
import torch

import vidlabel_data as vd
from tests.datasets import assert_same, box, make_dataset, shown, visited
from tests.devices.test_device import AUGMENT
from vidlabel_data.devices.threads import WorkerThreads

CPU = torch.device("cpu")
ORDER = {"batch_size": 5, "shuffle": True}


def workers():
    return {thread for thread in threading.enumerate() if thread.name.startswith("vidlabel-data worker")}


def drain(threads):
    list(threads.map(bool, iter(range(2)), 1, 0))


def test_threads_take_turns_and_results_keep_their_order():
    second_is_done = threading.Event()

    def job(number):
        assert number or second_is_done.wait(60)
        second_is_done.set()
        return number, threading.current_thread().name[-1]

    assert list(WorkerThreads(2, CPU).map(job, iter(range(5)), 2, 0)) == [(at, str(at % 2)) for at in range(5)]


def test_prefetching_is_bounded_and_ends_with_the_iterator():
    threads, requests, begun, go_on = WorkerThreads(2, CPU), iter(range(100)), [], threading.Event()
    results = threads.map(lambda number: number and (begun.append(number), go_on.wait(60)), requests, 3, 0)
    assert next(results) == 0
    results.close()
    go_on.set()
    drain(threads)
    assert next(requests) == 7 and set(begun) <= {1, 2}


def test_an_error_keeps_its_turn_and_the_threads_go_on():
    threads, results = WorkerThreads(2, CPU), []
    with pytest.raises(ZeroDivisionError):
        results.extend(threads.map(lambda number: 6 // number, iter([3, 2, 1, 0, 6]), 2, 0))
    assert results == [2, 3, 6] and list(threads.map(abs, iter([-1, -2]), 1, 0)) == [1, 2]


def test_threads_that_timed_out_are_given_up():
    threads, go_on = WorkerThreads(1, CPU), threading.Event()
    assert threads.can_serve(1, CPU) and not threads.can_serve(2, CPU)
    with pytest.raises(RuntimeError, match=r"timed out after 0\.01 seconds"):
        next(threads.map(go_on.wait, iter([60]), 1, 0.01))
    assert not threads.can_serve(1, CPU)
    go_on.set()


def test_a_program_ends_cleanly_while_its_threads_are_inside_torch():
    code = """
import itertools, torch
from vidlabel_data.devices.threads import WorkerThreads
threads = WorkerThreads(2, torch.device("cpu"))
results = threads.map(lambda _: [torch.ones(99_999).sum() for _ in range(999)], itertools.count(), 8, 0)
next(results)
"""
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def card(request):
    """The type of the device that decodes."""
    if request.param == "cpu":
        request.getfixturevalue("stand_in_card")
    return request.param


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    rows = {video: [box(frame, (frame, 36, frame + 20, 56)) for frame in range(24)] for video in "ab"}
    return make_dataset(tmp_path_factory.mktemp("short"), rows, frames=24)


def frames_of(dataset, backend="nvdec", **options):
    return vd.FrameDataset(dataset, release="latest", backend=backend, **options)


def labels(batch):
    return {key: value for key, value in batch.to("cpu").items() if key != "image"}


@pytest.mark.parametrize("count", [0, 2])
def test_order_labels_states_and_counts_are_those_of_processes(short, card, count):
    on_card, on_cpu = (vd.make_loader(frames_of(short, x), num_workers=count, **ORDER) for x in ("nvdec", "av"))
    for one, other in zip(on_card, on_cpu, strict=True):
        assert one["image"].device.type == card and one["boxes"].is_cpu
        assert [shown(image) for image in one["image"].cpu()] == one["frame_index"].tolist()
        assert vd.to_detection(one)[1][0]["boxes"].device.type == card
        assert_same(labels(one), labels(other))
        assert on_card.state_dict() == on_cpu.state_dict()
    measured, of_processes = on_card.report()["measured"], on_cpu.report()["measured"]
    assert (measured["frames_used"], measured["held_bytes"]) == (48, of_processes["held_bytes"])
    assert 48 <= measured["frames_decoded"] <= 48 + 12 * bool(count)  # a cut between lanes splits a run


def test_augmented_samples_repeat_and_leave_the_loops_generator_alone(short, card):
    def by_frame(backend, **options):
        loader, found = vd.make_loader(frames_of(short, backend, augment=AUGMENT), **ORDER | options), {}
        torch.manual_seed(0)
        numbers = []
        for batch in loader:
            numbers.append(torch.rand(1))
            assert batch["image"].device.type == batch["frame_index"].device.type == options["device"]
            found |= zip(
                visited([batch]), zip(batch["image"].cpu(), batch["source_matrix"].cpu(), strict=True), strict=True
            )
        torch.manual_seed(0)
        assert numbers == [torch.rand(1) for _ in numbers]
        return [torch.stack(x) for x in zip(*(found[key] for key in sorted(found)), strict=True)]

    images, matrices = by_frame("nvdec", num_workers=3, device=card)
    assert torch.equal(images, by_frame("nvdec", device="cpu", batch_size=7)[0])
    on_cpu = by_frame("av", device="cpu")
    assert torch.equal(matrices, on_cpu[1])
    assert (images - on_cpu[0]).abs().mean((1, 2, 3)).max() < 8 / 255 / 0.25


def test_a_users_functions_run_on_the_loops_thread(short, card):
    def transform(sample):
        return sample | {"thread": threading.get_ident(), "noise": torch.rand(())}

    def collate(samples):
        return [(threading.get_ident(), x["thread"], x["noise"].item()) for x in samples]

    on_card, on_cpu = (
        list(vd.make_loader(frames_of(short, x, transform=transform), collate_fn=collate, num_workers=2, **ORDER))
        for x in ("nvdec", "av")
    )
    assert {thread for batch in on_card for row in batch for thread in row[:2]} == {threading.get_ident()}
    assert [[row[2] for row in batch] for batch in on_card] == [[row[2] for row in batch] for batch in on_cpu]


def test_threads_serve_epoch_after_epoch_and_end_with_the_loader(short, card):
    before, loader = workers(), vd.make_loader(frames_of(short), num_workers=2, **ORDER)
    next(iter(loader))
    own = workers() - before
    assert len(own) == 2 and len(visited(loader)) == 48 and workers() - before == own
    del loader
    gc.collect()
    for thread in own:
        thread.join(60)
    assert not workers() & own


def test_a_peek_inside_the_loop_and_a_resume_lose_nothing(short, card):
    loader, resumed = (vd.make_loader(frames_of(short), num_workers=2, **ORDER) for _ in range(2))
    batches = []
    for batch in loader:
        batches.append(batch)
        if len(batches) == 3:
            resumed.load_state_dict(loader.state_dict())
            next(iter(loader))
    assert len(set(visited(batches))) == 48 and visited(resumed) == visited(batches[3:])


def test_unreadable_samples_stop_the_run_or_are_skipped(tmp_path, card):
    lengths = {"a": 24, "b": 4}
    frames = frames_of(make_dataset(tmp_path, {x: [*map(box, range(n))] for x, n in lengths.items()}, frames=lengths))
    (tmp_path / "videos/b.mp4").write_bytes(b"no video")
    with pytest.raises(vd.VideoError, match="'b'"):
        list(vd.make_loader(frames, num_workers=2, **ORDER))
    loader = vd.make_loader(frames, num_workers=2, on_error="skip", max_skipped=0.5, **ORDER)
    with pytest.warns(vd.errors.VidlabelWarning, match="Skipping samples of 'b'"):
        assert sorted(visited(loader)) == [("a", None, frame) for frame in range(24)]
    assert len(loader.skipped) == 4


class Own(vd.FrameDataset):
    def __getitem__(self, index):
        return super().__getitem__(index) | {"own": 1}


def test_what_threads_cannot_do_is_said(short, card):
    own = Own(short, release="latest", backend="nvdec")
    assert next(iter(vd.make_loader(own, batch_size=2)))["own"].tolist() == [1, 1]
    with pytest.raises(vd.ConfigError, match="Own has its own __getitem__"):
        vd.make_loader(own, num_workers=2)
    with pytest.warns(vd.errors.VidlabelWarning, match="worker_init_fn is not called"):
        vd.make_loader(frames_of(short), num_workers=2, worker_init_fn=print)
