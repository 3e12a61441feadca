import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast.text._compiled import Texts
from temporal_fast.text._keywords import Keywords, find_keywords

from .compiled import assert_matches_reference, texts_of

WORDS = ["a", "ago", "m", "may", "year", "years", "z" * 33]


@pytest.mark.cpp
@given(texts_of(*WORDS, "MAY", "Year", " ", "2008", "é", "`", "{", "@", "z"), st.data())
def test_the_compiled_search_equals_its_reference(strings, data):
    words = sorted(data.draw(st.sets(st.sampled_from(WORDS))))
    assert_matches_reference(find_keywords, Texts(strings), Texts(words))


def test_whole_words_and_numbers_are_found_in_any_case():
    found = Keywords(["May", "year"]).find(Texts(["3rd MAY, mayor's yearly year", "", "in 2008"]))
    assert found == [[(0, 1, ""), (4, 7, "may"), (24, 28, "year")], [], [(3, 7, "")]]
