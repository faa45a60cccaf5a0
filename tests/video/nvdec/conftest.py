import pytest

from vidlabel_data.video.nvdec import driver


@pytest.fixture(params=["stand-in", pytest.param("card", marks=pytest.mark.cuda)])
def any_card(request):
    """The test runs on the stand-in, and again on a GPU where there is one."""
    return request.getfixturevalue("stand_in_card") if request.param == "stand-in" else driver.driver_for()
