"""Lengths of time, and times that recur."""

import re

from ...text._calendar import MONTH, WEEKDAY, WEEKDAYS, month_number, weekday_number
from .._context import FUTURE, Context
from .._numbers import CARDINAL
from .._periods import SEASONS
from .clock import PART, PARTS_OF_DAY
from .parts_of_year import SEASON_NUMBERS
from .relative import COMPOUND, lengths_of, step
from .rule import (
    COUNT,
    SOME,
    UNIT_WORDS,
    UNITS,
    Match,
    TimeRule,
    Value,
    after,
    before,
    count_of,
    preceded_by,
    unit_of,
    word,
)

# Each unit's TIMEX3 form, and how many of that form's units it holds.
_FORMS = {
    "second": ("PT{}S", 1),
    "minute": ("PT{}M", 1),
    "hour": ("PT{}H", 1),
    "day": ("P{}D", 1),
    "week": ("P{}W", 1),
    "fortnight": ("P{}W", 2),
    "month": ("P{}M", 1),
    "quarter": ("P{}Q", 1),
    "year": ("P{}Y", 1),
    "decade": ("P{}Y", 10),
    "century": ("P{}Y", 100),
}
_SUBDIVISIONS = {"P{}Y": ("M", 12), "PT{}H": ("M", 60), "PT{}M": ("S", 60)}
FREQUENCIES = {
    "hourly": "PT1H",
    "daily": "P1D",
    "nightly": "XXXX-XX-XXTNI",
    "weekly": "P1W",
    "fortnightly": "P2W",
    "monthly": "P1M",
    "quarterly": "P1Q",
    "yearly": "P1Y",
    "annually": "P1Y",
}
_ABOUT = (
    r"(?:(?:almost|nearly|about|around|roughly|approximately|some|at least|up to|another"
    r"|(?:more|less|fewer) than) )?"
)
_WHICH = r"(?:the )?(?:past|last|next|first|final|previous|coming|following|latest|recent)"
_KIND = r"(?:(?:more|straight|consecutive|full|whole|long|trading|business|working|additional) )?"
_AGE = re.compile(r"[\s-]+(?:olds?|of\s+age|older|younger)\b")
_SECURITY = re.compile(
    r"\s+(?:U\.?S\.?\s+)?(?:treasur|(?:government\s+)?bonds?\b|notes?\b|bills?\b|t-bill|gilt|yield"
    r"|bunds?\b|mortgage|fixed|libor|swap)",
    re.IGNORECASE,
)
_RECORD = re.compile(r"\b(?:first|\w+est|most|worst|once|twice)\b")
_RATE = re.compile(r"(?:\d|illion|times|\d\s\w+s)\s+$")
_follows_duration_word = preceded_by("for|within|in|take|takes|took|lasted|spent|after|just|only")


def _duration(unit: str, count: float) -> str:
    form, factor = _FORMS[unit]
    whole, fraction = divmod(count * factor, 1)
    if not fraction:
        return form.format(int(whole))
    letter, parts = _SUBDIVISIONS.get(form, ("", 0))
    if not parts or fraction * parts % 1:
        return form.format(f"{count * factor:g}")
    head = form.format(int(whole)) if whole else form.partition("{")[0]
    return f"{head}{int(fraction * parts)}{letter}"


def _read_length(match: Match, context: Context) -> Value:
    return _duration(unit_of(match), count_of(match))


def _read_compound(match: Match, context: Context) -> Value:
    """ISO 8601 writes "two years and three months" as P2Y3M."""
    parts = [_duration(unit, count)[1:] for count, unit in lengths_of(match)]
    days = "".join(part for part in parts if part[0] != "T")
    clock = "".join(part[1:] for part in parts if part[0] == "T")
    return f"P{days}T{clock}" if clock else f"P{days}"


def _is_descending(match: Match) -> bool:
    """Tells "two years and three months" from "three months and two years"."""
    sizes = [list(_FORMS).index(unit) for _, unit in lengths_of(match)]
    return sizes == sorted(set(sizes), reverse=True) and not _AGE.match(after(match))


def _read_counted(match: Match, context: Context) -> Value:
    """A length, but "will open in two weeks" names a date."""
    is_ahead = context.tense == FUTURE and re.search(r"\bin\s+$", context.lead)
    is_date = is_ahead and not match["which"] and not _RECORD.search(context.lead)
    date = step(context.current("day"), unit_of(match), count_of(match)) if is_date else None
    return date or _read_length(match, context)


def _is_length(match: Match) -> bool:
    """Rules out ages, bonds, fractions, and "a second" attempt."""
    unit, rest = word(match, "unit"), after(match)
    if word(match, "count").startswith("0") and word(match, "count").isdigit():
        return False
    if _AGE.match(rest) or preceded_by("aged?")(match) or re.search(r"\d[.,/]$", before(match)):
        return False
    if unit.startswith("quarter"):
        return unit == "quarters" and "-" not in match[0] and not re.match(r"\s+of\b", rest)
    if unit == "second" and word(match, "count") in ("a", "one", ""):
        return _follows_duration_word(match) and not re.match(r"[\s-]+\w", rest)
    if unit == "night" or (unit == "minute" and not word(match, "count")):
        return False
    return unit.endswith("s") or not _SECURITY.match(rest)


def _read_fraction(match: Match, context: Context) -> Value:
    return _duration(unit_of(match), 0.5 if word(match, "fraction") == "half" else 0.25)


def _read_vague(match: Match, context: Context) -> Value:
    return _FORMS[unit_of(match)][0].format("X")


def _is_vague_length(match: Match) -> bool:
    unit = word(match, "unit")
    if not unit.endswith("s") or unit in ("quarters", "nights") or _AGE.match(after(match)):
        return False
    if match["some"] or match["which"]:
        return True
    if re.match(r"\s+(?:after|before)\b|[\s-]+long\b", after(match)):
        return True
    is_common_word = unit in ("seconds", "secs", "minutes", "mins", "hours", "hrs", "days")
    return _follows_duration_word(match) or (not is_common_word and preceded_by("of|over")(match))


def _read_every(match: Match, context: Context) -> Value:
    return _duration(unit_of(match), 2 if word(match, "other") else count_of(match))


def _read_every_named(match: Match, context: Context) -> Value:
    if season := word(match, "season"):
        return f"XXXX-{SEASONS[SEASON_NUMBERS[season] - 1]}"
    if month := word(match, "month"):
        return f"XXXX-{month_number(month):02d}"
    if word(match, "weekend"):
        return "XXXX-WXX-WE"
    weekday, part = word(match, "weekday"), word(match, "part")
    day = f"XXXX-WXX-{weekday_number(weekday) + 1}" if weekday else "XXXX-XX-XX"
    return f"{day}T{PARTS_OF_DAY[part]}" if part else day


def _read_frequency(match: Match, context: Context) -> Value:
    return FREQUENCIES[match[0].lower()]


def _is_frequency(match: Match) -> bool:
    """Rules out newspapers, and the "quarterly" of a dividend or a report."""
    if match[0].istitle() and (
        re.match(r"\s[A-Z]", after(match)) or before(match)[-2:-1].isalpha()
    ):
        return False
    return match[0].lower() != "quarterly" or not re.match(r"\s+\w", after(match))


_PLURALS = " ".join(unit for unit in UNIT_WORDS.split() if unit.endswith("s"))
_EVERY = "(?:every|each)"
RULES = (
    TimeRule(
        UNIT_WORDS,
        rf"(?:a|an|per) {UNITS}",
        _read_length,
        "SET",
        accepts=lambda match: bool(_RATE.search(before(match))) and _is_length(match),
    ),
    TimeRule(
        UNIT_WORDS,
        rf"{_ABOUT}(?P<which>{_WHICH} |the )?{COUNT}[- ]{_KIND}{UNITS}"
        r"(?P<and_half> and a half)?(?:-long)?",
        _read_counted,
        "DURATION",
        accepts=_is_length,
    ),
    TimeRule(UNIT_WORDS, COMPOUND, _read_compound, "DURATION", accepts=_is_descending),
    TimeRule(
        "half quarter",
        rf"{_ABOUT}(?:the )?(?:(?:past|last|next) )?(?:a )?(?P<fraction>half|quarter)"
        r"(?: of)?[- ](?:an? )?(?P<unit>hour|day|year|decade|century)",
        _read_fraction,
        "DURATION",
    ),
    TimeRule(
        "past last next",
        r"the (?:past|last|next) (?P<unit>hour|week|month|year|decade|century)(?! of\b)",
        _read_length,
        "DURATION",
        accepts=_is_length,
    ),
    TimeRule(
        "long hourlong daylong weeklong monthlong yearlong decadelong",
        r"(?P<unit>hour|day|week|month|year|decade)-?long",
        _read_length,
        "DURATION",
    ),
    TimeRule(
        _PLURALS, rf"{CARDINAL}(?: to | or |-){CARDINAL} {UNITS}(?<=s)", _read_vague, "DURATION"
    ),
    TimeRule(
        _PLURALS,
        rf"(?P<which>{_WHICH} )?(?P<some>{SOME} (?:more )?)?{UNITS}",
        _read_vague,
        "DURATION",
        accepts=_is_vague_length,
    ),
    TimeRule(
        "every each",
        rf"{_EVERY} (?:(?P<other>other )|{COUNT} )?{UNITS}(?<!night)",
        _read_every,
        "SET",
    ),
    TimeRule(
        "once twice times",
        rf"(?:once|twice|{CARDINAL} times) (?:an?|per|each) {UNITS}",
        _read_length,
        "SET",
    ),
    TimeRule(
        " ".join(FREQUENCIES), "|".join(FREQUENCIES), _read_frequency, "SET", accepts=_is_frequency
    ),
    TimeRule(
        "every each",
        rf"{_EVERY} (?:other )?(?P<weekday>{WEEKDAY})(?: {PART})?",
        _read_every_named,
        "SET",
    ),
    TimeRule(
        " ".join(f"{name.lower()}s" for name in (*WEEKDAYS, *PARTS_OF_DAY)),
        rf"(?P<weekday>{WEEKDAY})(?: {PART})?s",
        _read_every_named,
        "SET",
    ),
    TimeRule("every each", rf"{_EVERY} {PART}", _read_every_named, "SET"),
    TimeRule("every each", rf"{_EVERY} (?P<weekend>weekend)", _read_every_named, "SET"),
    TimeRule("every each", rf"{_EVERY} (?P<month>(?-i:{MONTH}))", _read_every_named, "SET"),
    TimeRule(
        "every each", rf"{_EVERY} (?P<season>{'|'.join(SEASON_NUMBERS)})", _read_every_named, "SET"
    ),
)
