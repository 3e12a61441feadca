from dataclasses import replace

import pytest

from temporal_fast import InputError
from temporal_fast.text import Document, Event, Link, StatedDate, Time, validate

GOOD = Document(
    "It fell today",
    spans=[(0, 2), (3, 7), (8, 13)],
    tags=["PRP", "VBD", "NN"],
    heads=[1, -1, 1],
    sentence_starts=[0],
    events=[Event(3, 7, "BEFORE")],
    times=[Time(8, 13)],
    links=[Link(1, 2, "IS_INCLUDED")],
    id="note",
)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"text": None}, "text is NoneType"),
        ({"spans": None}, "tags are given without"),
        ({"spans": [(0, 2), (3, 7), (8, 14)]}, r"spans\[2\] .* outside the text"),
        ({"spans": [(0, 2), (1, 7), (8, 13)]}, r"spans\[1\] .* before the previous"),
        ({"spans": [(0, 2), (3, 3), (8, 13)]}, r"spans\[1\] .* does not end after"),
        ({"spans": [(0, 2), (3,), (8, 13)]}, "pairs of integers"),
        ({"tags": ["PRP"]}, "1 tags for 3 tokens"),
        ({"heads": [1, -1, 3]}, r"heads\[2\] = 3"),
        ({"heads": [0, -1, 1]}, r"heads\[0\] = 0"),
        ({"heads": [1.0, -1, 1]}, "heads must hold integers"),
        ({"sentence_starts": [1]}, "begin with 0"),
        ({"sentence_starts": [0, 3]}, r"sentence_starts\[1\]"),
        ({"events": [(3, 7)]}, "must hold temporal_fast.text.Event"),
        ({"events": [Event(3, 70)]}, r"events\[0\] .* outside the text"),
        ({"events": [Event(3, 7, "PAST")]}, "'PAST'; use one of BEFORE"),
        ({"times": None}, "without both"),
        ({"links": [Link(1, 3, "AFTER")]}, "outside 0 to 2"),
        ({"links": [Link(1, 0, "NEAR")]}, "'NEAR'; use one of AFTER"),
    ],
)
def test_a_fault_names_the_document_and_the_place(changes, message):
    validate(GOOD)
    with pytest.raises(InputError, match=f"^note: .*{message}"):
        validate(replace(GOOD, **changes))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"stated": "2017-03-14"}, "stated must be"),
        ({"stated": StatedDate("14 March 2017", "mail header", "")}, "stated.value is '14 March"),
        ({"date": "2017-02-30"}, "date is '2017-02-30'"),
    ],
)
def test_dates_are_iso(fields, cause):
    validate(Document("a", stated=StatedDate("2017-03", "mail header", "March 2017"), date="2017"))
    with pytest.raises(InputError, match=cause):
        validate(Document("a", **fields))
