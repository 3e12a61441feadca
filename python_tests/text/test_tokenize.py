import itertools
import subprocess
import sys
import textwrap
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from temporal_fast import InputError
from temporal_fast.text import MAX_TOKENS, _tokenize, normalize, tokenize
from temporal_fast.text._typography import paragraph_starts

CLEAN = (
    "\"We didn't see Mr. O'Hara--the well-known café owner--in mid-2008,\" she said... "
    "It cost $1,200 (or so) in the U.S.-led 1990s."
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("She didn't go.", "She did n't go ."),
        ("Mr. Lee's (U.S.-led) team", "Mr. Lee 's ( U.S. - led ) team"),
        ("mid-2008, 2008-09 or 2008/09", "mid - 2008 , 2008 - 09 or 2008 / 09"),
        ("on May 5,2008", "on May 5 , 2008"),
        ("$1,200.50 is 5%!!!", "$ 1,200.50 is 5 % !!!"),
        ("-LRB- ``so'' -RRB-", '( " so " )'),
        ("call 555-0100 now", "call 555-0100 now"),
        (f"(https://example.org/{'a-' * 40}z).", f"( https://example.org/{'a-' * 40}z ) ."),
    ],
)
def test_treebank_conventions(text, expected):
    assert tokenize(text).words == expected.split()


@pytest.mark.parametrize(
    "saved",
    [
        textwrap.fill(CLEAN, 17).replace("\n", "\r\n"),
        textwrap.fill(CLEAN, 42),
        "\ufeff" + CLEAN.replace(" ", "\u00a0"),
        CLEAN.replace('"W', "“W").replace('"', "”").replace("'", "’"),
        CLEAN.replace("--", "—").replace("...", "…").replace("owner", "own\u00ader"),
        CLEAN + "\x00\r\n\x1a",
        unicodedata.normalize("NFD", CLEAN),
    ],
)
def test_a_text_as_people_save_it_has_the_same_words(saved):
    assert tokenize(saved).words == tokenize(CLEAN).words


@settings(max_examples=200)
@given(st.text() | st.text("ab1 .-'\"(\n…—’\u200b😀\ud800"))
def test_spans_are_ordered_and_cover_every_visible_character(text):
    spans, words = tokenize(text)
    assert words == [normalize(text[start:end]) for start, end in spans]
    assert (spans[:, 0] < spans[:, 1]).all() and (spans[1:, 0] >= spans[:-1, 1]).all()
    covered = {index for start, end in spans for index in range(start, end)}
    assert not any(text[index].isspace() for index in covered)
    assert covered >= {index for index, character in enumerate(text) if normalize(character)}


@pytest.mark.parametrize("gap", ["\n\n", "\r\n\r\n", "\r\r", "\n \t\n", "\n\n\n\n", "\u2029"])
def test_only_a_blank_line_starts_a_paragraph(gap):
    text = f"{gap}one\r\ntwo{gap}three\nfour{gap}"
    assert paragraph_starts(text, tokenize(text).spans).tolist() == [0, 2]


@pytest.mark.parametrize("piece", ["(", "a", "a.", "http://", "é("])
def test_long_chunks_never_reach_the_quadratic_rules(piece, monkeypatch):
    monkeypatch.setattr(_tokenize._Chunks, "_apply_rules", None)
    assert "".join(tokenize(piece * 20_000).words) == piece * 20_000


def test_common_chunks_are_split_as_the_rules_split_them():
    chunks = _tokenize._Chunks()
    words = ["bridge", "McCoy", "USAid", "www", "well-known", "anti-Gov", *chunks.special_words]
    endings = ["", "'s", *',.?;:")', ',"', '."', '?"', "),", ")."]
    for opening, word, ending in itertools.product(["", '"', "("], words, endings):
        chunk = opening + word + ending
        assert chunks._split(chunk) == chunks._split_by_rules(chunk), chunk


def test_stacked_marks_are_one_word_and_are_sorted_in_short_runs():
    stacked = "a" + "\u0301\u0316" * 50_000
    spans, words = tokenize(f"So {stacked} fell")
    assert spans.tolist() == [[0, 2], [3, 100_004], [100_005, 100_009]]
    # Sorting all the marks at once, which is quadratic, would put every lower one first.
    assert "\u0316" * 31 not in words[1] and words[1].count("\u0316") == 50_000


def test_the_token_limit():
    assert len(tokenize("a " * MAX_TOKENS).words) == MAX_TOKENS
    for text in ("a " * (MAX_TOKENS + 1), "a, " * (MAX_TOKENS // 2 + 1)):
        with pytest.raises(InputError, match="more than 1,000,000 tokens"):
            tokenize(text)


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(_tokenize, "_CACHED_CHUNKS", 10)
    monkeypatch.setattr(_tokenize, "_chunks", _tokenize._Chunks())
    words = [f"w{number}" for number in range(15)]
    assert tokenize(" ".join(words)).words == words
    assert len(_tokenize._chunks) == 5


def test_importing_loads_no_heavy_library():
    code = "import sys, temporal_fast.text; sys.exit(bool({'torch', 'spacy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
