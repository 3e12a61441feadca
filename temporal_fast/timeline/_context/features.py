"""For each event, the times that it may fall in, and what relates it to each."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...status._grammar.words import REPORTING, words
from ...times._periods import Period
from .._reading.narration import Role
from .._reading.time_phrases import Relation
from .._story import Story

_NEARBY = np.arange(-5, 2)
_OPENING = np.arange(2)
SLOTS = len(_NEARBY) + len(_OPENING)
_FORMS = ("", "past", "present", "will", "would", "modal", "to")
_KINDS = 2 * len(_FORMS) + 1
"""A tense with or without the perfect, or a noun."""
_UNITS = {"day": 0, "weekend": 1, "week": 1, "month": 2, "year": 4, "decade": 5, "century": 5}
_DAYS_AWAY = (-730, -90, -8, -2, -1, 0, 1, 8)
_TOKENS_AWAY = (-200, -80, -40, -20, -10, -5, 0, 5, 10, 20, 40)
_BOUNDING = words("since until till before after by than from")
_DEPTH, _STEM = 4, 4
_ROLES = len(Role)
_SIZES = (
    *(SLOTS, 10 * 4, 12, 8 * 6, _KINDS**2, 4 * 3, 3 * 9, 9 * 6, 6 * 3, 4 * 2, 8, 4 * 3, 2 * 9),
    *(_ROLES * 8, _ROLES * 6, (_ROLES + 1) * 3, 3),
)
FEATURES = sum(_SIZES)


class Candidates(NamedTuple):
    """Stored models depend on the meaning of these.

    Attributes:
        events: `[events, width]`, the annotator's states.
        times: `[times, 2 * width]`, those of each dated time and of the word that it belongs to.
        slots: `[events, SLOTS]`, rows of `times`.
        is_valid: `[events, SLOTS]`.
        features: `[events, SLOTS, n]` ids below `FEATURES`.
    """

    events: Tensor
    times: Tensor
    slots: Tensor
    is_valid: Tensor
    features: Tensor


def find_candidates(story: Story, width: int | None) -> tuple[Candidates, list[Period]] | None:
    """The candidates, and the period of each of their times; `None` if there are none.

    Without a `width`, the annotator's states are not read.
    """
    parse, anchors = story.parse, np.array(story.anchors, np.int64)
    dated = _dated_times(story)
    if not dated or not len(anchors):
        return None
    numbers = np.array([number for number, _ in dated])
    periods = [Period(period.unit, period.first) for _, period in dated]
    tokens = np.array([parse.head_of(story.time_tokens[number]) for number in numbers])
    heads, sentences = np.append(parse.heads, -1), np.asarray(parse.sentences)

    # A time that is no event's phrase belongs to the word above it.
    owners = np.full(len(story.times), -1)
    relations, own = np.zeros(len(story.times), np.int64), np.full(len(anchors), -1)
    for number, phrase in reversed(list(enumerate(story.phrases))):
        if phrase:
            own[number], owners[phrase.time] = phrase.time, anchors[number]
            relations[phrase.time] = list(Relation).index(phrase.relation) + 1
    has_owner, relations = owners[numbers] >= 0, relations[numbers]
    owners = np.where(
        has_owner, owners[numbers], np.where(heads[tokens] < 0, tokens, heads[tokens])
    )

    nearby = tokens.searchsorted(anchors)[:, None] + _NEARBY
    slots = np.hstack([nearby, np.broadcast_to(_OPENING, (len(anchors), len(_OPENING)))])
    is_valid = (slots >= 0) & (slots < len(tokens))
    is_valid[:, len(_NEARBY) :] &= nearby[:, :1] > _OPENING
    slots = slots * is_valid

    event, time, owner = anchors[:, None], tokens[slots], owners[slots]
    apart = sentences[time] - sentences[event]
    closeness = np.minimum(abs(apart), 2)
    kinds = np.array([_kind(story, token) for token in (*story.anchors, *owners.tolist())])
    is_report = parse.coded_words.among(REPORTING)
    stems = parse.coded_words.changed(lambda word: word[:_STEM]).codes
    is_quoted = story.quotations.numbers >= 0
    units = np.array([_UNITS.get(period.unit, 3) for period in periods])[slots]
    away = np.searchsorted(_DAYS_AWAY, [story.days_away(period) for period in periods], "right")
    away = away[slots]
    values = np.unique([period.value for period in periods], return_inverse=True)[1]
    repeats = np.minimum(np.bincount(values)[values] - 1, 3)[slots]
    has_phrase = np.where(own[:, None] < 0, 0, 1 + (own[:, None] == numbers[slots]))
    has_neighbour = ((apart == 0) & is_valid).any(axis=1, keepdims=True)
    dated_stems = stems[owners] * len(values) + values
    is_retold = np.isin(stems[event] * len(values) + values[slots], dated_stems)
    in_tree = _tree_relation(heads, event, owner, apart == 0)
    roles = np.array(story.roles)[:, None]
    role_at = np.full(len(heads), _ROLES)
    role_at[event] = roles
    told = np.array(story.continued)[:, None]
    columns = (
        np.arange(SLOTS),
        (apart.clip(-7, 2) + 7) * 4 + has_neighbour * 2 + (heads[event] < 0),
        np.searchsorted(_TOKENS_AWAY, time - event),
        in_tree * 6 + relations[slots],
        kinds[: len(anchors), None] * _KINDS + kinds[len(anchors) :][slots],
        (2 * is_report[event] + is_report[owner]) * 3 + closeness,
        story.probabilities.argmax(axis=1)[:, None] * 9 + away,
        away * 6 + units,
        units * 3 + closeness,
        repeats * 2 + (slots == 0),
        4 * is_retold + 2 * is_quoted[event] + is_quoted[time],
        (2 * has_owner[slots] + (heads[owner] < 0)) * 3 + has_phrase,
        is_report[event] * 9 + away,
        roles * 8 + in_tree,
        roles * 6 + units,
        role_at[owner] * 3 + closeness,
        np.where(told < 0, 0, 1 + (told == numbers[slots])),
    )
    features = np.stack(np.broadcast_arrays(*columns), axis=2) + np.cumsum((0, *_SIZES[:-1]))

    if width is None:
        events = times = torch.zeros(0)
    else:
        assert story.annotation.states_of is not None
        read = np.column_stack([tokens, np.where(has_owner, owners, tokens)]).ravel()
        states = story.annotation.states_of(np.concatenate([anchors, read]))
        events, times = states[: len(anchors)], states[len(anchors) :].reshape(len(tokens), -1)
    return Candidates(events, times, *map(torch.from_numpy, (slots, is_valid, features))), periods


def _dated_times(story: Story) -> list[tuple[int, Period]]:
    """The number and period of each time that other events can fall in.

    Those are not bounds, the ends of ranges, the item's own heading, or "the 2013 budget".
    """
    parse, phrases = story.parse, {phrase for phrase in story.phrases if phrase}
    exact = {one.time for one in phrases if one.relation == Relation.WITHIN}
    bounds = {one.time for one in phrases} - exact | {end for ends in story.ranges for end in ends}
    dated = []
    for number, period in enumerate(story.periods):
        if period and number not in bounds:
            tokens = story.time_tokens[number]
            is_name = period.days > 360 and parse.is_noun(tokens.stop)
            is_heading = period == story.written.period and any(
                map(str.isdigit, story.times[number].text)
            )
            is_bound = parse.word(tokens.start - 1) in _BOUNDING
            if not is_name and (number in exact or not (is_heading or is_bound)):
                dated.append((number, period))
    return dated


def _kind(story: Story, token: int) -> int:
    form = story.parse.form(token)
    if not form.tense and story.parse.is_noun(token):
        return _KINDS - 1
    return 2 * _FORMS.index(form.tense) + form.is_perfect


def _tree_relation(
    heads: np.ndarray, event: np.ndarray, owner: np.ndarray, is_beside: np.ndarray
) -> np.ndarray:
    def is_above(top: np.ndarray, token: np.ndarray) -> np.ndarray:
        found = np.zeros(owner.shape, bool)
        for _ in range(_DEPTH):
            token = heads[token]
            found |= token == top
        return found

    cases = [
        ~is_beside,
        event == owner,
        heads[event] == owner,
        heads[owner] == event,
        is_above(owner, event),
        is_above(event, owner),
        heads[event] == heads[owner],
    ]
    return np.select(cases, range(len(cases)), len(cases))
