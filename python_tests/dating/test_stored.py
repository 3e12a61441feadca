"""A mixed-archive dater of format version 1, whose networks read annotated excerpts."""

import copy
from pathlib import Path

import numpy as np
import pytest

from temporal_fast import AD3, Document
from temporal_fast.dating._members.excerpt_networks.excerpts import excerpt_document, read_excerpts
from temporal_fast.dating._members.protocol import MemberInput

from .corpus import news

FOLDER = Path(__file__).parents[1] / "released/fixtures/mixed-dater-51bcd5b"
FILLER = "The council met and talked about the roads for a long time. " * 8
TEXT = f"{news(2002, np.random.default_rng(0))} It closed last year, in 2001."


@pytest.fixture(scope="module")
def stored():
    return AD3.from_pretrained(FOLDER, device="cpu")


def test_its_networks_and_their_mixtures_get_their_own_names(stored):
    assert list(stored.members.networks) == ["profile-gcn", "offset-gcn"]
    assert {"only profile-gcn", "without offset-gcn"} <= stored._mixtures.keys()
    assert stored.annotator.fingerprint == stored.record["annotator"]


def test_the_excerpt_is_the_opening_and_the_sentences_with_years(stored):
    text = f"{FILLER}It was built in 1998 and sold in 1999. {FILLER}It cost $2000. {FILLER}"
    read = excerpt_document(Document(text)).tokens
    assert " ".join(read[52:]) == "It was built in 1998 and sold in 1999 ."
    texts = [Document(text), Document(text.replace("199", "186"))]
    excerpt, shifted = read_excerpts(texts, stored.annotator)
    assert excerpt.words == shifted.words and excerpt.years[:, 2].tolist() == [1998, 1999]
    for token, node, _ in excerpt.years:
        assert excerpt.mentions[node - 1, 0] <= token < excerpt.mentions[node - 1, 1]
    assert len(excerpt_document(Document(text * 500)).spans) < 300


def test_attention_falls_on_the_words_and_links_of_the_whole_document(stored):
    explanation = stored.explain(TEXT)
    document = explanation.document
    assert document.tokens[explanation.word_attention.argmax()].startswith(("Place2x", "of"))
    assert explanation.word_attention.sum() == pytest.approx(1)
    assert explanation.link_attention.shape == (len(document.links), 2)
    assert explanation.link_attention.any()


def test_training_mode_gives_both_networks_gradients(stored):
    dater = copy.deepcopy(stored).train()
    dater([TEXT])[0, 0].log().backward()
    assert all(network.embeddings.grad.any() for network in dater.members.networks.values())


def test_fine_tuning_adds_years_to_both_networks(stored, tmp_path):
    rng = np.random.default_rng(4)
    added = [Document(news(year, rng), year=year) for year in (2008, 2009) for _ in range(12)]
    stored.fine_tune(added, progress=False).save_pretrained(tmp_path / "model")
    tuned = AD3.from_pretrained(tmp_path / "model", device="cpu")
    documents = [Document(f"{news(2009, rng)} It closed last year, in 2008.")]
    batch = MemberInput.of(documents, read_excerpts(documents, tuned.annotator))
    profile, offset = (member.scores(batch)[0].sum(dim=1) for member in tuned.members.neural)
    assert tuned.members.classes.years[profile.argmax()] == 2009 and offset[-1] > offset[0]
    assert tuned.predict(TEXT).year == 2002 and tuned.fingerprint != stored.fingerprint
