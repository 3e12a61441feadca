import os
import tempfile
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

from .interpreter import mend_old_interpreter

os.environ["HF_HUB_OFFLINE"] = "1"
# What the tests learn of a GPU must neither come from the user's cache nor stay in it.
_CACHE = tempfile.TemporaryDirectory()
os.environ.setdefault("TEMPORAL_FAST_CACHE", _CACHE.name)
if not torch.cuda.is_available():
    # Triton and temporal_fast.ops read this once, when they are imported.
    os.environ["TRITON_INTERPRET"] = "1"
if "PYTEST_XDIST_WORKER" in os.environ:
    # The workers already fill the cores. The variable reaches the processes that tests start.
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)


mend_old_interpreter()

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "data_folder" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def data_folder():
    """The outside corpora: `dating/`, `ud/`, `timeml/` and `anafora/`."""
    folder = os.environ.get("TEMPORAL_FAST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set TEMPORAL_FAST_DATA to the folder of outside corpora")
    return Path(folder)
