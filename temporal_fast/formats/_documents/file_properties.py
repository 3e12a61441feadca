"""The date of creation among a file's properties."""

import re

from ...text import StatedDate
from ...times._stated import FILE_PROPERTIES
from .._catalogues.dates import stated_date

# What programs write when they have no clock to hand, or copy from their blank template.
_DEFAULT_MOMENTS = {
    "200001010000",  # ReportLab's reproducible output
    *("200608160000", "200609160000"),  # Office 2007's templates
    "201312232315",  # python-docx's template
}
_FIRST_YEAR = 1981
"""Clocks start from 1601, 1904, 1970 or 1980, and no such file is as old as that."""


def file_date(*written: str | None) -> StatedDate | None:
    """The most exact of a file's dates of creation, as it writes them, that is no default."""
    texts = [t for t in written if t and re.sub(r"\D", "", t)[:12] not in _DEFAULT_MOMENTS]
    dates = filter(None, (stated_date(text, FILE_PROPERTIES) for text in texts))
    plausible = (date for date in dates if int(date.value[:4]) >= _FIRST_YEAR)
    return max(plausible, key=lambda date: len(date.value), default=None)
