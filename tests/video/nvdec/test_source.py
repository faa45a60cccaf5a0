"""What the NVDEC source does beyond the contract of every source."""

import subprocess
import sys
import threading
from contextlib import closing

import av
import pytest
import torch

import vidlabel_data as vd
from tests.video.kinds import packets_of
from tests.video.nvdec.judging import judge
from tests.video.test_sources import SIZE, WHOLE, found, numbers, whole
from tests.videos import write_video
from tests.web import web  # noqa: F401
from vidlabel_data.video.nvdec.source import NvdecSource
from vidlabel_data.video.source import Wanted


def read(video, frames):
    with closing(NvdecSource.open(video)) as source:
        return list(source.images(whole(frames))), source.frames_on_cpu


def test_without_a_gpu_it_says_what_to_do(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(vd.ConfigError, match=r'needs an NVIDIA GPU.*backend="av"'):
        NvdecSource.device()


def test_other_backends_do_not_import_torch():
    code = "import sys, vidlabel_data.video.sources as s; s.source_named('av'); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("spoilt", [2, 12])
def test_a_run_that_the_card_doubts_comes_from_the_cpu_with_the_same_pixels(stand_in_card, made, spoilt):
    video = found(made("b_frames.mp4"))
    stand_in_card.damaged = {spoilt}
    doubted, on_cpu = read(video, range(24))
    sound, none = read(video, range(24))
    assert (on_cpu, none) == (12, 0) and all(map(torch.equal, doubted, sound))


def test_damage_to_a_picture_that_is_only_referred_to_is_noticed(stand_in_card, made):
    stand_in_card.damaged = {2}  # frame 3, on which frame 1 depends
    images, on_cpu = read(found(made("b_frames.mp4")), [1])
    assert (numbers(images), on_cpu) == ([1], 1)


@pytest.mark.parametrize("harm", ["zeros", "length", "cut"])
def test_a_damaged_file_gives_the_errors_of_the_cpu(any_card, tmp_path, harm):
    path = write_video(tmp_path / "a.mp4", frames=48, muxer_options={"movflags": "faststart"})
    data, packet = bytearray(path.read_bytes()), packets_of(path)[37]
    start, middle = packet["pos"], packet["pos"] + packet["size"] // 2
    if harm == "cut":
        del data[middle:]
    else:
        at, replacement = (middle, bytes(16)) if harm == "zeros" else (start, b"\x7f")
        data[at : at + len(replacement)] = replacement
    path.write_bytes(data)
    verdict = judge(path)
    assert verdict.refused and verdict.on_card


def test_the_card_gets_no_picture_whose_reference_has_vanished(any_card, tmp_path):
    path = write_video(tmp_path / "a.mkv", frames=24, bframes=3)
    video, lost = found(path), packets_of(path)[1]["pts"]
    with av.open(str(path)) as whole_file, av.open(str(tmp_path / "b.mkv"), "w") as without:
        stream = without.add_stream_from_template(whole_file.streams.video[0])
        for packet in whole_file.demux(video=0):
            if packet.size and packet.pts != lost:
                packet.stream = stream
                without.mux(packet)
    with closing(NvdecSource(str(tmp_path / "b.mkv"), video.timeline, video.metadata, None)) as source:
        (image,) = source.images(whole([1]))
        assert isinstance(image, vd.VideoError) or source.frames_on_cpu == 1


def test_a_remote_file_is_read_in_the_version_first_seen(any_card, web):  # noqa: F811
    url = web.put_video("a.mp4", size=2 << 20)  # so large that its packets are checked only as they are read
    with closing(NvdecSource(url, None, None, None)) as source:
        assert numbers(source.images(whole([2, 9]))) == [2, 9]
        assert (source.timeline.checked, source.frames_on_cpu) == ("keyframes", 0)
        source.close()
        web.put_video("a.mp4", first=100, size=2 << 20, time=2e9)
        with pytest.raises(vd.VideoError, match="replaced"):
            list(source.images(whole([3])))


def test_reading_in_order_goes_on_where_it_stopped(any_card, made):
    with closing(NvdecSource.open(found(made("pyramid.mp4")))) as source:
        images = [image for start in range(0, 60, 10) for image in source.images(whole(range(start, start + 10)))]
        assert numbers(images) == list(range(60)) and (source.packets_decoded, source.frames_on_cpu) == (60, 0)


def test_videos_take_turns_on_one_decoder_which_ends_with_its_thread(stand_in_card, tmp_path):
    sizes, seen = [(128, 96), (96, 64), (112, 80)], []
    videos = [found(write_video(tmp_path / f"{n}.mp4", 6, size, first=100 * n)) for n, size in enumerate(sizes)]

    def take_turns():
        sources = [NvdecSource.open(video) for video in videos]
        for frame in range(3):
            for source in sources:
                seen.extend(numbers(source.images([Wanted(frame, (0, 0, *source.size), SIZE)])))

    thread = threading.Thread(target=take_turns)
    thread.start()
    thread.join()
    assert seen == [100 * video + frame for frame in range(3) for video in range(3)]
    assert stand_in_card.calls["create_decoder"] == stand_in_card.calls["destroy_decoder"] == 1


def test_pictures_too_small_for_the_card_come_from_the_cpu(any_card, tmp_path):
    assert judge(write_video(tmp_path / "a.mp4", frames=4, size=(24, 16))).path == "cpu"


def test_nothing_is_drawn_out_of_bounds(any_card, made):
    source = NvdecSource.open(found(made("b_frames.mp4")))
    with pytest.raises(vd.ConfigError, match="does not lie inside"):
        list(source.images([Wanted(0, (1, 0, 96, 64), SIZE)]))
    with pytest.raises(ValueError, match="shape"):
        list(source.images([Wanted(0, WHOLE, SIZE, torch.empty((3, 8, 8), dtype=torch.uint8, device=source.device()))]))


@pytest.mark.cuda
def test_pictures_survive_a_stream_that_lags(made):
    video = found(made("b_frames.mp4"))
    expected, _ = read(video, range(60))
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        images, on_cpu = read(video, range(60))
        assert on_cpu == 0 and all(map(torch.equal, images, expected))
