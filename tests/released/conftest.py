import pytest
import torch


@pytest.fixture(scope="package", autouse=True)
def one_thread():
    """On a busy machine, torch's threads wait for each other far longer than these tiny tensors take."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
