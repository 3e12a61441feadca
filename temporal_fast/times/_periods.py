"""Stretches of the calendar, and their TIMEX3 values."""

import datetime
import re
from dataclasses import dataclass

MONTHS_IN = {
    "century": 1200,
    "decade": 120,
    "year": 12,
    "half": 6,
    "quarter": 3,
    "season": 3,
    "month": 1,
}
SEASONS = ("WI", "SP", "SU", "FA")
"""They begin in December, March, June and September. A winter has the year of its January."""
_DAYS_IN = {"week": 7, "weekend": 2, "day": 1}
_HOURS_OF_PART = {
    "MO": ("00:00", "11:59"),
    "AF": ("12:00", "17:59"),
    "EV": ("17:00", "23:59"),
    "NI": ("18:00", "24:00"),
}
_SATURDAY = 5
EARLIEST_YEAR, _LATEST = 100, 8999
_VALUE = re.compile(
    r"(?P<year>\d{4})(?:-(?:(?P<month>\d\d)(?:-(?P<day>\d\d)(?:T(?P<clock>.+))?)?"
    r"|W(?P<week>\d\d)(?P<weekend>-WE)?|Q(?P<quarter>[1-4])|H(?P<half>[12])"
    r"|(?P<season>WI|SP|SU|FA)))?|(?P<decade>\d{3})|(?P<century>\d\d)",
    re.ASCII,
)


@dataclass(frozen=True)
class Period:
    """One century, decade, year, half, quarter, season, month, week, weekend or day.

    One that would begin outside the years 100 to 8999 raises `ValueError` or `OverflowError`.

    Attributes:
        unit: Which of those it is.
        first: Its first day.
        clock: For a day, a time such as "09:30" or a part such as "MO"; else empty.
    """

    unit: str
    first: datetime.date
    clock: str = ""

    def __post_init__(self) -> None:
        if not EARLIEST_YEAR <= self.first.year <= _LATEST:
            raise ValueError(f"the year {self.first.year} is out of range")

    @classmethod
    def containing(cls, unit: str, day: datetime.date) -> "Period":
        """The period around a day; for a weekend, the one that ends the day's week."""
        if unit == "day":
            return cls(unit, day)
        if unit in _DAYS_IN:
            weekday = _SATURDAY if unit == "weekend" else 0
            return cls(unit, day + datetime.timedelta(weekday - day.weekday()))
        months_early = 1 if unit == "season" else 0
        month = _month_index(day)
        return cls(unit, _first_of_month(month - (month + months_early) % MONTHS_IN[unit]))

    @classmethod
    def in_year(cls, unit: str, year: int, number: int = 1) -> "Period":
        """A year's `number`-th half, quarter, season or month, counting from 1."""
        return cls.containing(unit, datetime.date(year, 1, 1)).shifted(number - 1)

    @classmethod
    def parse(cls, value: str | None) -> "Period | None":
        """The period of a TIMEX3 value, or `None` if it has no place on the calendar."""
        match = _VALUE.fullmatch(value or "")
        try:
            return cls._of_value(match) if match else None
        except (ValueError, OverflowError):
            return None

    @classmethod
    def _of_value(cls, match: re.Match[str]) -> "Period":
        if not match["year"]:
            unit = "decade" if match["decade"] else "century"
            return cls(unit, datetime.date(int(match[0].ljust(4, "0")), 1, 1))
        year = int(match["year"])
        if match["month"]:
            first = datetime.date(year, int(match["month"]), int(match["day"] or 1))
            return cls("day" if match["day"] else "month", first, match["clock"] or "")
        if match["week"]:
            monday = datetime.date.fromisocalendar(year, int(match["week"]), 1)
            return cls.containing("weekend" if match["weekend"] else "week", monday)
        if match["season"]:
            return cls.in_year("season", year, SEASONS.index(match["season"]) + 1)
        for unit in ("quarter", "half"):
            if match[unit]:
                return cls.in_year(unit, year, int(match[unit]))
        return cls.in_year("year", year)

    def shifted(self, count: int) -> "Period":
        """The period so many of its own kind later."""
        if self.unit in MONTHS_IN:
            month = _month_index(self.first) + count * MONTHS_IN[self.unit]
            return Period(self.unit, _first_of_month(month))
        days = count if self.unit == "day" else count * _DAYS_IN["week"]
        return Period(self.unit, self.first + datetime.timedelta(days))

    @property
    def last(self) -> datetime.date:
        """Its last day."""
        if self.unit in _DAYS_IN:
            return self.first + datetime.timedelta(_DAYS_IN[self.unit] - 1)
        following = _first_of_month(_month_index(self.first) + MONTHS_IN[self.unit])
        return following - datetime.timedelta(1)

    def precedes(self, other: "Period") -> bool:
        """Whether it is over before another begins."""
        if self.last != other.first or not (self.clock and other.clock):
            return self.last < other.first
        end = _HOURS_OF_PART.get(self.clock, (self.clock,))[-1]
        return end < _HOURS_OF_PART.get(other.clock, (other.clock,))[0]

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def value(self) -> str:
        """As TIMEX3 writes it: "20", "201", "2013", "2013-Q1", "2013-W12", "2013-03-22TMO"."""
        if self.unit == "day":
            return f"{self.first}T{self.clock}" if self.clock else str(self.first)
        if self.unit in _DAYS_IN:
            week = "{:04d}-W{:02d}".format(*self.first.isocalendar())
            return f"{week}-WE" if self.unit == "weekend" else week
        last = self.last
        year = f"{last.year:04d}"
        values = {
            "century": year[:2],
            "decade": year[:3],
            "year": year,
            "half": f"{year}-H{last.month // 6}",
            "quarter": f"{year}-Q{last.month // 3}",
            "season": f"{year}-{SEASONS[(last.month - 1) // 3]}",
            "month": f"{year}-{last.month:02d}",
        }
        return values[self.unit]


def _month_index(day: datetime.date) -> int:
    return 12 * day.year + day.month - 1


def _first_of_month(index: int) -> datetime.date:
    return datetime.date(index // 12, index % 12 + 1, 1)
