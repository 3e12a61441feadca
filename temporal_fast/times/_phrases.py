"""Joining pieces into whole expressions: "9 a.m." and "Friday", "the end of" and "May"."""

import datetime
import re
from dataclasses import dataclass, replace
from functools import cached_property

from ._context import Context
from ._matching import RuleMatch
from ._periods import Period
from ._rules.clock import PART_AFTER_DAY
from ._rules.rule import Value

_PAUSE = r"\s{0,40}(?:,\s{0,40})?"
_PART_THEN_WHOLE = re.compile(rf"{_PAUSE}(?:(?:of|on|in)\s{{1,40}})?")
_WHOLE_THEN_PART = re.compile(rf"{_PAUSE}(?:(?:at|on)\s+(?:about\s+|around\s+)?)?|\s?'s\s+")
_SPACE = re.compile(r"[ \t]{0,40}\n?[ \t]{0,40}")
_MODIFIER = re.compile(
    r"\b(?:(?:the\s+)?(?:end|beginning|start|middle|rest|close)\s+of\s+|(?:earlier|later)\s+"
    r"|(?:early|late)(?:\s+in)?[\s-]+|mid[\s-]*)$",
    re.IGNORECASE,
)
_LONGEST_MODIFIER = 24
_MOST_PIECES = 5
_ANY_LEAP_DAY = datetime.date(2000, 2, 29)
_ANY_CONTEXT = Context(_ANY_LEAP_DAY, focus=Period("day", _ANY_LEAP_DAY))


@dataclass(frozen=True)
class Phrase:
    """An expression at `start:end`, as pieces from the widest period to the narrowest."""

    start: int
    end: int
    pieces: tuple[RuleMatch, ...]
    is_partial: bool = False

    def read(self, context: Context) -> Value:
        """Reads each piece within the one before it."""
        value: Value = None
        if self.is_partial:
            return None
        for number, piece in enumerate(self.pieces):
            if number:
                if not isinstance(value, Period):
                    return None
                context = replace(context, within=value)
            try:
                value = piece.rule.read(piece.match, context)
            except (ValueError, OverflowError):
                return None  # 30 February, or a million years ago
        return value

    @cached_property
    def unit(self) -> str | None:
        """The kind of period that it names, whenever it is written."""
        if self.pieces[-1].match.groupdict().get("day"):
            return "day"  # Most years have no "Friday, 15 March", and none has a "30 February".
        value = self.read(_ANY_CONTEXT)
        return value.unit if isinstance(value, Period) else None

    @cached_property
    def names_year(self) -> bool:
        return bool(self.pieces[0].match.groupdict().get("year"))

    @cached_property
    def cycle(self) -> str | None:
        """The unit in which it recurs, as "May" does every year; `None` for "last May"."""
        rule, groups = self.pieces[0].rule, self.pieces[0].match.groupdict()
        is_fixed = self.names_year or groups.get("direction") or not rule.part_of
        return None if is_fixed else rule.part_of[0]

    def can_be_part_of(self, whole: "Phrase") -> bool:
        units = self.pieces[0].rule.part_of
        is_short = len(self.pieces) + len(whole.pieces) <= _MOST_PIECES
        if not units or self.names_year or not is_short:
            return False
        return whole.unit in units and not (self._has_clock and whole._has_clock)

    @property
    def _has_clock(self) -> bool:
        names = self.pieces[-1].rule.regex.groupindex
        return self.pieces[-1].rule.type == "TIME" and ("hour" in names or "name" in names)


def join(text: str, pieces: list[RuleMatch]) -> list[Phrase]:
    """The expressions that pieces in text order make up."""
    phrases: list[Phrase] = []
    for number, piece in enumerate(pieces):
        limit = pieces[number + 1].start if number + 1 < len(pieces) else len(text)
        phrase = _with_part_of_day(text, Phrase(piece.start, piece.end, (piece,)), limit)
        while phrases and (joined := _joined(text, phrases[-1], phrase)):
            phrases.pop()
            phrase = joined
        phrases.append(phrase)
    ends = [0, *(phrase.end for phrase in phrases)]
    return [_with_modifier(text, phrase, end) for phrase, end in zip(phrases, ends, strict=False)]


def _joined(text: str, first: Phrase, second: Phrase) -> Phrase | None:
    if _PART_THEN_WHOLE.fullmatch(text, first.end, second.start) and first.can_be_part_of(second):
        return Phrase(first.start, second.end, second.pieces + first.pieces)
    if _WHOLE_THEN_PART.fullmatch(text, first.end, second.start) and second.can_be_part_of(first):
        is_clock = second.pieces[0].rule.type == "TIME"
        if is_clock or "," not in text[first.end : second.start]:
            return Phrase(first.start, second.end, first.pieces + second.pieces)
    return None


def _with_part_of_day(text: str, phrase: Phrase, limit: int) -> Phrase:
    space = _SPACE.match(text, phrase.end)
    part = PART_AFTER_DAY.regex.match(text, space.end(), limit) if space else None
    if not part or phrase.unit != "day":
        return phrase
    piece = RuleMatch(part.start(), part.end(), PART_AFTER_DAY, part)
    return Phrase(phrase.start, piece.end, (*phrase.pieces, piece))


def _with_modifier(text: str, phrase: Phrase, limit: int) -> Phrase:
    """Takes in "early" or "the end of", which TIMEX3 counts in the span but not in the value."""
    if phrase.pieces[-1].rule.type not in ("DATE", "TIME"):
        return phrase
    modifier = _MODIFIER.search(text, max(limit, phrase.start - _LONGEST_MODIFIER), phrase.start)
    return replace(phrase, start=modifier.start()) if modifier else phrase
