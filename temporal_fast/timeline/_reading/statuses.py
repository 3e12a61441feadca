"""Where grammar or a date knows better than the status model."""

import re
from collections.abc import Sequence

import numpy as np

from ...text import STATUSES
from ...times import TimeExpression
from ...times._periods import Period
from .parse import ROOT, Parse
from .time_phrases import Relation, TimePhrase
from .words import BE, SCHEDULING, TAKING_PLACE, inflected, words

BEFORE, OVERLAP, AFTER = STATUSES
TRUST = 0.9
"""The probability that moves to the status which a rule gives."""
_SURE = 0.9
_TO_COME = words("upcoming forthcoming impending imminent planned scheduled")
_TIMETABLED = inflected(
    "end close finish conclude expire arrive leave depart return go head fly travel visit meet "
    "gather convene sit vote decide play face host reopen launch retire"
)
_OPEN_CLAUSES = words("if unless when once until before after")
_AHEAD = re.compile(r"^(?:\w+ )?(?<!the )(?:next|tomorrow)\b|^later this\b|\bfrom now$", re.I)
_BEHIND = re.compile(r"^(?:\w+ )?(?<!the )(?:last|yesterday)\b|^earlier this\b|\bago$", re.I)


def overruled(probabilities: np.ndarray, statuses: Sequence[str | None]) -> np.ndarray:
    """`[events, 3]` probabilities, each led by its status if it is given one."""
    chosen = np.array([[status == one for one in STATUSES] for status in statuses], bool)
    chosen = chosen.reshape(probabilities.shape)
    mixed = TRUST * chosen + (1 - TRUST) * probabilities
    return np.where(chosen.any(axis=1, keepdims=True), mixed, probabilities)


def status_by_grammar(parse: Parse, token: int) -> str | None:
    """For the constructions that are rare in labelled text, and leave no doubt."""
    form, head = parse.form(token), parse.heads[token]
    if parse.is_noun(token):
        return AFTER if {parse.word(token - 1), *parse.words_before(token)} & _TO_COME else None
    if form.helpers[:1] == ("did",) or (form.is_perfect and form.tense in ("would", "modal")):
        return BEFORE
    if form.is_perfect and form.tense == "will":
        return AFTER
    is_open = form.tense == "present" and parse.marker(token) in _OPEN_CLAUSES
    return AFTER if is_open and head != ROOT and parse.form(head).tense == "will" else None


def is_on_timetable(parse: Parse, phrase: TimePhrase) -> bool:
    """Whether a present tense means the Monday to come, as in "parliament votes on Monday".

    A headline, which has no full stop, tells of the past in the same words.
    """
    if phrase.verb is None or phrase.relation != Relation.WITHIN:
        return False
    form = parse.form(phrase.verb)
    is_present = form.tense == "present" and not form.is_perfect
    is_headline = parse.words[parse.sentence_of(phrase.verb)[-1]][-1:].isalnum()
    return is_present and parse.words[phrase.verb] in _TIMETABLED and not is_headline


def places_its_time(parse: Parse, token: int, phrase: TimePhrase, confidence: float) -> bool:
    """Whether an event's status should decide which Monday or May its time phrase means.

    With no tense of its own, a status is often wrong, and the nearest verb is the better guide.
    """
    if phrase.relation != Relation.WITHIN or phrase.verb not in (token, None):
        return False
    return parse.form(token).tense in ("past", "will", "would") or confidence >= _SURE


def status_by_date(
    phrase: TimePhrase, times: Sequence[TimeExpression], written: Period
) -> str | None:
    """The side of the date of writing on which an event's time lies wholly, if there is one."""
    first, last = (_side(times[number], written) for number in (phrase.time, phrase.until))
    if first == AFTER and phrase.relation != Relation.NOT_AFTER:
        return AFTER
    return BEFORE if last == BEFORE and phrase.relation != Relation.NOT_BEFORE else None


def _side(time: TimeExpression, written: Period) -> str | None:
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
    is_date = time.type in ("DATE", "TIME") and not (time.value or "").endswith("_REF")
    if phrase.verb is None or not is_date:
        return None
    form, word = parse.form(phrase.verb), parse.words[phrase.verb]
    if form.tense == "present" and not form.is_perfect:
        is_timetable = word in TAKING_PLACE and BE.isdisjoint(form.helpers)
        return AFTER if is_timetable or word in SCHEDULING else None
    is_done = form.tense == "past" and word not in SCHEDULING and "to" not in form.helpers
    return BEFORE if is_done and phrase.relation == Relation.WITHIN else None
