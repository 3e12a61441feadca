"""The order, from cues that contradict one another and the dates."""

import numpy as np
import pytest

from temporal_fast.timeline._order import order as module
from temporal_fast.timeline._order.cues import Pairs
from temporal_fast.timeline._order.order import EventOrder

from .checks import check_order

ANY_TIME = (0, 100)


def order_of(starts, *cues):
    first, second, odds = map(np.array, zip(*cues, strict=True))
    return EventOrder(np.array(starts), Pairs(first, second, odds, np.zeros(len(odds), bool)))


def test_the_weakest_cue_of_a_cycle_gives_way():
    order = order_of([ANY_TIME] * 3, (0, 1, 3.0), (1, 2, 1.0), (0, 2, -2.0))
    assert (order(2, 0), order(0, 1), order(2, 1)) == ("BEFORE", "BEFORE", "BEFORE")
    assert order.sequence() == [2, 0, 1]


def test_dates_beat_cues_even_through_an_undated_event():
    order = order_of([(50, 60), ANY_TIME, (10, 20)], (0, 1, 9.0), (1, 2, 8.0))
    assert (order(0, 1), order(2, 0), order(2, 1)) == ("BEFORE", "BEFORE", "BEFORE")


def test_a_faint_cue_decides_nothing():
    assert order_of([ANY_TIME] * 2, (0, 1, 0.01))(0, 1) == "VAGUE"


@pytest.mark.parametrize("block", [7, 512])
@pytest.mark.parametrize("seed", range(5))
def test_any_cues_give_one_order(seed, block, monkeypatch):
    monkeypatch.setattr(module, "_BLOCK", block)
    rng, count = np.random.default_rng(seed), 40
    starts = np.sort(rng.integers(0, 12, (count, 2)))
    starts[rng.random(count) < 0.6] = ANY_TIME
    first = rng.integers(0, count - 4, 120)
    pairs = Pairs(
        first, first + rng.integers(1, 5, 120), rng.normal(size=120), rng.random(120) < 0.05
    )
    order = EventOrder(starts, pairs)
    answers = check_order(order, count)
    assert (answers[starts[:, 1, None] < starts[:, 0]] == "BEFORE").all()
    assert not np.triu(answers[order.sequence()][:, order.sequence()] == "AFTER").any()
