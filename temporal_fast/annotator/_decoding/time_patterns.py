"""The regular time expressions, which are too many in kind for the small corpora to teach.

Each word becomes one letter for its class, so that a pattern runs over a whole document at once.
"""

import re

import numpy as np

from ...text._calendar import AMBIGUOUS_MONTHS, LIKELY_YEAR, MONTH_ABBREVIATIONS, MONTHS, WEEKDAYS
from ...text._ragged import span_array

_MAX_NUMBER_LENGTH = 32
_CACHED_WORDS = 1 << 15
_CAPITALISED = {
    "M": " ".join(month for month in MONTHS if month not in AMBIGUOUS_MONTHS),
    "m": " ".join(AMBIGUOUS_MONTHS + MONTH_ABBREVIATIONS),  # these need a context
    "W": " ".join(WEEKDAYS),
}
_ANY_CASE = {
    "T": "today yesterday tomorrow tonight",
    "U": "minute minutes hour hours day days week weeks month months year years decade decades "
    "centuries weekend fortnight",
    "C": "century",
    "Q": "quarter quarters",
    "P": "morning afternoon evening night spring summer autumn fall winter",
    "n": "a an one two three four five six seven eight nine ten eleven twelve fifteen twenty "
    "thirty forty fifty sixty ninety hundred several few many",
    "o": "first second third fourth eighteenth nineteenth twentieth",
    "r": "last next this past previous latest coming recent current same each every",
    "i": "in early late since until",
    "f": "fiscal",
    "a": "ago earlier later",
    "x": "old olds",
    "-": "-",
    ",": ",",
    "$": "$ £ € ¥ #",
}
_LOWER_CASE = {"T": "daily weekly monthly yearly annually"}
_CLASSES = {
    spell(word): letter
    for table, spellings in (
        (_CAPITALISED, (str.title, str.upper)),
        (_ANY_CASE, (str.lower, str.title, str.upper)),
        (_LOWER_CASE, (str.lower,)),
    )
    for letter, words in table.items()
    for word in words.split()
    for spell in spellings
}
_NUMBER_CLASSES = re.compile(
    rf"(?P<Y>(?:.*[^\d,.]|\d+\.\d+\.)?{LIKELY_YEAR}(?![.,]?\d).*)"
    r"|(?P<d>[0-3]?\d)|(?P<e>[0-3]?\d(?:st|nd|rd|th))|(?P<n>\d[\d,.]*)"
)
_EXPRESSION = re.compile(
    r"""(?=\S) (?:                              # most words have no class
      (?:W,?)? (?: [de][Mm] | [Mm][de](?!-?[UQ]) | m(?=Y) | (?<=i)m | M ) (?:,?Y)?  # May 3, 1921
    | [WT] P?                                   # Monday night
    | r{1,2} f? [nd]{0,2} -? [UCQP] | r[WMm]    # the last two years, next May
    | (?<!\$) [nd]{1,3} -? [UC] (?!-?x) a?      # three days later, but no ages
    | [UQ] -? a Q?                              # the year-earlier quarter
    | [oe] -? (?: f?Q | C )                     # the third quarter, the 19th century
    | (?<!\$) f? Y
    )""",
    re.VERBOSE,
)


class _WordClasses(dict[str, str]):
    """Maps a word to its letter, or to a space. It fills as it is asked."""

    def __missing__(self, word: str) -> str:
        if len(word) > _MAX_NUMBER_LENGTH:
            return " "
        if len(self) >= _CACHED_WORDS:
            self.clear()
        letter = _CLASSES.get(word.removesuffix("."), " ")
        if letter == " " and not word.isalpha() and (number := _NUMBER_CLASSES.fullmatch(word)):
            letter = str(number.lastgroup)
        self[word] = letter
        return letter


_word_classes = _WordClasses()


def match_times(words: list[str]) -> np.ndarray:
    """The token ranges `[n, 2]` of dates, durations and years in normalised words."""
    classes = "".join(map(_word_classes.__getitem__, words))
    return span_array(match.span() for match in _EXPRESSION.finditer(classes))
