import pytest
import torch


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def pytest_collection_finish(session):
    """As in the C++ tests, a run of only GPU tests ends with 77 where there is no GPU."""
    needy = [item for item in session.items if item.get_closest_marker("gpu")]
    if needy and not torch.cuda.is_available():
        if len(needy) == len(session.items):
            pytest.exit("there is no GPU", returncode=77)
        for item in needy:
            item.add_marker(pytest.mark.skip(reason="there is no GPU"))
