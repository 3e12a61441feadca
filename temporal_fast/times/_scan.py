"""A text's time expressions: found once, and resolved against any date of writing."""

import datetime
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from ._context import FUTURE, PAST, Context
from ._expression import TimeExpression
from ._matching import TRIGGERS, find_matches
from ._partial import is_partial
from ._periods import Period
from ._phrases import Phrase, join
from ._plain import plain_text
from ._ranges import connection, nearest_before, read_range
from ._rules.rule import Value
from ._tense import lead_of, tense_by_phrase, tense_by_verb

_UNKNOWN_DAYS = (datetime.date(2300, 1, 1), datetime.date(2450, 12, 31))
"""With no date of writing, a value must come out the same on both of these days."""
_FEWEST_YEARS_OF_NARRATIVE = 3
_OPENS_SENTENCE = re.compile(r"\W*(?:(?:but|and|then|back)\W+)?(?:in|during|throughout)\s+")
_LEAVES_FRAME = re.compile(r"\b(?:but|now|while|whereas|since|until|will|is|are|has|have)\b")
_LONGEST_FRAME = 100
_SAME_CLAUSE = re.compile(r"[^.;]{0,40}")


class TimeScan:
    """Where a text's time expressions are, which does not depend on when it was written.

    Attributes:
        text: The text as it was given.
        spans: The start and end of each expression, in order.
    """

    def __init__(self, text: str) -> None:
        self.text, self._plain = text, plain_text(text, TRIGGERS)
        self._phrases = join(self._plain, find_matches(self._plain))
        self.spans = [(phrase.start, phrase.end) for phrase in self._phrases]
        ends = [0, *(end for _, end in self.spans)]
        starts = [*(start for start, _ in self.spans[1:]), len(text)]
        for number, phrase in enumerate(self._phrases):
            is_at_unread_day = (
                number
                and self._phrases[number - 1].is_partial
                and phrase.cycle == "day"
                and _SAME_CLAUSE.fullmatch(self._plain, ends[number], phrase.start)
            )
            if is_at_unread_day or is_partial(self._plain, phrase, ends[number], starts[number]):
                self._phrases[number] = replace(phrase, is_partial=True)

    @property
    def ranges(self) -> list[tuple[int, int]]:
        """The indices of the two ends of each range, as in "between 3 and 5 May"."""
        return [(n, n + 1) for n, kind in enumerate(self._connections) if kind == "range"]

    def resolve(
        self,
        written: Period | None,
        *,
        status_at: Callable[[int, int], str | None] | None = None,
        written_at: Callable[[int, int], Period | None] | None = None,
        is_aside: Callable[[int, int], bool] | None = None,
    ) -> list[TimeExpression]:
        """One expression for each span. Each callback is given an expression's start and end.

        Args:
            written: When the text was written. What depends on more than this has no value.
            status_at: The status of the expression's event, if known.
            written_at: For an expression in a quotation, when that was said; else `None`.
            is_aside: Whether the story does not go on from this expression.
        """
        early, late, threads = [], [], []
        for number, span in enumerate(self.spans):
            quoted = written_at(*span) if written_at else None
            period = quoted or written
            first, last = (period.first, period.last) if period else _UNKNOWN_DAYS
            tense, is_sure = self._tense(number, status_at)
            is_narrative = self._is_narrative and not quoted
            early.append(
                Context(first, tense, is_sure, is_narrative=is_narrative, lead=self._leads[number])
            )
            late.append(early[-1] if first == last else replace(early[-1], today=last))
            threads.append(quoted or ("aside" if is_aside and is_aside(*span) else None))
        # Values move with the day of writing, so one that is equal at both ends holds throughout.
        values = self._read_all(early, threads)
        others = values if early == late else self._read_all(late, threads)
        return [
            self._expression(phrase, value, value == other)
            for phrase, value, other in zip(self._phrases, values, others, strict=True)
        ]

    @cached_property
    def _leads(self) -> list[str]:
        return [lead_of(self._plain, start) for start, _ in self.spans]

    @cached_property
    def _tenses(self) -> list[tuple[str | None, tuple[str | None, bool]]]:
        return [
            (tense_by_phrase(lead), tense_by_verb(lead, self._plain, end))
            for lead, (_, end) in zip(self._leads, self.spans, strict=True)
        ]

    @cached_property
    def _connections(self) -> list[str | None]:
        """How each expression is joined to the next."""
        pairs = zip(pairwise(self._phrases), self._leads, strict=False)
        return [*(connection(self._plain, *pair, lead) for pair, lead in pairs), None]

    @cached_property
    def _is_narrative(self) -> bool:
        """Whether the text goes by its own dates, more than by "last week" and "Monday"."""
        deictic = sum(phrase.pieces[0].rule.is_deictic for phrase in self._phrases)
        dated = [phrase.unit for phrase in self._phrases if phrase.names_year]
        exact = sum(unit in ("day", "month") for unit in dated)
        return exact > 2 * deictic or len(dated) >= _FEWEST_YEARS_OF_NARRATIVE * (deictic + 1)

    def _tense(
        self, number: int, status_at: Callable[[int, int], str | None] | None
    ) -> tuple[str | None, bool]:
        """Whether an expression is past or future, and whether that is sure."""
        tense, by_verb = self._tenses[number]
        if tense is None and status_at:
            tense = status_at(*self.spans[number])
        return (tense, True) if tense in (PAST, FUTURE) else by_verb

    def _read_all(self, contexts: list[Context], threads: list[Period | str | None]) -> list[Value]:
        """Reads in order. A quotation or an aside is a thread with its own last date named."""
        values: list[Value] = []
        story = focus = quarter = None
        for number, (phrase, thread) in enumerate(zip(self._phrases, threads, strict=True)):
            if number and thread != threads[number - 1]:
                focus = None if isinstance(thread, Period) else story
            if number == len(values):
                frame = self._frame(number, values)
                context = replace(contexts[number], focus=focus, quarter=quarter, frame=frame)
                values += self._read(number, context)
            value = values[number]
            if isinstance(value, Period) and not phrase.pieces[0].rule.is_comparison:
                focus, story = value, story if thread else value
                if value.unit == "quarter" and value.first.year >= contexts[number].today.year - 1:
                    quarter = value
        return values

    def _read(self, number: int, context: Context) -> tuple[Value, ...]:
        """The value of an expression, and of the next one too if that ends its range."""
        phrase = self._phrases[number]
        if self._connections[number] == "range":
            return read_range(phrase, self._phrases[number + 1], context)
        value, last = phrase.read(context), number
        if phrase.cycle != "year":
            return (value,)
        # In "May, June and July 1944" the year is that of all three.
        while (
            self._connections[last] and self._phrases[last].cycle == "year" and last < number + 11
        ):
            last += 1
        if (end := self._phrases[last]).names_year and end.unit != "year":
            return (nearest_before(phrase, end.read(context), context, value),)
        return (value,)

    def _frame(self, number: int, values: list[Value]) -> Period | None:
        """The year with which an expression's sentence opens, if that still holds."""
        start, lead = self.spans[number][0], self._leads[number]
        opening = _OPENS_SENTENCE.match(lead)
        if not opening or len(lead) > _LONGEST_FRAME or _LEAVES_FRAME.search(lead, opening.end()):
            return None
        for earlier in reversed(range(number)):
            offset = self.spans[earlier][0] - (start - len(lead))
            if offset <= opening.end():
                value = values[earlier] if offset == opening.end() else None
                return value if isinstance(value, Period) and value.unit == "year" else None
        return None

    def _expression(self, phrase: Phrase, value: Value, is_known: bool) -> TimeExpression:
        kind = phrase.pieces[-1].rule.type
        if isinstance(value, Period):
            kind, value = "TIME" if value.clock else "DATE", value.value
        words = self.text[phrase.start : phrase.end]
        return TimeExpression(phrase.start, phrase.end, words, kind, value if is_known else None)
