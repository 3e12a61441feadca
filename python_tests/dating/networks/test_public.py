"""`ACGCN`, `OEGCN` and `collate` as ordinary PyTorch parts."""

import copy
import runpy

import numpy as np
import pytest
import torch

from temporal_fast import Document, InputError
from temporal_fast.dating import ACGCN, OEGCN, collate
from temporal_fast.dating._members.networks.member import NetworkMember
from temporal_fast.text import Vocabulary

from ..corpus import EXAMPLES
from .corpus import PLAIN, document_of, odd_documents, random_documents, training_data

DOCUMENTS = random_documents(5) + odd_documents()
VOCABULARY = Vocabulary.build(document.tokens for document in DOCUMENTS)


@pytest.mark.parametrize("kind", [ACGCN, OEGCN])
def test_a_network_built_from_sizes_gives_every_weight_a_gradient(kind):
    network = kind(len(VOCABULARY), 3, width=8)
    logits = network(collate(DOCUMENTS, VOCABULARY).to("cpu"))
    assert logits.shape == (len(DOCUMENTS), 3)
    torch.nn.functional.cross_entropy(logits, torch.arange(len(DOCUMENTS)) % 3).backward()
    assert [name for name, weight in network.named_parameters() if not weight.grad.any()] == []
    assert network.embeddings.shape == (len(VOCABULARY), 300)


@pytest.mark.parametrize(("name", "kind"), [("ac-gcn", ACGCN), ("oe-gcn", OEGCN)])
def test_they_are_the_networks_that_a_dater_trains(name, kind, shipped):
    assert type(shipped.members.networks[name]) is kind
    member = NetworkMember.create(name, PLAIN, training_data(DOCUMENTS * 2))
    logits = copy.deepcopy(member.network).eval()(collate(DOCUMENTS, member.lexicon.vocabulary))
    expected = member.log_probabilities(DOCUMENTS)
    assert expected.std(axis=0).min() > 1e-4
    np.testing.assert_allclose(logits.log_softmax(dim=1).detach(), expected, atol=1e-6)


def test_a_state_dict_loads_into_a_network_of_the_same_sizes():
    first, second = (OEGCN(len(VOCABULARY), 3, 8, embedding_size=8).eval() for _ in range(2))
    batch = collate(DOCUMENTS, VOCABULARY)
    assert not torch.equal(first(batch), second(batch))
    second.load_state_dict(first.state_dict())
    assert torch.equal(first(batch), second(batch))


def test_words_are_found_as_written_or_in_lower_case():
    batch = collate([document_of(["Rain", "Sun", "sun", "Snow"])], Vocabulary(["Rain", "sun"]))
    assert batch.words[batch.rows].tolist() == [1, 2, 2, 0]


@pytest.mark.parametrize(
    ("documents", "message"),
    [([], "at least one"), ([Document("Raw text.")], "annotate it"), (["Text."], "not str")],
)
def test_what_cannot_be_a_batch_is_refused(documents, message):
    with pytest.raises(InputError, match=message):
        collate(documents, VOCABULARY)


def test_the_example_trains_both(capsys):
    runpy.run_path(str(EXAMPLES / "train_networks.py"))["main"]()
    scores = dict(line.split(" accuracy: ") for line in capsys.readouterr().out.splitlines())
    assert float(scores["ACGCN training"]) > 0.9 and float(scores["OEGCN training"]) > 0.9
