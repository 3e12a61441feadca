import pytest

from temporal_fast import Annotator


@pytest.fixture(scope="session")
def annotator():
    return Annotator.from_pretrained(device="cpu")
