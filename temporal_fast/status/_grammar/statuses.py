"""Where the grammar knows an event's status better than a model does."""

from collections.abc import Sequence

import numpy as np

from ...text import STATUSES
from .parse import ROOT, Parse
from .words import BE, REPORTING, inflected, words

BEFORE, OVERLAP, AFTER = STATUSES
TRUST = 0.9
"""The probability that moves to the status which a rule gives."""
_TO_COME = words("upcoming forthcoming impending imminent planned scheduled")
_OPEN_CLAUSES = words("if unless when once until before after")
_ODDS_AHEAD = 7.0
"""Corpora give few statuses to infinitives and nouns, so a model learns too little of AFTER."""
_FORESEEING = inflected("plan proposal prepare preparation call hope prospect demand wait bid")
_WANTING = inflected("want expect propose seek demand await consider plan schedule face risk")
_UNREAL = words("any possible potential proposed future next further eventual expected")
_NO_LATER = (
    REPORTING
    | words("thought known found")
    | inflected("seem appear believe allege prove continue begin start manage fail tend happen use")
)
"""What follows these with "to" is no later than they are."""
_PROMISING = REPORTING | inflected("promise agree vow pledge offer urge call plan expect propose")
_AHEAD_MODALS = words("may might could must should")


def leaning_ahead(probabilities: np.ndarray, is_ahead: np.ndarray) -> np.ndarray:
    """`[events, 3]` probabilities, with better odds of AFTER for some events."""
    weights = probabilities.copy()
    weights[is_ahead, STATUSES.index(AFTER)] *= _ODDS_AHEAD
    return weights / weights.sum(axis=1, keepdims=True)


def looks_ahead(parse: Parse, token: int) -> bool:
    """As "sell" does in "may sell" and "wants to sell", and "sale" in "any sale"."""
    form, head = parse.form(token), parse.heads[token]
    if form.is_perfect or form.tense == "past":
        return False
    if form.tense in ("will", "would"):
        return True
    if form.tense == "modal":
        return form.helpers[:1] != () and form.helpers[0] in _AHEAD_MODALS
    if form.tense == "present":
        return parse.marker(token) in ("if", "unless", "until", "once")
    if form.tense == "to":
        is_under_way = parse.tags[token] == "VBG" and not BE.isdisjoint(form.helpers)
        return not is_under_way and parse.word(head) not in _NO_LATER and _is_open(parse, token)
    if parse.is_noun(token) and parse.words_before(token) & _UNREAL:
        return _is_open(parse, token)
    if _is_foreseen(parse, token) or (parse.word(head) in _WANTING and not parse.marker(token)):
        return token > head and _is_open(parse, token)
    # "They will hold a vote", but not "after the vote they will leave".
    is_part = head != ROOT and token > head and parse.marker(token) not in ("after", "since", "of")
    return (
        is_part and parse.form(head).tense in ("will", "would", "to") and looks_ahead(parse, head)
    )


def _is_foreseen(parse: Parse, token: int) -> bool:
    """As in "plans for a summit"."""
    return parse.marker(token) == "for" and parse.word(parse.heads[token]) in _FORESEEING


def _is_open(parse: Parse, token: int) -> bool:
    """Whether the nearest tense above a word leaves it unfinished, as a story's past does not."""
    tensed = [above for above in parse.ancestors(token) if parse.form(above).is_finite]
    if not tensed or parse.form(tensed[0]).tense != "past":
        return True
    return any(parse.words[above] in _PROMISING for above in parse.ancestors(token))


def overruled(probabilities: np.ndarray, statuses: Sequence[str | None]) -> np.ndarray:
    """`[events, 3]` probabilities, each led by its status if it is given one."""
    chosen = np.array(statuses, object).reshape(-1, 1) == np.array(STATUSES, object)
    mixed = TRUST * chosen + (1 - TRUST) * probabilities
    return np.where(chosen.any(axis=1, keepdims=True), mixed, probabilities)


def status_by_grammar(parse: Parse, token: int) -> str | None:
    """For the constructions that are rare in labelled text, and leave no doubt."""
    form, head = parse.form(token), parse.heads[token]
    if parse.is_noun(token):
        is_planned = _is_foreseen(parse, token) and parse.word(head).startswith("plan")
        is_to_come = {parse.word(token - 1), *parse.words_before(token)} & _TO_COME
        return AFTER if is_to_come or (is_planned and _is_open(parse, token)) else None
    if form.helpers[:1] == ("did",) or (form.is_perfect and form.tense in ("would", "modal")):
        return BEFORE
    if form.is_perfect and form.tense == "will":
        return AFTER
    is_open = form.tense == "present" and parse.marker(token) in _OPEN_CLAUSES
    return AFTER if is_open and head != ROOT and parse.form(head).tense == "will" else None
