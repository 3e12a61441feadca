"""The words of the calendar, and what counts as a year.

The patterns are regular expressions without groups, to be built into larger ones. They spell
names with a capital, and they leave the full stop of an abbreviation to the caller.
"""

MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTH_ABBREVIATIONS = ("Sept", *(month[:3] for month in MONTHS if month != "May"))
WEEKDAY_ABBREVIATIONS = ("Tues", "Thurs", "Thur", *(weekday[:3] for weekday in WEEKDAYS))
AMBIGUOUS_MONTHS = ("March", "May")
"""These are also common words, so they name a month only in a context."""

FIRST_YEAR, LAST_YEAR = 1000, 2199
YEAR = r"(?:1[0-9]|2[01])[0-9][0-9]"
"""Any year from `FIRST_YEAR` to `LAST_YEAR`."""
LIKELY_YEAR = r"(?:1[5-9]|20)[0-9][0-9]"
"""1500 to 2099, where four digits are more often a year than a quantity, whatever the context."""

MONTH = rf"(?:{'|'.join(MONTHS + MONTH_ABBREVIATIONS)})\b"
"""A month's name or abbreviation."""
WEEKDAY = rf"(?:{'|'.join(WEEKDAYS)})"
"""A weekday's full name."""
ANY_WEEKDAY = rf"(?:{'|'.join(WEEKDAYS + WEEKDAY_ABBREVIATIONS)})\b"
"""A weekday's name or abbreviation. "Sun" and "Sat" are weekdays only beside a date."""
DAY = r"[0-3]?[0-9](?:st|nd|rd|th|d)?\b"
"""A day of the month in figures, such as "3", "3rd" or the older "3d"."""

_MONTH_NUMBERS = {month[:3].casefold(): number for number, month in enumerate(MONTHS, 1)}
_WEEKDAY_NUMBERS = {weekday[:3].casefold(): number for number, weekday in enumerate(WEEKDAYS)}


def month_number(name: str) -> int:
    """1 to 12, for what `MONTH` matches in any case."""
    return _MONTH_NUMBERS[_key(name)]


def weekday_number(name: str) -> int:
    """0 for Monday to 6, as `datetime` counts, for what `ANY_WEEKDAY` matches in any case."""
    return _WEEKDAY_NUMBERS[_key(name)]


def day_number(day: str) -> int:
    """The number in what `DAY` matches."""
    return int("".join(filter(str.isdigit, day)))


def _key(name: str) -> str:
    # `re.IGNORECASE` takes the Turkish dotted and dotless I for "i", and `casefold` does not.
    return name[:3].replace("İ", "i").replace("ı", "i").casefold()
