"""Where a text leaves its own time: quotations and asides."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from enum import IntEnum

import numpy as np

from ...status._grammar.parse import ROOT, Parse
from ...status._grammar.words import REPORTING, inflected, words

SPEAKING = (
    REPORTING
    | words("sent read written")
    | inflected("ask answer email text tweet post message record remark promise complain shout")
)
_MARK = re.compile(r"``|''|[\"“”‘’'«»]|\n[^\S\n]*\n")
_CLOSING = {True: ("'", "’"), False: ("''", '"', "”", "»")}
_RELATIVES = words("who whom whose which where")


class Role(IntEnum):
    """An event's place in its sentence. Stored models depend on these numbers."""

    MAIN = 0
    COMPLEMENT = 1
    ADVERBIAL = 2
    RELATIVE = 3
    PARTICIPLE = 4
    GERUND = 5
    MODIFIER = 6
    INFINITIVE = 7
    SUBJECT = 8
    NOUN = 9


def role_of(parse: Parse, token: int) -> Role:
    """A verb that "and" joins to another has the role of that one."""
    form = parse.form(token)
    if not form.tense and not parse.is_verb(token):
        head = parse.heads[token]
        is_subject = token < head and parse.is_verb(head) and not parse.marker(token)
        return Role.SUBJECT if is_subject else Role.NOUN
    while parse.is_conjunct(token):
        token = parse.heads[token]
    head, marker = parse.heads[token], parse.marker(token)
    if form.tense == "to":
        return Role.INFINITIVE
    if not form.is_finite:
        return Role.GERUND if marker else Role.MODIFIER if parse.is_noun(head) else Role.PARTICIPLE
    if head == ROOT:
        return Role.MAIN
    if marker not in ("", "that"):
        return Role.ADVERBIAL
    return Role.RELATIVE if parse.is_noun(head) else Role.COMPLEMENT


def find_quotations(text: str) -> Iterator[tuple[int, int, bool]]:
    """The span of each outermost quotation, and whether it goes on from the paragraph before."""
    start, is_single, is_left_open, goes_on = None, False, False, False
    for found in _MARK.finditer(text):
        mark = found[0]
        before = text[found.start() - 1] if found.start() else " "
        after = text[found.end() : found.end() + 1] or " "
        if mark[0] == "\n":
            is_left_open = start is not None and not is_single
            if start is not None and is_left_open:
                yield start, found.start(), goes_on
            start = None
        elif start is None:
            is_straight = mark in "\"'" and not before.isalnum() and not after.isspace()
            if mark in ("``", "“", "‘", "«") or (is_straight and not after.isdigit()):
                start, is_single, goes_on = found.start(), mark in "'‘", is_left_open
        elif mark in _CLOSING[is_single] and not (is_single and after.isalnum()):
            yield start, found.end(), goes_on
            start, is_left_open = None, False


class Quotations:
    """Who says each quoted token.

    Attributes:
        numbers: For each token, the number of its quotation, or -1.
        speakers: For each quotation, the verb of speaking beside it, if there is one.
    """

    def __init__(self, parse: Parse, text: str) -> None:
        found = list(find_quotations(text))
        spans = np.array([span for *span, _ in found], np.int64).reshape(-1, 2)
        ranges = parse.spans[:, 0].searchsorted(spans).tolist()
        self.numbers = np.full(len(parse.words), -1)
        for number, (first, end) in enumerate(ranges):
            self.numbers[first:end] = number
        outside = np.flatnonzero(parse.coded_words.among(SPEAKING) & (self.numbers < 0)).tolist()
        verbs = [token for token in outside if parse.is_verb(token)]
        self.speakers: list[int | None] = []
        previous_end = -2
        for (first, end), (*_, goes_on) in zip(ranges, found, strict=True):
            speaker = _speaker(parse, verbs, first, end) if first < end else None
            # A quotation with no verb of its own is more of the one before it.
            is_next = self.speakers and first < end and previous_end >= 0
            if speaker is None and is_next:
                near = parse.sentences[first] - parse.sentences[previous_end] <= 1
                speaker = self.speakers[-1] if goes_on or near else None
            self.speakers.append(speaker)
            previous_end = end - 1

    def speaker_of(self, token: int) -> int | None:
        number = self.numbers[token]
        return self.speakers[number] if number >= 0 else None


def _speaker(parse: Parse, verbs: list[int], first: int, end: int) -> int | None:
    following = bisect_left(verbs, first)
    before = verbs[following - 1] if following else None
    after = verbs[following] if following < len(verbs) else None
    # The parser may end a sentence at the colon, or at the quotation's own full stop.
    opening = first - 1 if parse.word(first - 1) == ":" else first
    if before is not None and parse.sentences[before] == parse.sentences[opening]:
        return before
    is_ended = parse.word(end - 2) == "."
    closing = end - 1 if is_ended or end == len(parse.words) else end
    return after if after and parse.sentences[after] == parse.sentences[closing] else None


def is_aside(parse: Parse, token: int) -> bool:
    """Whether a word is in a past perfect clause, a relative clause or brackets."""
    for above in parse.ancestors(token):
        form, before = parse.form(above), parse.words_before(above)
        if (form.is_perfect and form.tense == "past") or "(" in before:
            return True
        if form.is_finite and before & _RELATIVES and parse.heads[above] != ROOT:
            return True
    return "(" in parse.words_before(token)
