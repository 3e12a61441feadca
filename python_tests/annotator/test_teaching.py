"""Fine-tuning an encoder, learning from a teacher, and the heads that only scores read."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from temporal_fast import Annotator, Document, InputError
from temporal_fast.annotator import evaluate_annotator, train_annotator
from temporal_fast.annotator._network.relations import RELATIONS
from temporal_fast.annotator._scheduled_nouns import is_scheduled_noun
from temporal_fast.annotator._training.closure import link_table, relation_table
from temporal_fast.formats import write_corpus
from temporal_fast.text import DCT, LINK_LABELS, Event, Link

from ..cli.running import run
from ..models.tiny_encoder import save_tiny_encoder
from . import corpus
from .checks import assert_well_formed

QUIET = {"device": "cpu", "progress": False}
PAST_THEN_FUTURE = "The shop opened on Monday. The gate will fail on Friday."


def mixed_tenses():
    parsed = corpus.sentences()
    others = (parsed[(5 * index + index // 2) % len(parsed)] for index in range(len(parsed)))
    return [corpus.document(pair) for pair in zip(parsed, others, strict=True)]


def with_happened(document):
    past = {link.source for link in document.links if link[1:] == (DCT, "BEFORE")}
    marks = [[*event[:2], int(node in past)] for node, event in enumerate(document.events, 1)]
    return replace(document, metadata={"happened": marks})


@pytest.fixture(scope="module")
def small():
    documents = map(with_happened, mixed_tenses())
    return train_annotator(documents, sizes=corpus.TINY, epochs=50, learning_rate=0.02, **QUIET)


def scored(annotator, text):
    return next(annotator.stream_arrays([text], scores=True))


def test_relations_that_only_follow_from_the_links_are_learned(small):
    assert LINK_LABELS[scored(small, PAST_THEN_FUTURE).link_scores[1, 0].argmax()] == "AFTER"
    turned = scored(small, "The gate will fail on Friday. The shop opened on Monday.")
    assert LINK_LABELS[turned.link_scores[1, 0].argmax()] == "BEFORE"


def test_having_happened_is_learned_and_follows_the_order_of_given_events(small):
    np.testing.assert_allclose(scored(small, PAST_THEN_FUTURE).happened, [1, 0], atol=0.1)
    given = Document(PAST_THEN_FUTURE, events=[Event(41, 45), Event(9, 15)])
    np.testing.assert_allclose(scored(small, given).happened, [0, 1], atol=0.1)
    assert scored(small, "").happened.shape == (0,)


def test_vague_is_an_answer_once_a_corpus_has_it(small):
    documents = corpus.documents()
    for document in documents:
        document.metadata["vague_links"] = [[1, 2]]
    trained = train_annotator(documents, initial=small, epochs=15, learning_rate=0.02, **QUIET)
    scores = [evaluate_annotator(one, documents[:8]) for one in (small, trained)]
    before, after = (own["relations, gold pairs"]["f1"] for own in scores)
    assert before == pytest.approx(4 / 5) and after == 1


def test_closure_goes_through_inclusion_and_not_through_overlap():
    links = [(1, 2, "IS_INCLUDED"), (2, 3, "BEFORE"), (4, 3, "AFTER"), (5, 4, "SIMULTANEOUS")]
    document = Document("", events=[Event(0, 1)] * 5, links=[Link(*link) for link in links])
    document.metadata["vague_links"] = [[2, 4]]
    table = relation_table(document, link_table(document))
    found = [RELATIONS[table[pair]] for pair in [(1, 3), (4, 1), (2, 1), (4, 2)]]
    assert found == ["BEFORE", "AFTER", "INCLUDES", "VAGUE"] and table[3, 5] < 0


def test_a_scheduled_noun_heads_its_phrase():
    words = ["election", "officials", "vote", "at", "the", "Summit"]
    tags = ["NN", "NNS", "VBP", "IN", "DT", "NNP"]
    assert np.flatnonzero(is_scheduled_noun(words, tags)).tolist() == [5]


@pytest.mark.slow
def test_an_encoder_learns_events_keeps_the_syntax_and_needs_no_download_later(small, tmp_path):
    encoder = save_tiny_encoder(tmp_path / "encoder")
    temporal = [replace(document, tags=None, heads=None) for document in corpus.documents()]
    settings = {"epochs": 25, "learning_rate": 0.02, **QUIET}
    trained = train_annotator(temporal, initial=small, encoder=encoder, **settings)
    trained.save_pretrained(tmp_path / "model")
    shutil.rmtree(encoder)
    loaded = Annotator.from_pretrained(tmp_path / "model", device="cpu")
    scores = evaluate_annotator(loaded, corpus.documents(step=7))
    assert min(scores[name]["f1"] for name in ("tags", "heads", "events", "times")) > 0.95
    ours, before = (one.encode([PAST_THEN_FUTURE])[0].states for one in (loaded, small))
    assert ours.shape[1] == small.state_size + 32 and ours[:, :-32].equal(before)
    assert loaded(PAST_THEN_FUTURE) == trained(PAST_THEN_FUTURE)
    for text in ("", "word " * 300):
        assert_well_formed(loaded(text))
    with pytest.raises(InputError, match="has an encoder already"):
        train_annotator(temporal, initial=loaded, encoder=encoder, **QUIET)


def test_a_student_learns_from_the_teacher_what_its_own_labels_lack(small):
    labelled = [replace(document, times=None, links=None) for document in corpus.documents()]
    texts = ["", *(document.text for document in mixed_tenses())]
    settings = {"sizes": corpus.TINY, "epochs": 50, "learning_rate": 0.02, **QUIET}
    student = train_annotator(labelled, teacher=small, unlabelled=texts, **settings)
    statuses = student.encode([PAST_THEN_FUTURE])[0].dct_scores.exp()
    assert statuses[0, 0] > 0.8 and statuses[1, 2] > 0.8
    assert LINK_LABELS[scored(student, PAST_THEN_FUTURE).link_scores[1, 0].argmax()] == "AFTER"
    with pytest.raises(InputError, match="needs unlabelled text"):
        train_annotator(labelled, teacher=small, **settings)


def test_the_command_trains_a_teacher_and_then_its_student(small, tmp_path):
    data, start, teacher, student = (tmp_path / name for name in ("a.tfc", "b", "c", "d"))
    write_corpus(data, corpus.documents())
    small.save_pretrained(start)
    train = ["train", "annotator", "--train", data, "--from", start, "--epochs", 1]
    run(*train, "--encoder", save_tiny_encoder(tmp_path / "encoder"), "--output", teacher)
    run(*train, "--teacher", teacher, "--unlabelled", data, "--output", student)
    sizes = [Annotator.from_pretrained(model).state_size for model in (teacher, student)]
    assert sizes == [small.state_size + 32, small.state_size]
