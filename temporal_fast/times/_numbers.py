"""Numbers in words and figures, as far as counts of days and years need them."""

import re

_ONES = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
_TEENS = ["thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"]
_SMALL = [*_ONES, "ten", "eleven", "twelve", *_TEENS]
_SMALL_ORDINALS = [
    *("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth"),
    *("tenth", "eleventh", "twelfth", *(f"{teen}th" for teen in _TEENS)),
]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_TENS_ORDINALS = [f"{ten[:-1]}ieth" for ten in _TENS]
_VALUES = {
    **{word: n for words in (_SMALL, _SMALL_ORDINALS) for n, word in enumerate(words, 1)},
    **{word: 10 * n for words in (_TENS, _TENS_ORDINALS) for n, word in enumerate(words, 2)},
    "a": 1,
    "an": 1,
}
_MULTIPLIERS = {"dozen": 12, "hundred": 100, "hundredth": 100}
_THOUSANDS = {"thousand": 1000, "thousandth": 1000, "million": 10**6, "billion": 10**9}


def _any_of(words: list[str]) -> str:
    return rf"(?:{'|'.join(words)})\b"


_UNDER_100 = rf"(?:{_any_of(_TENS)}(?:[-\s]{_any_of(_ONES)})?|{_any_of(_SMALL)})"
ONE_TO_TWELVE = "|".join(_SMALL[:12])
_FIGURES = r"(?:[0-9]{1,3}(?:,[0-9]{3}){1,3}|[0-9]{1,9})"
CARDINAL = (
    rf"(?:(?:(?:{_UNDER_100}|{_FIGURES}|a)[-\s])?(?:dozen|hundred|thousand|million|billion)\b"
    rf"(?:\s{_any_of(_ONES)}\shundred\b)?(?:\s(?:and\s)?{_UNDER_100})?|{_UNDER_100}|{_FIGURES})"
)
"""A pattern without groups for "25", "1,000", "twenty-five" or "a hundred and ten"."""
ORDINAL = (
    rf"(?:(?:{_any_of(_TENS)}[-\s])?{_any_of(_SMALL_ORDINALS)}|{_any_of(_TENS_ORDINALS)}"
    r"|[0-9]{1,3}(?:st|nd|rd|th)\b)"
)
"""A pattern without groups for "25th" or "twenty-fifth"."""
SPELT_YEAR = (
    rf"(?:(?:{_any_of(_TEENS)}|twenty)[-\s](?:hundred\b(?:\s(?:and\s)?{_UNDER_100})?"
    rf"|oh?[-\s]{_any_of(_ONES)}|(?!{_any_of(_ONES)}){_UNDER_100})"
    rf"|(?:one|two)\sthousand\b(?:,?\s{_any_of(_ONES)}\shundred)?(?:\s(?:and\s)?{_UNDER_100})?)"
)
"""A pattern without groups for "nineteen eighty-eight" or "two thousand and five"."""
NUMBER_WORDS = frozenset({*_VALUES, *_MULTIPLIERS, *_THOUSANDS}) - {"a", "an"}


def parse_spelt_year(text: str) -> int:
    """The value of what `SPELT_YEAR` matches."""
    words = [word for word in re.findall("[a-z]+", text.lower()) if word not in ("o", "oh")]
    if words[1] in ("hundred", "thousand"):
        return parse_number(" ".join(words)) or 0
    return 100 * _VALUES[words[0]] + (parse_number(" ".join(words[1:])) or 0)


def parse_number(text: str) -> int | None:
    """The value of a cardinal or ordinal, such as "a", "25th", "1,000" or "twenty-five"."""
    words = [word for word in re.split(r"[-\s]+", text.lower().strip()) if word != "and"]
    thousands = rest = 0
    for word in words:
        if figures := re.fullmatch(rf"({_FIGURES})(?:st|nd|rd|th)?", word):
            rest += int(figures[1].replace(",", ""))
        elif word in _VALUES:
            rest += _VALUES[word]
        elif word in _MULTIPLIERS:
            rest = (rest or 1) * _MULTIPLIERS[word]
        elif word in _THOUSANDS:
            thousands, rest = thousands + (rest or 1) * _THOUSANDS[word], 0
        else:
            return None
    return thousands + rest if words else None
