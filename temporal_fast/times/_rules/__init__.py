"""The forms of time expression. Of two that overlap the longer wins, and then the earlier here."""

from . import clock, dates, durations, parts_of_year, relative, years

RULES = (
    *dates.RULES,
    *parts_of_year.RULES,
    *relative.RULES,
    *clock.RULES,
    *durations.RULES,
    *years.RULES,
)
