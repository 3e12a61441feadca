"""The dater's compiled ops against their references, on tables of random corpora."""

import functools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from temporal_fast import use_backend
from temporal_fast.dating._members.hashed_text import (
    HashedTexts,
    counted_terms,
    hash_texts,
    known_terms_of,
)
from temporal_fast.dating._members.lexical.member import LexicalMember
from temporal_fast.dating._members.lexical.scoring import lexical_scores
from temporal_fast.dating._members.passages import PassagesMember, passage_scores
from temporal_fast.dating._members.protocol import MemberTask
from temporal_fast.dating._members.year_profiles.table import Profiles, SourceCounts
from temporal_fast.dating._members.year_profiles.views import (
    profile_features,
    profile_sums,
    profile_sums_backward,
)
from temporal_fast.dating._style import Style, style_counts
from temporal_fast.dating._year_classes import YearClasses
from temporal_fast.text import Document, offsets_of

from ..text.compiled import assert_matches_reference

pytestmark = pytest.mark.cpp
WORDS = ["the", "Of"]
WORDS += [f"{stem}{number}" for number in range(150) for stem in ("w", "W", "", ". w")]
CHANCES = 1 / np.arange(1, len(WORDS) + 1) / (1 / np.arange(1, len(WORDS) + 1)).sum()
# Years side by side, with a gap too wide for the spreading to cross, and more than a vector holds.
CORPORA = st.sampled_from([(2000, 2001), (1800, 1801, 1803, 1990), tuple(range(1930, 2001))])
LENGTHS = st.lists(st.sampled_from([0, 1, 9, 17, 300, 2600]), min_size=1, max_size=4)
SEEDS = st.integers(0, 1000)
few_examples = settings(max_examples=15, deadline=None)


def prose(rng, length):
    return " ".join(rng.choice(WORDS, length, p=CHANCES))


def texts_of(lengths, seed):
    rng = np.random.default_rng(seed)
    return hash_texts([prose(rng, length) for length in lengths])


@functools.cache
def task_of(years):
    rng, classes = np.random.default_rng(0), YearClasses.from_years(years, 1)
    labels = np.arange(200) % len(years)
    texts = HashedTexts([Document(prose(rng, 40)) for _ in labels])
    return MemberTask(classes, texts, labels, sources=rng.integers(3, size=len(labels)))


@functools.cache
def trained(kind, years):
    return kind.train(kind.name, task_of(years))


def profiled(years, texts, leave_out=False):
    census = task_of(years).census
    rows = np.arange(len(census.keys))
    profiles = Profiles.of(census, rows)
    terms = profiles.terms_of(texts)
    if leave_out:
        terms = SourceCounts(census, rows).without(terms, np.arange(len(texts)) % 3)
    return profiles, terms


@few_examples
@given(CORPORA, LENGTHS, SEEDS)
def test_lexical_scores(years, lengths, seed):
    member = trained(LexicalMember, years)
    known = known_terms_of(member.table.keys, texts_of(lengths, seed))
    scores = assert_matches_reference(lexical_scores, *known, *member._model, rtol=1e-4, atol=2e-5)
    assert scores.any(axis=(1, 2)).tolist() == (np.diff(known.offsets) > 0).tolist()


@few_examples
@given(CORPORA, LENGTHS, SEEDS)
def test_passage_scores(years, lengths, seed):
    member, terms = trained(PassagesMember, years), counted_terms(texts_of([*lengths, 300], seed))
    scores = assert_matches_reference(passage_scores, *terms, *member._index, rtol=1e-5, atol=1e-5)
    assert scores[-1, :, 0].max() > 0.01


@few_examples
@given(CORPORA, LENGTHS, SEEDS, st.booleans())
def test_profile_features_sums_and_gradients(years, lengths, seed, leave_out):
    profiles, terms = profiled(years, texts_of([*lengths, 300], seed), leave_out)
    inputs, rng = profiles._inputs(terms), np.random.default_rng(seed)
    features = assert_matches_reference(profile_features, *inputs, rtol=1e-4, atol=2e-5)
    weights = rng.random((len(features), 5), np.float32) / 30
    sums = assert_matches_reference(profile_sums, *inputs, weights, rtol=1e-4, atol=2e-5)
    grad = rng.random(sums.shape, np.float32) / len(years)
    assert_matches_reference(profile_sums_backward, *inputs, grad, rtol=1e-4, atol=2e-5)
    assert np.abs(sums[-1]).max() > 0.01


@few_examples
@given(LENGTHS, SEEDS, st.booleans())
def test_style_counts(lengths, seed, is_mixed):
    task, texts = task_of((2000, 2001)), texts_of([*lengths, 300], seed)
    style = Style.train(task.texts, sources=task.sources if is_mixed else None)
    codes = [text.codes for text in texts]
    inputs = np.concatenate(codes), offsets_of([*map(len, codes)]), *counted_terms(texts)
    counts = assert_matches_reference(style_counts, *inputs, *style._tables, 50, atol=1e-9)
    assert counts[:, 0].tolist() == [*lengths, 300] and counts[-1].all()


def test_the_sums_have_the_gradient_of_the_profiles_written_out():
    profiles, terms = profiled((1800, 1801, 1803, 1990), texts_of([60], 0), leave_out=True)
    views = torch.from_numpy(profiles.views(terms)).float()
    weights = torch.rand(len(views), 5, requires_grad=True)
    sums = profiles.sums(terms, weights)[0], torch.einsum("tv,tvc->cv", weights, views)
    found, expected = (torch.autograd.grad(own.square().sum(), weights)[0] for own in sums)
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


def test_a_source_that_is_left_out_adds_no_count():
    task, texts = task_of((1800, 1801, 1803, 1990)), texts_of([300], 0)
    profiles, terms = profiled((1800, 1801, 1803, 1990), texts, leave_out=True)
    keys = [task.texts[row].terms[0] for row in np.flatnonzero(task.sources != 0)]
    elsewhere = [(np.concatenate(keys) == key).sum() for key in terms.known.terms[:, 0]]
    np.testing.assert_allclose(profiles.features(terms)[:, 6], np.log(elsewhere) / 3, atol=1e-6)


@pytest.mark.parametrize("damaged", ["row", "offsets", "columns"])
def test_a_damaged_table_is_refused(damaged):
    member, texts = trained(LexicalMember, (2000, 2001)), texts_of([300], 0)
    terms, offsets = known_terms_of(member.table.keys, texts)
    table = [array.copy() for array in member.table.arrays]
    {"row": terms[:, 4], "offsets": table[0], "columns": table[1]}[damaged][:] = 2**31
    with use_backend("native"):
        with pytest.raises((RuntimeError, ValueError), match=r"range|outside"):
            lexical_scores(terms, offsets, table, *member._model[1:])
        with pytest.raises((RuntimeError, ValueError), match=r"range|outside"):
            shares = np.ones((2, 2), np.float32)
            profile_features(terms, offsets, table * 2, member.classes.bins, shares, None)


def test_postings_outside_the_passages_are_refused():
    keys, rarity, offsets, postings, *rest = trained(PassagesMember, (2000, 2001))._index
    terms = counted_terms(texts_of([300], 0))
    with use_backend("native"), pytest.raises((RuntimeError, ValueError), match="postings"):
        passage_scores(*terms, keys, rarity, offsets, -1 - postings, *rest)
