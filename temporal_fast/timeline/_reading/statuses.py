"""Where an event's date knows its status better than the model does."""

import re
from collections.abc import Sequence

from ...status._grammar.parse import Parse
from ...status._grammar.statuses import AFTER, BEFORE
from ...status._grammar.words import BE, SCHEDULING, TAKING_PLACE, TIMETABLED
from ...times import TimeExpression
from ...times._periods import Period
from .._written import Days
from .time_phrases import ENDING, STARTING, Relation, TimePhrase, is_calendar_time

_AHEAD = re.compile(r"^(?:\w+ )?(?<!the )(?:next|tomorrow)\b|^later this\b|\bfrom now$", re.I)
_BEHIND = re.compile(r"^(?:\w+ )?(?<!the )(?:last|yesterday)\b|^earlier this\b|\bago$", re.I)


def is_on_timetable(parse: Parse, phrase: TimePhrase) -> bool:
    """Whether a present tense means the Monday to come, as in "parliament votes on Monday".

    A headline, which has no full stop, tells of the past in the same words.
    """
    if phrase.verb is None or phrase.relation != Relation.WITHIN:
        return False
    form = parse.form(phrase.verb)
    is_present = form.tense == "present" and not form.is_perfect
    is_headline = parse.words[parse.sentence_of(phrase.verb)[-1]][-1:].isalnum()
    return is_present and parse.words[phrase.verb] in TIMETABLED and not is_headline


def places_its_time(parse: Parse, token: int, phrase: TimePhrase, is_sure: bool) -> bool:
    """Whether an event's status should decide which Monday or May its time phrase means.

    With no tense of its own, a status is often wrong, and the nearest verb is the better guide.
    """
    if phrase.relation != Relation.WITHIN or phrase.verb not in (token, None):
        return False
    tense = parse.form(token).tense
    is_loose = tense == "modal" or (not tense and parse.tags[token] == "VBN")
    return tense in ("past", "will", "would") or (is_sure and not is_loose)


def status_by_date(
    phrase: TimePhrase, times: Sequence[TimeExpression], written: Days
) -> str | None:
    """The side of the date of writing on which an event's time lies wholly, if there is one."""
    first, last = (_side(times[number], written) for number in (phrase.time, phrase.until))
    if first == AFTER and phrase.relation not in ENDING:
        return AFTER
    return BEFORE if last == BEFORE and phrase.relation not in STARTING else None


def _side(time: TimeExpression, written: Days) -> str | None:
    period = Period.parse(time.value)
    if period and period.last < written.first:
        return BEFORE
    if period and period.first > written.last:
        return AFTER
    # "Next month" lies ahead even where the month of writing is not known.
    if time.value or time.type not in ("DATE", "TIME"):
        return None
    return AFTER if _AHEAD.search(time.text) else BEFORE if _BEHIND.search(time.text) else None


def status_by_dated_verb(parse: Parse, phrase: TimePhrase, time: TimeExpression) -> str | None:
    """With a date beside it, a simple past is over, and a present speaks of a timetable."""
    if phrase.verb is None or not is_calendar_time(time):
        return None
    form, word = parse.form(phrase.verb), parse.words[phrase.verb]
    if form.tense == "present" and not form.is_perfect:
        is_timetable = word in TAKING_PLACE and BE.isdisjoint(form.helpers)
        return AFTER if is_timetable or word in SCHEDULING else None
    is_done = form.tense == "past" and word not in SCHEDULING and "to" not in form.helpers
    return BEFORE if is_done and phrase.relation == Relation.WITHIN else None
