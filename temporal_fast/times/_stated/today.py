"""Prose that names the day on which it is written: "Today, Friday 15 September 2023, ..."."""

import datetime
import re
from collections.abc import Iterator

from .dates import ANY_YEAR, DATE, date_value
from .statement import Statement, quote

_LEAD_IN = re.compile(
    r"""
    \b(?=[tyadsgi])(?:
        (?: today(?:['’]s\s+date)? \s+ is | today['’]s\s+date: ) \s+ (?:the\s+)?
      | (?P<day> today | tonight | yesterday | tomorrow | this\s+(?:morning|afternoon|evening) )
        \s* [,(–—-]? \s* (?:on\s+)? (?:the\s+)?
      | (?: as\s+I\s+write | I\s+am\s+writing | I['’]m\s+writing | I\s+write )
        (?:\s+(?:this|these\s+words|to\s+you))? ,? \s+ on \s+ (?:the\s+)?
      | (?: dated | signed | done\s+(?:at|in) | given\s+under ) [^.;]{0,80}? \s this \s+
    )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_DAYS_TO_WRITING = {"yesterday": 1, "tomorrow": -1}
_ANNIVERSARY = re.compile(r"\b(?:ago|years|week|from)[\s,]+$", re.IGNORECASE)
# "Today, 11 September 2001 is remembered as ..." has the date as its subject.
_DATE_IS_SUBJECT = re.compile(
    r"\s+(?:is|was|has|remains|stands|seems|feels|still)\b"
    r"|,?\s+(?:is\s+(?:\w+\s+)?(?:remembered|known|seen|regarded|celebrated)|seems|remains)\b"
)
_CONTEXT = 20
_REACH = 130
_LONGEST_QUOTATION = 1000


def named_today(text: str) -> Statement | None:
    """The first full date that the prose calls today, or yesterday or tomorrow."""
    for lead_in in _lead_ins(text):
        date = DATE.match(text, lead_in.end())
        value = date_value(date) if date else None
        if not date or not value or len(value) < len("2017-03-14"):
            continue
        start = lead_in.start()
        if _ANNIVERSARY.search(text, max(0, start - _CONTEXT), start) or _is_quoted(text, start):
            continue
        if _DATE_IS_SUBJECT.match(text, date.end()):
            continue
        days = _DAYS_TO_WRITING.get((lead_in["day"] or "").lower(), 0)
        written = datetime.date.fromisoformat(value) + datetime.timedelta(days)
        return quote(written.isoformat(), "today", text, start, date.end())
    return None


def _lead_ins(text: str) -> Iterator[re.Match[str]]:
    """Searching only before each year is several times faster than searching everywhere."""
    searched = 0
    for year in ANY_YEAR.finditer(text):
        yield from _LEAD_IN.finditer(text, max(searched, year.start() - _REACH), year.start())
        searched = year.start()


def _is_quoted(text: str, position: int) -> bool:
    """Whether a quotation is open there, in which "today" is somebody else's."""
    paragraph = text[max(0, position - _LONGEST_QUOTATION) : position].rpartition("\n\n")[2]
    marks = re.findall(r"""(?P<opens>“|``|(?<!\S)["‘'](?=\w|$))|”|(?<=\S)["’'](?!\w)""", paragraph)
    return bool(marks and marks[-1])
