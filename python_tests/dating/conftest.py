import pytest

from temporal_fast import AD3

from .corpus import documents, train


@pytest.fixture(scope="session")
def shipped():
    return AD3.from_pretrained("wiki-events", device="cpu")


@pytest.fixture(scope="session")
def small():
    """The default members, trained on 48 made-up documents."""
    return train(documents(12), members=None)
