import gc
import multiprocessing
import pickle

import fsspec
import numpy as np
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from tests.video.kinds import reader_with, recorded, recorded_by_packets
from tests.videos import frame_number, write_video
from vidlabel_data.errors import ConfigError, VideoError
from vidlabel_data.video import VideoReader, probe_video, resolve, resolve_timeline


def numbers(video, frames):
    return [frame_number(image) for image in video.read(frames)]


@pytest.fixture(scope="module", params=["a.mp4", "a.ts"])
def long_runs(request, tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("long") / request.param, frames=300, gop=100, bframes=3)


def test_frames_come_in_the_order_asked(made):
    video = VideoReader(made("b_frames.mp4"))
    assert numbers(video, np.array([50, 3, 3])) == [50, 3, 3]
    assert video.read([]).shape == (0, 64, 96, 3)


@pytest.mark.parametrize("frame", [-1, 60])
def test_a_frame_outside_the_video_is_an_error(made, frame):
    with pytest.raises(VideoError, match=f"frame {frame} of .* has 60 frames"):
        VideoReader(made("b_frames.mp4")).read([0, frame])


def test_misuse_is_refused(made):
    with pytest.raises(ConfigError, match="Did you mean 'decord'"):
        VideoReader("a.mp4", backend="decor")
    video = VideoReader(made("b_frames.mp4"))
    with pytest.raises(ValueError, match="rising"):
        list(video.pictures([3, 3]))
    first = video.pictures([0, 5])
    next(first)
    assert numbers(video, [30]) == [30]
    with pytest.raises(RuntimeError, match="overtaken"):
        next(first)


@pytest.mark.parametrize("batch", [1, 32, 300])
def test_reading_in_order_decodes_each_packet_once(long_runs, batch):
    video = VideoReader(long_runs)
    for start in range(0, 300, batch):
        frames = list(range(start, min(300, start + batch)))
        assert numbers(video, frames) == frames
    assert 300 <= video.packets_decoded <= 301


def test_clips_in_order_read_on(long_runs):
    video = VideoReader(long_runs)
    for start in range(0, 240, 64):
        assert numbers(video, range(start, start + 61, 4)) == list(range(start, start + 61, 4))
    assert video.packets_decoded <= 260


def test_a_jump_decodes_one_run_and_a_repeat_is_free(long_runs):
    video = VideoReader(long_runs)
    video.read([210])
    cost = video.packets_decoded
    assert cost <= 14
    assert numbers(video, [210]) == [210]
    assert video.packets_decoded == cost


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_frames_that_nothing_refers_to_are_skipped(tmp_path, codec):
    video = VideoReader(write_video(tmp_path / "a.mp4", frames=100, gop=100, bframes=3, codec=codec))
    assert numbers(video, [96]) == [96]
    assert video.packets_decoded <= 50


def test_a_keyframe_costs_one_packet(made):
    video = VideoReader(made("short_runs.mp4"))
    assert numbers(video, [40]) == [40]
    assert video.packets_decoded == 1


def test_a_long_stretch_stays_exact(tmp_path):
    video = VideoReader(write_video(tmp_path / "a.mp4", frames=1200, size=(48, 32), params="open-gop=1"))
    assert numbers(video, range(1200)) == list(range(1200))
    assert (video.packets_decoded, video.timeline.slow_reason) == (1200, None)


def read_in_child(video, results):
    results.put(numbers(video, [31, 5]))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_an_open_reader_survives_a_new_process(long_runs, method):
    video = VideoReader(long_runs)
    video.read([28, 29])
    context = multiprocessing.get_context(method)
    results = context.Queue()
    child = context.Process(target=read_in_child, args=(video, results))
    child.start()
    assert results.get(timeout=60) == [31, 5]
    child.join()
    assert numbers(video, range(30, 300)) == list(range(30, 300))


@pytest.mark.parametrize("record", [recorded, recorded_by_packets])
def test_a_sound_index_is_used_without_the_file(made, record):
    timeline = resolve_timeline("/nowhere/a.mp4", *record(made("variable_rate.mp4")))
    timeline = pickle.loads(pickle.dumps(timeline))
    assert timeline.run_starts.tolist() == [0, 12, 24, 36, 48]
    assert timeline.times_s[6:9] == pytest.approx([6 / 25, 11 / 25, 12 / 25])


@pytest.mark.parametrize("change", [{"frame_count": 7}, {"content_hash": "sha256:00"}])
def test_a_stale_index_is_ignored(made, change):
    metadata, index = recorded(made("mjpeg.mov"))
    index.content_hash = metadata.content_hash
    assert len(resolve_timeline(str(made("b_frames.mp4")), metadata.model_copy(update=change), index)) == 60


def test_a_decode_is_paid_once_per_version_of_a_file(tmp_path, monkeypatch, empty_cache):
    scans, scan = [], resolve.scan_video
    monkeypatch.setattr(resolve, "scan_video", lambda *arguments: scans.append(1) or scan(*arguments))
    path = write_video(tmp_path / "a.ts")
    assert [len(VideoReader(path)), len(VideoReader(path)), len(scans)] == [60, 60, 1]
    (entry,) = (empty_cache / "timelines").iterdir()
    entry.write_bytes(entry.read_bytes()[:-200])
    assert [len(VideoReader(path)), len(scans)] == [60, 2]
    assert len(VideoReader(write_video(path, frames=30))) == 30


def test_times_without_timestamps_follow_the_rate(made):
    assert VideoReader(made("raw.h264")).timeline.times_s == pytest.approx(np.arange(60) / 25)


def test_probe_reports_the_true_facts(made):
    metadata, index = probe_video(str(made("edit_list.mp4")), "a")
    assert (metadata.frame_count, len(index.pts), metadata.duration_s) == (43, 43, 1.72)
    assert (float(metadata.fps), metadata.codec, metadata.pix_fmt) == (25, "h264", "yuv420p")
    kinds = ["b_frames.mkv", "variable_rate.mkv", "still.png"]
    assert [probe_video(str(made(kind)), "a")[0].is_vfr for kind in kinds] == [False, True, False]


class CountingStore(MemoryFileSystem):
    protocol = "counting"
    fetched = 0

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("counting://"))

    def cat_file(self, *arguments, **options):
        data = super().cat_file(*arguments, **options)
        CountingStore.fetched += len(data)
        return data


@pytest.mark.parametrize("flags", ["faststart", "0"])
def test_a_remote_mp4_is_indexed_and_read_in_ranges(tmp_path, flags):
    noise = np.random.default_rng(0).integers(0, 256, (400, 128, 128, 3), np.uint8)
    settings = {"options": {"crf": "1", "preset": "ultrafast"}, "muxer_options": {"movflags": flags}}
    path = write_video(tmp_path / "a.mp4", 400, (128, 128), gop=6, draw=lambda n, _: noise[n], **settings)
    fsspec.register_implementation("counting", CountingStore)
    url = f"counting://bucket/{flags}.mp4"
    CountingStore().pipe_file(url, path.read_bytes())
    CountingStore.fetched = 0
    video = reader_with(url, *probe_video(url, "a"))
    assert np.array_equal(video.read([301]), VideoReader(path).read([301]))
    assert 0 < CountingStore.fetched < path.stat().st_size / 4


def test_a_dropped_reader_closes_its_file(made, recwarn):
    VideoReader(made("b_frames.mp4")).read([3])
    gc.collect()
    assert not [x for x in recwarn if x.category is ResourceWarning]
