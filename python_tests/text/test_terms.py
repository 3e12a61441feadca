import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from temporal_fast import use_backend
from temporal_fast.text._compiled import Texts
from temporal_fast.text._terms import (
    CAPITALISED,
    KIND_MASK,
    code_of,
    count_terms,
    find_rows,
    hash_words,
    known_terms,
    split_words,
)

from .compiled import assert_matches_reference, texts_of

pytestmark = pytest.mark.cpp
TEXTS = texts_of(*"ab Z7_.…\n\r\t\0\u00ad\u0301\ud800é²", "LRB", "word", " Word ", "\r\n")
KEYS = st.lists(st.integers(0, 40) | st.integers(0, 2**32 - 1), max_size=70)


def counted(strings):
    tokens, offsets = hash_words(Texts(strings))
    return assert_matches_reference(count_terms, tokens[:, 2].copy(), offsets)


@settings(max_examples=200)
@given(TEXTS)
def test_words_are_split_and_hashed_as_by_the_pattern(strings):
    assert_matches_reference(split_words, Texts(strings))
    tokens, offsets = hash_words(Texts(strings))
    for string, own in zip(strings, np.split(tokens, offsets[1:])[:-1], strict=True):
        assert own[:, 2].tolist() == [code_of(string[start:end]) for start, end, _ in own]


@given(TEXTS, st.integers(0, 20))
def test_terms_are_counted_and_found_as_by_the_references(strings, limit):
    terms, offsets = counted(strings)
    table = np.unique(terms[:, 0])[::2].copy()
    assert_matches_reference(known_terms, table, terms, offsets, limit)


@given(KEYS, KEYS)
def test_keys_are_found_in_a_sorted_table(table, keys):
    table, keys = np.unique(np.array(table, np.uint32)), np.array(keys + table, np.uint32)
    rows = assert_matches_reference(find_rows, table, keys)
    assert np.array_equal(table[rows[rows >= 0]], keys[np.isin(keys, table)])


def test_a_batch_that_threads_share_is_counted_alike():
    rng = np.random.default_rng(0)
    words = [f"{stem}{number}" for stem in ("w", "W", "", "é", ". ") for number in range(60)]
    strings = [" ".join(rng.choice(words, size)) for size in (3000, 0, 1, 2500, 40)]
    assert_matches_reference(split_words, Texts(strings))
    terms, offsets = counted(strings)
    assert_matches_reference(known_terms, np.unique(terms[::3, 0]), terms, offsets, 500)


def test_a_word_of_50_megabytes_is_one_term():
    word = "A" * 50_000_000
    with use_backend("native"):
        tokens, _ = hash_words(Texts([word]))
    key = zlib.crc32(word.lower().encode()) & ~KIND_MASK | CAPITALISED
    assert tokens.tolist() == [[0, len(word), key]]


@pytest.mark.parametrize("offsets", [[0, 9], [1, 4], [0, 3, 2, 4], [0, -1, 4], []])
def test_offsets_outside_the_codes_are_refused(offsets):
    with use_backend("native"), pytest.raises((RuntimeError, ValueError), match="offsets"):
        count_terms(np.zeros(4, np.uint32), np.array(offsets, np.int64))
