"""Words beside an expression that belong to it, and that no rule has read."""

from ._grammar import ANY_MONTH, compile_form
from ._numbers import NUMBER_WORDS, ORDINAL, SPELT_YEAR
from ._phrases import Phrase

_REACH = 40
_CARDINALS = sorted(word for word in NUMBER_WORDS if not word.endswith(("st", "ond", "ird", "th")))
_NUMBER = rf"(?:{'|'.join(_CARDINALS)}|\d+)"
_LENGTH_THEN_WAY = r" (?:ago|hence|(?:later|earlier)(?! than))"
_FRACTION_BEFORE = r"(?:half|quarter|couple)(?: of)?[- ]"
_COUNT_BEFORE = rf"(?:{_NUMBER}(?:[- ](?:or|to|point))?|few|several|many)[- ]|{_FRACTION_BEFORE}"
_MINUTES_BEFORE = rf"(?:{_NUMBER}|quarter|half) (?:after|before|till) |(?!\d){_NUMBER} |\d+\."
_UNREAD_DAY = (
    r"(?:\d\d?/\d\d?|on the \d\d?\w{0,2}|mon|tues?|thu(?:rs?)?|fri|every ?day)\b[^.;]{0,30}"
)
_UNREAD_END = r" ?(?:-|to) ?\d[\d:.]*(?! ?[ap]\.?m)"
_HABIT = r" (?:every|each|daily|everyday)"
_OTHER_CALENDAR = r" (?-i:A\.?\s?H|B\.?P)"
_WHICH_BEFORE = (
    rf"(?:{ORDINAL}|one|any|some|another|final|penultimate|previous|following|black|cyber) "
)
_RELATIVE_AFTER = r" (?:before|after|following|preceding|prior)"
_YEAR_AFTER = (
    r" \d{3,4}\b(?![,.]\d| ?%| [a-z]+s\b| (?:people|men|women|children|per)\b)"
    rf"|(?: {_NUMBER}){{1,2}},? {SPELT_YEAR}"
)
_DAY_AFTER = (
    rf" the \d\d?(?:st|nd|rd|th)| ?[-,(]? ?(?:the )?(?:{ORDINAL}(?! [a-z]{{4}}|-)|{ANY_MONTH}-\d+"
    r"|\d\d?[/.]\d\d?[/.]\d+|(?:2[4-9]|3[01])\.[01]?\d(?!%| [a-z]))"
    r"| [0-3]?\d(?=[!?]| (?:between|from|in)\b)"
)
_BUT_ONE = r" but (?:one|two)| (?:before last|after next)\b(?! \w)"
_OTHER_WEEK = rf" (?:of (?:\d{{4}}|{ANY_MONTH})|beginning|starting|commencing)"


def is_partial(text: str, phrase: Phrase, previous_end: int, next_start: int) -> bool:
    """Whether an expression's value would be wrong, as that of Monday in "the second Monday"."""
    first = phrase.pieces[0]
    before = text[max(previous_end, phrase.start - _REACH) : phrase.start]
    after = text[phrase.end : min(next_start, phrase.end + _REACH)]
    following = text[phrase.end : phrase.end + _REACH]
    groups = first.match.groupdict()
    if first.rule.type == "DURATION":
        return _opens(_LENGTH_THEN_WAY, after)
    if count := groups.get("count"):
        # In "$10 million a year ago", the number is no part of the count.
        return _closes(_FRACTION_BEFORE if count.lower() in ("a", "an") else _COUNT_BEFORE, before)
    clock = min(phrase.pieces, key=lambda piece: piece.start).match.groupdict()
    if clock.get("hour") and not clock.get("fraction") and _closes(_MINUTES_BEFORE, before):
        return True
    if groups.get("hour"):
        return (
            _closes(_UNREAD_DAY, before) or _opens(_UNREAD_END, after) or _opens(_HABIT, following)
        )
    if groups.get("nth") and _opens(_OTHER_CALENDAR, after):
        return True
    if first.rule.type != "DATE" or phrase.names_year:
        return False
    if _opens(_BUT_ONE, after):
        return True
    if groups.get("unit") == "week" and len(phrase.pieces) == 1:
        return _opens(_OTHER_WEEK, following)
    is_one_of_many = before.lower().split()[-1:] == ["the"] or first.match[0][:4].lower() == "the "
    if "week" in first.rule.part_of:
        if _closes("a ", before) and _opens(r"(?= ?(?:[,.;]|$|(?:in|of)\b)) ?\w*", after):
            return True
        if _opens(_DAY_AFTER, after) or (
            not groups["direction"] and _closes(_WHICH_BEFORE, before)
        ):
            return True
        return is_one_of_many and _opens(rf"{_RELATIVE_AFTER}| (?:of|in)", after)
    if "year" in first.rule.part_of:
        is_relative = is_one_of_many and not groups.get("day") and _opens(_RELATIVE_AFTER, after)
        return is_relative or _opens(_YEAR_AFTER, after)
    return False


def _opens(pattern: str, text: str) -> bool:
    return compile_form(pattern).match(text) is not None


def _closes(pattern: str, text: str) -> bool:
    return compile_form(rf"(?:{pattern})$").search(text) is not None
