"""The forms of time expression. Of two that overlap the longer wins, and then the earlier here."""

from ...text._calendar import MONTH_ABBREVIATIONS, MONTHS, WEEKDAYS
from . import clock, dates, durations, parts_of_year, relative, years

RULES = (
    *dates.RULES,
    *parts_of_year.RULES,
    *relative.RULES,
    *clock.RULES,
    *durations.RULES,
    *years.RULES,
)
_UNITS = (
    *("second", "sec", "minute", "min", "hour", "hr", "day", "night", "week", "weekend"),
    *("fortnight", "month", "quarter", "half", "year", "decade", "century", "period"),
    *("midyear", "midweek", "hourlong", "daylong", "weeklong", "monthlong", "yearlong"),
)
_DAY_WORDS = ("today", "tonight", "yesterday", "tomorrow", "noon", "midday", "midnight")
_REFERENCES = (
    *("now", "currently", "presently", "nowadays", "present", "moment", "being"),
    *("recently", "lately", "ago", "past", "future"),
)
_HOLIDAYS = "christmas easter halloween thanksgiving valentine boxing memorial labor good new"
TRIGGER_WORDS = {
    "month": (*MONTHS, *MONTH_ABBREVIATIONS),
    "weekday": (*WEEKDAYS, *(f"{weekday}s" for weekday in WEEKDAYS)),
    "holiday": _HOLIDAYS.split(),
    "season": tuple(parts_of_year.SEASON_NUMBERS),
    "decade": years.DECADES,
    "unit": ("centuries", *_UNITS, *(f"{unit}s" for unit in _UNITS)),
    "day": (*_DAY_WORDS, *clock.PARTS_OF_DAY),
    "clock": ("am", "pm", "m", "clock"),
    "reference": _REFERENCES,
    "frequency": tuple(durations.FREQUENCIES),
}
"""The words of each `TimeRule.trigger`; any figures are the trigger "digit"."""
