"""Hugging Face encoders and embeddings, teachers, and calibration."""

import random
import shutil
from dataclasses import replace

import numpy as np
import pytest

from temporal_fast import EventStatus, InputError
from temporal_fast.formats import write_corpus
from temporal_fast.status import StatusConfig
from temporal_fast.text import STATUSES

from ..cli.running import run
from ..models.tiny_encoder import save_tiny_encoder
from .corpus import by_tense, small


@pytest.fixture
def encoder(tmp_path):
    return save_tiny_encoder(tmp_path / "encoder")


def relabelled(documents, change):
    return [
        replace(one, events=[event._replace(status=change(event.status)) for event in one.events])
        for one in documents
    ]


@pytest.mark.slow
def test_an_encoder_learns_and_needs_no_download_later(train, annotator, encoder, tmp_path):
    config = StatusConfig(encoder=encoder, epochs=25, learning_rate=0.02)
    model, test = train(by_tense(28), config), by_tense(5, 1)
    assert model.evaluate(test)["overall"]["macro"]["f1"] > 0.9
    model.save_pretrained(tmp_path / "model")
    shutil.rmtree(encoder)
    loaded = EventStatus.from_pretrained(tmp_path / "model", annotator=annotator, device="cpu")
    assert loaded.predict(test) == model.predict(test) and loaded.predict("") == []
    assert loaded.fingerprint == model.fingerprint
    assert loaded.predict(test[0], test[0].events[::-1]) == loaded.predict(test[0])[::-1]


@pytest.mark.parametrize("kind", ["status model", "annotator"])
def test_a_student_learns_the_status_that_only_its_teacher_knows(train, shipped, annotator, kind):
    labelled = relabelled(by_tense(6), lambda status: None if status == "AFTER" else status)
    texts = [document.text for document in by_tense(30, 2)]
    config, teacher = small("joint", epochs=3), annotator if kind == "annotator" else shipped
    models = train(labelled, config), train(labelled, config, teacher=teacher, unlabelled=texts)
    alone, taught = (model.evaluate(by_tense(5, 1))["overall"]["AFTER"] for model in models)
    assert alone["recall"] < 0.1 and taught["recall"] > 0.9


def test_a_teacher_and_its_text_go_together(train, shipped):
    with pytest.raises(InputError, match="needs unlabelled text"):
        train(by_tense(3), small("joint"), teacher=shipped)
    with pytest.raises(InputError, match="needs a teacher"):
        train(by_tense(3), small("joint"), unlabelled=["It rained."])
    with pytest.raises(InputError, match="the cnn model takes no teacher"):
        train(by_tense(3), small("cnn"), teacher=shipped, unlabelled=["It rained."])
    with pytest.raises(InputError, match="encoder must be unset for the cnn model"):
        StatusConfig("cnn", encoder="any/model")


def test_validation_documents_calibrate_the_probabilities(train):
    rng = random.Random(0)
    valid = relabelled(by_tense(30, 1), lambda s: rng.choice(STATUSES) if rng.random() < 0.2 else s)
    model = train(by_tense(28), small("joint", epochs=4, learning_rate=0.02), valid)
    confidence = [max(e.probabilities.values()) for own in model.predict(valid) for e in own]
    accuracy = model.evaluate(valid)["overall"]["micro"]["f1"]
    assert accuracy < 0.92 and np.mean(confidence) == pytest.approx(accuracy, abs=0.03)


def test_vectors_may_be_a_hub_model_s_input_embeddings(train, encoder):
    from temporal_fast._models.encoder import input_embeddings

    network = train(by_tense(8), small("normal", epochs=1, vectors=encoder)).classifier
    expected = input_embeddings(encoder, network.words.words)
    np.testing.assert_array_equal(network.word_embedding.weight[1:-1], expected)


def test_the_command_trains_a_teacher_and_then_its_student(encoder, tmp_path):
    data, teacher, student = (tmp_path / name for name in ("data.tfc", "teacher", "student"))
    write_corpus(data, by_tense(4))
    train = ["train", "status", "--train", data, "--epochs", 1]
    run(*train, "--encoder", encoder, "--output", teacher)
    run(*train, "--teacher", teacher, "--unlabelled", data, "--without", "words", "-o", student)
    configs = [EventStatus.from_pretrained(model).config for model in (teacher, student)]
    assert [(one.encoder, one.without) for one in configs] == [("encoder", ()), (None, ("words",))]
