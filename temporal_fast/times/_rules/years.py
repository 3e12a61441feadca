"""Years, decades and centuries, and the numbers that only look like years."""

import datetime
import re

from ...text._calendar import LIKELY_YEAR, YEAR
from .._context import Context
from .._grammar import ERA
from .._numbers import ORDINAL, SPELT_YEAR, parse_number
from .._periods import Period
from .rule import Match, TimeRule, Value, after, before, full_year, place, preceded_by, word

DECADES = (
    *("twenties", "thirties", "forties", "fifties"),
    *("sixties", "seventies", "eighties", "nineties"),
)
_follows_time_word = preceded_by(
    r"in|since|during|until|till|before|after|early|late|mid|year|circa|pre|post|throughout"
    r"|(?:end|start|beginning|rest|middle|half|all|as) of"
)
_follows_determiner = preceded_by(r"the|an?|its|their|his|her|our|\w+ ?'s|for")
_follows_age_word = preceded_by("(?:his|her|their|my|your|our)(?: (?:early|late|mid))?|high|low")
_MEASURE = (
    r"(?:(?:kilo|milli|centi|mega|giga)?(?:metre|meter|gram|gramme|litre|liter|watt|volt|byte|ton)"
    r"|point|dollar|euro|pound|franc|rupee|tonne|mile|yard|acre|hectare|gallon|barrel|bushel|ounce"
    r"|degree|calorie|knot|fathom|pixel|year|month|week|day|hour|minute|second)s"
    r"|inches|horsepower|kWh|kcal|lbs|oz|ml|mg|ha|b?hp|psi|ppm|px|dpi|°[CFK]?"
    r"|[kmM][A-Z][a-z]?|[kKMG]bps|RPM|[gtKVW](?![\w.-])|x\s\d+|head\sof|yuan|rand|baht|USD|EUR|GBP"
)
_LAW = r"(?:Act|Bill|Code|Order|Ordinance|Regulations?|Rules|Directive|Statute)"
_LAW_BEFORE = re.compile(
    rf"\b(?:{_LAW}|{_LAW.upper()}|S\.?I\.?)"
    r"(?:\s\([^()]{1,20}\))?,?\s+(?:of\s+|\()?$"
)
_LAW_AFTER = re.compile(
    rf"\s+(?:[A-Z][\w'-]*\s+(?:(?:and|of)\s+)?){{0,5}}{_LAW}\b|\s+Acts?\b"
    r"|\]\s+(?:\d\s+)?[A-Z]|\)\s+\d+\s+[A-Z]|/\d+/[A-Z]"
)
_NUMBER_BEFORE = re.compile(
    rf"""(?:
        [$£€¥#+=] \s? | \d[.,:/] | \w/ | \(\d{{3}}\)\s?
      | (?<!\b{YEAR}) (?<=\d) - | \b(?!{YEAR})\d{{3,5}}[ ] | \b0\d+[ ]
      | (?-i:\b(?!FY)[A-Z]{{1,3}}-)
      | \b (?: no | nos | number | room | suite | flight | box | route | resolution | page | pp?
             | ext | extension | tel | phone | call | dial | fax | code | pin | model | section
             | article | bill | form | order | unit | apt | USD | EUR | GBP | Rs | at | ISO | RFC
             | windows | russell | version | H\.R | score\sof | total\sof | population\sof
             | (?:rose|fell|climbed|dropped|jumped|slipped|points?|%|percent) ,? \s (?:to|by) )
        [.:]? \s+
    )$""",
    re.IGNORECASE | re.VERBOSE,
)
_NUMBER_AFTER = re.compile(
    rf"""
      [.,:]\d | \s?% | -\d{{3}}\b | -(?!{YEAR})\d{{4}} | \s\d{{3,}}\b | -\d+-\d
    | (?:-\d+)? \s (?: [A-Z][\w.]*\s | \d+(?:st|nd|rd|th)\s ){{1,3}}
      (?: St | Street | Ave | Avenue | Rd | Road | Blvd | Boulevard | Drive | Lane | Way | Parkway
        | Highway | Place | Plaza | Court ) \b
    | \s Broadway \b
    | [\s-] (?: square | sq | cubic | metric | nautical | fluid | imperial | light ) \b
    | \s (?: {_MEASURE} | A\.?H | B\.?P ) \b
    | [\s-]? (?: percent | per\scent | km | kg | m | mm | cm | ft | feet | foot | lb | mph | rpm
               | cc | [kMG]?Hz | [kMG]W | [MG]B | yen | million | billion | strong | metre | meter
               | mile ) \b
    """,
    re.VERBOSE,
)
_COUNTED_NOUN = re.compile(
    r"\s+(?:(?:more|new|other|extra|additional|[A-Z][a-z]+|U\.?S\.?)\s+)?"
    r"(?P<noun>[a-z]{2,}[^\Wsui]s|people|men|women|children|staff|police|personnel|aircraft|dead)\b"
)
_NOT_COUNTED = {
    *("results", "earnings", "sales", "profits", "revenues", "levels", "figures", "elections"),
    *("prices", "rates", "attacks", "bombings", "polls", "models", "taxes", "losses", "estimates"),
    *("brings", "marks", "looks", "begins", "ends", "seems", "remains", "shows", "does", "means"),
    *("towards", "onwards", "afterwards", "perhaps", "always", "promises", "forecasts"),
}
_ROUND_CHANGE = re.compile(
    r"\b(?:rose|risen|fell|fallen|grew|grown|climbed|dropped|jumped|(?:in|de)creased|raised|cut)"
    r"\s+from\s+\d+00\s+to\s+\d+00\b"
)
_APPROXIMATELY = re.compile(
    r"\b(?:about|some|nearly|almost|over|than|least|roughly|approximately|only|estimated)\s+$",
    re.IGNORECASE,
)


def _read_year(match: Match, context: Context) -> Value:
    return place(match, context, lambda year: Period.in_year("year", year))


def _is_in_round_change(match: Match) -> bool:
    """Both numbers of "rose from 1500 to 2000" are amounts, unlike those of "from 1995 to 2000"."""
    lead = before(match)
    changes = _ROUND_CHANGE.finditer(lead + match[0] + after(match))
    return any(change.start() < len(lead) < change.end() for change in changes)


def _names_law(match: Match) -> bool:
    """As in "the Rent Act 1977", "the 1977 Act" and the citation "[2017] EWHC 12"."""
    if _LAW_BEFORE.search(before(match)):
        return True
    is_adverbial = preceded_by("in|since|during|until|by|from")(match)
    return not is_adverbial and _LAW_AFTER.match(after(match, 80)) is not None


def _is_year(match: Match) -> bool:
    if _NUMBER_BEFORE.search(before(match)) or _NUMBER_AFTER.match(after(match)):
        return False
    if _is_in_round_change(match) or _names_law(match):
        return False
    counted = _COUNTED_NOUN.match(after(match))
    if counted and re.fullmatch(_MEASURE, counted["noun"]):
        return False
    is_quantity = bool(counted and counted["noun"] not in _NOT_COUNTED)
    if not re.fullmatch(LIKELY_YEAR, match["year"]):
        return _follows_time_word(match) and not is_quantity
    if _follows_time_word(match):
        return True
    is_round = match["year"].endswith("00")
    if _APPROXIMATELY.search(before(match)) and (is_round or is_quantity):
        return False
    return not is_quantity or (_follows_determiner(match) and not is_round)


def _read_end_of_range(match: Match, context: Context) -> Value:
    start = int(match["start"])
    return Period.in_year("year", start + (int(match["time"]) - start) % 100)


def _is_range(match: Match) -> bool:
    """Tells "1914-18" and "1999/00" from the month "2008-03"."""
    length = (int(match["time"]) - int(match["start"])) % 100
    is_month = 1 <= int(match["time"]) <= 12 and length > 12
    is_number = _NUMBER_BEFORE.search(before(match)) or _NUMBER_AFTER.match(after(match))
    return 0 < length <= 50 and not is_month and not is_number and not _names_law(match)


def _read_iso_month(match: Match, context: Context) -> Value:
    return Period.parse(match[0])


def _read_decade(match: Match, context: Context) -> Value:
    name = word(match, "name")
    year = 10 * (DECADES.index(name) + 2) if name else int(match["year"])
    if word(match, "era").startswith("b"):
        return f"BC{year:04d}"[: -1 if year % 100 else -2]
    year = year if year >= 100 else full_year(year, context)
    # "The 1800s" is a century; "the 2000s" has so far meant a decade.
    unit = "century" if year % 100 == 0 and year < 2000 else "decade"
    return Period.containing(unit, datetime.date(year, 1, 1))


def _is_decade(match: Match) -> bool:
    """Rules out ages and temperatures: "in her 80s", "highs in the 70s"."""
    is_weather = re.search(r"\b(?:temperatures?|highs|lows|degrees)\b", before(match), re.I)
    return not _follows_age_word(match) and not is_weather


def _read_century(match: Match, context: Context) -> Value:
    number = parse_number(match["nth"]) or 1
    return f"BC{number - 1:02d}" if word(match, "era").startswith("b") else f"{number - 1:02d}"


_ERA_WORDS = "bc bce ad ce c d"
_ERA = rf"(?: (?P<era>{ERA}))?"
_PART = r"(?:(?:early|mid|late)[- ])?"
RULES = (
    TimeRule("<year>", rf"(?P<year>{YEAR})", _read_year, accepts=_is_year),
    TimeRule(
        "hundred thousand seventeen eighteen nineteen",
        rf"(?:in|since|the year) (?P<time>(?P<year>{SPELT_YEAR}))"
        r"(?= ?[,.;:)]|$| (?:the|he|she|we|I|they|when)\b)",
        _read_year,
    ),
    # The first of "1500 to 1200 BC".
    TimeRule(
        _ERA_WORDS,
        rf"(?P<time>(?P<year>[1-9]\d{{0,3}}))(?: ?- ?| to | and )\d{{1,4}} ?(?P<era>{ERA})",
        _read_year,
    ),
    TimeRule(
        "fiscal fy year",
        rf"(?:(?:the )?fiscal(?: year)? |fy ?|the year )(?P<year>{YEAR})",
        _read_year,
    ),
    TimeRule("<short>", r"(?P<year>'\d\d)(?!')", _read_year, accepts=_follows_time_word),
    TimeRule(
        "<figures>",
        rf"(?P<start>{YEAR})[-/](?P<time>\d\d)(?![-/]\d)",
        _read_end_of_range,
        accepts=_is_range,
    ),
    TimeRule(
        "<figures>",
        r"(?:19\d\d|20(?:1[2-9]|[2-9]\d))-(?:0[1-9]|1[0-2])(?![-/]\d)",
        _read_iso_month,
        accepts=_follows_time_word,
    ),
    TimeRule(_ERA_WORDS, rf"(?P<year>[1-9]\d{{0,3}}) ?(?P<era>{ERA})", _read_year),
    TimeRule(_ERA_WORDS, r"(?P<era>(?-i:AD|A\.D\.)) (?P<year>[1-9]\d{0,3})", _read_year),
    TimeRule("<decade>", rf"(?:the )?{_PART}(?P<year>(?:1\d|20)\d0) ?'?s{_ERA}", _read_decade),
    TimeRule(
        "<decade>", rf"(?:the {_PART}'?|')(?P<year>[2-9]0)'?s", _read_decade, accepts=_is_decade
    ),
    TimeRule(
        " ".join(DECADES),
        rf"the {_PART}(?P<name>{'|'.join(DECADES)})",
        _read_decade,
        accepts=_is_decade,
    ),
    TimeRule("century", rf"(?:the )?{_PART}(?P<nth>{ORDINAL})[- ]century{_ERA}", _read_century),
)
