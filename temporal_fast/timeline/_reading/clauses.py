"""The words that state an event, and those of its subject."""

import numpy as np

from ...status._grammar.parse import ROOT, Parse
from ...status._grammar.words import REPORTING, words

_NOMINAL = frozenset(["NN", "NNS", "NNP", "NNPS", "PRP", "WP", "WDT", "DT", "CD", "EX", "$"])
_RELATIVES = words("who which that")
_EDGE_TAGS = frozenset((",", ".", ":", "CC", "HYPH", "NFP"))
_QUOTE_TAGS = ("``", "''")
_REACH = 40
"""A clause is quoted up to this many tokens on either side of its event."""
_MOST_LOANS = 4


class Clauses:
    """Answers with character spans."""

    def __init__(self, parse: Parse, times: list[range]) -> None:
        self._parse = parse
        self._in_time = {token for tokens in times for token in tokens}
        self._starts, self._ends = parse.spans.T.tolist()
        self._first, self._last = _subtree_ends(np.asarray(parse.heads))
        self._subjects: dict[int, int | None] = {}
        self._extents: dict[int, tuple[int, int]] = {}

    def actor(self, token: int) -> tuple[int, int] | None:
        """The subject of a verb or a predicate, or the one that it shares with a verb above."""
        parse = self._parse
        if parse.is_noun(token) and not parse.form(token).helpers:
            return None
        for _ in range(_MOST_LOANS):
            head, subject = parse.heads[token], self._subject(token)
            if subject is not None:
                is_relative = parse.words[subject] in _RELATIVES and ROOT < head < subject
                if is_relative and parse.tags[head] in _NOMINAL:
                    return self._noun_phrase(head, subject)
                return self._noun_phrase(subject, token if subject < token else len(parse.words))
            if not (parse.is_conjunct(token) or self._is_controlled(token, head)):
                break
            token = head
        return None

    def clause(self, token: int) -> tuple[int, int]:
        """The nearest clause with a tense around a token, or a dated noun's phrase."""
        parse, top = self._parse, token
        below = range(
            max(self._first[token], token - _REACH), min(self._last[token], token + _REACH) + 1
        )
        if (
            parse.is_noun(token)
            and not self._heads_clause(token)
            and self._in_time.intersection(below)
        ):
            # The clause around "Monday's crash" tells of another time.
            first, last = self._trimmed(self._noun_phrase_start(token), below[-1], token)
            return self._starts[first], self._ends[last]
        if not self._heads_clause(top):
            for top in parse.ancestors(token):
                if self._heads_clause(top):
                    break
        if top not in self._extents:
            self._extents[top] = self._extent(top)
        first, last = self._extents[top]
        if not first <= token <= last:
            first, last = min(first, self._first[token]), max(last, self._last[token])
        first, last = self._trimmed(max(first, token - _REACH), min(last, token + _REACH), token)
        return self._starts[first], self._ends[last]

    def _heads_clause(self, token: int) -> bool:
        parse = self._parse
        if parse.shares_helpers(token) and parse.form(token).helpers:
            return False  # "Ratify" alone would not say that they "did not sign or ratify".
        return parse.form(token).is_finite

    def _extent(self, top: int) -> tuple[int, int]:
        parse = self._parse
        first, last, head = self._first[top], self._last[top], parse.heads[top]
        for child in parse.children(top):
            if child > top and self._heads_clause(child):
                opening = self._first[child]
                is_apart = parse.is_conjunct(child) or parse.word(opening - 1) == ";"
                if is_apart or parse.words[opening] == ";":
                    last = opening - 1
                    break
        is_relative = ROOT < head < first and parse.is_noun(head) and not parse.is_conjunct(top)
        if is_relative and first - head <= _MOST_LOANS:
            return self._noun_phrase_start(head), last
        return first + (parse.words[first] == "that" and parse.tags[first] == "IN"), last

    def _subject(self, token: int) -> int | None:
        if token not in self._subjects:
            parse = self._parse
            nouns = [child for child in parse.children(token) if self._can_be_subject(child)]
            before = [noun for noun in nouns if noun < token]
            subject = before[-1] if before else None
            is_inverted = parse.words[token] in REPORTING and parse.word(token - 1) in ",\"''"
            if is_inverted or (subject is not None and parse.tags[subject] == "EX"):
                subject = next((noun for noun in nouns if noun > token), None)
            self._subjects[token] = subject
        return self._subjects[token]

    def _can_be_subject(self, token: int) -> bool:
        parse = self._parse
        is_nominal = parse.tags[token] in _NOMINAL or (
            parse.tags[token] in ("JJ", "JJS", "JJR") and not parse.form(token).helpers
        )
        if not is_nominal or token in self._in_time or parse.marker(token):
            return False
        return parse.tags[self._first[token]] != "TO" and not parse.form(token).is_finite

    def _is_controlled(self, token: int, head: int) -> bool:
        """As "sell" is in "the firm plans to sell", and not in "they asked him to sell"."""
        parse = self._parse
        form = parse.form(token)
        follows = head + 1 == form.first and head != ROOT and not parse.is_noun(head)
        return follows and (form.tense == "to" or parse.tags[token] == "VBG")

    def _noun_phrase_start(self, noun: int) -> int:
        first, tags = self._first[noun], self._parse.tags
        while first < noun and tags[first] in ("IN", "TO", "CC", ",", ":", *_QUOTE_TAGS):
            first += 1
        return max(first, noun - _REACH)

    def _noun_phrase(self, noun: int, limit: int) -> tuple[int, int]:
        """Without the clauses and appositions that follow it."""
        parse, last = self._parse, min(self._last[noun], limit - 1, noun + _REACH)
        following = [child for child in parse.children(noun) if child > noun]
        is_list = any(map(parse.is_conjunct, following))
        for child in following:
            opening = self._first[child]
            is_set_off = parse.words[opening] in (",", "(", "-", "--") and not is_list
            is_hyphen = (
                self._starts[opening] == self._ends[opening - 1] and parse.words[opening] == "-"
            )
            if (is_set_off and not is_hyphen) or parse.form(child).is_finite:
                last = min(last, opening - 1)
                break
        first, last = self._trimmed(self._noun_phrase_start(noun), max(last, noun), noun)
        return self._starts[first], self._ends[last]

    def _trimmed(self, first: int, last: int, kept: int) -> tuple[int, int]:
        """Without punctuation at either end, unless it is one of a pair of quotation marks."""
        tags = self._parse.tags
        while first < last:
            opening, closing = tags[first], tags[last]
            if first < kept and (opening in _EDGE_TAGS or self._is_stray(first, first, last)):
                first += 1
            elif last > kept and (closing in _EDGE_TAGS or self._is_stray(last, first, last)):
                last -= 1
            else:
                break
        return first, last

    def _is_stray(self, mark: int, first: int, last: int) -> bool:
        tags = self._parse.tags
        if tags[mark] not in _QUOTE_TAGS:
            return False
        inside = tags[first : last + 1]
        return sum(map(inside.count, _QUOTE_TAGS)) % 2 == 1


def _subtree_ends(heads: np.ndarray) -> list[list[int]]:
    """The first and the last token below each, by way of its outermost dependents."""
    dependents = np.flatnonzero(heads >= 0)
    ends = []
    for outermost in (np.minimum, np.maximum):
        end = np.arange(len(heads))
        outermost.at(end, heads[dependents], dependents)
        for _ in range(5):  # Each pass doubles the depth that is followed.
            end = end[end]
        ends.append(end.tolist())
    return ends
