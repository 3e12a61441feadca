"""What a rule is, and the pieces of pattern that several rules share."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from .._context import Context
from .._grammar import UNIT, compile_form, date_parts
from .._numbers import CARDINAL, parse_number
from .._periods import EARLIEST_YEAR, Period

Match = re.Match[str]
Value = Period | str | None
"""A place on the calendar, any other TIMEX3 value, or nothing that can be known."""
Reader = Callable[[Match, Context], Value]

UNIT_WORDS = (
    " ".join(f"{unit} {unit}s" for unit in re.findall("[a-z]+", UNIT)) + " century centuries"
)
PERIOD_WORDS = "day week weekend month quarter year decade century"
UNITS = rf"(?P<unit>{UNIT}s?|century|centuries)\b"
COUNT = (
    rf"(?P<count>[0-9]{{1,4}}\.[0-9]{{1,2}}|{CARDINAL}|an?\b)"
    r"(?P<half>[- ]and[- ]a[- ]half|[- ]1/2|½)?"
)
SOME = r"(?:(?:a )?few|several|many|some|a couple(?: of)?|a number of|(?:hundred|thousand)s of)"
DIRECTION = (
    r"(?:(?P<direction>the following|the previous|this past|(?:this )?coming|last|next|this) )?"
)
_DIRECTIONS = {"this past": "last", "past": "last", "this coming": "next", "coming": "next"}
_UNIT_NAMES = {"sec": "second", "min": "minute", "hr": "hour", "night": "day"}
_LEAP_YEAR = 2000
_YEARS_AHEAD = 10
"""A year of two digits is at most this far after the day of writing."""


@dataclass(frozen=True)
class TimeRule:
    """One form of time expression.

    Attributes:
        trigger: Words, or shapes of number such as "<year>", of which every match holds one. The
            rule is tried only near them.
        pattern: Matched in any case; a space stands for any white space. If it has a group `time`,
            that is the expression, and the rest is context.
        read: Gives a match's value.
        type: Its TIMEX3 type, unless it reads as a period.
        accepts: Tells a match from a look-alike by its surroundings.
        part_of: The units of the periods that can complete it, as a year completes "May".
        is_deictic: Whether it counts from the day of writing, as news does and a history does not.
        is_comparison: Whether it looks aside, so that later expressions do not count from it.
    """

    trigger: str
    pattern: str
    read: Reader
    type: str = "DATE"
    accepts: Callable[[Match], bool] | None = None
    part_of: tuple[str, ...] = ()
    is_deictic: bool = False
    is_comparison: bool = False

    @property
    def regex(self) -> re.Pattern[str]:
        return compile_form(self.pattern)


def constant(value: str | None) -> Reader:
    return lambda match, context: value


def word(match: Match, group: str) -> str:
    """A group in lower case with single spaces; empty if it is absent."""
    return " ".join((match.groupdict().get(group) or "").lower().split())


def direction_of(match: Match) -> str | None:
    return _DIRECTIONS.get(word(match, "direction"), word(match, "direction")) or None


def unit_of(match: Match) -> str:
    name = word(match, "unit").replace("centuries", "century").removesuffix("s")
    return _UNIT_NAMES.get(name, name)


def count_of(match: Match) -> float:
    """The number that `COUNT` matched, or 1 if there is none."""
    text = word(match, "count") or "1"
    count = float(text) if "." in text else parse_number(text) or 0
    return count + 0.5 if word(match, "half") or word(match, "and_half") else count


def full_year(digits: int, context: Context) -> int:
    """A year of two digits, in the century that puts it near the story or the day of writing."""
    narrated = context.narrated
    latest = narrated.first.year + 50 if narrated else context.today.year + _YEARS_AHEAD
    latest = min(latest, context.today.year + _YEARS_AHEAD)
    return latest - (latest - digits) % 100


def place(match: Match, context: Context, in_year: Callable[[int], Period]) -> Value:
    """A yearly period in the year that the match names, else in the one that its context gives."""
    parts = date_parts(match)
    if parts.year is None:
        return context.yearly(in_year, direction_of(match))
    if parts.lacks_century:
        return in_year(full_year(parts.year, context))
    if parts.year >= EARLIEST_YEAR:
        return in_year(parts.year)
    era = "BC" if parts.year < 0 else ""
    return f"{era}{abs(parts.year):04d}{in_year(_LEAP_YEAR).value[4:]}"


def before(match: Match, length: int = 40) -> str:
    return match.string[max(0, match.start() - length) : match.start()]


def after(match: Match, length: int = 50) -> str:
    return match.string[match.end() : match.end() + length]


def preceded_by(words: str) -> Callable[[Match], bool]:
    """A test for one of some words, given as a pattern, just before a match."""
    pattern = re.compile(rf"\b(?:{words})[\s-]+$", re.IGNORECASE)
    return lambda match: pattern.search(before(match)) is not None


def is_not_in_name(match: Match) -> bool:
    """False for a capitalised word inside a name, as in "USA Today" and "the Sunday Times"."""
    if not match[0][0].isupper():
        return True
    return not (_NAME_BEFORE.search(before(match)) or _TITLE_AFTER.match(after(match)))


_NAME_BEFORE = re.compile(r"\b(?:USA|Russia|India|Black|Bloody|Super|Palm|Ash) $")
_TITLE_AFTER = re.compile(
    r" (?:Times|Telegraph|Post|Mail|Mirror|Express|Herald|News|Show|Live|[Ss]chool|programme)\b"
)
