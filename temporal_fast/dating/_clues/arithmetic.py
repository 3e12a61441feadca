"""Arithmetic that gives a text's year: "last year, in 2014", "founded in 1912, it turns 100"."""

import bisect
import datetime
import functools
import re
from collections.abc import Iterator

from ...text._calendar import DAY, MONTH, YEAR
from ...text._keywords import Keyword
from ...times._numbers import CARDINAL, ORDINAL, parse_number
from .clue import ANNIVERSARY, RELATIVE_YEAR, YEARS_AGO, Clue


@functools.cache
def _pattern(text: str) -> re.Pattern[str]:
    """Compiled when it is first needed, which for most texts is never."""
    return re.compile(text.replace(" ", r"\s{1,9}"), re.IGNORECASE | re.ASCII)


_REACH = 90
_AGE_REACH = 130
_YEAR = re.compile(rf"{YEAR}(?<![\w$£€#,.-]....)(?![\w%]|[.,:/–-][0-9])")
_BASE_OF_PRICES = r" (?:dollars|pounds|euros|prices|money|terms)\b"
ARITHMETIC_WORDS = frozenset(
    {"year", "years", "ago", "anniversary", "birthday", "turn", "turns", "turning"}
    | {"centenary", "centennial", "bicentenary", "bicentennial"}
)
_YEARS_IN = {"year": 1, "decade": 10, "centur": 100}
_FRACTIONS = {"half": 0.5, "quarter": 0.25}
_PAUSE = r"\s{0,3}(?:[,(:—–]|--?)\s{0,3}"
_IN = rf"(?:back )?(?:in|on) (?:early |late |(?:{DAY} )?{MONTH}\.?(?: {DAY})?,? (?:of )?)?"
_RELATIVE = r"(?:(?P<owner>\w+) )?(?P<clue>(?:last|this|next|the current) year)"
_HEDGE = (
    r"(?:(?P<over>more than|over|at least)|(?P<under>nearly|almost|less than|under)"
    r"|(?P<about>about|some|around|roughly|approximately))"
)
_SPAN = (
    rf"(?P<clue>(?:{_HEDGE} )?(?P<count>{CARDINAL}|half a|a quarter(?: of a)?|a)"
    r" (?P<unit>year|decade|centur)(?:s|y|ies)? ago(?: today| this (?:week|month|year))?)"
)
_RELATIVE_BEFORE = rf"\b{_RELATIVE}(?:{_PAUSE}| )(?P<in>{_IN})?$"
_RELATIVE_AFTER = rf"{_PAUSE}{_RELATIVE}(?=\s?[,)—–-])"
_SPAN_BEFORE = rf"(?<![\w.,-]){_SPAN}(?:{_PAUSE}| )(?P<in>{_IN})?$"
_SPAN_AFTER = rf"{_PAUSE}(?:just |only |exactly )?{_SPAN}"
_ENDS_PHRASE = r"\s?(?:[,.;:)!?—–]|--|$)| (?:is|was|has|will|we|I|the|it|when)\b"
_OWNERS = frozenset({"the", "its", "his", "her", "their", "our", "my", "your", "s", "that", "very"})
_HALF_A_DECADE = 5

_AGE = (
    rf"(?<!-\s)\b(?:(?P<nth>{ORDINAL}|hundredth)[\s-](?:anniversary|(?P<birthday>birthday))"
    r"|(?P<centenary>(?:bi)?centen(?:ary|nial))(?= of\b| this\b| next\b|[,.])"
    rf"|(?:turns|turning|will turn) (?P<turns>{CARDINAL})"
    rf"(?! in (?:{YEAR}|(?:\w+ ){{1,3}}(?:year|decade)s?)\b)"
    r"(?= (?:this|next|today|on|in|years)\b|[,.])"
    rf"|is (?:now )?(?P<old>{CARDINAL}) years old"
    rf"|(?:is|marks|has been) (?:now )?(?P<since>{CARDINAL}) years since)"
)
_ORIGIN = (
    r"\b(?:born|founded|built|opened|established|created|formed|launched|began|started|signed"
    r"|adopted|incorporated|published|released)\b[^.;]{0,40}$"
)
_OF_WHAT = rf"(?: of\b|(?<=since))[^.;:!?,]*\b(?:(?:in|of|the) |{MONTH}(?: {DAY})?,? )"
_IS_NOW = (
    r"\b(?:(?:last|this|next) year|today|now|this (?:week|month)|marks|celebrates|is|are"
    r"|turns|we (?:mark|celebrate|commemorate|observe))\b"
)
_AGE_IN_YEARS = re.compile(r"years\s+(?:old|since)")
_SHIFT = r"\b(?:last|next) year\b"
_SENTENCE_END = re.compile(r"[a-z0-9)\"”][.!?][\"”]?\s+(?=[A-Z\"“])|\n\s*\n")


def arithmetic_clues(text: str, keywords: list[Keyword]) -> Iterator[Clue]:
    """In text order. A calculation that lands in the future has been misread, and is left out."""
    words = [keyword for keyword in keywords if keyword[2] in ARITHMETIC_WORDS]
    for start in [start for start, end, word in keywords if end - start == 4 and not word]:
        first, last = (bisect.bisect(words, (start + way * _AGE_REACH,)) for way in (-1, 1))
        near = {word for _, _, word in words[first:last]}
        year = _YEAR.match(text, start) if near else None
        if not year or _pattern(_BASE_OF_PRICES).match(text, year.end()):
            continue
        clue = _relative_year(text, year) if "year" in near else None
        clue = clue or (_years_ago(text, year) if "ago" in near else None)
        has_age = near - {"year", "years", "ago"} or _AGE_IN_YEARS.search(
            text, max(0, start - _AGE_REACH), start + _AGE_REACH
        )
        clue = clue or (_age(text, year) if has_age else None)
        if clue and clue.first <= datetime.date.today().year + 1:
            yield clue


def _years_back(phrase: str) -> int:
    """For "last year", "next year" and "this year"."""
    return {"last": 1, "next": -1}.get(phrase[:4].lower(), 0)


def _quote(kind: str, year: re.Match[str], start: int, end: int, least: int, most: int) -> Clue:
    """The words from `start` to `end` with the year, which was `least` to `most` years ago."""
    start, end, named = min(start, year.start()), max(end, year.end()), int(year[0])
    return Clue(kind, year.string[start:end], start, end, named + least, named + most)


def _beside(year: re.Match[str], word: str, before: str, after: str) -> re.Match[str] | None:
    """A phrase with `word` that stands in apposition to the year."""
    text, earliest = year.string, max(0, year.start() - _REACH)
    has_word = word in text[earliest : year.start()].lower()
    match = _pattern(before).search(text, earliest, year.start()) if has_word else None
    # In "last year, 2000 people came" the number is no year.
    if match and (match["in"] or _pattern(_ENDS_PHRASE).match(text, year.end())):
        return match
    return _pattern(after).match(text, year.end())


def _relative_year(text: str, year: re.Match[str]) -> Clue | None:
    match = _beside(year, "year", _RELATIVE_BEFORE, _RELATIVE_AFTER)
    if not match or (match["owner"] or "").lower() in _OWNERS:  # "his last year, in 1994"
        return None
    years = _years_back(match["clue"])
    return _quote(RELATIVE_YEAR, year, *match.span("clue"), years, years)


def _years_ago(text: str, year: re.Match[str]) -> Clue | None:
    match = _beside(year, "ago", _SPAN_BEFORE, _SPAN_AFTER)
    if not match:
        return None
    count = parse_number(match["count"]) or next(
        (part for word, part in _FRACTIONS.items() if word in match["count"].lower()), 0
    )
    years, rest = divmod(round(4 * count * _YEARS_IN[match["unit"].lower()]), 4)
    if rest or not years:
        return None
    slack = max(1 + years // 10, 0 if match["unit"].lower() == "year" else _HALF_A_DECADE)
    least = years - slack * bool(match["under"] or match["about"])
    most = years + slack * bool(match["over"] or match["about"])
    return _quote(YEARS_AGO, year, *match.span("clue"), least, most)


def _age(text: str, year: re.Match[str]) -> Clue | None:
    start, end = max(0, year.start() - _AGE_REACH), year.end() + _AGE_REACH
    is_origin = _pattern(_ORIGIN).search(text, start, year.start()) is not None
    ages = list(_pattern(_AGE).finditer(text, start, end))
    if len(ages) != 1:
        return None
    (age,) = ages
    first, last = min(age.start(), year.start()), max(age.end(), year.end())
    sentence = _sentence_around(text, age.start())
    is_before = age.end() < year.start() and _pattern(_OF_WHAT).fullmatch(
        text, age.end(), year.start()
    )
    is_of_year = is_before and not (age["turns"] or age["old"] or age["birthday"])
    is_alone = len(_YEAR.findall(text, min(first, sentence[0]), last)) == 1
    if (
        not (is_origin or is_of_year)
        or not is_alone
        or not _pattern(_IS_NOW).search(text, *sentence)
    ):
        return None
    if age["centenary"]:
        years = 200 if age["centenary"].lower().startswith("bi") else 100
    else:
        years = parse_number(age["nth"] or age["turns"] or age["old"] or age["since"]) or 0
    if shift := _pattern(_SHIFT).search(text, *sentence):
        years += _years_back(shift[0])
    # Whoever is 40 years old may turn 41 this year.
    return _quote(ANNIVERSARY, year, first, last, years, years + bool(age["old"]))


def _sentence_around(text: str, place: int) -> tuple[int, int]:
    earliest, latest = max(0, place - 2 * _AGE_REACH), place + 2 * _AGE_REACH
    start = max(
        (end.end() for end in _SENTENCE_END.finditer(text, earliest, place + 1)), default=earliest
    )
    end = _SENTENCE_END.search(text, place, latest)
    return start, end.end() if end else latest
