"""Mail and memo headers in plain text."""

import contextlib
import datetime
import re

from .._written import mail_day
from .dates import DATE, date_value
from .statement import Statement, quote

_PREAMBLE = re.compile(r"[\s\ufeff]*(?:From \S+ [^\r\n]*[\r\n]+)?")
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
        if (header := headers.get(name)) and (value := _header_value(header[2])):
            return quote(value, "mail header", text, header.start(), header.end(2))
    return None


def without_quoted_mail(text: str) -> str:
    """A reply up to the mail that it quotes, whose dates are not the reply's."""
    quoted = _QUOTED_MAIL.search(text)
    if quoted and _END_OF_SENTENCE.search(text, 0, quoted.start()):
        return text[: quoted.start()]
    return text


def _header_value(header: str) -> str | None:
    with contextlib.suppress(ValueError, OverflowError):
        if sent := mail_day(header):
            return datetime.date(*sent).isoformat()
    date = DATE.search(header)
    return date_value(date) if date else None
