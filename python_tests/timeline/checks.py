"""What holds for every timeline."""

from itertools import product

import numpy as np
import pytest

from temporal_fast.text import DCT, validate
from temporal_fast.times._periods import Period

WEDNESDAY = "2021-09-15"
INVERSE = {"BEFORE": "AFTER", "AFTER": "BEFORE", "SIMULTANEOUS": "SIMULTANEOUS", "VAGUE": "VAGUE"}


def event(timeline, word):
    (found,) = [one for one in timeline.events if one.text == word]
    return found


def check_order(order, count):
    """It is antisymmetric, and transitive, so that BEFORE has no cycle."""
    answers = np.array([order(a, b) for a, b in product(range(count), repeat=2)])
    answers = answers.reshape(count, count)
    assert all(
        INVERSE[one] == other for one, other in zip(answers.flat, answers.T.flat, strict=True)
    )
    before = (answers == "BEFORE").astype(np.float32)
    assert not before.diagonal().any()
    assert before[before @ before > 0].all()
    return answers


def check_story(timeline):
    events, document = timeline.events, timeline.document
    validate(document)
    answers = check_order(lambda a, b: timeline.order(events[a], events[b]), len(events))
    is_future = np.array([one.status == "AFTER" for one in events], bool)
    assert (answers[~is_future][:, is_future] == "BEFORE").all()
    places = [events.index(one) for one in timeline.chronological()]
    assert not np.triu(answers[places][:, places] == "AFTER").any()

    to_creation = [(link.source, link.label) for link in document.links if link.target == DCT]
    labels = [one.status.replace("OVERLAP", "INCLUDES") for one in events]
    assert to_creation == list(enumerate(labels, 1))
    for source, target, label in document.links:
        if DCT < target <= len(events):
            by_start = {"INCLUDES": "BEFORE", "IS_INCLUDED": "AFTER"}.get(label, label)
            assert answers[source - 1, target - 1] == by_start
    assert document.events == [(one.start, one.end, one.status) for one in events]
    assert document.times == [(time.start, time.end, time.value) for time in timeline.times]
    assert Period.parse(timeline.written)
    for one in events:
        assert document.text[one.start : one.end] == one.text
        assert one.text in one.clause and one.clause in document.text
        assert (one.earliest or "") <= (one.latest or "9")
        assert (one.date is None) == (one.date_source is None)
        assert one.date is None or str(Period.parse(one.date).first) == one.earliest
        assert one.time is None or one.time in timeline.times
        assert sum(one.probabilities.values()) == pytest.approx(1)
        assert one.status == max(one.probabilities, key=one.probabilities.get)
