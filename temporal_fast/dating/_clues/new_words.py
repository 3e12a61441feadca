"""Terms that did not exist before some year, such as "COVID"."""

import functools
import re
from collections import defaultdict
from pathlib import Path

from ...text._calendar import LAST_YEAR
from ...text._keywords import Keyword
from .clue import NEW_WORD, Clue

_LONGEST_TERM = 60


@functools.cache
def terms_by_key() -> dict[str, list[tuple[int, list[str]]]]:
    """Each term's year and words, under its longest run of letters."""
    terms = defaultdict(list)
    for line in Path(__file__).with_suffix(".txt").read_text("ascii").splitlines():
        year, _, listing = line.partition(" ")
        if year.isdigit():
            for term in listing.split(", "):
                key = max(re.findall("[a-z]+", term.lower()), key=len)
                terms[key].append((int(year), re.findall("[A-Za-z0-9]+", term)))
    return dict(terms)


def newest_word(text: str, keywords: list[Keyword]) -> Clue | None:
    """The text's newest term of the list, at its first place. Older ones add nothing."""
    terms, newest = terms_by_key(), None
    for start, end, key in keywords:
        for year, words in terms.get(key, ()):
            if newest and year <= newest.first:
                continue
            first = max(0, start - _LONGEST_TERM)
            near = text[first : end + _LONGEST_TERM].lower()
            if all(word.lower() in near for word in words) and (
                match := _around(text, words, start)
            ):
                newest = Clue(NEW_WORD, match[0], *match.span(), year, LAST_YEAR)
    return newest


def _around(text: str, words: list[str], place: int) -> re.Match[str] | None:
    case = re.IGNORECASE if "".join(words).islower() else 0
    term = re.compile(rf"(?<![^\W_]){'[^a-z0-9]{1,3}'.join(words)}(?![^\W_])", case)
    matches = term.finditer(text, max(0, place - _LONGEST_TERM), place + _LONGEST_TERM)
    return next((match for match in matches if match.start() <= place < match.end()), None)
