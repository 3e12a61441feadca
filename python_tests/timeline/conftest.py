import pytest

from temporal_fast import Timeline


@pytest.fixture(scope="session")
def model():
    return Timeline.from_pretrained(device="cpu")
