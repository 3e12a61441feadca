"""How a date is written. Cells, arguments, headings and prose are all read with these forms.

In a pattern, a space stands for any white space, and "[- ]" for that or a hyphen.
"""

import bisect
import datetime
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..text._calendar import ANY_WEEKDAY, MONTH_ABBREVIATIONS, MONTHS, YEAR, weekday_number
from ..text._compiled import Texts
from ..text._keywords import Keyword, Keywords
from ._numbers import ORDINAL, SPELT_YEAR, parse_number, parse_spelt_year

Match = re.Match[str]

_OLD_ABBREVIATIONS = (
    "jany janry|feby febr febry|mch mrch|ap apl aprl|||jly|augt augst"
    "|sepr septr sepbr septbr septem|octr octbr octob|novr novbr novem|decr decbr decem"
)
MONTH_NUMBERS = {
    name.lower(): number
    for number, (month, old) in enumerate(
        zip(MONTHS, _OLD_ABBREVIATIONS.split("|"), strict=True), 1
    )
    for name in (month, *(one for one in MONTH_ABBREVIATIONS if one[:3] == month[:3]), *old.split())
}
_ROMAN_MONTHS = ["i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii"]
_CONTRACTION = r"(?:jan|feb)['^]r?y|(?:jan|feb|sept?|oct|nov|dec)['^]b?r|aug['^]s?t"
_NAMES = "|".join(sorted(MONTH_NUMBERS.keys() - {"ap"}, key=lambda name: (-len(name), name)))
_MONTH_NAME = rf"(?=[adfjmnos])(?:{_CONTRACTION}|{_NAMES}|(?-i:Ap))"
ANY_MONTH = rf"{_MONTH_NAME}(?![a-z])"
MONTH = rf"(?P<month>{ANY_MONTH})"
STOP = r"(?: ?[.:])?"
_SUFFIX = rf"(?:\s?(?-i:st|nd|rd|th|TH|ND)|\s(?:st|rd)(?=\s{_MONTH_NAME})|\^?(?:st|nd|rd|th|d))"
DAY_FIGURES = rf"(?:3[01]|[12]\d|0?[1-9]){_SUFFIX}?\b"
UNIT = r"(?:second|sec|minute|min|hour|hr|day|night|week|fortnight|month|quarter|year|decade)"
DAY = rf"(?P<day>{DAY_FIGURES}|{ORDINAL})(?![.,:]\d\d?\d?\b|%|[- ](?!day of){UNIT}s?\b| percent)"
WEEKDAY = rf"(?:(?P<weekday>{ANY_WEEKDAY})\.?(?: ?, ?| ))?"
ERA = r"(?-i:BCE?|B\.\s?C\.(?:E\.)?|AD|A\.\s?D\.|CE)(?!\w)"

_END_OF_LINE = r"[.,]?[^\S\r\n]{0,40}(?:[\r\n]|$)"
# A number that is not plainly a year is one only if it counts nothing.
_COUNTS_NOTHING = (
    rf"(?={_END_OF_LINE}|[.,;:)\]](?!\d)|\s-|\s\d\d?:\d"
    r"| (?:a[nt]|and|as|but|by|during|for|he|i[nt]|she|the|they|to|until|was|we|when)\b)"
)
_BEFORE_YEAR = (
    r"\.?(?: ?, ?| )(?:of )?(?<!\.\s)|-(?=\d{4})|(?=')|\.?,? ?[(\[](?=\d{4}[)\]])"
    rf"|\.? ?/ ?(?=\d{{4}}|\d\d{_END_OF_LINE}|[04-9]\d|3[2-9])"
    rf"|[.:] ?(?='?\d+{_END_OF_LINE}|{YEAR}(?:[.,:)-]| (?:and|at|by|from|in|on|the|to|when)\b))"
)
_ABBREVIATION_STOP = "(?=[.:])" + "".join(f"(?<!{month})" for month in MONTHS) + "[.:] ?"
_LEAD_TO_YEAR = (
    r"(?:(?:in )?the year(?: of our lord)?,? |anno(?: domini)? |a\.?\s?d\.? ?"
    rf"|in (?={YEAR}{_COUNTS_NOTHING}))"
)


def _and_year(short: str = "", mark: str = "") -> str:
    """An optional year after a month or a day, with more numbers and marks that can be there."""
    return (
        rf"(?:(?:{_BEFORE_YEAR}{mark})(?P<named>{_LEAD_TO_YEAR})?"
        rf"(?P<year>{YEAR}|'\d\d|(?(named)\d{{1,4}}|\d{{1,4}}(?= ?{ERA}))"
        rf"|(?<=/)\d\d|(?:\d{{3,4}}|[04-9]\d|3[2-9]{short}|{SPELT_YEAR}){_COUNTS_NOTHING})"
        rf"\b(?![.,:]\d)(?: ?(?P<era>{ERA})|(?<=[(\[]....)[)\]])?)?"
    )


AND_YEAR = _and_year()
_LATE_WEEKDAY = rf"(?:[.,]? \(?{ANY_WEEKDAY}\)?(?=[.,]? {YEAR}))?"
_MONTH_FIRST_YEAR = _and_year(rf"|\d\d(?={_END_OF_LINE})(?<!-..)")
MONTH_FIRST = rf"{WEEKDAY}{MONTH}{STOP} ?(?:the )?{DAY}{_LATE_WEEKDAY}{_MONTH_FIRST_YEAR}"
"""As in "Friday, March 3rd, 1871", "Sept: 16 1886" and "Jany 5/75"."""
DAY_FIRST = (
    rf"{WEEKDAY}(?:the )?{DAY}(?: (?:day )?of |[.,]? (?<!\d[.,]\s)|[.,] (?=\w+\.?,? \d{{4}})|-)"
    rf"{MONTH}(?:[.:](?= ?/))?{_LATE_WEEKDAY}"
    + _and_year(r"|\d\d(?! (?:and|to)\b)", f"|{_ABBREVIATION_STOP}")
)
"""As in "3 March 1871" and "the third day of March, eighteen seventy-one"."""
JOINED = (
    rf"{WEEKDAY}(?P<day>[0-3]?\d)(?:(?P<mark>[-/.]?)|(?:st|nd|rd|th)?\s?){MONTH}"
    rf"(?:(?P=mark)|\s?(?={YEAR}))(?P<year>{YEAR}|\d\d)(?![- ]{ANY_MONTH})"
)
"""As in "12-Feb-16", "12FEB2016" and, with a space lost, "12 February2016"."""
JOINED_MONTH_FIRST = rf"{MONTH}(?P<mark>[-/.])(?P<day>[0-3]?\d)(?P=mark)(?P<year>{YEAR}|\d\d)"
ROMAN = (
    rf"(?P<day>[0-3]?\d)(?P<mark>[-/.]|\s)\s?(?P<roman>{'|'.join(_ROMAN_MONTHS)})(?P=mark)\s?"
    rf"(?P<year>{YEAR}|(?<![ivx]\s)'?\d\d)"
)
"""As in "3. xii. 1881"."""
_AFTER_YEAR = r"(?:[-/.]|,?\s|(?<![^\r\n]....)[.:]\s)"
SPELT_YEAR_FIRST = rf"(?P<year>{YEAR}){_AFTER_YEAR}{MONTH}(?:[-/.]|\.?\s){DAY}(?!,? {YEAR})"
QUAKER = (
    r"(?:(?P<day>[0-3]?\d)(?:st|nd|rd|th|d)?,? (?:day )?(?:of )?(?:the )?)?"
    r"(?P<number>1[0-2]|[1-9])(?:st|nd|rd|th|d)? ?mo(?:nth)?[.:]?,? "
    rf"(?(day)|(?P<late_day>[0-3]?\d)(?:st|nd|rd|th|d)?[.,]? )(?P<year>{YEAR})"
)
"""As in "10th mo. 3rd, 1850"."""
YEAR_FIRST = (
    rf"{WEEKDAY}(?<!\d[-/.])(?P<year>{YEAR})\s?(?P<mark>[-/.])\s?(?P<number>1[0-2]|0?[1-9])\s?"
    r"(?P=mark)\s?(?P<day>[0-3]?\d)"
    r"(?:T(?P<clock>\d\d:\d\d(?::\d\d)?)(?:\.\d+)?(?:Z|[-+]\d\d:?\d\d)?)?(?![-/.]\d)"
)
YEAR_LAST = (
    rf"{WEEKDAY}(?<!\d[-/.])(?P<first>[0-3]?\d)(?P<mark>\s?[-/.]\s?)(?P<second>[0-3]?\d)(?P=mark)"
    rf"(?P<year>{YEAR}|'?\d\d)(?![-/.]\d)"
)
MONTH_AND_YEAR = rf"{MONTH}(?:\.(?=,? {YEAR}| '))?{AND_YEAR}"
STAMPED = rf"{MONTH} (?P<day>[0-3] \d),? (?P<year>{YEAR})"
"""As in "OCT 0 7 2014", where each figure is on its own band of a rubber stamp."""
_MONTH_FIRST_FORMS = (MONTH_FIRST, JOINED_MONTH_FIRST, STAMPED, MONTH_AND_YEAR)
_MONTH_LATER_FORMS = (DAY_FIRST, JOINED, SPELT_YEAR_FIRST)
FIGURE_FORMS = (YEAR_FIRST, YEAR_LAST, ROMAN, QUAKER)


@functools.cache
def compile_form(pattern: str) -> re.Pattern[str]:
    """A pattern that matches whole words, in any case."""
    spaced = pattern.replace("[- ]", r"(?:\s?-\s?|\s{1,40})")
    spaced = spaced.replace(" ?", r"\s{0,40}").replace(" ", r"\s{1,40}")
    return re.compile(rf"(?<![\w$£€#@])(?:{spaced})(?![\w@])", re.IGNORECASE | re.ASCII)


class DateParts(NamedTuple):
    """What a written date says, with 0 for what it leaves out.

    Attributes:
        year: Negative before the Common Era; `None` if it has none.
        lacks_century: Whether `year` is only the last two digits.
        is_ambiguous: Whether `day` and `month` could be the other way round, as in 03/04/2008.
        weekday: 0 for Monday.
    """

    year: int | None
    month: int = 0
    day: int = 0
    lacks_century: bool = False
    is_ambiguous: bool = False
    weekday: int | None = None

    def swapped(self) -> "DateParts":
        return self._replace(month=self.day, day=self.month)

    def settled_by_weekday(self) -> "DateParts":
        """The same with its day and month in the order that fits its weekday, if only one does."""
        orders = (self, self.swapped()) if self.is_ambiguous and not self.lacks_century else ()
        fitting = [one for one in orders if one.date and one.date.weekday() == self.weekday]
        return fitting[0]._replace(is_ambiguous=False) if len(fitting) == 1 else self

    @property
    def date(self) -> datetime.date | None:
        """Its day, if it has a year and is on the calendar; without a century, as in the 2000s."""
        try:
            year = (self.year or 0) + 2000 * self.lacks_century
            return datetime.date(year, self.month, self.day)
        except ValueError:
            return None

    @property
    def value(self) -> str:
        """As much as it fixes and the calendar has: "2008-03-04", "2008-03", "2008" or "XX08"."""
        number = self.year or 0
        year = f"XX{number:02d}" if self.lacks_century else f"{number:04d}"
        if self.is_ambiguous or not 1 <= self.month <= 12:
            return year
        return f"{year}-{self.month:02d}" + (f"-{self.day:02d}" if self.date else "")


def date_parts(match: Match) -> DateParts:
    """Reads a match of any pattern that names its groups as the forms here do."""
    groups = {name: text.lower() for name, text in match.groupdict().items() if text}
    name = groups.get("month", "")
    month = MONTH_NUMBERS.get(name) or MONTH_NUMBERS.get(name[:3]) or int(groups.get("number", 0))
    if "roman" in groups:
        month = _ROMAN_MONTHS.index(groups["roman"]) + 1
    day, is_ambiguous = _day_number(groups.get("day") or groups.get("late_day", "0")), False
    if "first" in groups:
        day, month = int(groups["first"]), int(groups["second"])
        is_ambiguous = day != month and 1 <= min(day, month) <= max(day, month) <= 12
        if month > 12:
            day, month = month, day
    year, lacks_century = None, False
    if written := groups.get("year", "").lstrip("'"):
        year = int(written) if written.isdigit() else parse_spelt_year(written)
        lacks_century = len(written) == 2 and "era" not in groups and "named" not in groups
        year *= -1 if groups.get("era", "").startswith("b") else 1
    weekday = weekday_number(groups["weekday"]) if "weekday" in groups else None
    return DateParts(year, month, day, lacks_century, is_ambiguous, weekday)


def _day_number(day: str) -> int:
    figures = re.match(r"\d+", "".join(day.split()))
    return int(figures[0]) if figures else parse_number(day) or 0


def whole_date(text: str) -> DateParts | None:
    """The parts of a text that is one date and nothing else."""
    forms = (*FIGURE_FORMS, *_MONTH_LATER_FORMS, *_MONTH_FIRST_FORMS)
    matches = (compile_form(form).fullmatch(text) for form in forms)
    return next(map(date_parts, filter(None, matches)), None)


DATE_WORDS = (*MONTH_NUMBERS, "day")
_DATE_WORDS = Keywords(DATE_WORDS)
_MORE_FIGURES = re.compile(
    r"\s?[-/.]\s?\d\d?\s?[-/.]\s?'?\d|[-/.\s]\s?[ivxIVX]{1,4}[-/.\s]\s?'?\d|\w{0,2}\s?[Mm]o(?:nth)?\b"
)
_DAY_BEFORE = re.compile(r"(?:\dd?|st|nd|rd|th|of)\W*$", re.IGNORECASE)
_NUMBERED = re.compile(
    r"(?:\b(?:no|number|vol|volume|version|issue|edition|part|page|draft|rev)\.? |\d[.,])$",
    re.IGNORECASE,
)
_BLANK_LINE = re.compile(r"\n\s*\n")
_BEFORE, _AFTER = 20, 24


def find_dates(text: str, keywords: list[Keyword] | None = None) -> list[Match]:
    """The dates with a day or a year that are written in a text, in order.

    `keywords` are its numbers and `DATE_WORDS`, among any others, if they have been found already.
    """
    if keywords is None:
        (keywords,) = _DATE_WORDS.find(Texts([text]))
    found = [
        match
        for forms, first, last in _windows(text, keywords)
        for form in forms
        for match in _matches(compile_form(form), text, first, last)
        if _is_date(match)
    ]
    dates: list[Match] = []
    for match in sorted(found, key=lambda match: (match.start(), -match.end())):
        if not dates or dates[-1].end() <= match.start():
            dates.append(match)
        elif len(match[0]) > len(dates[-1][0]):
            dates[-1] = match
    return dates


def _is_date(match: Match) -> bool:
    """A number that ends a line, or follows "No." or "Version", is not the next month's day."""
    groups, start = match.groupdict(), match.start()
    if (not groups.get("day") and not groups.get("year")) or _BLANK_LINE.search(match[0]):
        return False
    if (
        not groups.get("month")
        or not (groups.get("day") or "").isdigit()
        or match.start("day") > start
    ):
        return True
    lead = match.string[max(0, start - _BEFORE) : start]
    is_split = "\n" in match.string[start : match.start("month")]
    return not _NUMBERED.search(lead) and (not is_split or lead.endswith(" on "))


def _matches(form: re.Pattern[str], text: str, start: int, end: int) -> Iterator[Match]:
    """Each is matched again, since the end of a window would pass for the end of a line."""
    for match in form.finditer(text, start, end + _BEFORE):
        if match.start() < end and (whole := form.match(text, match.start())):
            yield whole


def _windows(text: str, keywords: list[Keyword]) -> Iterator[tuple[tuple[str, ...], int, int]]:
    """Where a date can start: before a month that is near a number, or before a row of figures."""
    numbers = [(start, end) for start, end, word in keywords if not word]
    for start, end in numbers:
        if end - start <= 4 and _MORE_FIGURES.match(text, end):
            yield FIGURE_FORMS, max(0, start - _BEFORE), end + _BEFORE
    for start, end, word in keywords:
        if word in MONTH_NUMBERS:
            near = bisect.bisect(numbers, (start - _BEFORE, 0))
            if near < len(numbers) and numbers[near][0] < end + _AFTER:
                yield _MONTH_FIRST_FORMS, max(0, start - _BEFORE), end
                if _DAY_BEFORE.search(text, max(0, start - _BEFORE), start):
                    yield _MONTH_LATER_FORMS, max(0, start - 2 * _AFTER), end
        elif word == "day" and text.startswith(" of", end):
            yield (DAY_FIRST,), max(0, start - _AFTER), end + _AFTER
