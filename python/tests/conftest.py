import logging
import os

import pytest
import torch

import weft.torch
from weft.torch import _operators

GPU = pytest.param("cuda", marks=pytest.mark.gpu)


def placed(name, monkeypatch):
    """With "host", CPU tensors take the way of CUDA tensors, and end at weft's host executor."""
    monkeypatch.setattr(_operators, "on_host", name == "host")
    if name != "cpu":
        assert _operators.compiled() is not None
    return "cuda" if name == "cuda" else "cpu"


@pytest.fixture(params=["cpu", "host", GPU])
def device(request, monkeypatch):
    return placed(request.param, monkeypatch)


@pytest.fixture(params=["host", GPU])
def weft_device(request, monkeypatch):
    """Only those on which weft runs the norms."""
    return placed(request.param, monkeypatch)


@pytest.fixture(params=["convert", "enable"])
def way(request):
    return request.param


@pytest.fixture
def on_host(monkeypatch):
    placed("host", monkeypatch)


@pytest.fixture
def reasons(caplog):
    """What `convert` logs, at every level."""
    caplog.set_level(logging.DEBUG, "weft")
    return caplog


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(0)
    yield
    weft.torch.disable()


@pytest.fixture(autouse=True, scope="session")
def shared_cache(tmp_path_factory):
    """The ops that are built from source share one cache, which is the user's only if WEFT_CACHE_DIR says so."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WEFT_CACHE_DIR", os.environ.get("WEFT_CACHE_DIR") or str(tmp_path_factory.mktemp("built")))
        yield


def pytest_configure():
    torch.backends.cudnn.allow_tf32 = False


def pytest_collection_finish(session):
    """As in the C++ tests, a run of only GPU tests ends with 77 where there is no GPU."""
    needy = [item for item in session.items if item.get_closest_marker("gpu")]
    if needy and not torch.cuda.is_available():
        if len(needy) == len(session.items):
            pytest.exit("there is no GPU", returncode=77)
        for item in needy:
            item.add_marker(pytest.mark.skip(reason="there is no GPU"))
