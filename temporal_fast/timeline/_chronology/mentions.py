"""What a chronology keeps of each document: plain values, which JSON can carry."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from ...status._grammar.parse import Parse
from ...status._grammar.words import AUXILIARIES, REPORTING, inflected, words
from ...text._ragged import token_ranges
from .._dates import PHRASE
from .._result import DocumentTimeline, TimelineEvent

_SAYING = words("said told according") | inflected(
    "say tell add state note explain comment reply respond recall stress quote"
)
_CONTENT_TAGS = ("NN", "VB", "JJ", "CD")
_ENDING = re.compile(r"(?<=...)(?:ings?|ie[sd]|e[sd]?|(?<!s)s|y)$")
_DOUBLED = re.compile(r"(?<=..)(.)\1$")
_STEM_LETTERS = 6
_IRREGULAR = dict(
    pair.split(":")
    for pair in words(
        "began:begin begun:begin born:birth bought:buy broke:break broken:break built:build "
        "caught:catch chose:choose chosen:choose death:die deaths:die died:die dies:die "
        "explosion:explode explosions:explode fell:fall fallen:fall fled:flee flew:fly "
        "fought:fight found:find gave:give given:give grew:grow held:hold left:leave lost:lose "
        "loss:lose made:make met:meet paid:pay rose:rise risen:rise sale:sell sank:sink sunk:sink "
        "sent:send shot:shoot sold:sell stole:steal stolen:steal struck:strike took:take "
        "taken:take won:win wrote:write written:write"
    )
)


class Mention(NamedTuple):
    """One event of one document.

    Attributes:
        clause_start: Where `clause` begins in the text.
        written: The last day on which its document can have been written.
        is_dated: Whether it has a date, or a bound from its own phrase.
        heads_clause: Whether it is the verb of its clause, and not a noun or an infinitive in it.
        stem: The stem of its head word.
        terms: The stems of the other content words of its clause.
        names: Those of them that are proper nouns.
        arguments: The stems that head its subject and its object; empty for a pronoun or none.
    """

    start: int
    end: int
    event: str
    date: str | None
    date_source: str | None
    earliest: str | None
    latest: str | None
    status: str
    factuality: str
    actor: str | None
    clause: str
    clause_start: int
    written: str
    is_dated: bool
    is_noun: bool
    heads_clause: bool
    stem: str
    terms: list[str]
    names: list[str]
    arguments: list[str]


class MentionedDocument(NamedTuple):
    """`columns` holds the cells of its row that pass through to the results."""

    id: str | None
    text: str
    written: str
    written_source: str
    columns: dict[str, object]
    mentions: list[Mention]

    @classmethod
    def from_json(cls, row: dict[str, Any]) -> "MentionedDocument":
        return cls(**row)._replace(mentions=[Mention(*values) for values in row["mentions"]])


@lru_cache(1 << 16)
def stem(word: str) -> str:
    """The same for "bombed" and "bombings", and for "resigned" and "resignation"."""
    root = _ENDING.sub("", _IRREGULAR.get(word, word))
    return word if word[:1].isdigit() else _DOUBLED.sub(r"\1", root)[:_STEM_LETTERS]


def mentions_of(timeline: DocumentTimeline, columns: Iterable[str] = ()) -> MentionedDocument:
    """Bare reporting verbs are left out."""
    story, text = timeline._story, timeline._source.text
    parse, events = story.parse, timeline.events
    in_time = {token for tokens in story.time_tokens for token in tokens}
    stems = [
        stem(word) if tag.startswith(_CONTENT_TAGS) and word not in AUXILIARIES else ""
        for word, tag in zip(parse.words, parse.tags, strict=True)
    ]
    for token in in_time:
        stems[token] = ""
    starts = [text.find(one.clause, max(one.end - len(one.clause), 0)) for one in events]
    spans = [(start, start + len(one.clause)) for start, one in zip(starts, events, strict=True)]
    mentions = []
    for event, token, phrase, start, ends in zip(
        events, story.anchors, story.phrases, starts, token_ranges(parse.spans, spans), strict=True
    ):
        if _is_bare_report(parse, token, event):
            continue
        others = [one for one in range(*ends) if stems[one] and one != token]
        arguments = [one for one in parse.arguments(token) if one not in in_time]
        sides = [one for one in arguments if one < token][-1:], [a for a in arguments if a > token]
        mentions.append(
            Mention(
                *(event.start, event.end, event.text, event.date, event.date_source),
                *(event.earliest, event.latest, event.status, event.factuality, event.actor),
                clause=event.clause,
                clause_start=start,
                written=timeline.written_range[1],
                is_dated=bool(event.date or (phrase and story.periods[phrase.time])),
                is_noun=parse.is_noun(token),
                heads_clause=parse.form(token).is_finite,
                stem=stem(parse.words[token]),
                terms=sorted({stems[one] for one in others}),
                names=sorted({stems[one] for one in others if parse.tags[one].startswith("NNP")}),
                arguments=[
                    stems[side[0]] if side and parse.is_verb(token) else "" for side in sides
                ],
            )
        )
    source, written = timeline._source, (timeline.written, timeline.written_source)
    cells = {name: source.metadata.get(name) for name in columns}
    return MentionedDocument(source.id, text, *written, cells, mentions)


def _is_bare_report(parse: Parse, token: int, event: TimelineEvent) -> bool:
    """As "said" is. "Testified on Monday" and "announced a merger" are events of their own."""
    word = parse.words[token]
    if (word not in REPORTING and word not in _SAYING) or parse.is_noun(token):
        return False
    has_object = any(argument > token for argument in parse.arguments(token))
    return word in _SAYING or not (event.date_source == PHRASE or has_object)
