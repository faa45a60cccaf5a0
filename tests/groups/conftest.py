import pytest

from tests.datasets import box, make_dataset, marker


@pytest.fixture(scope="package")
def scenes(tmp_path_factory):
    """Two scenes with two cameras each. A car stands at the left edge, a person in the middle."""
    rows = [box(n, (2, 36, 22, 56)) for n in range(60)] + [box(n, (40, 36, 56, 56), "person") for n in range(60)]
    rows += [marker(10, 29), marker(50, 51, "rest")]
    return make_dataset(tmp_path_factory.mktemp("scenes"), dict.fromkeys(["s1_a", "s1_b", "s2_a", "s2_b"], rows))
