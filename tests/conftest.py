import multiprocessing
import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from tests.datasets import box, make_dataset, marker
from vidlabel_data.tools.demo import make_demo

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# From Python 3.14, workers come from a fork server. Without this, each one would spend seconds on importing torch.
multiprocessing.set_forkserver_preload(["torchvision", "vidlabel_data.loading.loader"])

# That server keeps the environment that it started in, so its workers miss what a fixture sets later.
# Their S3 clients must still ask no other machine, whether for objects or for credentials.
os.environ.update(
    AWS_ENDPOINT_URL="http://127.0.0.1:0",
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_EC2_METADATA_DISABLED="true",
)


@pytest.fixture(scope="session", autouse=True)
def private_user_cache(tmp_path_factory):
    os.environ["VIDLABEL_DATA_CACHE"] = str(tmp_path_factory.mktemp("user-cache"))


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data beside the checkout: `conformance/` and `samples/`."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "conformance").is_dir():
        pytest.skip("the reference data is not beside this checkout")
    return folder


def pytest_collection_modifyitems(config, items):
    on_card = [item for item in items if item.get_closest_marker("cuda")]
    if on_card and not torch.cuda.is_available():
        config.hook.pytest_deselected(items=on_card)
        items[:] = [item for item in items if not item.get_closest_marker("cuda")]


def pytest_runtest_setup(item):
    for module in ("decord", "h5py"):
        if item.get_closest_marker(module) and not find_spec(module):
            pytest.skip(f"{module} is not installed")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"tests may not skip in CI: {report.longrepr}"
    return report


@pytest.fixture
def sio():
    """sleap-io, kept from OpenCV, which cannot read PNG files once an earlier test has loaded decord."""
    import sleap_io

    sleap_io.set_default_image_plugin("imageio")
    yield sleap_io
    sleap_io.set_default_image_plugin(None)


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory, private_user_cache):
    folder = tmp_path_factory.mktemp("demo") / "vidlabel-demo"
    make_demo(folder)
    return folder


@pytest.fixture
def beside_demo(demo_folder, tmp_path, monkeypatch):
    """Work in a folder that holds a copy of the demo's output."""
    shutil.copytree(demo_folder, tmp_path / "vidlabel-demo")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def street(tmp_path_factory):
    """Three videos of 60 frames in runs of 12. A car in every frame; two views of `a`."""
    rows = {
        video: [box(frame, (frame, 36, frame + 20, 56), track_id=0) for frame in range(60)] + [marker(20, 29)]
        for video in "abc"
    }
    views = [
        {"view_id": "left", "video_id": "a", "region": {"x": 0, "y": 0, "width": 48, "height": 64}},
        {"view_id": "right", "video_id": "a", "region": {"x": 48, "y": 0, "width": 48, "height": 64}},
    ]
    return make_dataset(tmp_path_factory.mktemp("street"), rows, views=views)
