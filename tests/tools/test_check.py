import pytest

from tests.datasets import box, make_dataset
from vidlabel_data.cli.console import progress_bar
from vidlabel_data.config.text import ConfigText
from vidlabel_data.tools.check import check


@pytest.mark.parametrize("clip", ["null", "{length: 2}"])
@pytest.mark.parametrize(
    ("augment", "fails"), [("[]", True), ("[RandomHorizontalFlip]", True), ("[Resize: {size: [16, 16]}]", False)]
)
def test_sizes_are_judged_after_augmentation(tmp_path, clip, augment, fails):
    views = [
        {"view_id": f"v{width}", "video_id": "a", "region": {"x": 0, "y": 0, "width": width, "height": 48}}
        for width in (32, 48)
    ]
    make_dataset(tmp_path, {"a": [box(2)]}, views=views, frames=4)
    (path := tmp_path / "run.yaml").write_text(
        f"dataset: dataset\nrelease: latest\nviews: v*\nloader: {{batch_size: 2}}\nclip: {clip}\naugment: {augment}\n"
    )
    expected = ["all: Samples of different sizes ('32x48', '48x48') cannot share a batch. Set output_size."]
    assert check(ConfigText(path), progress_bar).errors == (expected if fails else [])
