"""Which of a text's date lines give its own date, and not that of something that it is about."""

import re

from .datelines import LABELS, Range, find_datelines, is_date_line
from .dates import ANY_YEAR, DATE, date_value
from .statement import Statement, quote

# How far a line is trusted, from most to least.
_LABELLED, _PLAIN, _REVISED, _UNPUNCTUATED = range(4)
_REVISION_LABELS = {"updated", "modified"}
_OTHER_DATES = {
    *("born", "birth", "died", "death", "married", "founded", "established", "built", "opened"),
    *("deadline", "due", "effective", "expires", "expiry", "expiration", "valid", "closing"),
    *("start", "starts", "begins", "end", "ends", "ended", "ending", "next", "save", "event"),
    *("retrieved", "accessed", "archived", "source", "figure", "table", "photo", "chapter"),
    *("since", "until", "from", "before", "after", "re", "subject", "remembering", "anniversary"),
    *("battle", "siege", "treaty", "attack", "attacks", "war", "act", "arrival", "departure"),
}
_SALUTATION = re.compile(
    r"^[ \t]*(?:(?:my )?dear(?:est)?\b|(?:sirs?|madam|gentlemen)\s?[,:]|to whom it may)",
    re.IGNORECASE | re.MULTILINE,
)
_DAY_RANGE = re.compile(r"\d(?:st|nd|rd|th)?\s?(?:[-–—&]|to|and)\s?$")
_PLACE_OR_BYLINE = re.compile(r"^\W*By\b|[,.(|·•–—/-]\s*(?:the\s+)?$|^[^a-z]*$|\b[AaPp]\.?[Mm]\b")
_MORE_ON_LINE = re.compile(r"[ \t]*\S")
_LETTER_HEAD = 1000
"""A salutation is looked for among this many opening characters."""
_YEAR_LENGTH, _DAY_LENGTH = len("2017"), len("2017-03-14")


def heading_date(text: str) -> Statement | None:
    """The date of a dateline or of a letter's heading."""
    salutation = _SALUTATION.search(text, 0, _LETTER_HEAD)
    kind = "letter heading" if salutation else "dateline"
    lines = find_datelines(text)
    if salutation:
        # Two addresses can push a letter's date further down than a dateline stands.
        above = re.finditer(r"[^\r\n]+", text[: salutation.start()])
        lines = [line.span() for line in above if is_date_line(line[0])] or lines
    found: dict[int, list[Statement]] = {}
    for start, end in _without_list_entries(text, lines):
        opens_letter = salutation is not None and end <= salutation.start()
        if reading := _read_line(text[start:end], salutation is not None, opens_letter):
            value, trust = reading
            found.setdefault(trust, []).append(quote(value, kind, text, start, end))
    if not found:
        return None
    best = found[min(found)]
    # Lines of several years are a chronology or a list of references.
    return best[0] if len({statement.year for statement in best}) == 1 else None


def _without_list_entries(text: str, lines: list[Range]) -> list[Range]:
    """A line such as "3 May 1908: The wall ..." is a dateline only as the first, and alone."""
    entries = [
        (start, end)
        for start, end in lines
        if DATE.match(text[start:end].lstrip()) and _MORE_ON_LINE.match(text, end)
    ]
    is_list = any(text[:start].strip() for start, _ in entries)
    return [line for line in lines if line not in entries] if is_list else lines


def _read_line(line: str, is_letter: bool, opens_letter: bool) -> tuple[str, int] | None:
    """The value of a date line and how far it is trusted, if it can be the text's own date."""
    dates = list(DATE.finditer(line))
    date = dates[0] if dates else ANY_YEAR.search(line)
    if not date:
        return None
    value = date_value(date) if dates else date[0]
    before = line[: date.start()]
    words = set(re.findall(r"[a-z]+", before.lower()))
    if not value or words & _OTHER_DATES or _DAY_RANGE.search(before):
        return None
    if words & (LABELS - _REVISION_LABELS - {"date"}):
        return value, _LABELLED
    if words & _REVISION_LABELS:
        return value, _REVISED
    if "date" in words:
        return value, _LABELLED
    is_range = len(dates) > 1 or re.match(r"\s?[-–]\s?\d", line[date.end() :])
    if is_range:
        return None
    if not _PLACE_OR_BYLINE.search(before):
        # "Boston May 3 1850" heads a letter; elsewhere such a line is a title.
        return (value, _UNPUNCTUATED) if opens_letter and len(value) == _DAY_LENGTH else None
    # A bare year, or a month beside other words, is more often a title than a date of writing.
    is_title = len(date[0]) == _YEAR_LENGTH or (
        date.groupdict()["spelt"] and len(value) < _DAY_LENGTH and _has_words_beside(date, line)
    )
    return None if is_title and not is_letter else (value, _PLAIN)


def _has_words_beside(date: re.Match[str], line: str) -> bool:
    return any(map(str.isalpha, line[: date.start()] + line[date.end() :]))
