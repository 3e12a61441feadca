"""Where a narrative stays on one day: "On 3 May she met the auditor. She handed over the keys"."""

from typing import TYPE_CHECKING

from ...status._grammar.words import BE, BEGINNING, HAVE, inflected, words
from .._reading.narration import Role
from .._reading.time_phrases import Relation

if TYPE_CHECKING:
    from .._story import Story

LASTING = (
    BE
    | HAVE
    | words("grew taught spent became knew owned led kept wrote")
    | inflected("live work study serve remain stay continue move marry graduate earn develop use")
)
"""These tell of a stretch of life, which a day named beside them does not hold."""
_OPENING = BEGINNING | words("born") | inflected("found establish create join appoint employ elect")
_ELSEWHEN = words(
    "later earlier previously subsequently eventually afterwards afterward thereafter finally "
    "since originally formerly often always usually never once ultimately soon last next "
    "following first"
)
_MOST_SENTENCES = 2


def continued_times(story: "Story") -> list[int]:
    """For each main verb in the simple past, the day of the one before it, or -1.

    A new paragraph, another time or a word such as "later" ends the day.
    """
    parse, text = story.parse, story.annotation.source.text
    timed = {parse.sentences[tokens.start] for tokens in story.time_tokens}
    found, time, source = [-1] * len(story.anchors), -1, 0
    for token, event in sorted((token, event) for event, token in enumerate(story.anchors)):
        form, phrase = parse.form(token), story.phrases[event]
        if story.roles[event] != Role.MAIN or form.is_perfect:
            continue
        word, sentence = parse.words[token], parse.sentences[token]
        is_step = form.tense == "past" and word not in LASTING
        if phrase:
            period = story.periods[phrase.time]
            is_day = period and period.unit == "day" and phrase.relation == Relation.WITHIN
            opens = is_step and is_day and phrase.time == phrase.until and word not in _OPENING
            time, source = phrase.time if opens else -1, token
        elif time >= 0:
            first = parse.sentences[source]
            goes_on = (
                is_step
                and sentence - first <= _MOST_SENTENCES
                and timed.isdisjoint(range(first + 1, sentence + 1))
                and _ELSEWHEN.isdisjoint(parse.words[source : parse.sentence_of(token).stop])
                and story.quotations.numbers[token] == story.quotations.numbers[source]
                and "\n\n"
                not in text[parse.spans[source, 0] : parse.spans[token, 0]].replace("\r", "")
            )
            found[event] = time = time if goes_on else -1
    return found
