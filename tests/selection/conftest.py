import shutil

import pytest

from tests.selection.many import make_many
from vidlabel_data.store import Dataset


@pytest.fixture(scope="session")
def many_folder(tmp_path_factory):
    return make_many(tmp_path_factory.mktemp("many"))


@pytest.fixture
def many(many_folder, tmp_path):
    """A copy of its own, with the footage inside."""
    return Dataset.open(shutil.copytree(many_folder, tmp_path / "dataset"))
