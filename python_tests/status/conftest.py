import pytest

from temporal_fast import Annotator, EventStatus


@pytest.fixture(scope="package")
def annotator():
    return Annotator.from_pretrained(device="cpu")


@pytest.fixture(scope="package")
def shipped(annotator):
    return EventStatus.from_pretrained(annotator=annotator, device="cpu")


@pytest.fixture(scope="package")
def train(annotator):
    def train(documents, config, valid=None, **options):
        options = {"annotator": annotator, "device": "cpu", "progress": False, **options}
        return EventStatus.train_on(documents, valid, config, **options)

    return train
