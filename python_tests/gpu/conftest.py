import pytest
import torch

from ..interpreter import patch_once_per_launch

patch_once_per_launch()


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def _exact_cudnn():
    """The fallback is held to float32's bound, which cuDNN's default of TF32 would miss."""
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield
