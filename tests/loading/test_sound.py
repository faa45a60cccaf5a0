"""The option `audio`, against a sequential decode of the whole track and against the wave that was encoded."""

import gc
import os
import shutil
from contextlib import nullcontext
from pathlib import Path

import av
import numpy as np
import pytest
import torch

import vidlabel_data as vd
from tests.datasets import assert_same, marker, recipe, shown
from tests.sounds import FPS, cut, hear_all, wave, write_with_sound
from tests.videos import write_video
from tests.web import web  # noqa: F401
from vidlabel_data.config.text import ConfigText
from vidlabel_data.selection.pinning import pin
from vidlabel_data.tools.bench import bench
from vidlabel_data.tools.check import check
from vidlabel_data.video.sound import blocks, index

RATE = 16000
ALL = {"release": "latest", "frames": "all"}


@pytest.fixture
def short_blocks(monkeypatch):
    """So that seconds of sound are read as an hour is. The list gets whether each seek found its packet."""
    monkeypatch.setattr(index, "OPENING_S", 1)
    monkeypatch.setattr(blocks, "_BLOCK_S", 1)
    seeks, sought = [], blocks.Blocks._sought

    def noted(*arguments):
        seeks.append((found := sought(*arguments)) is not None)
        return found

    monkeypatch.setattr(blocks.Blocks, "_sought", noted)
    return seeks


def dataset_of(folder, *paths):
    dataset = vd.Dataset.create(folder / "dataset")
    dataset.add_labels(["jump"])
    for path in paths:
        dataset.add_video(path, video_id=Path(path).stem)
        dataset.add_annotations([marker(0, 1)], video_id=Path(path).stem)
    dataset.build()
    return dataset


def sounds_of(path, **options):
    options = {"length": 3, "step": 2, "audio": True, "pixels": "none"} | options
    return vd.ClipDataset(dataset_of(path.parent, path), **ALL, **options)


def assert_as_in_sequence(clips, heard, rate=RATE, error=1e-4):
    for number in reversed(range(len(clips))):
        sample = clips[number]
        expected = cut(heard, float(sample["time_s"][0]), sample["audio"].shape[1], rate)
        assert sample["has_audio"] and sample["audio"].shape == expected.shape
        assert abs(sample["audio"].numpy() - expected).max() < error, number


def test_the_recipe(tmp_path):
    path = write_with_sound(tmp_path / "a.mp4", "aac", 4)
    (batch,) = vd.load_config(recipe("sound", dataset_of(tmp_path, path), tmp_path)).loader()
    assert batch["has_audio"].all() and batch["audio_length"].tolist() == [15 * RATE // FPS]
    assert abs(batch["audio"][0].numpy() - cut(hear_all(path), 0, 15 * RATE // FPS, RATE)).max() < 1e-4


KINDS = {
    "aac": ("mp4 mov mkv ts avi", {}),
    "libopus": ("webm mp4 ts", {"layout": "mono"}),
    "libmp3lame": ("mp4 mkv ts avi", {"rate": 44100, "layout": "mono"}),
    "vorbis": ("webm", {"rate": 44100}),
    "pcm_s16le": ("mov mkv avi", {"rate": 22050}),
    "ac3": ("mp4 mkv ts", {"layout": "5.1"}),
    "alac": ("mov", {"rate": 8000}),
}


@pytest.mark.parametrize(("codec", "suffix"), [(codec, x) for codec in KINDS for x in KINDS[codec][0].split()])
def test_sound_is_that_of_a_sequential_decode(tmp_path, short_blocks, codec, suffix):
    path = write_with_sound(tmp_path / f"a.{suffix}", codec, 4, **KINDS[codec][1])
    assert_as_in_sequence(sounds_of(path), hear_all(path))
    assert short_blocks and all(short_blocks)


@pytest.mark.parametrize(("rate", "channels"), [(48000, 6), (44100, 2), (11025, 1), (44101, 1), (96000, 2)])
def test_rates_and_channels(tmp_path, short_blocks, rate, channels):
    path = write_with_sound(tmp_path / "a.mkv", "flac", layout="5.1")
    clips = sounds_of(path, audio={"rate": rate, "channels": channels})
    assert clips[0]["audio"].shape == (channels, round(0.6 * rate)) and clips[0]["audio"].dtype == torch.float32
    assert_as_in_sequence(clips, hear_all(path, rate, channels), rate)


def dropping(begin, end):
    return lambda packet, seconds: None if begin <= seconds < end else packet


# How the file is made, where it is silent, and where it is loud, in seconds.
RECORDINGS = {
    "priming": ({}, (4, 4), [(0.05, 3.9)]),
    "late sound": ({"heard": (1.3, 2.9)}, (0, 1.2), [(1.35, 2.85)]),
    "early end": ({"heard": (0, 2.5)}, (2.6, 4), [(0.05, 2.45)]),
    "late picture": ({"first_frame": 4}, (3.3, 4), [(0, 3.1)]),
    "edit list": ({"first_frame": -3, "heard": (-0.6, 3.4)}, (4, 4), [(0, 3.3)]),
    "gap": ({"edit": dropping(1.5, 2.1)}, (1.6, 2), [(0.05, 1.4), (2.2, 3.9)]),
}


@pytest.mark.parametrize(
    ("kind", "suffix"), [(x, y) for x in RECORDINGS for y in (["mp4"] if x == "edit list" else ["mp4", "mkv", "ts"])]
)
def test_sound_lies_where_it_was_recorded(tmp_path, short_blocks, kind, suffix):
    how, silent, loud = RECORDINGS[kind]
    first = how.get("first_frame", 0)
    path = write_with_sound(tmp_path / f"a.{suffix}", "aac", 4, rate=32000, layout="mono", **how)
    frames = vd.FrameDataset(dataset_of(tmp_path, path), audio=True, pixels="none", **ALL)
    found = torch.cat([frames[number]["audio"][0] for number in range(len(frames))]).numpy()
    times = np.arange(len(found)) / RATE
    assert abs(found - cut(hear_all(path), 0, len(found))).max() < 1e-4
    assert not found[(times > silent[0]) & (times < silent[1])].any()
    for begin, end in loud:  # a shift of one sample would make this 0.05
        assert (found - wave(times + max(first, 0) / FPS))[(times > begin) & (times < end)].std() < 0.01


def test_shaky_timestamps_do_not_tear_the_sound(tmp_path):
    chance = np.random.default_rng(0)

    def shake(packet, seconds):
        packet.pts = packet.dts = packet.pts + int(chance.integers(-300, 300)) * (seconds > 0.1)
        return packet

    path = write_with_sound(tmp_path / "a.mkv", edit=shake)
    assert_as_in_sequence(sounds_of(path), hear_all(path))


def test_a_long_track_is_decoded_once_and_then_only_around_each_clip(tmp_path):
    path = write_with_sound(tmp_path / "a.mp4", seconds=60, rate=8000, layout="mono", options={"aac_coder": "fast"})
    folder, packets = dataset_of(tmp_path, path), 60 * 8000 / 1024
    options = {"length": 5, "step": 50, "audio": True, "pixels": "none", **ALL}

    def read(order):
        clips = vd.ClipDataset(folder, **options)
        return {number: clips[number]["audio"] for number in order}

    forwards, backwards, alone = read(range(6)), read(range(5, -1, -1)), read([4])
    assert all(torch.equal(forwards[number], sound) for number, sound in [*backwards.items(), *alone.items()])
    loader = vd.make_loader(vd.ClipDataset(folder, **options), shuffle=True, weights=np.eye(7)[4])
    assert all(torch.equal(batch["audio"][0], alone[4]) for batch in loader)
    assert 0 < loader.report()["measured"]["sound_packets_decoded"] < packets / 5


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Two videos with sound, and one at another frame rate without."""
    folder = tmp_path_factory.mktemp("mixed")
    paths = [write_with_sound(folder / "a.mp4"), write_with_sound(folder / "b.webm", "libopus")]
    dataset = dataset_of(folder, *paths, write_video(folder / "mute.mp4", 15, (48, 32)))
    return dataset, {path.stem: hear_all(path) for path in paths}


def assert_sound_of(batch, heard, span=5):
    assert batch["audio"].shape == (len(batch["video_id"]), 1, batch["audio_length"].max())
    for row, name in enumerate(batch["video_id"]):
        length, sound = int(batch["audio_length"][row]), batch["audio"][row].numpy()
        assert length == span * RATE // (FPS if name in heard else 25) and batch["has_audio"][row] == (name in heard)
        expected = cut(heard[name], float(batch["time_s"][row, 0]), length) if name in heard else 0
        assert abs(sound[:, :length] - expected).max() < 1e-3 and not sound[:, length:].any()


@pytest.mark.parametrize(
    ("options", "loading"),
    [
        ({}, {"num_workers": 1, "timeout": 120}),
        ({"jitter": True, "transform": dict}, {}),
        ({"cache": "raw"}, {}),
        ({"cache": "compact", "cache_format": "compact"}, {}),
        ({"augment": [{"Pad": {"padding": 0}}, "ColorJitter"]}, {"device": "cpu"}),
        ({"augment": [{"Resize": {"size": [32, 48]}}], "pixels": "gray"}, {}),
    ],
)
def test_a_batch_pads_to_its_longest(mixed, tmp_path, monkeypatch, options, loading):
    if "augment" in options:
        pytest.importorskip("torchvision")
    monkeypatch.chdir(tmp_path)
    clips = vd.ClipDataset(mixed[0], length=3, stride=2, step=3, audio=True, **ALL, **options)
    batches = list(vd.make_loader(clips, batch_size=7, shuffle=True, **loading))
    assert any(len(set(batch["audio_length"].tolist())) > 1 for batch in batches)
    for batch in batches:
        assert_sound_of(batch, mixed[1])
        assert [shown(clip[0]) for clip in batch["video"]] == batch["frame_index"][:, 0].tolist()


@pytest.mark.parametrize("pixels", ["gray16", "none"])
@pytest.mark.parametrize(
    "options",
    [
        {"stride": [1, 4]},
        {"together": {"by": "time", "count": 2, "within": 4}},
        {"together": {"by": "crop", "count": 2}, "fit": "crop", "output_size": (16, 16)},
        {"anchor": "frame", "at": -1, "step": 4},
        {"anchor": "video", "count": 2, "ends": True},
        {"anchor": "video", "spread": True, "jitter": "each"},
        {"anchor": "marker", "segments": True, "spread": True, "short": "stretch"},
    ],
)
def test_sound_follows_the_frames_wherever_they_lie(mixed, options, pixels):
    clips = vd.ClipDataset(mixed[0], length=3, videos=["a", "b"], audio=True, pixels=pixels, **ALL, **options)
    for batch in vd.make_loader(clips, shuffle=True):
        assert_sound_of(batch, mixed[1], span=int(batch["frame_index"][0, -1] - batch["frame_index"][0, 0]) + 1)


def test_each_camera_has_its_own_sound(tmp_path):
    paths = [write_with_sound(tmp_path / f"take_{start}.mp4", heard=(start, 3)) for start in (0, 1)]
    together, heard = {"by": "camera", "pattern": "^(take)_"}, {path.stem: hear_all(path) for path in paths}
    clips = vd.ClipDataset(dataset_of(tmp_path, *paths), length=5, audio=True, pixels="none", together=together, **ALL)
    for batch in vd.make_loader(clips, shuffle=True):
        assert batch["video_id"] == list(heard)
        assert_sound_of(batch, heard)


def collecting(sample):
    gc.collect()
    return sample


def test_a_resampler_that_the_user_dropped_hangs_no_worker(mixed):
    clips = vd.ClipDataset(mixed[0], length=15, videos="a", audio=True, transform=collecting, **ALL)
    frame = av.AudioFrame.from_ndarray(np.zeros((1, 100), np.float32), "fltp", "mono")
    frame.sample_rate = 8000
    gc.disable()
    try:
        av.AudioResampler("fltp", "mono", RATE, threads=2).resample(frame)
        assert len(list(vd.make_loader(clips, num_workers=1, timeout=120))) == 1
    finally:
        gc.enable()
        gc.collect()


def test_a_short_clip_has_the_sound_of_its_valid_frames(mixed):
    clip = vd.ClipDataset(mixed[0], length=20, videos="a", audio=True, **ALL)[0]
    assert_sound_of(vd.collate([clip]), mixed[1], span=15)


def test_sound_is_locked_resumed_checked_and_measured(mixed, tmp_path):
    path = tmp_path / "run.yaml"
    path.write_text(
        f"dataset: {mixed[0].root}\nrelease: latest\nframes: all\naudio: true\nclip: {{length: 5}}\n"
        "loader: {batch_size: 2, shuffle: true}\n"
    )
    pin(ConfigText(path))
    first, second = vd.load_config(path).loader(), vd.load_config(path).loader()
    next(batches := iter(first))
    second.load_state_dict(first.state_dict())
    for one, other in zip(batches, second, strict=True):
        assert_same(one, other)
        assert_sound_of(one, mixed[1])
    for other in (False, {"rate": 8000}):
        with pytest.raises(vd.ConfigError, match="audio was"):
            vd.load_config(path).dataset(audio=other)
    result = check(ConfigText(path), lambda _: nullcontext(lambda *_: None), decode=True)
    assert not result.errors and result.warnings == ["all: These videos have no sound: 'mute'."]
    assert bench(first, 5, lambda *_: None).time_shares["sound"] > 0


def garbling(packet, seconds):
    if 1.68 <= seconds < 1.72:
        packet.update(bytes(packet)[:8] + b"\xff" * (packet.size - 8) if packet.size > 600 else b"\x21" * packet.size)
    return packet


@pytest.mark.filterwarnings("ignore:Skipping samples")
@pytest.mark.parametrize(("codec", "suffix"), [("aac", "mp4"), ("aac", "mkv"), ("ac3", "ts"), ("ac3", "avi")])
def test_damaged_sound_is_an_error_or_skipped_and_moves_nothing(tmp_path, short_blocks, codec, suffix):
    heard = hear_all(write_with_sound(tmp_path / f"whole.{suffix}", codec))
    clips = sounds_of(write_with_sound(tmp_path / f"a.{suffix}", codec, edit=garbling), pixels="rgb", length=2)
    with pytest.raises(vd.VideoError, match=r"sound of video 'a'.* from 1\.60 to 2\.00 s: it is damaged"):
        clips[4]
    for size in (1, 3):
        loader = vd.make_loader(clips, batch_size=size, on_error="skip", max_skipped=1)
        served = []
        for batch in loader:
            assert_sound_of(batch, {"a": heard}, span=2)
            served += batch["frame_index"][~batch["is_padding"], 0].tolist()
        # An AVI has no timestamps that would tell how much was lost.
        assert served == [0, 2, 4, 6] + [10, 12, 13] * (suffix != "avi")

    (path := tmp_path / "run.yaml").write_text("dataset: dataset\nrelease: latest\nframes: all\naudio: true\n")
    (error,) = check(ConfigText(path), lambda _: nullcontext(lambda *_: None), decode=True).errors
    assert "The sound of video 'a' is damaged: 1." in error


def test_sound_that_is_cut_off_is_not_taken_for_silence(tmp_path):
    whole = write_with_sound(tmp_path / "whole.mp4")
    with (
        av.open(str(whole)) as source,
        av.open(str(path := tmp_path / "a.mp4"), "w", options={"movflags": "faststart"}) as copy,
    ):
        streams = [copy.add_stream_from_template(stream) for stream in source.streams]
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = streams[packet.stream.index]
            copy.mux(packet)
    folder = dataset_of(tmp_path, path)
    os.truncate(path, path.stat().st_size * 2 // 3)
    clips = vd.ClipDataset(folder, length=3, audio=True, pixels="none", verify=False, **ALL)
    assert abs(clips[0]["audio"].numpy() - cut(hear_all(whole), 0, 9600)).max() < 1e-4
    with pytest.raises(vd.VideoError, match="cut off"):
        clips[4]


def test_a_seek_that_goes_astray_only_costs_time(tmp_path, short_blocks, monkeypatch):
    monkeypatch.setattr(blocks.SoundFile, "seek", lambda file, _: list(file.packets()))
    path = write_with_sound(tmp_path / "a.mkv", seconds=4)
    assert_as_in_sequence(sounds_of(path), hear_all(path))
    assert short_blocks and not any(short_blocks)


@pytest.mark.filterwarnings("ignore:Skipping samples")
def test_a_group_is_skipped_if_one_members_sound_is_damaged(tmp_path):
    heard = hear_all(write_with_sound(tmp_path / "whole.mp4"))
    clips = sounds_of(
        write_with_sound(tmp_path / "a.mp4", edit=garbling), length=2, together={"by": "time", "count": 2, "within": 4}
    )
    skipped = 0
    for batch in vd.make_loader(clips, batch_size=2, on_error="skip", max_skipped=1):
        assert_sound_of(batch, {"a": heard}, span=2)
        assert torch.equal(batch["is_padding"][::2], batch["is_padding"][1::2])
        skipped += int(batch["is_padding"].sum())
    assert skipped >= 2


def test_sound_after_a_restart_of_the_clock_is_refused(tmp_path):
    part = write_with_sound(tmp_path / "part.ts")
    (path := tmp_path / "a.ts").write_bytes(part.read_bytes() * 2)
    clips = sounds_of(path)
    assert abs(clips[2]["audio"].numpy() - cut(hear_all(part), 0.8, 9600)).max() < 1e-4
    with pytest.raises(vd.VideoError, match="its clock"):
        clips[len(clips) - 1]


def test_sound_keeps_to_the_version_of_its_file(tmp_path, short_blocks):
    path = write_with_sound(tmp_path / "a.mp4", seconds=4)
    clips, heard = sounds_of(path, verify=False), hear_all(path)
    clips[0]
    os.utime(path, (1, 1))
    assert abs(clips[4]["audio"].numpy() - cut(heard, 1.6, 9600)).max() < 1e-4
    shutil.copy(write_with_sound(tmp_path / "other.mp4", seconds=4, heard=(1, 4)), path)
    with pytest.raises(vd.VideoError, match="replaced or changed"):
        clips[len(clips) - 1]
    path.unlink()
    with pytest.raises(vd.VideoError, match="'a'"):
        vd.ClipDataset(tmp_path / "dataset", length=2, audio=True, pixels="none", **ALL)


def test_sound_over_a_url(tmp_path, short_blocks, web):  # noqa: F811
    heard, url = hear_all(write_with_sound(web.root / "a.mp4", seconds=4)), f"{web.url}/a.mp4"
    folder = dataset_of(tmp_path, url)
    web.requests.clear()
    assert_as_in_sequence(vd.ClipDataset(folder, allow_urls=[web.url], length=3, audio=True, **ALL), heard)
    assert any(method == "GET" for method, *_ in web.requests)


@pytest.mark.filterwarnings("ignore:.*is HDR")
def test_the_sound_of_real_clips(shared, tmp_path):
    for name in ("av1_hdr10_portrait", "h264_720p_dog", "h264_two_video_streams", "hevc_hlg10_rot90_editlist_opengop"):
        path = shared / "samples/videos" / f"{name}.mp4"
        clips = vd.ClipDataset(dataset_of(tmp_path / name, path), length=30, audio=True, pixels="none", **ALL)
        assert_as_in_sequence(clips, hear_all(path))
