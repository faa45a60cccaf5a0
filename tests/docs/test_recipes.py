"""Every config in `configs/recipes` runs as it stands. The tests of its options check what it gives."""

import shutil
import warnings
from pathlib import Path

import pytest

import vidlabel_data as vd
from tests.datasets import box, make_dataset, marker
from vidlabel_data.cli import main

ROOT = Path(__file__).parents[2]
NAMES = sorted(path.name for path in (ROOT / "configs/recipes").glob("*.yaml"))


@pytest.mark.parametrize("name", NAMES)
def test_a_recipe_is_pinned_checked_and_loaded(name, beside_demo):
    path = shutil.copytree(ROOT / "configs/recipes", Path("configs/recipes")) / name
    if name == "ava.yaml":  # in place of the example's mice, which take long to make
        rows = [box(9, track_id=0), marker(5, 12, track_id=0)]
        make_dataset(beside_demo / "data/classify_behaviour", {"a": rows}, frames=20)
    with warnings.catch_warnings(action="error", category=vd.VidlabelWarning):
        for command in ("pin", "check"):
            with pytest.raises(SystemExit, match=r"^0$"):
                main([command, str(path)])
        config = vd.load_config(path)
        assert config.is_pinned
        for split in config.splits:
            assert not next(iter(config.loader(split)))["is_padding"].any()
