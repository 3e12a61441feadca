"""The one date that an item states for itself."""

from ..text import Document
from .dates import ANY_YEAR
from .headings import heading_date
from .mail import mail_date, without_quoted_mail
from .statement import Statement
from .today import named_today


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
