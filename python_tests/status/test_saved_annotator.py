"""A joint model reads its annotator's hidden states, so it must outlive the shipped annotator."""

import copy
import shutil

import pytest
import torch

from python_tests.cli.running import run
from temporal_fast import Annotator, EventStatus, InputError
from temporal_fast._models.location import SHIPPED

from .corpus import by_tense, small, write_jsonl

TEXT = "The mill closed in May. It will open again next year."


@pytest.fixture(scope="module")
def model(train, annotator):
    """A model of an earlier release, whose annotator is not today's."""
    predictor = copy.deepcopy(annotator._predictor)
    with torch.no_grad():
        predictor.network.words.neg_()
    earlier = Annotator(predictor, device="cpu")
    assert earlier.fingerprint != annotator.fingerprint
    return train(by_tense(4), small("joint", epochs=1), annotator=earlier)


@pytest.fixture
def folder(model, tmp_path):
    model.save_pretrained(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.filterwarnings("error::temporal_fast.TemporalFastWarning")
def test_it_opens_with_its_own_annotator(model, folder, annotator):
    loaded, spans = EventStatus.from_pretrained(folder, device="cpu"), [(9, 15), (32, 36)]
    assert loaded.predict(TEXT, spans) == model.predict(TEXT, spans)
    assert loaded.fingerprint == model.fingerprint
    with pytest.raises(InputError, match="name no other annotator"):
        EventStatus.from_pretrained(folder, annotator=annotator)


def test_every_command_opens_it(folder, tmp_path):
    corpus = write_jsonl(tmp_path / "news.jsonl", by_tense(1))
    for words in (
        ("status", "--model"),
        ("evaluate", "--model"),
        ("explain", "--status-model"),
        ("experiment", "rhythm", "--predict", "-o", tmp_path / "plot.svg", "--model"),
    ):
        result = run(*words, folder, corpus)
        assert result.code == 0, result.err


def test_overwriting_replaces_the_copy_and_keeps_the_card(model, folder, train):
    (folder / "README.md").write_text("A card")
    model.save_pretrained(folder, overwrite=True)
    assert (folder / "annotator").is_dir()
    train(by_tense(4), small("normal", epochs=1)).save_pretrained(folder, overwrite=True)
    assert (folder / "README.md").exists() and not (folder / "annotator").exists()


def test_a_failure_to_save_the_copy_leaves_the_old_model(folder, shipped, model, monkeypatch):
    def full_disk(path):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(shipped.annotator, "save_pretrained", full_disk)
    with pytest.raises(InputError, match="No space left"):
        shipped.save_pretrained(folder, overwrite=True)
    assert list(folder.parent.iterdir()) == [folder]
    assert EventStatus.from_pretrained(folder, device="cpu").fingerprint == model.fingerprint


def test_each_shipped_annotator_and_status_model_find_each_other():
    first, second = (EventStatus.from_pretrained(name) for name in ("status", "status-2"))
    assert first.annotator.fingerprint == "ddaac4e2f55f6c80"
    assert second.annotator.fingerprint == Annotator.from_pretrained().fingerprint
    assert EventStatus.from_pretrained().fingerprint == second.fingerprint
    assert (first.fingerprint, second.fingerprint) == ("7da92ed45764859a", "0ead40121c4b56e7")


def test_a_lost_copy_is_named(folder):
    shutil.rmtree(folder / "annotator")
    with pytest.raises(InputError, match=r"damaged model \(annotator is missing"):
        EventStatus.from_pretrained(folder)


def test_without_a_copy_it_opens_only_with_a_shipped_or_named_annotator(shipped, model, tmp_path):
    shipped.save_pretrained(tmp_path / "shipped", copy_annotator=False)
    model.save_pretrained(tmp_path / "own", copy_annotator=False)
    assert not list(tmp_path.glob("*/annotator")) and not (SHIPPED / "status-2/annotator").exists()
    assert EventStatus.from_pretrained(tmp_path / "shipped").predict(TEXT) == shipped.predict(TEXT)
    assert EventStatus.from_pretrained(tmp_path / "own", annotator=model.annotator).predict(TEXT)
    with pytest.raises(InputError, match="reads the hidden states of annotator"):
        EventStatus.from_pretrained(tmp_path / "own")
