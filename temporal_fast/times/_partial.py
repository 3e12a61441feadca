"""Words beside an expression that belong to it, and that no rule has read."""

import re

from ._grammar import compile_form
from ._numbers import NUMBER_WORDS, ORDINAL
from ._phrases import Phrase

_REACH = 40
_NUMBER = (
    rf"(?:{'|'.join(sorted(word for word in NUMBER_WORDS if not re.fullmatch(ORDINAL, word)))}|\d+)"
)
_LENGTH_THEN_WAY = r"\s+(?:ago|hence|(?:later|earlier)(?!\s+than))\b"
_COUNT_BEFORE = (
    rf"(?:{_NUMBER}(?:[- ](?:or|to|point))?|(?:half|quarter|couple)(?: of)?|few|several|many)[- ]$"
)
_MINUTES_BEFORE = rf"(?:(?:{_NUMBER}|quarter|half) (?:after|before|till)|(?!\d){_NUMBER}) $"
_OTHER_CALENDAR = r"\s+(?-i:A\.?\s?H|B\.?P)\b"
_WHICH_BEFORE = rf"(?:{ORDINAL}|one|any|some|another|final|penultimate) $"
_RELATIVE_AFTER = r"\s+(?:before|after|following|preceding|prior)\b"
_NUMBER_AFTER = r"\s+\d{3,4}\b(?![,.]\d|\s*%|\s+[a-z]+s\b|\s+(?:people|men|women|children|per)\b)"
_DAY_AFTER = (
    rf"\s*[,(]?\s*(?:the\s+)?(?:{ORDINAL}(?!\s+[a-z]{{4}}|-)|\d\d?[/.]\d\d?[/.]"
    r"|(?:2[4-9]|3[01])\.[01]?\d(?![\d%])(?!\s+[a-z]))"
)
_BUT_ONE = r"\s+but\s+(?:one|two)\b|\s+before\s+last\b(?!\s+\w)|\s+after\s+next\b(?!\s+\w)"


def is_partial(text: str, phrase: Phrase, previous_end: int, next_start: int) -> bool:
    """Whether an expression's value would be wrong, as that of Monday in "the second Monday"."""
    first = phrase.pieces[0]
    before = text[max(previous_end, phrase.start - _REACH) : phrase.start]
    after = text[phrase.end : min(next_start, phrase.end + _REACH)]
    groups = first.match.groupdict()
    if first.rule.type == "DURATION":
        return _opens(_LENGTH_THEN_WAY, after)
    if groups.get("count"):
        return _closes(_COUNT_BEFORE, before)
    clock = min(phrase.pieces, key=lambda piece: piece.start).match.groupdict()
    if clock.get("hour") and not clock.get("fraction") and _closes(_MINUTES_BEFORE, before):
        return True
    if _opens(_OTHER_CALENDAR, after):
        return True
    if first.rule.type != "DATE" or phrase.names_year:
        return False
    if _opens(_BUT_ONE, after):
        return True
    is_one_of_many = _closes("the $", before) or first.match[0].lower().startswith("the ")
    if "week" in first.rule.part_of:
        if _closes("a $", before) and _opens(r"\s*(?:[,.;]|$|(?:in|of)\b)", after):
            return True
        if _opens(_DAY_AFTER, after) or (
            _closes(_WHICH_BEFORE, before) and not groups["direction"]
        ):
            return True
        return is_one_of_many and _opens(rf"{_RELATIVE_AFTER}|\s+(?:of|in)\b", after)
    if "year" in first.rule.part_of:
        is_relative = is_one_of_many and not groups.get("day") and _opens(_RELATIVE_AFTER, after)
        return is_relative or _opens(_NUMBER_AFTER, after)
    return False


def _opens(pattern: str, text: str) -> bool:
    return re.match(pattern, text, re.IGNORECASE) is not None


def _closes(pattern: str, text: str) -> bool:
    return compile_form(pattern).search(text) is not None
