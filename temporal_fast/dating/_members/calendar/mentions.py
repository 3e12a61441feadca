"""Finds what a text says about the calendar: years, spans of years, and weekdays with dates."""

import re
from itertools import chain
from typing import NamedTuple

from ....text._calendar import DAY, MONTH, WEEKDAYS, YEAR, day_number, month_number, weekday_number
from ....text._typography import PLAIN_CHARACTERS, normal_form

_CARDINALS = "one two three four five six seven eight nine ten eleven twelve"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
_NUMBERS = {
    word: number
    for words in (_CARDINALS, _ORDINALS)
    for number, word in enumerate(words.split(), 1)
}

_YEAR = re.compile(rf"({YEAR})( ?[-/] ?[0-9][0-9](?![0-9/-]))?(?![\w%]|[.,][0-9])")
_NOT_BEFORE_A_YEAR = re.compile(r"(?:[\w$£€#]|[$£€] |[0-9][.,])$")
_CONTEXTS = [
    re.compile(pattern + r"\W{1,3}$", re.IGNORECASE)
    for pattern in (
        rf"\b(?:{MONTH}\W{{1,3}}{DAY}|{DAY} (?:of )?{MONTH})",
        rf"\b{MONTH}(?: of)?",
        r"\b(?:since|from|between|than)",
        r"\b(?:by|until|to|till|through|before)",
        r"\b(?:early|late|mid|of)",
        r"\b(?:in|during)",
        r"\b(?:for|fiscal|year)",
        r"\b(?:the|s|its|their)",
    )
]
DEADLINE, _OTHER, _RANGE = 3, len(_CONTEXTS), len(_CONTEXTS) + 1
NUM_CONTEXTS = _RANGE + 1
PRESENT, FUTURE, PAST = range(3)
_FUTURE = re.compile(
    r"\b(?:will|would|shall|plans?|planned|expect|scheduled|due|next|upcoming|to be|set to"
    r"|forecast)(?:s|ed)?\b"
)
_PAST = re.compile(r"\b(?:was|were|had)\b|\w\w\wed\b")
_SENTENCE_END = re.compile(r"[a-z0-9\")] ?\. ")
# A pattern that starts with plain letters is searched for many times faster than any other.
_ELAPSED = (re.compile("anniversary"), re.compile("years? (?:ago|after|since|later)"))
_LAST_NUMBER = re.compile(rf"\b([0-9]{{1,3}}|{'|'.join(_NUMBERS)})(?:st|nd|rd|th)?$", re.ASCII)
_WEEKDAY_DATE = re.compile(
    rf"day(?:{'|'.join(f'(?<=({name}))' for name in WEEKDAYS)})"
    rf"(?: \w+ing| night| afternoon)?\W{{1,4}}(?:the )?"
    rf"(?:({MONTH})\W{{1,3}}({DAY})|({DAY})(?: of)? ({MONTH}))(?!\W{{1,3}}{YEAR})"
)
# How many characters before a match can hold a sign, a number, a year's context, and its verb.
_SIGN_REACH, _NUMBER_REACH, _CONTEXT_REACH, _TENSE_REACH = 2, 10, 24, 120


class YearMention(NamedTuple):
    """A written year, the kind of words before it, and the tense of its sentence."""

    year: int
    context: int
    tense: int


class Mentions(NamedTuple):
    """`elapsed` holds the N of "N years ago"; `weekdays` holds (weekday, month, day)."""

    years: frozenset[YearMention]
    elapsed: frozenset[int]
    weekdays: frozenset[tuple[int, int, int]]

    @property
    def past_years(self) -> list[int]:
        """The years that are not named as plans or deadlines."""
        return [m.year for m in self.years if m.tense != FUTURE and m.context != DEADLINE]


def find_mentions(text: str) -> Mentions:
    """Reads a text's calendar mentions, in time linear in its length."""
    if not text.isascii():
        for character, plain in PLAIN_CHARACTERS.items():  # faster than `translate`
            text = text.replace(character, plain)
        text = normal_form("NFKC", text)
    text = " ".join(text.split())
    years = {
        _year_mention(text, match)
        for match in _YEAR.finditer(text)
        if not _NOT_BEFORE_A_YEAR.search(_before(text, match, _SIGN_REACH))
    }
    elapsed = set()
    for match in chain.from_iterable(pattern.finditer(text) for pattern in _ELAPSED):
        before = _before(text, match, _NUMBER_REACH + 1)
        if before.endswith((" ", "-")) and (number := _LAST_NUMBER.search(before[:-1].lower())):
            elapsed.add(_NUMBERS.get(number[1]) or int(number[1]))
    weekdays = set()
    for match in _WEEKDAY_DATE.finditer(text):
        *names, month, day, day_first, month_last = match.groups()
        weekday = weekday_number(next(filter(None, names)))
        weekdays.add((weekday, month_number(month or month_last), day_number(day or day_first)))
    return Mentions(frozenset(years), frozenset(elapsed), frozenset(weekdays))


def _before(text: str, match: re.Match[str], length: int) -> str:
    return text[max(0, match.start() - length) : match.start()]


def _year_mention(text: str, match: re.Match[str]) -> YearMention:
    before = _before(text, match, _CONTEXT_REACH)
    contexts = (index for index, pattern in enumerate(_CONTEXTS) if pattern.search(before))
    sentence = _SENTENCE_END.split(_before(text, match, _TENSE_REACH))[-1]
    return YearMention(
        int(match[1]), _RANGE if match[2] else next(contexts, _OTHER), _tense(sentence)
    )


def _tense(sentence: str) -> int:
    if _FUTURE.search(sentence):
        return FUTURE
    return PAST if _PAST.search(sentence) else PRESENT
