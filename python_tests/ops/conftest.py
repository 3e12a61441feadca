import pytest
import torch

from ..interpreter import patch_once_per_launch
from .checking import BACKENDS

patch_once_per_launch()


def _parameters(*names):
    return [pytest.param(name, marks=[pytest.mark.cpp] if name == "cpp" else []) for name in names]


def _available(name):
    backend = BACKENDS[name]
    if backend.obstacle:
        pytest.skip(backend.obstacle)
    return backend


@pytest.fixture(params=_parameters("cpp", "triton", "cuda"))
def backend(request):
    """Each backend that has kernels."""
    return _available(request.param)


@pytest.fixture(params=_parameters("reference", "cpp", "triton", "cuda"))
def any_backend(request):
    return _available(request.param)


@pytest.fixture
def threads():
    """Sets the number of torch's threads until the test ends."""
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
