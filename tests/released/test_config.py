"""A config that the first release pinned runs from its lock, and splits by fraction keep their videos."""

import contextlib
import json
import shutil

import pytest

import vidlabel_data as vd
from tests.released.stored_files import DATASET, STORED, assert_holds, in_brief, open_samples, recorded
from tests.released.test_names import run_command
from tests.released.test_orders import content, with_draws

pytestmark = pytest.mark.filterwarnings("error::vidlabel_data.VidlabelWarning")
SPLITS = ["train", "val", "views", "tracks"]
GROUPS = {"by file": None, "by match": "^[a-z]+", "by groups": r"^(.).*?(\d?)$"}


def beginning(folder, split):
    loader = vd.load_config(folder / "run.yaml").loader(split, transform=with_draws)
    described = loader.dataset.describe()
    batches = [batch for _, batch in zip(range(3), loader, strict=False)]
    return described | {"versions": {}, "steps": len(loader), "batches": in_brief(content(batches))}


def eighths(group_by):
    """The videos in each eighth of the range of fractions."""
    parts = []
    for part in range(8):
        try:
            parts.append(open_samples(fraction=(part / 8, (part + 1) / 8), group_by=group_by, frames="all").video_ids)
        except vd.ConfigError:
            parts.append([])
    return parts


def record():
    splits = {split: beginning(STORED, split) for split in SPLITS}
    return splits | {name: eighths(group_by) for name, group_by in GROUPS.items()}


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(DATASET, tmp_path / "dataset")
    for name in ("run.yaml", "run.lock"):
        shutil.copy(STORED / name, tmp_path)
    return tmp_path


@pytest.mark.parametrize("split", SPLITS)
def test_a_released_lock_gives_its_run_without_a_warning(split):
    config = vd.load_config(STORED / "run.yaml")
    assert config.is_pinned and config.splits == SPLITS
    assert_holds(beginning(STORED, split), recorded("config")[split])


def test_a_released_lock_outlasts_changes_to_the_dataset(copy):
    dataset = vd.Dataset.open(copy / "dataset")
    dataset.add_view(vd.View(view_id="left", video_id="ann_1", frame_range=(50, 60)), replace=True)
    dataset.delete_annotations(label="fly")
    dataset.build()
    with pytest.warns(vd.VidlabelWarning, match="using the lock"):
        assert_holds(beginning(copy, "views"), recorded("config")["views"])


def test_a_released_lock_binds_the_options_that_it_did():
    config = vd.load_config(STORED / "run.yaml")
    free = {"augment": [], "verify": False, "backend": "av", "roots": [DATASET], "cache_size": "1MB"}
    assert len(config.dataset("train", **free)) == recorded("config")["train"]["counts"]["samples"]
    with contextlib.suppress(ImportError):  # decord need not be installed: the lock is checked first
        config.dataset("train", backend="decord")
    for change in ({"jitter": False}, {"length": 5}, {"output_size": (8, 8)}, {"min_visibility": 0.5}):
        with pytest.raises(vd.ConfigError, match="no longer fits its lock"):
            config.dataset("train", **change)


def test_pinning_again_keeps_all_that_the_released_lock_says(copy):
    (copy / "run.lock").unlink()
    run_command("pin", copy / "run.yaml")
    assert_holds(*(json.loads((folder / "run.lock").read_bytes()) for folder in (copy, STORED)))
    assert (copy / "run.yaml").read_bytes() == (STORED / "run.yaml").read_bytes()
    assert b"ingested_at" not in (copy / "run.lock").read_bytes()


@pytest.mark.parametrize("name", GROUPS)
def test_videos_keep_their_fraction(name):
    assert eighths(GROUPS[name]) == recorded("config")[name]


def test_splits_override_the_top_level_as_released(tmp_path):
    top = f"dataset: {DATASET}\nrelease: latest\nvideos: bob_2\nshort_side: 8\nclip: {{length: 3, stride: 2}}\n"
    (tmp_path / "one.yaml").write_text(top)
    assert vd.load_config(tmp_path / "one.yaml").splits == ["all"]
    (tmp_path / "two.yaml").write_text(top + "splits: {a: {output_size: [6, 4], clip: {fps: 5}}, b: {clip: null}}")
    config = vd.load_config(tmp_path / "two.yaml")
    assert config.dataset("a")[0]["frame_index"].diff().tolist() == [5, 5]
    assert config.dataset("a")[0]["video"].shape == (3, 3, 4, 6)
    assert config.dataset("b")[0]["image"].shape == (3, 8, 12)
