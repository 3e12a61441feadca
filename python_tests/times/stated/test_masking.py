import copy
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from python_tests.formats.helpers import mentions
from temporal_fast.formats import mask_dateline, mask_datelines
from temporal_fast.text import Document, Event, Link, Time, validate

BODY = "The wall fell on 2 May 2008, and the town has waited since."


@pytest.mark.parametrize(
    "template",
    [
        "{WASHINGTON, March 3, 2008 (Reuters) -} BODY",
        "{JOHANNESBURG, August 7 (Xinhua) --}\n\nBODY",
        "{NEW YORK, Sept. 4 —} BODY",
        "{Paris, 3 May 2008:} BODY",
        "{LONDON (March 3, 2008) –} BODY",
        "{Monday, March 3, 2008}\r\n\r\nBODY",
        "Sea wall falls in the night\n{Published: 2008-03-03T10:15Z}\nBODY",
        "Wall falls\n\nBy staff\n\n{Last updated at 10:15 pm GMT on 3rd March 2008}\n\nBODY",
        "{Date: Mon, 3 Mar 2008 10:15:00 -0500}\nBODY",
        "{03/04/08}\nBODY",
        "{March\xa03,\xa02008}\nBODY",
        "{1923}\n\nBODY",
        "{New\xa0York,\xa01923}\n\nBODY",
        "Wall falls\n\nA\nsummary\nin\nvery\nshort\nlines.\n\n{3 May 2008}\n\nBODY\n\nBODY\n\nBODY",
        "{Boston, the 3d of March, 1850.}\nDear Sir,\nBODY",
        "BODY\n\nYours truly,\n{London, 3 May 1850.}\n",
        "BODY",
        "On 3 May 2008 the wall fell.\nBODY",
        "Vote Set For May 3\n\nBODY",
        "May 3 - 5 are the days of the fair.",
        "3 May (Tuesday) was wet.",
        "The council met again on\n3 May 2008.\nBODY",
        "The wall had stood there until late\n1998.",
        "The wall had stood there until late \n1998. ",
        "Nobody had seen it fall, although\nMay 3, 2008,\nwas a clear day.",
    ],
)
def test_what_is_in_braces_is_masked_and_nothing_else(template):
    template = template.replace("BODY", BODY)
    expected = re.sub(r"\{(.*?)\}", lambda match: re.sub(r"\S", " ", match[1]), template)
    assert mask_dateline(Document(re.sub("[{}]", "", template))).text == expected


@given(st.permutations(range(7)), st.data())
def test_an_annotated_document_loses_the_dateline_from_every_layer(order, data):
    text = "ROME, May 3 - Rain fell today"
    head_of = {t: data.draw(st.sampled_from(order[:n])) if n else -1 for n, t in enumerate(order)}
    document = Document(
        text,
        spans=[match.span() for match in re.finditer(r"\S+", text)],
        tags=list("abcdefg"),
        heads=[head_of[token] for token in range(7)],
        sentence_starts=[0],
        events=[Event(19, 23, "BEFORE")],
        times=[Time(6, 11), Time(24, 29)],
        links=[Link(1, 2, "BEFORE"), Link(1, 3, "IS_INCLUDED"), Link(3, 0, "INCLUDES")],
    )
    original = copy.deepcopy(document)
    masked = mask_dateline(document)
    validate(masked)
    assert document == original
    assert (masked.tokens, masked.tags) == (["Rain", "fell", "today"], list("efg"))
    assert (mentions(masked), mentions(masked, "times")) == (["fell"], ["today"])
    assert masked.links == [Link(1, 2, "IS_INCLUDED"), Link(2, 0, "INCLUDES")]
    assert masked.sentence_starts == [0] and masked.heads.count(-1) == 1
    for token in range(3):
        if head_of[token + 4] >= 4:
            assert masked.heads[token] == head_of[token + 4] - 4
        for _ in range(3):
            token = masked.heads[token] if token >= 0 else -1
        assert token == -1


def test_masking_many_counts_them():
    masked, count = mask_datelines([Document(BODY), Document(f"3 May 2008\n{BODY}")])
    assert count == 1 and [document.text.strip() for document in masked] == [BODY, BODY]
