import pytest

import vidlabel_data as vd
from tests.batches.test_damage import ruin_keyframe
from tests.datasets import box, make_dataset
from vidlabel_data.tools.bench import advice as advising
from vidlabel_data.tools.bench import bench
from vidlabel_data.tools.bench.stages import Stages, stages_of

CROP, TURN = {"RandomResizedCrop": {"size": 32}}, {"RandomRotation": {"degrees": 10}}
TO_FLOAT = {"ToDtype": {"dtype": "float32", "scale": True}}
WORK = ("decoding", "crop, resize and colour", "cache and copying", "labels", "transforms")


def frames_of(street, **options):
    return vd.FrameDataset(street, release="latest", **options)


def tips(frames, busiest, **options):
    """The advice if all the time went to one kind of work. Real times would make the test depend on the machine."""
    loader = vd.make_loader(frames, **{"batch_size": 180, "shuffle": True} | options)
    shares = {name: float(name == busiest) for name in WORK}
    return " ".join(advising.advice(loader, shares, stages_of(frames), loader.report()["planned"]))


@pytest.mark.parametrize("device", [None, "cpu"])
def test_it_runs_the_augmentation_and_counts_a_clip_in_frames(street, device):
    clips = vd.ClipDataset(street, release="latest", length=4, augment=[CROP, TURN, TO_FLOAT])
    result = bench(vd.make_loader(clips, batch_size=16, device=device), 600, lambda *_: None)
    assert (result.samples, result.whole_epoch, result.device, result.cores) == (45, True, device, 1)
    assert result.transforms == Stages(["RandomResizedCrop"], ["RandomRotation"], ["ToDtype"])
    assert result.share_of_bare == pytest.approx(4 * result.samples_per_s / result.bare_frames_per_s, rel=0.05)


def test_damage_that_the_loader_skips_does_not_stop_it(tmp_path):
    dataset = make_dataset(tmp_path, {"a": [box(0)]})
    ruin_keyframe(tmp_path / "videos" / "a.mp4", 0)
    frames = vd.FrameDataset(dataset, release="latest", frames="all", verify=False)
    with pytest.warns(match="Skipping"):
        result = bench(vd.make_loader(frames, batch_size=30, on_error="skip", max_skipped=1), 600, lambda *_: None)
    assert (result.samples, result.share_of_bare) == (60, None)


def test_a_crop_that_stands_too_late_is_named_and_folds_once_moved(street):
    assert "put RandomResizedCrop before it" in tips(frames_of(street, augment=[TURN, CROP]), "transforms")
    assert "cannot be folded" not in tips(frames_of(street, augment=[CROP, TURN]), "transforms")
    assert "set short_side" in tips(frames_of(street, augment=[TURN]), "transforms")
    padding_crop = {"RandomCrop": {"size": 32, "padding": 4}}
    assert not stages_of(frames_of(street, augment=[TURN, padding_crop])).could_fold


def test_a_device_is_advised_only_for_a_tail_that_takes_time(street):
    with_tail = frames_of(street, augment=[CROP, TO_FLOAT])
    assert "`device: cuda`. These then run there: ToDtype." in tips(with_tail, "transforms")
    assert "device" not in tips(with_tail, "decoding") + tips(frames_of(street, augment=[CROP]), "transforms")


def test_the_compact_cache_is_advised_where_raw_frames_do_not_fit(street, tmp_path):
    raw_bytes = 180 * 3 * 32 * 48
    fits, too_small = ({"short_side": 32, "cache_size": size} for size in (raw_bytes, raw_bytes - 1))
    assert tips(frames_of(street, **fits), "decoding").startswith("Set `cache: FOLDER`: later epochs")
    assert "still filling" in tips(frames_of(street, cache=tmp_path, **fits), "decoding")
    for cache in (None, tmp_path):
        assert "`cache_format: compact`" in tips(frames_of(street, cache=cache, **too_small), "decoding")
    assert not tips(frames_of(street, cache=tmp_path, **too_small), "cache and copying")


def test_the_fast_order_is_advised_only_where_samples_share_runs(street):
    assert "`shuffle: true`" in tips(frames_of(street), "decoding", shuffle="uniform")
    assert "`shuffle: true`" not in tips(frames_of(street, anchor="video"), "decoding", shuffle="uniform")


def test_the_cost_of_shared_runs_and_the_mixing_of_an_old_order_are_named(street):
    frames, layout = frames_of(street), {"batch_size": 12, "rank": 0, "world_size": 5}
    newest, old = tips(frames, "labels", **layout), tips(frames, "labels", order_version=1, **layout)
    assert "share them to mix well" in newest and "remove `order_version`" not in newest
    assert "share them to mix well" not in old and "remove `order_version`" in old
