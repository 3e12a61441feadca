"""What the annotator can miss: nouns for things on a schedule, and verbs that are only supposed."""

from collections.abc import Sequence

from ...text import Event, Time
from .parse import Parse
from .words import AUXILIARIES, CONDITIONS, NOT, inflected, words

_SCHEDULED = inflected(
    "summit wedding referendum election trial verdict merger funeral ceremony conference meeting "
    "hearing inauguration coronation festival tournament concert auction inquest sentencing "
    "premiere ballot plebiscite census exam examination rally parade runoff takeover"
)
_ALSO_THINGS = words("launch opening vote debate match final primary release visit strike session")
"""These have other senses, so they count only in the singular and after a determiner."""
_DETERMINER_TAGS = ("DT", "POS", "PRP$")


def with_missed_events(parse: Parse, events: Sequence[Event], times: Sequence[Time]) -> list[Event]:
    """The events and any such words, in text order."""
    taken = {token for tokens in parse.ranges([*events, *times]) for token in tokens}
    missed = [
        Event(*parse.spans[token].tolist())
        for token in range(len(parse.words))
        if token not in taken and (_is_scheduled_noun(parse, token) or _is_supposed(parse, token))
    ]
    return sorted([*events, *missed])


def _is_scheduled_noun(parse: Parse, token: int) -> bool:
    word = parse.words[token]
    if word not in _SCHEDULED and word not in _ALSO_THINGS:
        return False
    # In "election officials" and "trial judge" it only describes another noun.
    if parse.tags[token] not in ("NN", "NNS") or parse.is_noun(token + 1):
        return False
    has_determiner = any(parse.tags[child] in _DETERMINER_TAGS for child in parse.children(token))
    return word in _SCHEDULED or has_determiner


def _is_supposed(parse: Parse, token: int) -> bool:
    is_denied = parse.word(token - 1) in NOT
    if is_denied and parse.tags[token] == "JJ":
        # Only a verb follows "did not", though the tagger can take "open" for an adjective.
        return parse.word(token - 2) in ("do", "does", "did")
    if not parse.is_verb(token) or parse.words[token] in AUXILIARIES:
        return False
    return parse.marker(token) in CONDITIONS or is_denied
