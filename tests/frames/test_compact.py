import errno
import multiprocessing
import os
import shutil
import signal

import av
import numpy as np
import pytest
import torch

import vidlabel_data as vd
from tests.datasets import assert_same, box, make_dataset, marker, shown
from tests.frames.test_cache import assert_same_epoch, entries, epoch, frames
from tests.video.kinds import packets_of
from tests.video.test_damage import zero_out
from tests.web import web  # noqa: F401
from vidlabel_data.config.text import ConfigText
from vidlabel_data.errors import MissingExtraError
from vidlabel_data.frames.cache import runs
from vidlabel_data.frames.cache.base import cache_folder
from vidlabel_data.frames.cache.entry import CachedRun
from vidlabel_data.frames.cache.formats import cache_bytes, open_cache
from vidlabel_data.frames.costs import Costs
from vidlabel_data.frames.cuts import Cut
from vidlabel_data.frames.drawing import Videos
from vidlabel_data.selection.pinning import pin
from vidlabel_data.tools.fill_cache import CacheFilling
from vidlabel_data.video.pyav import short_runs

pytestmark = pytest.mark.filterwarnings("ignore:The cache .* is full")


def compact(dataset, folder, **options):
    return frames(dataset, cache=folder, cache_format="compact", **options)


def images(dataset, **options):
    """By video, view, track and frame."""
    found = {}
    for batch in vd.make_loader(dataset, **{"batch_size": 32} | options):
        tracks = batch["track_ids"].tolist() if dataset.selection.options.follow else [0] * len(batch["image"])
        names = zip(batch["video_id"], batch["view_id"], tracks, batch["frame_index"].tolist(), strict=True)
        found |= {name: x for name, x, pad in zip(names, batch["image"], batch["is_padding"], strict=True) if not pad}
    return found


def error(one, other):
    return float((torch.as_tensor(one).float() - torch.as_tensor(other)).abs().mean())


def stored_bytes(folder):
    return sum(path.stat().st_size for path in entries(folder))


@pytest.fixture(scope="module")
def long_runs(tmp_path_factory):
    """Runs of 50 frames. One track has a gap, the other begins late, and two views follow them over other times."""
    rows = [box(n, (n / 2, 36, n / 2 + 20, 56), track_id=0) for n in range(70) if not 20 < n < 27]
    rows += [box(n, (70, 2 + n / 3, 95, 22 + n / 3), track_id=1) for n in range(9, 45)]
    views = [
        {"view_id": "early", "video_id": "a", "frame_range": [0, 40]},
        {"view_id": "late", "video_id": "a", "frame_range": [5, 69]},
        {"view_id": "odd", "video_id": "a", "region": {"x": 3, "y": 5, "width": 41, "height": 27}},
    ]
    return make_dataset(tmp_path_factory.mktemp("long-runs"), {"a": rows}, views=views, frames=70, gop=50)


@pytest.fixture(scope="module")
def expected(street, tmp_path_factory):
    return epoch(compact(street, tmp_path_factory.mktemp("cache")))[0]


def test_workers_decode_each_frame_once_and_then_never(street, expected, tmp_path):
    for decodes in (180, 0):
        batches, decoded = epoch(compact(street, tmp_path), num_workers=2)
        assert decoded == decodes
        assert {int(n) for batch in batches for n in batch["frame_index"]} == set(range(60))
        assert all(
            shown(x) == n for batch in batches for x, n in zip(batch["image"], batch["frame_index"], strict=True)
        )
    assert len(entries(tmp_path)) == 3 and stored_bytes(tmp_path) < 180 * 3 * 64 * 96 / 10
    assert_same_epoch(epoch(compact(street, tmp_path))[0], expected)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"views": "*", "short_side": 33},
        {"output_size": (51, 51), "fit": "letterbox"},
        {"views": ["early", "late"], "follow": True, "frames": "annotated", "output_size": (32, 32)},
    ],
)
def test_an_image_is_the_same_however_it_came(long_runs, tmp_path, monkeypatch, options):
    raw, cold = images(frames(long_runs, **options)), images(compact(long_runs, tmp_path / "a", **options))
    assert raw.keys() == cold.keys() and all(0 < error(cold[name], raw[name]) < 6 for name in raw)
    size = stored_bytes(tmp_path / "a")
    monkeypatch.setattr(runs, "_PASS_BYTES", 1)
    for other in (
        images(compact(long_runs, tmp_path / "a", **options), shuffle="uniform"),
        images(compact(long_runs, tmp_path / "b", step=17, **options)),
        images(compact(long_runs, tmp_path / "b", **options), shuffle=True, memory="100KB"),
        images(compact(long_runs, tmp_path / "c", cache_size="1KB", **options), shuffle=True),
    ):
        assert other and all(torch.equal(image, cold[name]) for name, image in other.items())
    assert (stored_bytes(tmp_path / "a"), stored_bytes(tmp_path / "b"), entries(tmp_path / "c")) == (size, size, [])


def test_clips_show_the_frames_of_a_frame_dataset(long_runs, tmp_path):
    single = images(compact(long_runs, tmp_path / "frames"))
    options = {"length": 4, "stride": 7, "jitter": True, "cache": tmp_path / "clips", "cache_format": "compact"}
    for batch in epoch(vd.ClipDataset(long_runs, release="latest", **options), shuffle=True)[0]:
        for image, frame in zip(batch["video"].flatten(0, 1), batch["frame_index"].flatten().tolist(), strict=True):
            assert torch.equal(image, single["a", None, 0, frame])


def test_letterbox_bars_are_black(long_runs, tmp_path):
    image = compact(long_runs, tmp_path, output_size=(48, 50), fit="letterbox")[7]["image"]
    assert not image[:, :9].any() and not image[:, 41:].any() and shown(image[:, 9:41]) == 7


def test_regions_are_drawn_into_slices(long_runs, tmp_path):
    dataset, batch = compact(long_runs, tmp_path), np.zeros((3, 3, 30, 50), np.uint8)
    cache = open_cache(cache_folder(dataset.selection.options), dataset.selection, dataset.samples, Costs())
    wanted = [(61, (5, 33, 41, 27)), (2, (0, 0, 96, 64)), (61, (50, 1, 40, 20))]
    assert cache.draw([Cut(*each, out[:, 5:25, :40]) for each, out in zip(wanted, batch, strict=True)]) == {}
    for (frame, (x, y, width, height)), out in zip(wanted, batch, strict=True):
        part = frames(long_runs)[frame]["image"][None, :, y : y + height, x : x + width].float()
        assert (
            error(
                out[:, 5:25, :40], torch.nn.functional.interpolate(part, (20, 40), mode="bilinear", antialias=True)[0]
            )
            < 7
        )
    assert not batch[..., 40:].any() and not batch[:, :, :5].any() and cache.draw([]) == {}


def test_a_sparse_selection_stores_only_its_runs(long_runs, tmp_path):
    images(compact(long_runs, tmp_path / "all"))
    images(compact(long_runs, tmp_path / "few", step=60))
    assert stored_bytes(tmp_path / "few") < stored_bytes(tmp_path / "all") / 2


@pytest.mark.parametrize(("gop", "large_image"), [(1, 10**6), (17, 10**6), (600, 1)])
def test_every_frame_has_a_place_of_its_own(tmp_path, monkeypatch, gop, large_image):
    monkeypatch.setattr(runs, "_LARGE_IMAGE", large_image)
    dataset = make_dataset(tmp_path, {"a": [marker(0, 1)]}, frames=531, gop=gop, size=(24, 16))
    for decodes in (531, 0):
        batches, decoded = epoch(compact(dataset, tmp_path / "cache"), shuffle=False, batch_size=531)
        assert decoded == decodes and [shown(image) for image in batches[0]["image"]] == list(range(531))
    assert len(entries(tmp_path / "cache")) == 2


@pytest.mark.filterwarnings("ignore:Skipping samples")
def test_a_damaged_frame_costs_no_other(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (24, 64, 96, 3), np.uint8)
    dataset = make_dataset(tmp_path, {"a": [marker(0, 1)]}, frames=24, bframes=1, draw=lambda n, _: noise[n])
    packets = packets_of(path := tmp_path / "videos/a.mp4")
    zero_out(path, packets[2], 0.3, 0.9)  # nothing refers to it
    zero_out(path, packets[17], 0.3, 0.9)
    skipping = {"on_error": "skip", "max_skipped": 1}
    raw = images(frames(dataset, verify=False), **skipping)
    cold, *others = (
        images(compact(dataset, tmp_path / folder, verify=False, cache_size=size), **skipping)
        for folder, size in [("cache", "1GB"), ("cache", "1GB"), ("full", "1KB")]
    )
    assert 12 < len(raw) < 23 and raw.keys() == cold.keys() and all(error(cold[x], raw[x]) < 20 for x in raw)
    for other in others:
        assert_same(other, cold)
    with pytest.raises(vd.VideoError, match="frame 1 of video 'a'"):
        compact(dataset, tmp_path / "cache", verify=False)[1]
    assert CacheFilling(compact(dataset, tmp_path / "cache", verify=False)).run(0, lambda *_: None).images_absent == (
        24 - len(raw)
    )


def test_a_passing_fault_leaves_no_trace(street, expected, tmp_path, monkeypatch):
    sound, dataset = Videos.images, compact(street, tmp_path)
    with monkeypatch.context() as faulty:
        fault = vd.VideoError("Input/output error")
        faulty.setattr(Videos, "images", lambda *x: ((key, fault if key > 5 else y) for key, y in sound(*x)))
        with pytest.raises(vd.VideoError, match="Input/output"):
            dataset[0]
    assert shown(dataset[7]["image"]) == 7
    assert_same_epoch(epoch(dataset)[0], expected)


def test_other_pixels_never_get_a_stale_entry(tmp_path):
    rows = [box(n, (n, 36, n + 20, 56), track_id=0, origin="model" if 2 < n < 9 else "human") for n in range(12)]
    rows[5]["box"] = (60, 0, 90, 30)
    dataset, follow = (
        make_dataset(tmp_path, {"a": rows}, frames=12),
        {"follow": {"max_gap": 9}, "output_size": (16, 16)},
    )
    variants = [
        {"output_size": (16, 16)},
        {"output_size": (16, 16), "fit": "crop"},
        follow,
        follow | {"origins": "human"},
    ]
    for number, options in enumerate(variants):
        alone = epoch(compact(dataset, tmp_path / str(number), **options))[0]
        assert_same_epoch(epoch(compact(dataset, tmp_path / "shared", **options))[0], alone)
        assert_same_epoch(
            epoch(frames(dataset, cache=tmp_path / "shared", **options))[0], epoch(frames(dataset, **options))[0]
        )


def test_a_swapped_video_is_refused_although_it_is_cached(tmp_path):
    dataset = make_dataset(tmp_path, {"a": [], "b": []}, frames=12)
    compact(dataset, tmp_path / "cache", videos="a")[3]
    shutil.copy(tmp_path / "videos/b.mp4", tmp_path / "videos/a.mp4")
    with pytest.raises(vd.VideoError, match="is not the file"):
        compact(dataset, tmp_path / "cache", videos="a")[3]


def test_another_encoder_has_its_own_entries(street, tmp_path, monkeypatch, request):
    request.addfinalizer(short_runs.encoder_version.cache_clear)
    epoch(compact(street, tmp_path, videos="a"))
    monkeypatch.setitem(short_runs._X264, "crf", 30)
    short_runs.encoder_version.cache_clear()
    assert epoch(compact(street, tmp_path, videos="a"))[1] == 60


def test_what_cannot_be_coded_is_named(street, tmp_path, monkeypatch):
    with pytest.raises(vd.ConfigError, match=r"side of 9,000.*Set short_side"):
        compact(street, tmp_path, output_size=(9000, 2))[0]
    monkeypatch.setattr(av, "codecs_available", av.codecs_available - {"libx264"})
    short_runs.encoder_version.cache_clear()
    with pytest.raises(MissingExtraError, match="needs the encoder libx264"):
        compact(street, tmp_path)


@pytest.mark.parametrize(
    "harm",
    [
        lambda data, _: data[:100],
        lambda data, _: data[:-1],
        lambda data, _: b"\xff" * len(data),
        lambda data, _: data[:-3] + b"bad",
        lambda _, other: other,
    ],
)
def test_a_damaged_entry_costs_only_its_decode(street, expected, tmp_path, harm):
    epoch(compact(street, tmp_path))
    path, other, _ = entries(tmp_path)
    path.write_bytes(harm(path.read_bytes(), other.read_bytes()))
    batches, decoded = epoch(compact(street, tmp_path))
    assert_same_epoch(batches, expected)
    assert 12 <= decoded <= 60 and epoch(compact(street, tmp_path))[1] == 0


def die_while_writing(dataset):
    write = CachedRun.write

    def torn(place, data):
        write(place, data)
        os.truncate(place.path, os.stat(place.path).st_size - 50)  # noqa: PTH116
        os.kill(os.getpid(), signal.SIGKILL)

    CachedRun.write = torn
    dataset[0]


def test_a_killed_writer_leaves_no_lock_and_no_wrong_frame(street, expected, tmp_path):
    process = multiprocessing.get_context("fork").Process(target=die_while_writing, args=[compact(street, tmp_path)])
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL and entries(tmp_path)
    assert_same_epoch(epoch(compact(street, tmp_path))[0], expected)


def test_a_full_disk_changes_no_sample(street, expected, tmp_path, monkeypatch):
    def no_space(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(CachedRun, "write", no_space)
    with pytest.warns(vd.VidlabelWarning, match="cannot be written"):
        batches, decoded = epoch(compact(street, tmp_path))
    assert_same_epoch(batches, expected)
    assert decoded <= 180 + 24


def test_the_folder_may_be_deleted_at_any_time(street, tmp_path):
    dataset = compact(street, tmp_path / "cache")
    before = dataset[5]
    shutil.rmtree(tmp_path / "cache")
    assert_same(dataset[5], before)
    assert entries(tmp_path)


def test_the_size_is_bounded_and_a_raw_cache_gives_way(street, expected, tmp_path):
    epoch(compact(street, tmp_path / "whole"))
    limit = stored_bytes(tmp_path / "whole") * 2 // 3
    epoch(frames(street, cache=tmp_path / "small", output_size=(12, 8)))
    assert stored_bytes(tmp_path / "small") > limit / 4
    epoch(compact(street, tmp_path / "small", cache_size=limit), num_workers=2)
    assert 0.7 * limit < stored_bytes(tmp_path / "small") <= limit
    assert all(path.name.startswith("fixed") for path in entries(tmp_path / "small"))
    assert_same_epoch(epoch(compact(street, tmp_path / "small", cache_size=limit))[0], expected)


@pytest.mark.parametrize("options", [{}, {"follow": True, "output_size": (32, 32)}])
def test_filling_ahead_takes_about_the_estimate(street, tmp_path, options):
    dataset = compact(street, tmp_path, **options)
    estimate = cache_bytes(dataset.selection, dataset.samples)
    assert not list(tmp_path.iterdir())
    filled = [CacheFilling(dataset, rank, 2).run(rank, lambda *_: None) for rank in (0, 1, 0)]
    assert sum(x.frames_decoded for x in filled) == 180 and not any(x.images_absent for x in filled)
    assert stored_bytes(tmp_path) == pytest.approx(estimate, rel=0.15) and epoch(dataset)[1] == 0


def test_a_remote_video_is_fetched_once_and_again_when_it_is_replaced(web, tmp_path):  # noqa: F811
    dataset = vd.Dataset.create(tmp_path / "dataset")
    dataset.add_labels(["jump"])
    dataset.add_video(web.put_video("a.mp4"), video_id="a")
    dataset.add_annotations([marker(0, 1)], video_id="a")
    dataset.build()
    for first, decodes in [(0, 12), (0, 0), (100, 12)]:
        web.put_video("a.mp4", first)
        remote = compact(dataset, tmp_path / "cache", allow_urls=True, verify=False)
        before = web.downloads()
        (batch,), decoded = epoch(remote, shuffle=False, batch_size=12)
        assert (decoded, shown(batch["image"][3])) == (decodes, first + 3)
        assert decodes or web.downloads() == before


def test_the_format_is_locked_and_part_of_a_state(street, tmp_path):
    path, text = tmp_path / "run.yaml", f"dataset: {street.root}\nrelease: {street.release('latest').release_id}\n"
    path.write_text(f"{text}cache: one\ncache_format: raw")
    pin(ConfigText(path))
    assert "cache_format" not in path.with_suffix(".lock").read_text()
    state = vd.load_config(path).loader("all").state_dict()
    assert "cache_format" not in repr(state)
    path.write_text(f"{text}cache: one\ncache_format: compact")
    with pytest.raises(vd.ConfigError, match="cache_format was the default and is now 'compact'"):
        vd.load_config(path).dataset("all")
    pin(ConfigText(path))
    path.write_text(f"{text}cache: another\ncache_format: compact")
    with pytest.raises(vd.ConfigError, match="cache_format"):
        vd.load_config(path).loader("all").load_state_dict(state)


@pytest.mark.parametrize("clip", [{}, {"length": 3, "stride": 5}, {"length": 3, "step": 1}])
def test_random_crops_are_those_of_the_video_cold_warm_or_full(long_runs, tmp_path, clip):
    pytest.importorskip("torchvision")

    def batches(**options):
        recipe = [{"RandomResizedCrop": {"size": 24, "scale": [0.3, 1]}}, "RandomHorizontalFlip"]
        kind, key = (vd.ClipDataset, "video") if clip else (vd.FrameDataset, "image")
        dataset = kind(
            long_runs, release="latest", output_size=(64, 64), fit="letterbox", augment=recipe, **clip | options
        )
        return torch.cat([batch[key] for batch in epoch(dataset, shuffle=True)[0]])

    options = {"cache": tmp_path / "cache", "cache_format": "compact"}
    cold = batches(**options)
    assert all(error(one, other) < 8 for one, other in zip(cold, batches(), strict=True))
    assert torch.equal(batches(**options), cold)
    assert torch.equal(batches(**options | {"cache": tmp_path / "full", "cache_size": "1KB"}), cold)
