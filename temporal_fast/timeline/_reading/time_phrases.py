"""Which time expression belongs to which event."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from ...status._grammar.parse import Parse
from ...status._grammar.words import BE, BEGINNING, INTENDING, NOT, SCHEDULING, TAKING_PLACE, words
from ...times import TimeExpression


class Relation(Enum):
    """How an event stands to its time."""

    WITHIN = auto()
    SINCE = auto()
    AFTER = auto()
    UNTIL = auto()
    BEFORE = auto()


STARTING, ENDING = (Relation.SINCE, Relation.AFTER), (Relation.UNTIL, Relation.BEFORE)
_RELATION_OF_WORDS = {
    **dict.fromkeys(("since", "from", "or after", "no earlier than"), Relation.SINCE),
    **dict.fromkeys(("until", "till", "by", "through", "up to", "or before"), Relation.UNTIL),
    **dict.fromkeys(("no later than", "not later than"), Relation.UNTIL),
    **dict.fromkeys(("before", "prior to", "ahead of"), Relation.BEFORE),
    "after": Relation.AFTER,
}
_AT_ANOTHER_TIME = words("later subsequently eventually afterwards afterward finally never since")
_PLACING = words("in on at during over between within throughout around")
_POINTING_ELSEWHERE = words("for of to than with like versus")
"""After these a date is what the event is about: "a forecast for 2015", "higher than 2012"."""
_TO_A_NEW_DATE = words("for until till to")
_AWAITED = words("due expected scheduled planned slated")
_BEFORE_A_TIME = words("the about around approximately nearly almost least early late mid -")
_MEASURING = words("after before since following")
"""A duration before one of these is the distance to another event, and the time of neither."""
_COMPARING = words("from than with versus")
_LONGEST_NOUN_PHRASE = 4
_MOST_NOUNS_CLIMBED = 3


class TimePhrase(NamedTuple):
    """An event's time.

    Attributes:
        time: Its number among the times.
        until: That of the end of the range which it opens; else `time` again.
        verb: The token whose tense places it, if any.
    """

    time: int
    until: int
    relation: Relation
    verb: int | None


def find_time_phrases(
    parse: Parse,
    anchors: Sequence[int],
    times: Sequence[TimeExpression],
    tokens: Sequence[range],
    range_ends: dict[int, int],
) -> list[TimePhrase | None]:
    """For each event, given the token that heads it, its time. A date wins over a duration.

    `tokens` holds those of each time, and `range_ends` the end of the range that a time opens.
    """
    owners = _Owners(parse, set(anchors))
    found: dict[int, TimePhrase] = {}

    def rank(event: int, phrase: TimePhrase) -> tuple[bool, bool, int]:
        is_vague = not is_calendar_time(times[phrase.time])
        return is_vague, phrase.relation != Relation.WITHIN, abs(tokens[phrase.time][0] - event)

    for number, until in _with_range_ends(parse, tokens, range_ends):
        is_date = times[number].type in ("DATE", "TIME")
        for event, relation, verb in owners.of(tokens[number], is_date):
            phrase = TimePhrase(
                number, until, relation if until == number else Relation.WITHIN, verb
            )
            if event not in found or rank(event, phrase) < rank(event, found[event]):
                found[event] = phrase
    for event in sorted(anchors):
        head = parse.heads[event]
        is_fronted = head in found and tokens[found[head].time][0] < head
        if is_fronted and _shares_time(parse, event, head):
            found.setdefault(event, found[head])
    return [found.get(anchor) for anchor in anchors]


def is_calendar_time(time: TimeExpression) -> bool:
    """Whether it names a place on the calendar, even an unknown one, as "now" does not."""
    return time.type in ("DATE", "TIME") and not (time.value or "").endswith("_REF")


def _shares_time(parse: Parse, verb: int, head: int) -> bool:
    """As "left" does in "On Monday she resigned and left"."""
    if not (parse.is_verb(verb) and parse.is_conjunct(verb)) or parse.has_subject(verb):
        return False
    # After "said that he had paid", the verb may as well belong to the inner clause.
    between = (child for child in parse.children(head) if head < child < verb)
    if any(parse.form(one).is_finite and parse.has_subject(one) for one in between):
        return False
    own, other = parse.form(verb), parse.form(head)
    is_alike = (own.tense, own.is_perfect) == (other.tense, other.is_perfect)
    return is_alike and not parse.child_words(verb) & _AT_ANOTHER_TIME


def _with_range_ends(
    parse: Parse, tokens: Sequence[range], range_ends: dict[int, int]
) -> Iterator[tuple[int, int]]:
    """Each time with the one that ends its range. Of a list of hours, only the first is given."""
    closing = set(range_ends.values())
    for number, own in enumerate(tokens):
        follows = number > 0 and own.start <= tokens[number - 1].stop + 1
        if _is_former_date(parse, own):
            closing.discard(number + 1)
        elif number not in closing and not (follows and _is_hour(parse, own, tokens[number - 1])):
            yield number, range_ends.get(number, number)


def _is_hour(parse: Parse, *times: range) -> bool:
    lasts = (parse.words[time[-1]] for time in times)
    return all(":" in last or last.replace(".", "") in ("am", "pm") for last in lasts)


def _is_former_date(parse: Parse, time: range) -> bool:
    """As Monday is in "postponed from Monday to Friday"."""
    is_changed = parse.word(time.start - 1) == "from" and parse.word(time.stop) == "to"
    return is_changed and parse.word(time.start - 2) in SCHEDULING


class _Owners:
    def __init__(self, parse: Parse, events: set[int]) -> None:
        self._parse, self._events = parse, events

    def of(self, time: range, is_date: bool) -> Iterator[tuple[int, Relation, int | None]]:
        """The events that a time belongs to, each with its relation and its `TimePhrase.verb`."""
        parse, place = self._parse, time.start - 1
        while parse.word(place) in _BEFORE_A_TIME:
            place -= 1
        preposition = parse.word(place) if parse.tag(place) in ("IN", "TO") else ""
        relation = Relation.WITHIN
        for length in (1, 2, 3):
            lead = " ".join(map(parse.word, range(place + 1 - length, place + 1)))
            if lead in _RELATION_OF_WORDS:
                preposition, relation = lead, _RELATION_OF_WORDS[lead]
        if not is_date and parse.word(time.stop) in _MEASURING:
            return
        if (described := self._described_noun(time)) is not None:
            if described in self._events:
                yield described, Relation.WITHIN, None
            return
        head = parse.head_of(time)
        if not BE.isdisjoint(parse.words_before(head)):  # "The wedding is tomorrow."
            yield from ((noun, relation, head) for noun in self._event_nouns(head))
            return
        owner = self._owner(head, place if preposition else time.start, preposition)
        if owner is None:
            return
        word = parse.words[owner]
        if preposition in ("until", "till") and not NOT.isdisjoint(parse.words_before(owner)):
            relation = Relation.WITHIN  # "It did not open until May" says when it opened.
        is_its_name = preposition == "of" and owner == place - 1 and parse.is_noun(owner)
        is_moved = word in SCHEDULING and preposition in _TO_A_NEW_DATE
        if is_date and (is_moved or (word in _AWAITED and owner < time.start)):
            yield from ((event, Relation.WITHIN, owner) for event in self._scheduled(owner, time))
        elif not is_date or preposition not in _POINTING_ELSEWHERE or is_its_name:
            yield from self._with_sharers(owner, time, relation)

    def _described_noun(self, time: range) -> int | None:
        """The noun of "last month's resignation" or "the 2012 election"."""
        parse = self._parse
        is_possessive = "POS" in (parse.tag(time.stop), parse.tag(time.stop - 1))
        head = parse.heads[parse.head_of(time)]
        near = range(time.stop, min(time.stop + _LONGEST_NOUN_PHRASE, len(parse.words)))
        if head in near and parse.is_noun(head):
            return head
        nouns = (token for token in near if parse.is_noun(token) and not parse.is_noun(token + 1))
        # As in "the May 5, 1988, attack".
        is_enclosed = parse.word(time.start - 1) == "the" and parse.tag(time.start) == "NNP"
        return next(nouns, None) if is_possessive or is_enclosed else None

    def _owner(self, head: int, start: int, preposition: str) -> int | None:
        """The nearest verb or event above a time, whose phrase opens at the token `start`."""
        parse, noun = self._parse, start - 1
        if noun in self._events and parse.is_noun(noun):
            # As in "the vote on 5 May follows", "after a vote in May" and "the crash of 1987".
            is_apart = parse.heads[noun] > head or parse.marker(noun) in _MEASURING
            if (is_apart and preposition in _PLACING) or preposition == "of":
                return noun
        for count, token in enumerate(parse.ancestors(head)):
            if token in self._events or parse.is_verb(token) or parse.words[token] in _AWAITED:
                return self._noun_under_perfect(token, start, preposition) or token
            is_clause = parse.form(token).is_finite
            if is_clause or count == _MOST_NOUNS_CLIMBED or parse.marker(token) in _COMPARING:
                break
        return None

    def _noun_under_perfect(self, verb: int, start: int, preposition: str) -> int | None:
        """A present perfect takes no past date: in "has been held over a raid in May", the raid."""
        parse, form = self._parse, self._parse.form(verb)
        if form.tense != "present" or not form.is_perfect or preposition in _RELATION_OF_WORDS:
            return None
        between = reversed(range(verb + 1, start))
        return next((one for one in between if one in self._events and parse.is_noun(one)), None)

    def _event_nouns(self, verb: int) -> list[int]:
        """The events that are a verb's subject or object, or that its clause describes."""
        parse = self._parse
        nouns = parse.arguments(verb)
        if parse.is_noun(parse.heads[verb]) and parse.heads[verb] < verb and parse.is_verb(verb):
            nouns.append(parse.heads[verb])
        return [noun for noun in nouns if noun in self._events]

    def _infinitive(self, verb: int, time: range) -> int | None:
        parse = self._parse
        between = (child for child in parse.children(verb) if verb < child < time.start)
        return next((child for child in between if parse.form(child).tense == "to"), None)

    def _scheduled(self, verb: int, time: range) -> list[int]:
        infinitive = self._infinitive(verb, time)
        return self._event_nouns(verb) if infinitive is None else [infinitive]

    def _with_sharers(
        self, owner: int, time: range, relation: Relation
    ) -> Iterator[tuple[int, Relation, int | None]]:
        parse = self._parse
        infinitive = self._infinitive(owner, time) if parse.words[owner] in INTENDING else None
        if infinitive is not None and parse.form(owner).tense == "present":
            owner = infinitive  # "She plans to leave in May" does not date the plan.
        yield owner, relation, owner if parse.is_verb(owner) else None
        if parse.is_verb(owner) and parse.words[owner] in TAKING_PLACE:
            begins = parse.words[owner] in BEGINNING and relation == Relation.WITHIN
            for noun in self._event_nouns(owner):
                yield noun, Relation.SINCE if begins else relation, owner
