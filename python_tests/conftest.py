import os
import tempfile
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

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


def _mend_old_interpreter():
    """Triton 3.6 calls `int` on arrays of one element, which NumPy refuses from 2.4 on."""
    from triton.runtime import interpreter

    patch_tensor = interpreter._patch_lang_tensor

    def patch_index_too(tensor, scope):
        patch_tensor(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: int(self.handle.data.item()))

    interpreter._patch_lang_tensor = patch_index_too


if find_spec("triton") and version("triton").startswith("3.6."):
    _mend_old_interpreter()

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_folder():
    """The outside corpora: `dating/`, `ud/`, `timeml/` and `anafora/`."""
    folder = os.environ.get("TEMPORAL_FAST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set TEMPORAL_FAST_DATA to the folder of outside corpora")
    return Path(folder)
