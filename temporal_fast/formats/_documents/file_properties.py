"""The date of creation among a file's properties."""

import datetime
import re

from ...text import StatedDate
from ...times._stated import FILE_PROPERTIES
from .._catalogues.dates import stated_date

# What programs write when they have no clock to hand, or copy from their blank template.
_DEFAULT_MOMENTS = {
    datetime.datetime(2000, 1, 1),  # ReportLab's reproducible output
    datetime.datetime(2006, 8, 16),  # Office 2007's templates
    datetime.datetime(2006, 9, 16),
    datetime.datetime(2013, 12, 23, 23, 15),  # python-docx's template
}
_FIRST_YEAR = 1981
"""Clocks start from 1601, 1904, 1970 or 1980, and no such file is as old as that."""


def creation_date(moment: datetime.datetime | None, written: str) -> StatedDate | None:
    """The stated date of a file that was created at `moment`, unless that is only a default."""
    if moment is None or moment.year < _FIRST_YEAR:
        return None
    if moment.replace(tzinfo=None) in _DEFAULT_MOMENTS:
        return None
    stated = stated_date(moment.date().isoformat(), FILE_PROPERTIES)
    return stated._replace(text=written) if stated else None


def file_date(*written: str | None) -> StatedDate | None:
    """The first of a file's dates of creation, as it writes them, that is no program's default."""
    for text in filter(None, written):
        digits = re.sub(r"\D", "", text)[:12]
        stated = stated_date(text, FILE_PROPERTIES)
        is_default = any(f"{moment:%Y%m%d%H%M}" == digits for moment in _DEFAULT_MOMENTS)
        if stated and int(stated.value[:4]) >= _FIRST_YEAR and not is_default:
            return stated._replace(text=text)
    return None
