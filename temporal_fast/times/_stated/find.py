"""The one date that an item states for itself."""

import re

from ...text import Document
from .datelines import Range, find_datelines
from .dates import ANY_YEAR
from .headings import heading_date
from .mail import mail_date, without_quoted_mail
from .statement import Statement
from .today import named_today

_MOST_STATEMENTS = 8


def find_stated(item: Document | str) -> Statement | None:
    """The date in a file's metadata, else in mail headers, a heading or dateline, or the prose.

    A date that the text only mentions gives `None`, and so does a dateline without a year.
    """
    if isinstance(item, Document) and item.stated:
        return Statement(item.stated.value, item.stated.source, item.stated.text)
    text = item.text if isinstance(item, Document) else item
    if statement := mail_date(text):
        return statement
    if not ANY_YEAR.search(text):
        return None
    text = without_quoted_mail(text)
    return heading_date(text) or named_today(text)


def stated_ranges(text: str) -> list[Range]:
    """Every dateline, and every other place where the text states its own date."""
    ranges = find_datelines(text)
    for _ in range(_MOST_STATEMENTS):
        statement = find_stated(blanked(text, ranges))
        if statement is None or statement.start is None or statement.end is None:
            break
        ranges.append((statement.start, statement.end))
    return sorted(ranges)


def blanked(text: str, ranges: list[Range]) -> str:
    """The text with spaces in these ranges, and every other character in its place."""
    for start, end in ranges:
        text = text[:start] + re.sub(r"\S", " ", text[start:end]) + text[end:]
    return text
