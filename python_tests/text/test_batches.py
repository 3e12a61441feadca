import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast.text import Event, Vocabulary, offsets_of, token_batches, token_ranges
from temporal_fast.text._ragged import batched, ragged_arange


def test_vocabulary_orders_by_count_and_keeps_zero_for_the_unknown():
    vocabulary = Vocabulary.build([["b", "a", "c"], ["c", "b", "a", "c", "d"]], min_count=2)
    assert vocabulary.words == ["c", "a", "b"]
    assert len(vocabulary) == 4 and "d" not in vocabulary
    assert vocabulary.encode(["b", "d", "c"]).tolist() == [3, 0, 1]
    assert Vocabulary.build([["b", "a", "b"]], max_size=1).words == ["b"]


@given(st.lists(st.integers(0, 30)), st.integers(1, 20), st.booleans())
def test_batches_hold_every_item_once_within_the_budget(lengths, budget, shuffle):
    rng = np.random.default_rng(0) if shuffle else None
    batches = token_batches(lengths, budget, max_items=4, rng=rng)
    order = [index for batch in batches for index in batch]
    assert (sorted(order) if shuffle else order) == list(range(len(lengths)))
    for batch in batches:
        assert 1 <= len(batch) <= 4
        assert len(batch) == 1 or sum(lengths[index] for index in batch) <= budget


def test_batched_streams_and_fills_its_batches():
    assert next(batched(itertools.count(), lambda _: 3, 10)) == [0, 1, 2]


def test_ragged_indices():
    assert offsets_of([]).tolist() == [0]
    assert offsets_of([2, 0, 3]).tolist() == [0, 2, 2, 5]
    assert ragged_arange([5, 9, 1], [2, 0, 3]).tolist() == [5, 6, 1, 2, 3]


def test_token_ranges():
    tokens = [(0, 3), (4, 7), (7, 8), (12, 14)]
    spans = [Event(0, 3), Event(2, 5), Event(4, 7), Event(9, 10), Event(15, 16)]
    assert token_ranges(tokens, spans).tolist() == [[0, 1], [0, 2], [1, 2], [3, 4], [3, 4]]
    assert token_ranges(tokens, None).shape == (0, 2)
