"""The Normal, Enriched and CNN models against section 2 of the thesis."""

import numpy as np
import pytest
import torch

from temporal_fast import InputError
from temporal_fast.status import StatusConfig
from temporal_fast.status._classifiers.base import Corpora
from temporal_fast.status._classifiers.window import AttentiveClassifier
from temporal_fast.status._event_document import EventDocument
from temporal_fast.text import STATUSES
from temporal_fast.training import DoubleBatch, TrainingOptions

from .corpus import by_position, by_tense, small


def documents(documents):
    return [EventDocument.of(document) for document in documents]


def network(config, bins=(("news", 15), ("forum", 30))):
    torch.manual_seed(0)
    words, tags = ["crews", "will", "open", "mill", "."], ["NNS", "MD", "VB", "NN"]
    tables = {"words": words, "tags": tags, "word_size": config.word_size, "bins": bins}
    return AttentiveClassifier(config, tables).eval()


def macro_f1(model, documents):
    return model.evaluate(documents)["overall"]["macro"]["f1"]


def test_the_enriched_model_computes_the_thesis_equations_at_its_sizes():
    model = network(StatusConfig("enriched"))
    head, lstm = model.head, torch.nn.LSTM(320, 50, bidirectional=True)
    lstm.load_state_dict(model.lstm.state_dict())
    assert head.out_weight.shape == (3, 400 + 45)
    corpus, expected = documents(by_tense(1) + by_tense(1, domain="forum")), []
    for document, (first, bins) in zip(corpus, [(0, 15), (15, 30)], strict=True):
        words = model.word_embedding.weight[model.words.encode(document.words)]
        tags = model.tag_embedding.weight[model.tags.encode(document.tags)]
        padded = torch.cat([torch.zeros(7, 320), torch.cat([words, tags], 1), torch.zeros(7, 320)])
        for token in document.anchors:
            h = lstm(padded[token : token + 15])[0]
            keys = torch.tanh(h @ head.key_weight.T + head.key_bias)
            u = (torch.softmax(head.queries @ keys.T, 1) @ h).flatten()
            p = torch.eye(45)[first + int(token / len(document.words) * bins)]
            expected.append(head.out_weight @ torch.cat([u, p]) + head.out_bias)
    torch.testing.assert_close(model.logits(corpus), torch.stack(expected), atol=1e-6, rtol=1e-4)


def test_position_lets_only_the_enriched_model_learn_each_domain_s_rhythm(train):
    def corpus(count, seed):
        return by_position(count, seed) + by_position(count, seed + 1, "blog", STATUSES[::-1])

    settings = {"bins": {"news": 3, "blog": 6}, "epochs": 8, "learning_rate": 0.03}
    models = [train(corpus(14, 0), small(name, **settings)) for name in ("normal", "enriched")]
    assert [model.domains for model in models] == [(), ("news", "blog")]
    assert macro_f1(models[0], corpus(5, 2)) < 0.5
    assert macro_f1(models[1], corpus(5, 2)) > 0.95


def test_an_unknown_domain_gets_the_known_ones(train):
    with pytest.raises(InputError, match=r"blog-0-\d+: unknown domain 'blog'; .* news, forum"):
        train(by_tense(4, domain="blog"), small("enriched"))
    model = train(by_tense(4, domain="blog"), small("enriched", bins={"blog": 4}, epochs=1))
    assert model.predict("They left.", [(5, 9)])  # The only domain need not be named.
    with pytest.raises(InputError, match="unknown domain 'news'; the known ones are blog"):
        model.predict("They left.", domain="news")
    with pytest.raises(InputError, match="forum-0-0: unknown domain 'forum'"):
        model.predict(by_tense(1, domain="forum"))


def test_the_batch_doubles_at_each_fall_and_the_fourth_stops(monkeypatch):
    scores, sizes, weights = iter([0.5, 0.4, 0.7, 0.6, 0.6, 0.1]), [], []
    model = network(small("enriched"))

    def after_epoch(self, state, original=DoubleBatch.after_epoch):
        weights.append(model.head.out_bias.detach().clone())
        original(self, state)

    def count(module, inputs):
        if module.training and len(sizes) == len(weights):
            sizes.append(len(inputs[0].rows))

    monkeypatch.setattr(DoubleBatch, "after_epoch", after_epoch)
    monkeypatch.setattr(
        "temporal_fast.status._classifiers.window.score", lambda *_: {"macro": {"f1": next(scores)}}
    )
    model.register_forward_pre_hook(count)
    data = Corpora(documents(by_tense(32)), documents(by_tense(1, 1)))
    model.fit(data, TrainingOptions(device="cpu", progress=False))
    assert sizes == [32, 32, 64, 64, 128, 256]
    assert torch.equal(model.head.out_bias, weights[2])


def test_pretrained_vectors_stay_frozen_and_only_needed_words_are_kept(train, tmp_path):
    path = tmp_path / "vectors.txt"
    path.write_text("zebra 9 9 9\nwill 1 0 0.5\ncrews 0 -1 2\n")
    model = train(by_tense(8), small("normal", vectors=path, epochs=2))
    words, table = model.classifier.words, model.classifier.word_embedding.weight
    assert sorted(words) == ["crews", "will"]
    assert table[words["will"]].tolist() == [1, 0, 0.5]


def test_transfer_clears_the_position_weights_and_nothing_else():
    source = network(small("enriched"), [("news", 15)])
    target = documents(by_tense(3, domain="forum"))
    model = source.transferred(Corpora(target, target), "forum", seed=0)
    assert model.domains == ("forum",) and "bridge" in model.words
    assert model.head.out_weight.shape[1] == 32 + 30
    assert not model.head.out_weight[:, 32:].any()
    same_words = source.transferred(Corpora([], target), "forum", seed=0)
    source.head.out_weight.detach()[:, 32:] = 0
    expected = source.logits(documents(by_tense(3)))
    np.testing.assert_allclose(same_words.logits(target), expected, atol=1e-6)


def test_prediction_caches_the_projections_and_the_cache_never_goes_stale(monkeypatch):
    model, corpus, calls = network(small("enriched")), documents(by_tense(2)), []
    expected, project = model(model.collate(corpus)).detach(), model.lstm.project
    monkeypatch.setattr(model.lstm, "project", lambda x: calls.append(x) or project(x))
    for _ in range(3):
        torch.testing.assert_close(model.logits(corpus), expected)
    assert len(calls) == 2  # the words' table, and the tags'
    model.freeze().word_embedding.weight.detach()[:-1] += 0.5
    changed = model.logits(corpus)
    assert not torch.allclose(changed, expected)
    torch.testing.assert_close(changed, model(model.collate(corpus)).detach())


def test_a_long_document_is_read_in_pieces_with_the_same_result(monkeypatch):
    model, corpus = network(small("enriched")), documents(by_tense(1))
    whole = model.logits(corpus)
    monkeypatch.setattr(AttentiveClassifier, "events_per_batch", 3)
    torch.testing.assert_close(model.logits(corpus), whole)
