import pytest
from hypothesis import given, settings

from temporal_fast.text._compiled import Texts
from temporal_fast.text._terms import split_words

from .compiled import assert_matches_reference, texts_of

pytestmark = pytest.mark.cpp
TEXTS = texts_of(*"ab Z7_.…\n\r\t\0\u00ad\u0301\ud800é²", "LRB", "word", "\r\n")


@settings(max_examples=200)
@given(TEXTS)
def test_words_are_split_as_by_the_pattern(strings):
    assert_matches_reference(split_words, Texts(strings))
