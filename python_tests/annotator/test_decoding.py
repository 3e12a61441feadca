import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast.annotator._decoding.links import EARLIER_EVENTS, choose_pairs, find_candidates
from temporal_fast.annotator._decoding.mentions import find_times
from temporal_fast.annotator._decoding.time_patterns import match_times
from temporal_fast.annotator._decoding.trees import best_heads
from temporal_fast.annotator._network.segments import segment_text
from temporal_fast.text import Document
from temporal_fast.text._ragged import offsets_of, span_array

from ..text.compiled import assert_matches_reference
from .checks import assert_tree


@pytest.mark.cpp
@given(
    st.lists(st.integers(0, 70), max_size=6),
    st.integers(0, 99),
    st.sampled_from([0, 1, 4, 16, 64]),
    st.sampled_from(["any", "symmetric", "not finite"]),
)
def test_any_scores_give_the_references_trees(lengths, seed, width, kind):
    # Small integers and a width that is a square make every score exact, and many of them equal.
    rng, offsets = np.random.default_rng(seed), offsets_of(lengths)
    queries = rng.integers(-3, 4, (offsets[-1], width + 7)).astype(np.float32)
    keys = rng.integers(-3, 4, (offsets[-1], width)).astype(np.float32)
    if kind == "symmetric":  # many cycles of two
        keys = queries[:, :width].copy()
    if kind == "not finite":
        queries[:, width:] *= rng.choice([1, 1e12, np.nan], (offsets[-1], 7))
    heads = assert_matches_reference(best_heads, queries, keys, offsets)
    for start, own in zip(offsets, np.split(heads, offsets[1:-1]), strict=False):
        if len(own):
            assert_tree([-1 if head == token else head for token, head in enumerate(own - start)])


@pytest.mark.cpp
def test_a_cycle_is_broken_where_it_costs_least():
    scores = np.log([[0.97, 0.01, 0.02], [0.1, 0.01, 0.89], [0.4, 0.59, 0.01]])
    queries, keys = np.column_stack([scores, np.zeros(3)]).astype("f"), np.eye(3, dtype="f")
    assert assert_matches_reference(best_heads, queries, keys, np.array([0, 3])).tolist() == [
        0,
        2,
        0,
    ]


@pytest.mark.cpp
@pytest.mark.parametrize(("columns", "end"), [(4, 3), (2, 3), (6, 3), (5, 4)])
def test_arguments_that_do_not_fit_are_refused(columns, end):
    with pytest.raises((ValueError, RuntimeError), match=r"queries|offsets"):
        best_heads(np.zeros((3, columns), "f"), np.zeros((3, 4), "f"), np.array([0, end]))


def test_a_long_paragraph_is_cut_at_a_full_stop_if_it_has_one():
    assert segment_text(Document("One two . " * 700)).starts.tolist() == [0, 999, 1998]
    assert segment_text(Document("word " * 2100)).starts.tolist() == [0, 1000, 2000]


@pytest.mark.parametrize("word", ["1789", "2008", "1990s", "3/4/2008", "FY2011", "1.5.2008"])
def test_a_year_is_a_time_whatever_the_network_says(word):
    nothing = np.zeros(2, bool)
    assert find_times(match_times(["in", word]), nothing, nothing, np.array([0])).tolist() == [
        [1, 2]
    ]


@pytest.mark.parametrize("words", ["$ 2000", "of 12008", "of 2008.5", "of 0.2008", "of 1,2008"])
def test_an_amount_is_not_a_year(words):
    nothing = np.zeros(2, bool)
    assert len(find_times(match_times(words.split()), nothing, nothing, np.array([0]))) == 0


def test_times_end_at_a_new_beginning_or_sentence():
    inside, begins = np.array([1, 1, 1, 0, 1, 1], bool), np.array([0, 0, 1, 0, 0, 0], bool)
    found = find_times(span_array([]), inside, begins, np.array([0, 5]))
    assert found.tolist() == [[0, 2], [2, 3], [4, 5], [5, 6]]


def test_candidates_stay_in_their_document_and_every_time_is_linked():
    events = [span_array([(3, 4), (0, 1)]), span_array([(1, 2)])]
    times = [span_array([(1, 3)]), span_array([])]
    candidates, nodes = find_candidates(events, times, np.array([0, 5, 8]), np.array([0, 5]))
    targets, valid = candidates.targets.numpy(), candidates.valid.numpy()
    assert nodes.numbers.tolist() == [2, 1, 1, 3]
    assert [row[ok].tolist() for row, ok in zip(targets, valid, strict=True)] == [[3], [0, 3], []]

    linked = np.where(valid, [[-3.0], [-2.0], [0.0]], -np.inf)
    chosen = choose_pairs(np.zeros((3, 2)), linked, targets)
    ((event, slot),) = np.argwhere(chosen)
    assert event == 1 and slot >= EARLIER_EVENTS
