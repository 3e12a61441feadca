"""Expressions that count from the day of writing, or from a time that the text has named."""

import re

from ...text._calendar import WEEKDAY, YEAR
from .._context import FUTURE, PAST, Context
from .._grammar import UNIT, compile_form
from .._numbers import CARDINAL, parse_number
from .._periods import MONTHS_IN, Period
from .rule import (
    COUNT,
    PERIOD_WORDS,
    SOME,
    UNITS,
    Match,
    TimeRule,
    Value,
    after,
    constant,
    count_of,
    direction_of,
    is_not_in_name,
    preceded_by,
    unit_of,
    word,
)

_NAMED_DAYS = {
    "the day before yesterday": -2,
    "the day after tomorrow": 2,
    "yesterday": -1,
    "today": 0,
    "tomorrow": 1,
}
_STEPS = {"last": -1, "this": 0, "current": 0, "next": 1}
_BACKWARDS = ("ago", "earlier", "before", "previously", "previous", "preceding", "prior")
_PERIOD = r"(?P<unit>day|week|weekend|month|quarter|year|decade|century)"
_NOT_ITS_PART = r"(?! (?:of|in office)\b)"
_MULTIPLES = {"fortnight": ("week", 2), "decade": ("year", 10), "century": ("year", 100)}
_HALVES = {"year": ("month", 12), "week": ("day", 7)}
_CLOCK_UNITS = ("second", "minute", "hour")
_COMPARISON = re.compile(r"\b(?:from|compared|than|up|down|with|against|versus|above|below|over)\b")
spans_time = preceded_by("over|within|during|in|for")
"""Whether "the next year" is a length of time, as it is in "over the next year"."""
_follows_preposition = preceded_by(
    "for|of|in|during|over|throughout|through|on|at|by|until|before|after|into|end|ending|finish"
)


def step(start: Period, unit: str, count: float) -> Period | None:
    """The period `count` units from another, as exactly as the unit allows."""
    if unit in _MULTIPLES:
        unit, factor = _MULTIPLES[unit]
        count *= factor
    if unit in _CLOCK_UNITS:
        return None
    if count != int(count):
        if unit not in _HALVES:
            return None
        smaller, factor = _HALVES[unit]
        exact = step(start, smaller, round(count * factor))
        return Period.containing(unit, exact.first) if exact else None
    first, last = (Period.containing(unit, day) for day in (start.first, start.last))
    return first.shifted(int(count)) if first == last else None


def _signed_count(match: Match) -> float:
    return -count_of(match) if word(match, "way") in _BACKWARDS else count_of(match)


def _read_named_day(match: Match, context: Context) -> Value:
    return context.current("day").shifted(_NAMED_DAYS[word(match, "name")])


def _read_adjacent(match: Match, context: Context) -> Value:
    unit, direction = unit_of(match), direction_of(match) or "this"
    if unit == "weekend":
        weekends = [context.current(unit).shifted(count) for count in (-1, 0, 1)]
        return context.choose(weekends, direction)
    return context.current(unit).shifted(_STEPS[direction])


def _read_after_next(match: Match, context: Context) -> Value:
    return context.current(unit_of(match)).shifted(2 if match["ahead"] else -2)


def _read_the_period(match: Match, context: Context) -> Value:
    """A bare "the year" is the year that the text is about."""
    unit = unit_of(match)
    if context.narrated:
        return step(context.narrated, unit, 0)
    if unit == "day" and context.focus and context.focus.unit == "day":
        return Period("day", context.focus.first)
    is_end = "end" in match[0].lower().split(unit)[-1] or preceded_by("end of")(match)
    is_over = context.tense == PAST and context.is_tense_sure and not context.lead.endswith("by ")
    if unit == "year" and is_end and is_over and context.today.month < 12:
        return context.current(unit).shifted(-1)
    return _read_adjacent(match, context)


def _read_part_of_century_ago(match: Match, context: Context) -> Value:
    return context.current("year").shifted(-50 if word(match, "fraction") == "half" else -25)


def _read_from_today(match: Match, context: Context) -> Value:
    is_one_year = unit_of(match) == "year" and _signed_count(match) == -1
    if is_one_year and context.quarter and _COMPARISON.search(context.lead):
        return _a_year_before(context.quarter)
    return step(context.current("day"), unit_of(match), _signed_count(match))


def _read_to_the_day(match: Match, context: Context) -> Value:
    """Reads "two weeks ago today", "two days after tomorrow" and "ten years ago this month"."""
    unit, count = unit_of(match), count_of(match) * (-1 if word(match, "ahead") else 1)
    if unit not in ("day", "week", "fortnight"):
        return step(context.current("day"), unit, -count)
    if word(match, "name") not in _NAMED_DAYS or count != int(count):
        return None
    days = int(count) * {"day": 1, "week": 7, "fortnight": 14}[unit]
    return context.current("day").shifted(_NAMED_DAYS[word(match, "name")] - days)


def _read_compound(match: Match, context: Context) -> Value:
    """Counts "two years and three months ago" in its smaller unit, if the larger converts."""
    (large, unit), (small, smaller), *rest = lengths_of(match)
    start = context.focus if word(match, "way") in ("later", "earlier") else context.current("day")
    if rest or not start or _HALVES.get(unit, ("", 0))[0] != smaller:
        return None
    count = large * _HALVES[unit][1] + small
    return step(start, smaller, -count if word(match, "way") in _BACKWARDS else count)


def lengths_of(match: Match) -> list[tuple[int, str]]:
    """The count and unit of each part of what `COMPOUND` matched."""
    parts = compile_form(rf"(?P<count>{CARDINAL}|an?) {UNITS}").finditer(match[0])
    return [(parse_number(part["count"]) or 0, unit_of(part)) for part in parts]


def _read_in_count(match: Match, context: Context) -> Value:
    return step(context.current("day"), unit_of(match), count_of(match))


def _read_from_focus(match: Match, context: Context) -> Value:
    unit, count = unit_of(match), _signed_count(match)
    if unit == "year" and count == -1 and not context.narrated:
        return _read_year_earlier(match, context)
    if not context.focus:
        return None
    if unit in _MULTIPLES and not word(match, "count"):
        return Period.containing(unit, context.focus.first).shifted(int(count))
    return step(context.focus, unit, count)


def _read_year_earlier(match: Match, context: Context) -> Value:
    """A report compares a quarter or a month with the same one of the year before."""
    unit, focus = unit_of(match), context.focus
    if context.quarter and unit != "month":
        return _a_year_before(context.quarter)
    if focus and focus.unit == "month" and (unit != "year" or _COMPARISON.search(context.lead)):
        return _a_year_before(focus)
    if unit == "quarter":
        return _a_year_before(context.current("quarter").shifted(-1))
    if unit == "month":
        return None
    return step(focus or context.current("year"), "year", -1)


def _a_year_before(period: Period) -> Period:
    return period.shifted(-12 // MONTHS_IN[period.unit])


def _read_same(match: Match, context: Context) -> Value:
    return step(context.focus, unit_of(match), 0) if context.focus else None


def _read_following(match: Match, context: Context) -> Value:
    """Counts "the next day" from the story, but "will ... in the next year" from today."""
    if context.tense == FUTURE and word(match, "way") == "next" and unit_of(match) != "day":
        return context.current(unit_of(match)).shifted(1)
    if unit_of(match) == "quarter" and word(match, "way") in _BACKWARDS:
        return context.quarter.shifted(-1) if context.quarter else None
    return _read_from_focus(match, context)


def _read_like_period(match: Match, context: Context) -> Value:
    year, quarter = int(match["year"]), context.quarter
    if not quarter:
        return Period.in_year("year", year)
    return Period.in_year("quarter", year, quarter.last.month // 3)


def _read_vague(match: Match, context: Context) -> Value:
    if word(match, "way") == "ago":
        return "PAST_REF"
    return "FUTURE_REF" if word(match, "way") in ("from now", "hence") else None


def _stands_alone(match: Match) -> bool:
    """Tells "for the year" from "the year that he died" and "the day-care centre"."""
    goes_on = re.match(
        r"-|\s+(?:\d+|of|that|when|after|before|he|she|they|it|I|we|the)\b", after(match)
    )
    return not goes_on and (_follows_preposition(match) or unit_of(match) == "weekend")


def _is_present(match: Match) -> bool:
    """Rules out the "now" of "Now, ..." and "now that"."""
    is_filler = match[0] == "Now" and after(match).lstrip().startswith(",")
    return not is_filler and not re.match(r"\s+(?:that|and then)\b|-", after(match))


def _is_noun(match: Match) -> bool:
    return not re.match(r"\s+(?:of\b|(?!(?:and|or|to|the|i[nst]|as|but|w\w+)\b)\w)", after(match))


_ABOUT = r"(?:(?:almost|nearly|about|some|around|roughly|just|only|over|(?:more|less) than) )?"
_LENGTH = rf"(?:{CARDINAL}|an?) {UNIT}s?\b"
COMPOUND = rf"{_LENGTH}(?:,? {_LENGTH})?,? (?:and )?{_LENGTH}"
_COUNTED = rf"{COUNT} {UNITS}(?P<and_half> and a half)?"
_SAME = r"(?:same|like|comparable|corresponding)"
_YEAR_EARLIER = r"(?:year[- ](?:earlier|ago)|prior[- ]year)"
_WHICH_QUARTER = r"(?:(?:first|second|third|fourth) )?"
_REPORTED = r"(?P<unit>quarter|period|month)"
_ON_ITS_OWN = r"(?= ?[,.;:)]|$)"
RULES = (
    TimeRule(
        "yesterday today tomorrow",
        rf"(?P<name>{'|'.join(_NAMED_DAYS)})",
        _read_named_day,
        accepts=is_not_in_name,
        is_deictic=True,
    ),
    TimeRule(
        "this last next",
        rf"(?P<direction>this past|this coming|last|next|this) (?!day){_PERIOD}",
        _read_adjacent,
        accepts=lambda match: not preceded_by("the|his|her|its|their|my|our")(match),
        is_deictic=True,
    ),
    TimeRule(
        "current coming",
        rf"the (?P<direction>current|coming) {_PERIOD}",
        _read_adjacent,
        is_deictic=True,
    ),
    TimeRule(
        "last next",
        rf"the {_PERIOD} (?:before last|(?P<ahead>after next))(?! [A-Z]\w+day)",
        _read_after_next,
    ),
    TimeRule(
        PERIOD_WORDS,
        r"the (?:full |whole |entire )?(?P<unit>day|week|weekend|month|year|decade|century)",
        _read_the_period,
        accepts=_stands_alone,
    ),
    TimeRule("end", r"(?:the )?(?P<unit>year|month)(?:[- ]|'s )end", _read_the_period),
    TimeRule("mid midyear midweek midmonth", r"mid-?(?P<unit>year|week|month)", _read_the_period),
    TimeRule(
        "fiscal financial",
        r"(?:this|last|next|the(?: current| last| next| previous)?) (?:fiscal|financial) year",
        constant(None),
    ),
    TimeRule(
        "century",
        rf"{_ABOUT}(?:a )?(?P<fraction>half|quarter)(?: of)?[- ](?:a )?century ago",
        _read_part_of_century_ago,
        is_deictic=True,
        is_comparison=True,
    ),
    TimeRule(
        "ago now today hence",
        rf"{_ABOUT}{_COUNTED} (?P<way>ago|from (?:now|today)|hence)",
        _read_from_today,
        is_deictic=True,
        is_comparison=True,
    ),
    TimeRule(
        "ago week",
        rf"{COUNT} {UNITS} (?:ago |(?<=week\s)(?=last {WEEKDAY}))"
        r"(?P<name>today|yesterday|tomorrow|this (?:week|month)"
        rf"|(?:on |last |this )?{WEEKDAY})",
        _read_to_the_day,
        is_deictic=True,
        is_comparison=True,
    ),
    TimeRule(
        "yesterday today tomorrow",
        rf"{COUNT} {UNITS} (?:before|(?P<ahead>after)) (?P<name>yesterday|today|tomorrow)(?!')",
        _read_to_the_day,
        is_deictic=True,
    ),
    TimeRule(
        "ago now hence later earlier",
        rf"{COMPOUND} (?P<way>ago|from now|hence|later|earlier)",
        _read_compound,
        is_comparison=True,
    ),
    TimeRule("time", rf"in (?P<time>{COUNT} {UNITS} ?'?s? time)", _read_in_count, is_deictic=True),
    TimeRule(
        "ago now today hence",
        rf"(?:{SOME} |{CARDINAL}(?: to | or |-){CARDINAL} )?{UNITS}(?<=s) "
        r"(?P<way>ago|from now|hence)",
        _read_vague,
    ),
    TimeRule("later earlier", rf"(?:{SOME} )?{UNITS}(?<=s) (?:later|earlier)", constant(None)),
    TimeRule(
        "later after afterward afterwards",
        rf"{_ABOUT}{_COUNTED} (?P<way>later|afterwards?|after{_ON_ITS_OWN})(?! than)",
        _read_from_focus,
    ),
    TimeRule(
        "earlier previously before",
        rf"{_ABOUT}{_COUNTED} (?P<way>earlier|previously|before{_ON_ITS_OWN})(?! than)",
        _read_from_focus,
        is_comparison=True,
    ),
    TimeRule(
        "next following",
        rf"the (?P<way>next|following) {_PERIOD}{_NOT_ITS_PART}",
        _read_following,
        accepts=lambda match: word(match, "way") != "next" or not spans_time(match),
    ),
    TimeRule(
        "previous preceding prior",
        rf"the (?P<way>previous|preceding|prior) {_PERIOD}",
        _read_following,
        is_comparison=True,
    ),
    TimeRule(
        PERIOD_WORDS,
        rf"the {_PERIOD} (?P<way>before|after|earlier){_ON_ITS_OWN}",
        _read_from_focus,
        is_comparison=True,
    ),
    TimeRule(PERIOD_WORDS, rf"(?:that(?: same| very)?|the same) {_PERIOD}", _read_same),
    TimeRule(
        "earlier ago prior",
        rf"(?:the )?(?:{_SAME} )?{_YEAR_EARLIER}(?: {_WHICH_QUARTER}{_REPORTED})?",
        _read_year_earlier,
        is_comparison=True,
    ),
    TimeRule(
        "same like comparable corresponding",
        rf"the {_SAME} {_REPORTED} (?:of |in )?(?:last year|a year (?:ago|earlier))",
        _read_year_earlier,
        is_comparison=True,
    ),
    TimeRule(
        "quarter period",
        rf"the (?:{_SAME} )?(?P<year>{YEAR}) (?:quarter|period)",
        _read_like_period,
        is_comparison=True,
    ),
    TimeRule(
        "quarter period",
        rf"the {_SAME} (?:quarter|period) (?:of|in) (?P<year>{YEAR})",
        _read_like_period,
        is_comparison=True,
    ),
    TimeRule(
        "now currently presently nowadays present",
        r"(?:right )?now|currently|presently|nowadays|at present",
        constant("PRESENT_REF"),
        accepts=_is_present,
    ),
    TimeRule("days", r"these days", constant("PRESENT_REF")),
    TimeRule(
        "moment present being",
        r"(?:at|for) (?P<time>the (?:moment|present(?: time)?|time being))",
        constant("PRESENT_REF"),
        accepts=_is_noun,
    ),
    TimeRule("recently lately ago", r"recently|lately|long ago", constant("PAST_REF")),
    TimeRule("past", r"the (?:recent |distant )?past", constant("PAST_REF"), accepts=_is_noun),
    TimeRule(
        "future",
        r"the (?:(?:near|foreseeable|immediate|distant) )?future",
        constant("FUTURE_REF"),
        accepts=_is_noun,
    ),
)
