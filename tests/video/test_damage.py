import os
import random
import shutil
from dataclasses import replace

import av
import numpy as np
import pytest

from tests.video.hidden_state import spliced, swapped
from tests.video.kinds import packets_of, reader_with, recorded
from tests.videos import decode_all, write_video
from vidlabel_data.errors import VideoError, VidlabelWarning
from vidlabel_data.video import VideoReader, probe_video
from vidlabel_data.video.pyav import demuxer

pytestmark = pytest.mark.filterwarnings("ignore::vidlabel_data.errors.VidlabelWarning")


def zero_out(path, packet, start=0.0, end=1.0):
    data = bytearray(path.read_bytes())
    first, last = (packet["pos"] + int(share * packet["size"]) for share in (start, end))
    data[first:last] = bytes(last - first)
    path.write_bytes(data)


def refused_frames(video, expected, requests):
    """The frames that come as errors. Every other one has to be the sound file's."""
    refused = set()
    for request in requests:
        for frame, picture in video.pictures(request):
            if isinstance(picture, VideoError):
                assert f"frame {frame} of" in str(picture) and video.location in str(picture)
                refused.add(frame)
            else:
                assert np.array_equal(picture.interleaved(), expected[frame]), frame
    return refused


def one_by_one(count):
    return [[frame] for frame in random.Random(0).sample(range(count), count)]


@pytest.fixture(scope="module", params=["libx264", "libx265"])
def sound(request, tmp_path_factory):
    """A file of large packets, its pictures, its metadata and index, and its packets."""
    noise = np.random.default_rng(0).integers(0, 256, (36, 64, 96, 3), np.uint8)
    path = tmp_path_factory.mktemp("sound") / "a.mp4"
    write_video(path, 36, codec=request.param, params="open-gop=0", draw=lambda n, _: noise[n])
    return path, decode_all(path), recorded(path), packets_of(path)


@pytest.mark.parametrize("part", [(0, 1), (0.3, 0.9)])
@pytest.mark.parametrize("number", [0, 12, 13, 16, 35])
def test_damage_costs_its_run_at_most(tmp_path, sound, number, part):
    original, expected, facts, packets = sound
    path = shutil.copy(original, tmp_path / "a.mp4")
    zero_out(path, packets[number], *part)
    frame_of = {pts: frame for frame, pts in enumerate(sorted(packet["pts"] for packet in packets))}
    from_here_on = {frame_of[packet["pts"]] for packet in packets[number : number // 12 * 12 + 12]}
    for requests in ([range(36)], one_by_one(36)):
        for video in (reader_with(path, *facts), VideoReader(path)):
            refused = refused_frames(video, expected, requests)
            assert frame_of[packets[number]["pts"]] in refused
            assert refused <= from_here_on


def test_a_damaged_frame_that_nothing_refers_to_costs_only_itself(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (24, 64, 96, 3), np.uint8)
    path = write_video(tmp_path / "a.mp4", frames=24, bframes=1, draw=lambda n, _: noise[n])
    expected = decode_all(path)
    zero_out(path, packets_of(path)[4], 0.3, 0.9)  # I0 P2 B1 P4 B3
    for requests in ([range(24)], one_by_one(24)):
        assert refused_frames(VideoReader(path), expected, requests) == {3}


def test_a_damaged_run_is_not_decoded_again_for_each_frame(tmp_path):
    path = write_video(tmp_path / "a.mp4", frames=120, gop=100, bframes=0)
    expected, facts = decode_all(path), recorded(path)
    zero_out(path, packets_of(path)[50])
    video = reader_with(path, *facts)
    assert refused_frames(video, expected, [range(x, x + 4) for x in range(0, 120, 4)]) == set(range(50, 100))
    assert video.packets_decoded <= 71
    with pytest.raises(VideoError, match=r"frame 70 of video 'clip' \(.*a\.mp4\).*damaged"):
        video.read([3, 70])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_cut_off_file_keeps_its_first_frames(tmp_path, name):
    path = write_video(tmp_path / name, muxer_options={"movflags": "faststart"} if name == "a.mp4" else None)
    expected, facts = decode_all(path), recorded(path)
    packet = packets_of(path)[40]
    os.truncate(path, packet["pos"] + packet["size"] // 2)
    refused = refused_frames(reader_with(path, *facts), expected, one_by_one(60))
    assert set(range(43, 60)) <= refused <= set(range(36, 60))


@pytest.mark.parametrize("name", ["a.mkv", "a.ts"])
def test_frames_after_lost_packets_keep_their_recorded_numbers(tmp_path, name):
    path = write_video(tmp_path / name, muxer_options={"cluster_time_limit": "400"} if name == "a.mkv" else None)
    expected, facts, packets = decode_all(path), recorded(path), packets_of(path)
    start = packets[16]["pos"] - 4 * (name == "a.mkv")  # with the block's own header
    zero_out(path, {"pos": start, "size": packets[19]["pos"] - start})
    refused = refused_frames(reader_with(path, *facts), expected, one_by_one(60))
    assert {17, 18} <= refused <= set(range(12, 24))


def test_no_frame_moves_when_many_seconds_vanish_from_a_transport_stream(tmp_path):
    path = write_video(tmp_path / "a.ts", rate=2, bframes=0)
    expected, facts, packets, data = decode_all(path), recorded(path), packets_of(path), path.read_bytes()
    path.write_bytes(data[: packets[12]["pos"]] + data[packets[48]["pos"] :])
    assert refused_frames(reader_with(path, *facts), expected, [range(60)]) >= set(range(12, 48))


def test_damage_moves_no_sound_picture_whose_timestamp_is_wrong(tmp_path):
    path = spliced({"bframes": 0}, edit=swapped(9))(tmp_path / "a.mp4")
    expected = decode_all(path)
    zero_out(path, packets_of(path)[3], 0.3, 0.9)
    assert 3 in refused_frames(VideoReader(path), expected, [range(30)])


def test_no_number_is_trusted_after_frames_vanish_from_a_file_without_timestamps(tmp_path):
    path = write_video(tmp_path / "a.avi", codec="mpeg4", bframes=0)
    expected, facts, packets = decode_all(path), recorded(path), packets_of(path)
    start = packets[16]["pos"] + packets[16]["size"] // 2
    zero_out(path, {"pos": start, "size": packets[19]["pos"] - start})
    with pytest.warns(VidlabelWarning, match="cannot be read, because of damage"):
        video = reader_with(path, *facts)
    assert refused_frames(video, expected, [range(60)]) == set(range(15, 60))


@pytest.mark.parametrize("other", [{"gop": 10}, {"frames": 61}, {"rate": 30}, {"size": (128, 96)}])
@pytest.mark.parametrize("has_hash", [True, False])
def test_another_file_in_the_recorded_one_s_place_is_caught(tmp_path, other, has_hash):
    path = write_video(tmp_path / "a.mp4")
    metadata, index = recorded(path)
    metadata.content_hash = metadata.content_hash if has_hash else None
    write_video(path, **other)
    with pytest.raises(VideoError, match=r"frame 14 of video 'clip'.*Restore the file"):
        reader_with(path, metadata, index).read([14])


@pytest.mark.parametrize("flaw", ["keyframes", "shifted", "short"])
def test_a_wrong_index_for_the_right_file_is_overruled(made, flaw):
    path = made("b_frames.mp4")
    metadata, index = recorded(path)
    if flaw == "keyframes":
        index.keyframes = [0, 7, 20]
    else:
        index.pts = index.pts[1:] + ([2 * index.pts[-1] - index.pts[-2]] if flaw == "shifted" else [])
        metadata.frame_count = len(index.pts)
    assert np.array_equal(reader_with(path, metadata, index).read([25, 8]), decode_all(path)[[25, 8]])


def audio_only(path):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("aac", rate=8000)
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), format="fltp", layout="mono")
        frame.sample_rate = 8000
        container.mux(stream.encode(frame) + stream.encode())


def playlist(text):
    def make(path):
        write_video(path.with_name("other.ts"))
        path.write_text(text)

    return make


NOT_VIDEOS = {
    "no such file": lambda path: None,
    "empty": lambda path: path.touch(),
    "not a regular file": os.mkfifo,
    "no video stream": audio_only,
    "not a video": lambda path: path.write_text("<html>Not found</html>"),
    "cut off": lambda path: os.truncate(write_video(path), 2000),
    "encrypted": lambda path: write_video(
        path,
        muxer_options={"encryption_scheme": "cenc-aes-ctr", "encryption_key": "1" * 32, "encryption_kid": "2" * 32},
    ),
    "A playlist": playlist("ffconcat version 1.0\nfile other.ts\n"),
    "playlist does not": playlist("#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nother.ts\n#EXT-X-ENDLIST\n"),
}


@pytest.mark.parametrize("words", NOT_VIDEOS)
def test_what_is_no_video_is_named_as_such(tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    NOT_VIDEOS[words](tmp_path / "a.mp4")
    with pytest.raises(VideoError, match=f"a.mp4: .*{words}"):
        VideoReader("a.mp4").read([0])
    with pytest.raises(VideoError, match=words):
        probe_video(str(tmp_path / "a.mp4"), "a")


@pytest.mark.parametrize("name", ["concat:a.mp4|b.mp4", "frame%d.mp4", "no suffix", "wrong.png", "vidéo ü.MP4"])
def test_a_name_is_only_a_name(made, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    shutil.copy(made("b_frames.mp4"), name)
    assert len(VideoReader(name).read(range(60))) == 60


@pytest.mark.parametrize("kind", ["b_frames.mp4", "h264.ts", "still.png"])
def test_pictures_past_the_limit_are_refused(made, kind, monkeypatch, empty_cache):
    monkeypatch.setattr(demuxer, "PICTURE_PIXELS", replace(demuxer.PICTURE_PIXELS, most=5000))
    with pytest.raises(VideoError, match="over the limit"):
        len(VideoReader(made(kind)))


def test_a_file_that_changes_under_a_ledger_gives_errors(tmp_path):
    path = write_video(tmp_path / "a.ts")
    timeline = VideoReader(path).timeline
    write_video(path, first=100)
    with pytest.raises(VideoError, match="frame 30"):
        VideoReader(path, timeline=timeline).read([30])
