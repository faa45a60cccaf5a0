import warnings

import pytest

import vidlabel_data as vd
from tests.videos import write_video


@pytest.fixture
def data(tmp_path):
    """An empty dataset. A warning that the test does not expect fails it."""
    with warnings.catch_warnings(action="error", category=vd.VidlabelWarning):
        yield vd.Dataset.create(tmp_path / "out" / "data")


@pytest.fixture(scope="session")
def encoded(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("encoded"), {}

    def encoded(frames):
        if frames not in made:
            made[frames] = write_video(folder / f"{frames}.mp4", frames, rate=2).read_bytes()
        return made[frames]

    return encoded


@pytest.fixture
def put(tmp_path, encoded):
    """Writes videos of two frames a second. Each ends in a `free` box with its name, so that no two are one."""

    def put(*names, frames=2):
        for name in names:
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(encoded(frames) + (8 + len(name.encode())).to_bytes(4) + b"free" + name.encode())

    return put
