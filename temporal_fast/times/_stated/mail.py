"""Mail and memo headers in plain text."""

import re

from .._grammar import DateParts, date_parts, find_dates
from .._written import read_date
from .statement import MAIL_HEADER, Rank, Statement

_PREAMBLE = re.compile(r"\s*(?:From \S+ [^\r\n]*[\r\n]+)?")
_HEADER = re.compile(r"([A-Za-z][\w-]{0,60}):([^\r\n]*)(?:[\r\n]{1,2}[ \t][^\r\n]*)*(?:\r\n?|\n|$)")
_ADDRESS_HEADERS = {"from", "to", "subject", "message-id"}
_DATE_HEADERS = ("date", "sent")
_QUOTED_MAIL = re.compile(
    r"[\r\n][ \t]*(?:>|-{2,80} ?(?:original message|forwarded)|begin forwarded message"
    r"|from:[^\r\n]*[\r\n]{1,2}(?:sent|date|to|subject):)",
    re.IGNORECASE,
)
_END_OF_SENTENCE = re.compile(r"[a-z]{2}[.!?,](?:\s|$)")


def mail_date(text: str) -> Statement | None:
    """The `Date:` or `Sent:` line among the headers that open a text."""
    preamble = _PREAMBLE.match(text)
    position = preamble.end() if preamble else 0
    headers: dict[str, re.Match[str]] = {}
    while header := _HEADER.match(text, position):
        headers.setdefault(header[1].lower(), header)
        position = header.end()
    if _ADDRESS_HEADERS.isdisjoint(headers):
        return None
    for name in _DATE_HEADERS:
        if (header := headers.get(name)) and (parts := _header_date(header[2])):
            return Statement(parts, MAIL_HEADER, Rank.HEADER, header.start(), header.end(2))
    return None


def start_of_quoted_mail(text: str) -> int:
    """Where a reply starts to quote a mail, whose dates are not its own; else where it ends."""
    quoted = _QUOTED_MAIL.search(text)
    is_reply = quoted and _END_OF_SENTENCE.search(text, 0, quoted.start())
    return quoted.start() if quoted and is_reply else len(text)


def _header_date(header: str) -> DateParts | None:
    try:
        return read_date(header)
    except ValueError:  # A memo has other words on the line, or a year of two digits.
        dates = map(date_parts, find_dates(header))
        return next((parts for parts in dates if parts.year is not None), None)
