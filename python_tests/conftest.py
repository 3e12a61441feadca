import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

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
